package jobs_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/testdb"
	"github.com/holdfast/holdfast/outbox"
)

func TestLimitsHoldAndAreUsedInFull(t *testing.T) {
	each(t, func(e env) {
		box := e.box(outbox.WithConcurrency(9), noPoll)
		lane := outbox.WithLane("mail", 3)
		calls := map[string]<-chan call{}
		definitions := map[string]*jobs{}
		for name, options := range map[string][]outbox.HandlerOption{"two": {outbox.WithConcurrency(2)}, "a": {lane}, "b": {lane}, "free": nil} {
			definitions[name] = outbox.Define(box, spec{Name: name})
			calls[name] = e.puppet(definitions[name], options...)
		}
		e.start(box)
		running := func() [3]int { return [3]int{len(calls["two"]), len(calls["a"]) + len(calls["b"]), len(calls["free"])} }
		for _, name := range []string{"two", "a", "b"} {
			e.enqueueMany(definitions[name], tasks(10)...)
		}
		until(e, [3]int{2, 3, 0}, running)
		e.enqueueMany(definitions["free"], tasks(10)...)
		until(e, [3]int{2, 3, 4}, running)
		time.Sleep(moment)
		assert.Equal(e, [3]int{2, 3, 4}, running())
		assert.Equal(e, "9", e.count("holdfast_jobs WHERE state = 3"), "slow handlers get no jobs ahead")
	})
}

func TestLimitsHoldWhileClaimingAhead(t *testing.T) {
	eachAlone(t, func(e env) {
		box := e.box(outbox.WithConcurrency(5))
		process, lane := newGauge(e, 5), newGauge(e, 3)
		for name, gauges := range map[string][]*gauge{"a": {process, lane}, "b": {process, lane}, "c": {process, newGauge(e, 1)}, "d": {process}} {
			options := map[string]outbox.HandlerOption{"a": outbox.WithLane("l", 3), "b": outbox.WithLane("l", 3), "c": outbox.WithConcurrency(1)}
			d := outbox.Define(box, spec{Name: name})
			d.Handle(func(context.Context, *job) error {
				for _, g := range gauges {
					defer g.enter()()
				}
				time.Sleep(100 * time.Microsecond)
				return nil
			}, options[name])
			e.enqueueMany(d, tasks(500)...)
		}
		e.drain(box, 2000, 0)
	})
}

func TestJobsClaimedAheadAreBoundedAndGoBackWhenHandlersTurnSlow(t *testing.T) {
	eachAlone(t, func(e env) {
		const jobs, quick = 9000, 3000
		box := e.box(outbox.WithConcurrency(2), noPoll)
		d := outbox.Define(box, plain)
		stuck := make(chan struct{}, 2)
		d.Handle(func(ctx context.Context, j *job) error {
			if j.Payload.N >= quick {
				stuck <- struct{}{}
				<-ctx.Done()
			}
			return ctx.Err()
		})
		e.enqueueMany(d, tasks(jobs)...)
		e.start(box)
		receive(e, stuck)
		receive(e, stuck)
		assert.Greater(e, e.stats("plain").Due, jobs-quick-3100, "it holds a bounded part of the backlog")
		until(e, 2, func() int { return e.stats("plain").Running })
		assert.Equal(e, "0", e.count("holdfast_jobs WHERE attempts > 0"))
	})
}

func TestAFloodOfOneNameStarvesNoOther(t *testing.T) {
	each(t, func(e env) {
		box := e.box(outbox.WithConcurrency(1))
		flood, other := outbox.Define(box, spec{Name: "flood"}), outbox.Define(box, keyed)
		flood.Handle(func(context.Context, *job) error { return outbox.Snooze(0) })
		ran := record(other)
		e.enqueueMany(flood, tasks(100)...)
		e.start(box)
		for n := range 3 {
			e.enqueue(other, key(n, "k"))
			receive(e, ran)
		}
	})
}

func TestATimeoutEndsTheContextAndSpendsAnAttempt(t *testing.T) {
	each(t, func(e env) {
		box := e.box()
		for name, options := range map[string][]outbox.HandlerOption{"own": nil, "overridden": {outbox.WithTimeout(time.Millisecond)}} {
			d := outbox.Define(box, spec{Name: name, MaxAttempts: 1, Timeout: map[string]time.Duration{"own": time.Millisecond, "overridden": time.Hour}[name]})
			d.Handle(func(ctx context.Context, _ *job) error {
				<-ctx.Done()
				return ctx.Err()
			}, options...)
			e.enqueue(d, task{})
		}
		e.drain(box, 0, 2)
		assert.Equal(e, "2", e.count("holdfast_history WHERE error = 'context deadline exceeded'"))
	})
}

