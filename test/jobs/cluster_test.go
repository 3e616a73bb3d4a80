package jobs_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/testdb"
	"github.com/holdfast/holdfast/outbox"
	"github.com/holdfast/holdfast/outbox/outboxtest"
)

// perTenant is a Spec whose tenant is the task's Text.
func perTenant(concurrency int, rate outbox.Rate) spec {
	s := keyed
	s.Tenant, s.TenantConcurrency, s.TenantRate = func(t task) string { return t.Text }, concurrency, rate
	return s
}

// of returns the tasks as a tenant's.
func of(tenant string, list ...task) []task {
	for i := range list {
		list[i].Text = tenant
	}
	return list
}

// crew starts n workers, whose handlers the test controls. It returns the first one's Definition.
func (e env) crew(n int, s spec, options ...outbox.Option) (first *jobs, all <-chan call) {
	calls := make(chan call, 20_000)
	for i := range n {
		box := e.box(options...)
		d := outbox.Define(box, s)
		d.Handle(func(ctx context.Context, j *job) error {
			end := make(chan error, 1)
			calls <- call{j, ctx, end}
			select {
			case err := <-end:
				return err
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		})
		if e.start(box); i == 0 {
			first = d
		}
	}
	return first, calls
}

var briskPoll = outbox.WithPollInterval(50 * time.Millisecond)

func TestClusterConcurrencyHoldsOverWorkersHoweverATurnEnds(t *testing.T) {
	each(t, func(e env) {
		d, calls := e.crew(3, spec{Name: "plain", ClusterConcurrency: 2}, briskPoll, noSweep)
		e.enqueueMany(d, tasks(8)...)
		receive(e, calls)
		second := receive(e, calls)
		silence(e, calls)
		assert.Equal(e, outbox.Stats{Running: 2, Due: 6}, e.stats("plain"), "none is claimed ahead")
		for _, result := range []error{nil, outbox.Snooze(time.Hour), outbox.RetryAfter(time.Hour, nil), outbox.Permanent(nil)} {
			second.end <- result
			second = receive(e, calls)
		}
		e.cancel(1, second.ID)
		receive(e, calls)
		silence(e, calls)
	})
}

func TestAFreedPlaceGoesToTheHighestPriorityWithoutAPoll(t *testing.T) {
	for name, s := range map[string]spec{"name": {Name: "keyed", ClusterConcurrency: 1}, "tenant": perTenant(1, outbox.Rate{})} {
		t.Run(name, func(t *testing.T) {
			each(t, func(e env) {
				d, calls := e.crew(1, s, noPoll, noSweep)
				e.enqueueMany(d, key(0), key(2), key(3))
				holder := e.expect(calls, 0)
				e.enqueue(d, key(1), outbox.WithPriority(outbox.High))
				for n := 1; n <= 3; n++ {
					holder.end <- nil
					holder = e.expect(calls, n)
				}
			})
		})
	}
}

func TestATenantAtItsLimitHoldsUpNoOther(t *testing.T) {
	each(t, func(e env) {
		s := perTenant(2, outbox.Rate{})
		producer := outbox.Define(e.box(), s)
		e.enqueueMany(producer, of("big", tasks(3000)...)...)
		_, err := producer.EnqueueMany(e.ctx, outbox.NoTx, of("big", tasks(300)...), outbox.WithDelay(time.Millisecond))
		require.NoError(e, err)
		e.enqueueMany(producer, slices.Concat(of("", tasks(3)...), of("Big", key(0)))...)
		_, calls := e.crew(2, s, briskPoll, noSweep)

		running := map[string][]call{}
		for range 5 {
			c := receive(e, calls)
			running[c.Payload.Text] = append(running[c.Payload.Text], c)
		}
		e.untilStats("keyed", outbox.Stats{Running: 5, Parked: 3299})
		assert.Empty(e, calls)
		require.Len(e, running["big"], 2)
		running["big"][0].end <- nil
		assert.Equal(e, "big", receive(e, calls).Payload.Text)
	})
}

func TestATenantsBatchRunsThoughItsFirstJobsAreDuplicates(t *testing.T) {
	each(t, func(e env) {
		box, s := e.box(), perTenant(1, outbox.Rate{})
		s.JobID = func(t task) string { return fmt.Sprint(t.N) }
		d := outbox.Define(box, s)
		ran := record(d)
		e.enqueueMany(d, tasks(2)...)
		e.drain(box, 2, 0)
		e.enqueueMany(d, tasks(5)...)
		assert.Equal(e, outbox.Stats{Completed: 2, Due: 1, Parked: 2}, e.stats("keyed"))
		e.drain(box, 3, 0)
		assert.Equal(e, []int{0, 1, 2, 3, 4}, inOrder(ran))
	})
}

func TestATenantFillsItsLimitOverWorkersThatHaveFewSlots(t *testing.T) {
	each(t, func(e env) {
		d, calls := e.crew(3, perTenant(5, outbox.Rate{}), briskPoll, noSweep, outbox.WithConcurrency(2))
		e.enqueueMany(d, tasks(20)...)
		for range 5 {
			receive(e, calls)
		}
		silence(e, calls)
	})
}

func TestARateHoldsOverWorkers(t *testing.T) {
	rate := outbox.Rate{Jobs: 3, Per: time.Hour}
	for name, s := range map[string]spec{"name": {Name: "keyed", ClusterRate: rate}, "tenant": perTenant(0, rate)} {
		t.Run(name, func(t *testing.T) {
			each(t, func(e env) {
				d, calls := e.crew(2, s, briskPoll, shortTTL)
				e.enqueueMany(d, tasks(2)...)
				receive(e, calls).end <- nil
				receive(e, calls).end <- nil
				require.NoError(e, outboxtest.Advance(e.ctx, e.box(), 40*time.Minute))
				e.enqueueMany(d, tasks(10)...)
				receive(e, calls).end <- outbox.RetryAfter(0, nil)
				silence(e, calls)

				require.NoError(e, outboxtest.Advance(e.ctx, e.box(), 40*time.Minute))
				receive(e, calls)
				receive(e, calls)
				silence(e, calls) // the third start still counts
			})
		})
	}
}

func TestARateOpensAgainByItself(t *testing.T) {
	rate := outbox.Rate{Jobs: 4, Per: 200 * time.Millisecond}
	for name, s := range map[string]spec{"name": {Name: "keyed", ClusterRate: rate}, "tenant": perTenant(0, rate)} {
		t.Run(name, func(t *testing.T) {
			each(t, func(e env) {
				d, calls := e.crew(1, s, noPoll, noSweep)
				began := time.Now()
				e.enqueueMany(d, tasks(13)...)
				for range 13 {
					receive(e, calls) // and none ends
				}
				assert.Greater(e, time.Since(began), 3*rate.Per-5*time.Millisecond)
			})
		})
	}
}

func TestJobsWithOneKeyKeepTheirOrderAtATenantsGate(t *testing.T) {
	each(t, func(e env) {
		box := e.box()
		d := outbox.Define(box, perTenant(0, outbox.Rate{Jobs: 3, Per: time.Hour}))
		ran := record(d)
		e.enqueueMany(d, tasks(10, "k")...)
		e.drain(box, 3, 0)
		e.enqueueMany(d, key(10, "k"), key(11, "k"))
		_, err := outboxtest.Finish(e.ctx, box)
		require.NoError(e, err)
		assert.Equal(e, []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}, inOrder(ran))
	})
}