func TestOutcomesAndTheirEvents(t *testing.T) {
	each(t, func(e env) {
		const backoff, asked = 150 * time.Millisecond, 50 * time.Millisecond
		box := e.box(noPoll)
		events := box.Subscribe(e.ctx)
		d := outbox.Define(box, spec{Name: "plain", MaxAttempts: 3, Backoff: outbox.Fixed(backoff)})
		calls := e.puppet(d)
		e.start(box)

		type step struct {
			err     error
			kind    outbox.EventKind
			attempt int
			delay   time.Duration
		}
		for _, steps := range [][]step{
			{{nil, outbox.JobCompleted, 1, 0}},
			{{fmt.Errorf("wrapped: %w", outbox.Permanent(assert.AnError)), outbox.JobFailed, 1, 0}},
			{
				{assert.AnError, outbox.JobRetrying, 1, backoff},
				{outbox.Snooze(asked), outbox.JobSnoozed, 2, asked},
				{outbox.RetryAfter(asked, assert.AnError), outbox.JobRetrying, 2, asked},
				{outbox.Snooze(0), outbox.JobSnoozed, 3, 0},
				{outbox.RetryAfter(0, assert.AnError), outbox.JobFailed, 3, 0},
			},
		} {
			id, due := e.enqueue(d, task{}).ID, time.Time{}
			for _, s := range steps {
				c := receive(e, calls)
				assert.Equal(e, s.attempt, c.Attempt)
				assert.True(e, time.Now().After(due))
				due = time.Now().Add(s.delay - 2*time.Millisecond)
				c.end <- s.err

				want := outbox.Event{Kind: outbox.JobStarted, ID: id, Name: "plain", Attempt: s.attempt}
				assert.Equal(e, want, receive(e, events))
				if want.Kind, want.Delay = s.kind, s.delay; s.kind != outbox.JobSnoozed {
					want.Err = s.err
				}
				assert.Equal(e, want, receive(e, events))
			}
		}
		assert.Equal(e, outbox.Stats{Completed: 1, Failed: 2}, e.stats("plain"))
		assert.Equal(e, 2, strings.Count(e.log.String(), "failed for good"))
		require.NoError(e, box.Close(e.ctx))
		assert.Zero(e, receive(e, events), "Close closes the channel")
	})
}

func TestASlowSubscriberGetsAGapAndSlowsNothing(t *testing.T) {
	each(t, func(e env) {
		box := e.box()
		listening, leave := context.WithCancel(e.ctx)
		events := box.Subscribe(listening)
		d := outbox.Define(box, plain)
		d.Handle(succeed)
		e.enqueueMany(d, tasks(2100)...)
		e.drain(box, 2100, 0)
		leave()
		var kinds []outbox.EventKind
		for event := range events {
			kinds = append(kinds, event.Kind)
		}
		assert.Equal(e, outbox.Gap, kinds[len(kinds)-1])
		assert.NotContains(e, kinds[:len(kinds)-1], outbox.Gap)
	}, testdb.Postgres)
}

func TestTheHundredthAttemptOverflowsNothing(t *testing.T) {
	each(t, func(e env) {
		box := e.box()
		d := outbox.Define(box, spec{Name: "plain", MaxAttempts: 1000, Backoff: outbox.Exponential(time.Second, 1<<63-1), KeepFailed: 1<<63 - 1})
		d.Handle(func(_ context.Context, j *job) error {
			return []error{assert.AnError, outbox.Snooze(1<<63 - 1), outbox.Permanent(nil)}[j.Payload.N]
		})
		e.enqueueMany(d, tasks(3)...)
		e.exec("UPDATE holdfast_jobs SET attempts = 99")
		e.drain(box, 0, 1)
		e.drain(box, 0, 0)
		assert.Equal(e, outbox.Stats{Delayed: 2, Failed: 1}, e.stats("plain"))
	})
}

func TestAMisbehavingHandlerFailsOnlyItsJob(t *testing.T) {
	each(t, func(e env) {
		box := e.box(outbox.WithConcurrency(1))
		d := outbox.Define(box, spec{Name: "plain", MaxAttempts: 1})
		misdeeds := map[string]func() error{
			"panic: boom":                func() error { panic("boom") },
			"runtime.Goexit":             func() error { runtime.Goexit(); return nil },
			"éé [cut]":                   func() error { return errors.New("x" + strings.Repeat("é", 5<<20)) },
			"an error without a message": func() error { return errors.New("") },
			"<nil>":                      func() error { return (*fs.PathError)(nil) },
		}
		d.Handle(func(_ context.Context, j *job) error {
			if misdeed := misdeeds[j.Payload.Text]; misdeed != nil {
				return misdeed()
			}
			return nil
		})
		ids := map[string]int64{}
		for want := range misdeeds {
			ids[want] = e.enqueue(d, task{Text: want}).ID
		}
		undecodable, err := outbox.Define(e.box(), outbox.Spec[string]{Name: "plain"}).Enqueue(e.ctx, outbox.NoTx, "no task")
		require.NoError(e, err)
		ids["cannot decode the payload"] = undecodable.ID
		e.enqueue(d, task{})

		e.drain(box, 1, len(ids))
		for want, id := range ids {
			reason := e.value(fmt.Sprint("SELECT error FROM holdfast_history WHERE id = ", id))
			assert.Contains(e, reason, want)
			assert.LessOrEqual(e, len(reason), outbox.MaxErrorBytes)
		}
	})
}

func TestAFailureJobFollowsAFailureOnce(t *testing.T) {
	each(t, func(e env) {
		box := e.box()
		d := outbox.Define(box, spec{Name: "charge", MaxAttempts: 2, Backoff: outbox.Fixed(0), OnFailure: "refund"})
		d.Handle(func(_ context.Context, j *job) error { return []error{nil, assert.AnError}[j.Payload.N] })
		refunds := record(outbox.Define(box, outbox.Spec[outbox.Failure[task]]{
			Name: "refund", Timeout: time.Hour,
			JobID:     func(f outbox.Failure[task]) string { return "for " + f.JobID },
			MutexKeys: func(f outbox.Failure[task]) []string { return f.Payload.Keys },
		}))
		e.enqueue(d, task{})
		id := e.enqueue(d, key(1, "k"), outbox.WithJobID("order")).ID
		e.drain(box, 2, 1)
		refund := receive(e, refunds)
		assert.Equal(e, "for order", refund.JobID)
		assert.Equal(e, outbox.Failure[task]{ID: id, Name: "charge", JobID: "order", Attempts: 2, Error: assert.AnError.Error(), Payload: key(1, "k")}, refund.Payload)
		assert.Equal(e, "1", e.count("holdfast_history WHERE mutex_keys IS NOT NULL"))

		_, err := outbox.Define(e.box(), outbox.Spec[string]{Name: "charge"}).Enqueue(e.ctx, outbox.NoTx, "no task")
		require.NoError(e, err)
		e.drain(box, 1, 1)
		assert.Equal(e, `"no task"`, string(receive(e, refunds).Payload.Undecoded))

		id = e.enqueue(d, key(1, tooLong)).ID
		e.drain(box, 0, 1)
		assert.Contains(e, e.value(fmt.Sprint("SELECT error FROM holdfast_history WHERE id = ", id)), `cannot add the failure job "refund": the mutex key`)
	})
}

func TestAFailureAndItsJobAreSavedTogether(t *testing.T) {
	each(t, func(e env) {
		box := e.box()
		d := outbox.Define(box, spec{Name: "charge", MaxAttempts: 1, OnFailure: "refund"})
		outbox.Define(box, outbox.Spec[outbox.Failure[task]]{Name: "refund"})
		calls := e.puppet(d)
		e.enqueue(d, task{})
		e.exec("ALTER TABLE holdfast_jobs ADD CONSTRAINT no_refunds CHECK (name <> 'refund')")
		e.start(box)
		receive(e, calls).end <- assert.AnError
		until(e, true, func() bool { return strings.Contains(e.log.String(), "cannot save results") })
		assert.Equal(e, outbox.Stats{Running: 1}, e.stats("charge"))

		e.exec("ALTER TABLE holdfast_jobs DROP CONSTRAINT no_refunds")
		e.untilStats("charge", outbox.Stats{Failed: 1})
		assert.Equal(e, outbox.Stats{Due: 1}, e.stats("refund"))
	}, servers...)
}