func TestAJobAtItsTenantsLimitLeavesItsKeyToOthers(t *testing.T) {
	each(t, func(e env) {
		d, calls := e.crew(1, perTenant(1, outbox.Rate{}), noPoll, noSweep)
		e.enqueueMany(d, slices.Concat(of("a", key(0), key(2, "k")), of("b", key(1, "k")))...)
		first, second := receive(e, calls), receive(e, calls)
		assert.ElementsMatch(e, []int{0, 1}, []int{first.Payload.N, second.Payload.N})
		first.end <- nil
		second.end <- nil
		e.expect(calls, 2)
	})
}

// limited has both kinds of concurrency.
var limited = func() spec {
	s := perTenant(1, outbox.Rate{})
	s.ClusterConcurrency = 1
	return s
}()

func (a actor) hangLimited(ctx context.Context) error {
	return a.work(ctx, limited, func(_ context.Context, j *job) error {
		fmt.Println("running", j.Payload.N)
		select {}
	})
}

func TestATenantAtItsLimitHoldsUpNoOtherInAKeysLine(t *testing.T) {
	each(t, func(e env) {
		d, calls := e.crew(1, perTenant(0, outbox.Rate{Jobs: 1, Per: time.Hour}), noPoll, noSweep)
		var line []task
		for n := range 30 {
			line = append(line, key(n, "shared"))
		}
		e.enqueueMany(d, of("a", line...)...)
		first := e.expect(calls, 0)
		e.enqueueMany(d, of("b", key(100, "shared"))...)
		e.untilStats("keyed", outbox.Stats{Running: 1, Parked: 30})
		first.end <- nil
		e.expect(calls, 100).end <- nil
		e.enqueueMany(d, of("c", key(200, "shared"))...)
		e.expect(calls, 200)
	})
}