func TestANameWithoutAHandlerIsLeftAloneUntilItHasOne(t *testing.T) {
	each(t, func(e env) {
		box := e.box(noPoll)
		known, unknown := outbox.Define(box, plain), outbox.Define(box, keyed)
		known.Handle(succeed)
		e.enqueueMany(unknown, task{}, key(1, "k"))
		e.enqueue(known, task{})
		e.start(box)
		_, err := box.Drain(e.ctx)
		require.NoError(e, err)
		assert.Equal(e, outbox.Stats{Completed: 1}, e.stats("plain"))
		assert.Equal(e, outbox.Stats{Due: 2}, e.stats("keyed"))

		unknown.Handle(succeed)
		e.untilStats("keyed", outbox.Stats{Completed: 2})
	})
}

func TestStatsCountEveryState(t *testing.T) {
	each(t, func(e env) {
		box := e.box()
		d := outbox.Define(box, keyed)
		calls := e.puppet(d, outbox.WithConcurrency(2))
		e.start(box)
		for _, err := range []error{nil, outbox.Permanent(nil)} {
			e.enqueue(d, task{})
			receive(e, calls).end <- err
		}
		e.enqueueMany(d, tasks(4, "k")...)
		e.untilStats("keyed", outbox.Stats{Running: 1, Parked: 3, Completed: 1, Failed: 1})
		e.enqueue(d, task{})
		until(e, 2, func() int { return len(calls) })
		e.enqueue(d, task{}, outbox.WithDelay(time.Hour))
		e.enqueue(d, task{}, outbox.WithRunAt(time.Now().Add(-time.Hour)))
		e.enqueue(d, key(0, "other"))
		time.Sleep(2 * moment) // for what was claimed ahead to go back
		e.untilStats("keyed", outbox.Stats{Due: 2, Delayed: 1, Parked: 3, Running: 2, Completed: 1, Failed: 1})

		stats, err := box.Stats(e.ctx)
		require.NoError(e, err)
		assert.Len(e, stats, 1)
		assert.InDelta(e, time.Hour, stats["keyed"].OldestDue, float64(patience))
	})
}

func TestRetentionDeletesOnlyWhatHasExpired(t *testing.T) {
	eachAlone(t, func(e env) {
		box := e.box()
		usual := outbox.Define(box, spec{Name: "usual", MaxAttempts: 1})
		brief := outbox.Define(box, spec{Name: "brief", MaxAttempts: 1, KeepCompleted: time.Millisecond, JobID: func(t task) string { return fmt.Sprint(t.N) }})
		for _, d := range []*jobs{usual, brief} {
			d.Handle(func(_ context.Context, j *job) error { return map[int]error{0: assert.AnError}[j.Payload.N] })
		}
		e.enqueueMany(usual, tasks(2)...)
		e.enqueueMany(brief, tasks(1200)...)
		e.drain(box, 1200, 2)

		for range 2 {
			e.start(e.box(shortTTL))
		}
		e.untilStats("brief", outbox.Stats{Failed: 1})
		assert.Equal(e, "1", e.count("holdfast_job_ids"))
		const kept = "SELECT (expires_at - finished_at) FROM holdfast_history WHERE name = 'usual' AND "
		assert.Equal(e, fmt.Sprint(time.Hour.Microseconds()), e.value(kept+"outcome = 0"))
		assert.Equal(e, fmt.Sprint(30*24*time.Hour.Microseconds()), e.value(kept+"outcome = 1"))
	})
}

// rowsRead counts those that the whole server has passed, on MySQL and MariaDB, whose planners are apt to scan.
func (e env) rowsRead() (rows int) {
	if e.Kind == testdb.MySQL || e.Kind == testdb.MariaDB {
		for _, counter := range []string{"Handler_read_next", "Handler_read_rnd_next"} {
			var n int
			require.NoError(e, e.db.SQL.QueryRowContext(e.ctx, "SHOW GLOBAL STATUS LIKE '"+counter+"'").Scan(new(string), &n))
			rows += n
		}
	}
	return rows
}