func TestACrashFreesLimitsAndHonoursACancel(t *testing.T) {
	each(t, func(e env) {
		ids := e.enqueueMany(outbox.Define(e.box(), limited), key(0, "k"), key(1, "k"), key(2))
		child := e.spawn("limited", "on the defaults")
		child.Expect("running 0")
		_, calls := e.crew(1, limited, shortTTL, briskPoll)
		child.Kill()
		e.cancel(1, ids[0].ID)
		silence(e, calls)

		e.exec("UPDATE holdfast_workers SET expires_at = 0 WHERE id = " + fmt.Sprint(e.job(ids[0].ID).Worker)) // spares the wait
		receive(e, calls).end <- nil
		receive(e, calls).end <- nil
		e.untilStats("keyed", outbox.Stats{Completed: 2, Cancelled: 1})
		e.untilCount("holdfast_keys", 0)
		assert.Equal(e, "0", e.count("holdfast_cancels"))
	})
}

// With no sweep, a wake that is lost leaves a job parked for good.
func TestLimitsKeysPrioritiesCancelsAndPausesTogether(t *testing.T) {
	eachAlone(t, func(e env) {
		s := perTenant(2, outbox.Rate{Jobs: 10, Per: 50 * time.Millisecond})
		s.ClusterConcurrency, s.ClusterRate = 5, outbox.Rate{Jobs: 30, Per: 50 * time.Millisecond}
		gauges := map[string]*gauge{"all": newGauge(e, 5)}
		for n := range 3 {
			gauges[fmt.Sprint("tenant", n)], gauges[fmt.Sprint("k", n)] = newGauge(e, 2), newGauge(e, 1)
		}
		var d *jobs
		for range 3 {
			box := e.box(briskPoll, noSweep, outbox.WithConcurrency(4))
			d = outbox.Define(box, s)
			d.Handle(func(_ context.Context, j *job) error {
				for _, label := range append([]string{"all", j.Payload.Text}, j.Payload.Keys...) {
					defer gauges[label].enter()()
				}
				time.Sleep(rand.N(3 * time.Millisecond))                                                  //nolint:gosec // a test
				return []error{outbox.Snooze(0), errors.New("again"), nil, nil, nil, nil, nil}[rand.N(7)] //nolint:gosec // a test
			})
			e.start(box)
		}

		const batches, size = 30, 8
		admin := e.box()
		for n := range batches {
			var list []task
			for i := range size {
				keys := [][]string{nil, nil, {"k0"}, {"k1"}, {"k1", "k2"}}[(n+i)%5]
				list = append(list, of(fmt.Sprint("tenant", (n/2+i)%3), key(i, keys...))...)
			}
			added, err := d.EnqueueMany(e.ctx, outbox.NoTx, list, outbox.WithPriority(outbox.Priority(n%3)))
			require.NoError(e, err)
			_, err = admin.Cancel(e.ctx, added[0].ID, added[n%size].ID-size)
			require.NoError(e, err)
			if n == batches/2 {
				require.NoError(e, admin.Pause(e.ctx, "keyed"))
				time.Sleep(moment)
				require.NoError(e, admin.Resume(e.ctx, "keyed"))
			}
		}
		e.untilCount("holdfast_jobs", 0)
		stats := e.stats("keyed")
		assert.Equal(e, batches*size, stats.Completed+stats.Cancelled)
		e.untilCount("holdfast_keys WHERE worker <> 0", 0)
		assert.NotContains(e, e.log.String(), "cannot")
	})
}

func TestBadLimitsAndPrioritiesAreRefused(t *testing.T) {
	each(t, func(e env) {
		tenant := func(task) string { return "" }
		for want, s := range map[string]spec{
			"the priority is 101, but must be from -100 to 100": {Priority: outbox.High + 1},
			"ClusterConcurrency is -1":                          {ClusterConcurrency: -1},
			"TenantConcurrency is 10001":                        {TenantConcurrency: 10_001, Tenant: tenant},
			"ClusterRate.Per is 0s":                             {ClusterRate: outbox.Rate{Jobs: 1}},
			"TenantRate.Jobs is 0":                              {TenantRate: outbox.Rate{Per: time.Second}, Tenant: tenant},
			"need a Tenant function":                            {TenantConcurrency: 1},
			"needs TenantConcurrency or TenantRate":             {Tenant: tenant},
			"reserved":                                          {Timeout: time.Hour, MutexKeys: func(task) []string { return []string{"\x00holdfast gate:1"} }},
		} {
			s.Name = "bad"
			_, err := outbox.Define(e.box(), s).Enqueue(e.ctx, outbox.NoTx, task{})
			assert.ErrorContains(e, err, want)
		}
		_, err := outbox.Define(e.box(), plain).Enqueue(e.ctx, outbox.NoTx, task{}, outbox.WithPriority(-101))
		assert.ErrorContains(e, err, "the priority is -101")
	}, testdb.SQLite)
}

func TestAWorkerRestsWhileItsJobsAreOverALimitOrPaused(t *testing.T) {
	each(t, func(e env) {
		far, p := e.proxied()
		box, once := far.box(noPoll, noSweep), outbox.Rate{Jobs: 1, Per: time.Hour}
		require.NoError(e, box.Pause(e.ctx, "paused"))
		for _, s := range []spec{{Name: "rated", ClusterRate: once}, {Name: "paused"}, perTenant(0, once)} {
			d := outbox.Define(box, s)
			d.Handle(succeed)
			e.enqueueMany(d, tasks(5, "k")...)
		}
		e.start(box)
		e.untilCount("holdfast_history", 2)
		requests := func() int {
			p.mu.Lock()
			defer p.mu.Unlock()
			return p.requests
		}
		until(e, 0, func() int {
			before := requests()
			time.Sleep(moment)
			return requests() - before
		})
	}, servers...)
}

func TestAChangedRateHoldsForJobsThatWaitAlready(t *testing.T) {
	const day = 24 * time.Hour
	for name, with := range map[string]func(outbox.Rate) spec{
		"name":   func(r outbox.Rate) spec { return spec{Name: "keyed", ClusterRate: r} },
		"tenant": func(r outbox.Rate) spec { return perTenant(0, r) },
	} {
		t.Run(name, func(t *testing.T) {
			each(t, func(e env) {
				deploy := func(rate outbox.Rate, completed int) {
					e.Helper()
					box := e.box(noSweep) // whose sweep in Drain looks ten minutes ahead
					outbox.Define(box, with(rate)).Handle(succeed)
					e.drain(box, completed, 0)
				}
				e.enqueueMany(outbox.Define(e.box(), with(outbox.Rate{Jobs: 2, Per: day})), tasks(20)...)
				deploy(outbox.Rate{Jobs: 2, Per: day}, 2)
				deploy(outbox.Rate{Jobs: 5, Per: day}, 3)
				require.NoError(e, outboxtest.Advance(e.ctx, e.box(), 2*time.Hour))
				deploy(outbox.Rate{Jobs: 4, Per: time.Hour}, 4)
				require.NoError(e, outboxtest.Advance(e.ctx, e.box(), 2*time.Hour))
				deploy(outbox.Rate{Jobs: 5, Per: day}, 0) // as an old worker would, whose five still count
				deploy(outbox.Rate{Jobs: 4, Per: time.Hour}, 4)
			})
		})
	}
}

func TestOneSweepClearsAnyNumberOfTenantsWhoseRateHasRunOut(t *testing.T) {
	eachAlone(t, func(e env) {
		box := e.box(outbox.WithConcurrency(500))
		d := outbox.Define(box, perTenant(0, outbox.Rate{Jobs: 1, Per: time.Hour}))
		d.Handle(succeed)
		list := tasks(2100)
		for i := range list {
			list[i].Text = fmt.Sprint(i)
		}
		e.enqueueMany(d, list...)
		e.drain(box, len(list), 0)
		require.Equal(e, "2100", e.count("holdfast_keys"))

		e.exec("UPDATE holdfast_keys SET look_at = 1, gate = NULL") // spares the hour
		e.start(e.box(noPoll, noSweep))
		e.untilCount("holdfast_keys", 0)
	})
}