func TestAWorkerReadsNoGateThatHasTimeLeft(t *testing.T) {
	eachAlone(t, func(e env) {
		const tenants = 3000
		box := e.box(outbox.WithConcurrency(500))
		d := outbox.Define(box, spec{Name: "rated", Tenant: func(t task) string { return fmt.Sprint(t.N) }, TenantRate: outbox.Rate{Jobs: 1, Per: time.Hour}})
		d.Handle(succeed)
		e.enqueueMany(d, tasks(tenants)...)
		e.drain(box, tenants, 0)
		require.Equal(e, fmt.Sprint(tenants), e.count("holdfast_keys"))

		before := e.rowsRead()
		e.drain(box, 0, 0) // which sweeps, and frees its keys at the end
		assert.Less(e, e.rowsRead()-before, tenants)
	}, testdb.MySQL, testdb.MariaDB)
}

func TestThePollSeesPastLongQueuesWithoutReadingThem(t *testing.T) {
	eachAlone(t, func(e env) {
		producer, box := e.boxOn(e.withoutNotify()), e.box(noPoll)
		for _, name := range []string{"a", "m", "z"} {
			d := outbox.Define(producer, keyedAs(name))
			_, err := d.EnqueueMany(e.ctx, outbox.NoTx, append(tasks(3000), tasks(3000, "k")...), outbox.WithDelay(map[string]time.Duration{"m": time.Hour}[name]))
			require.NoError(e, err)
		}
		for _, name := range []string{"b", "n", "zz"} {
			outbox.Define(box, keyedAs(name)).Handle(succeed)
			e.enqueueMany(outbox.Define(producer, keyedAs(name)), task{}, key(0, name))
		}
		before := e.rowsRead()
		e.drain(box, 6, 0)
		assert.Less(e, e.rowsRead()-before, 6000)
	})
}

func TestResultsThatShareAStatementKeepTheirOwnErrorsAndDelays(t *testing.T) {
	each(t, func(e env) {
		const jobs = 900
		box := e.box(outbox.WithConcurrency(jobs))
		d := outbox.Define(box, plain)
		text := func(n int) string { return fmt.Sprint(n, odd[n%len(odd)], strings.Repeat("é", n%50*50)) }
		var all sync.WaitGroup // so that the results come together
		all.Add(jobs)
		d.Handle(func(_ context.Context, j *job) error {
			all.Done()
			all.Wait()
			n := j.Payload.N
			delay, err := time.Duration(1+n)*time.Hour, errors.New(text(n))
			return [...]error{outbox.RetryAfter(delay, err), outbox.Permanent(err), outbox.Snooze(delay)}[n%3]
		})
		added := e.enqueueMany(d, tasks(jobs)...)
		e.drain(box, 0, jobs/3)

		page, err := box.Jobs(e.ctx, outbox.Filter{Limit: jobs})
		require.NoError(e, err)
		require.Len(e, page.Jobs, jobs)
		for _, info := range page.Jobs {
			n := int(info.ID - added[0].ID)
			if n%3 != 1 {
				assert.WithinDuration(e, time.Now().Add(time.Duration(1+n)*time.Hour), info.DueAt, 10*time.Minute)
			}
			if n%3 != 2 {
				assert.Equal(e, []string{"1 " + text(n)}, errorTexts(info))
			}
		}
		assert.Equal(e, text(301), e.value(fmt.Sprint("SELECT error FROM holdfast_history WHERE id = ", added[301].ID)))
	})
}

func TestASaveTakesNoJobThatStillRuns(t *testing.T) {
	each(t, func(e env) {
		const jobs = 1000
		box := e.box(outbox.WithConcurrency(jobs))
		d := outbox.Define(box, plain)
		calls := e.puppet(d)
		e.enqueueMany(d, tasks(jobs)...)
		e.start(box)
		var all []call
		for range jobs {
			all = append(all, receive(e, calls))
		}
		// While the table is locked the results pile up, with long and short runs of ids among them.
		tx := e.begin()
		_, err := tx.ExecContext(e.ctx, "LOCK TABLE holdfast_history")
		require.NoError(e, err)
		running := []int{300, 310, 600}
		for _, c := range all {
			if !slices.Contains(running, c.Payload.N) {
				c.end <- nil
			}
		}
		time.Sleep(moment)
		require.NoError(e, tx.Rollback())
		e.untilStats("plain", outbox.Stats{Completed: jobs - len(running), Running: len(running)})
	}, testdb.Postgres)
}
