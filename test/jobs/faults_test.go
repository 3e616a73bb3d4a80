package jobs_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/testdb"
	"github.com/holdfast/holdfast/internal/testserver"
	"github.com/holdfast/holdfast/outbox"
)

func TestAClaimWhoseReplyIsLostOrThatArrivesLateStrandsNothing(t *testing.T) {
	for name, payload := range map[string]task{"plain": {}, "keyed": key(0, "a", "b")} {
		t.Run(name, func(t *testing.T) {
			each(t, func(e env) {
				proxied, p := e.proxied()
				box := proxied.box(noPoll)
				d := outbox.Define(box, keyed)
				ran := record(d)
				e.start(box)
				for i, late := range []time.Duration{0, moment} {
					sprung, deliver := p.trap(e, "SET state = 3")
					e.enqueue(d, payload)
					receive(e, sprung)
					time.Sleep(late)
					deliver()
					assert.Equal(e, 1, receive(e, ran).Attempt)
					e.untilStats("keyed", outbox.Stats{Completed: i + 1})
					e.untilCount("holdfast_keys", 0)
				}
				assert.Equal(e, "2", e.count("holdfast_history WHERE crashes = 0"))
				assert.Empty(e, ran)
			}, servers...)
		})
	}
}

func TestAClaimThatArrivesAfterItWasGivenUpTakesNothing(t *testing.T) {
	each(t, func(e env) {
		proxied, p := e.proxied()
		box := proxied.box(noPoll, outbox.WithConcurrency(1))
		d := outbox.Define(box, plain)
		calls := e.puppet(d)
		e.start(box)
		sprung, deliver := p.trap(e, "SET state = 3") // which has the whole transaction in one request
		e.enqueueMany(d, tasks(2)...)
		receive(e, sprung)
		first := e.expect(calls, 0)
		deliver()
		time.Sleep(moment)
		assert.Equal(e, outbox.Stats{Running: 1, Due: 1}, e.stats("plain"))
		first.end <- nil
		e.expect(calls, 1)
	}, testdb.Postgres)
}

func TestASaveWhoseConnectionDropsCountsOnce(t *testing.T) {
	each(t, func(e env) {
		proxied, p := e.proxied()
		box := proxied.box()
		events := box.Subscribe(e.ctx)
		s := keyed
		s.MaxAttempts, s.OnFailure = 2, "refund"
		d := outbox.Define(box, s)
		outbox.Define(box, outbox.Spec[outbox.Failure[task]]{Name: "refund"})
		calls := e.puppet(d)
		e.start(box)
		e.enqueue(d, key(0, "k"))

		for i, text := range []string{"attempts = attempts + 1", "INTO holdfast_history"} {
			c := receive(e, calls)
			assert.Equal(e, i+1, c.Attempt)
			sprung, deliver := p.trap(e, text)
			c.end <- assert.AnError
			receive(e, sprung)
			deliver()
		}
		for _, kind := range []outbox.EventKind{outbox.JobStarted, outbox.JobRetrying, outbox.JobStarted, outbox.JobFailed} {
			assert.Equal(e, kind, receive(e, events).Kind)
		}

		e.enqueue(d, key(1, "k"))
		c := e.expect(calls, 1)
		p.Set(testserver.Refusing) // so that this one never reaches the server
		c.end <- nil
		time.Sleep(moment)
		p.Set(testserver.Passing)
		e.untilStats("keyed", outbox.Stats{Completed: 1, Failed: 1})
		assert.Equal(e, outbox.Stats{Due: 1}, e.stats("refund"))
	}, servers...)
}

// farewell is how long pgx waits for a server to close a broken connection. A worker must not wait with it.
const farewell = 15 * time.Second

func TestConnectionsThatGoSilentAreReplaced(t *testing.T) {
	each(t, func(e env) {
		proxied, p := e.proxied()
		box := proxied.box(shortTTL)
		d := outbox.Define(box, plain)
		ran := record(d)
		e.start(box)
		began := time.Now()
		for range 3 { // as many as a worker has
			p.muteAtCommit("SET state = 3")
			e.enqueue(d, task{})
			receive(e, ran)
		}
		assert.Less(e, time.Since(began), farewell)
	}, servers...)
}

func TestACutOffWorkerStopsBeforeAnotherStartsAndItsReportIsIgnored(t *testing.T) {
	each(t, func(e env) {
		proxied, p := e.proxied()
		cutOff, other := proxied.box(shortTTL), e.box(shortTTL)
		events := cutOff.Subscribe(e.ctx)
		d := outbox.Define(cutOff, keyed)
		calls, otherCalls := e.puppet(d), e.puppet(outbox.Define(other, keyed))
		e.enqueueMany(d, tasks(2, "k")...)
		e.start(cutOff)
		stalled := e.expect(calls, 0)
		e.start(other)

		p.Set(testserver.Silent)
		successor := e.expect(otherCalls, 0)
		assert.ErrorContains(e, context.Cause(stalled.ctx), "lost touch")
		assert.Equal(e, 1, successor.Attempt)

		stalled.end <- nil
		p.Set(testserver.Passing)
		e.untilCount("holdfast_workers", 2)
		require.NoError(e, cutOff.Close(e.ctx))
		assert.Equal(e, outbox.JobStarted, receive(e, events).Kind)
		assert.Zero(e, receive(e, events))
		assert.Equal(e, outbox.Stats{Running: 1, Parked: 1}, e.stats("keyed"))
		silence(e, otherCalls) // the key has stayed with the successor
		successor.end <- nil
		e.expect(otherCalls, 1)
	}, servers...)
}

func TestAnOutageThatAllWorkersShareIsNoCrash(t *testing.T) {
	each(t, func(e env) {
		proxied, p := e.proxied()
		started := make(chan int, 10)
		for i := range 2 {
			box := proxied.box(shortTTL, outbox.WithConcurrency(1))
			d := outbox.Define(box, plain)
			d.Handle(func(ctx context.Context, j *job) error {
				started <- j.Attempt
				<-ctx.Done()
				return ctx.Err()
			})
			e.start(box)
			e.enqueue(d, task{N: i})
			receive(e, started)
		}
		p.Set(testserver.Refusing)
		time.Sleep(ttl + moment)
		p.Set(testserver.Passing)
		assert.Equal(e, []int{1, 1}, []int{receive(e, started), receive(e, started)})
		assert.Equal(e, "0", e.count("holdfast_jobs WHERE crashes > 0"))
	}, servers...)
}

func TestCloseGivesUpOnADatabaseThatStaysAway(t *testing.T) {
	each(t, func(e env) {
		proxied, p := e.proxied()
		box := proxied.box(shortTTL)
		d := outbox.Define(box, plain)
		calls := e.puppet(d)
		e.enqueue(d, task{})
		e.start(box)
		c := receive(e, calls)
		p.Set(testserver.Refusing)
		c.end <- nil
		assert.ErrorContains(e, box.Close(e.ctx), "other workers will recover its jobs")
	}, servers...)
}

func TestHandlersThatUseUpThePoolDoNotGetTheirWorkerTakenForDead(t *testing.T) {
	each(t, func(e env) {
		var small env
		if e.Kind == testdb.Postgres {
			small = e.with("pool_max_conns=2")
		} else {
			small = e.at(e.URL)
			small.db.SQL.SetMaxOpenConns(map[bool]int{true: 1, false: 2}[e.Kind == testdb.SQLite])
		}
		box, other := small.box(shortTTL), e.box(shortTTL)
		d := outbox.Define(box, plain)
		calls := e.puppet(d)
		e.enqueue(d, task{})
		e.start(box)
		running := receive(e, calls)

		var hogs sync.WaitGroup
		hogging := e.within(2 * ttl)
		for range 5 {
			hogs.Go(func() {
				if conn, err := small.db.SQL.Conn(hogging); err == nil {
					defer conn.Close()
					<-hogging.Done()
				}
			})
		}
		stolen := record(outbox.Define(other, plain))
		e.start(other)
		hogs.Wait()
		assert.NoError(e, running.ctx.Err())
		assert.Empty(e, stolen)
	})
}

func TestAnOpenTransactionHoldsUpNoWorker(t *testing.T) {
	each(t, func(e env) {
		box := e.box(outbox.WithPollInterval(20 * time.Millisecond))
		d := outbox.Define(box, keyed)
		d.Handle(func(_ context.Context, j *job) error { return map[int]error{1: assert.AnError}[j.Attempt] })
		_, err := d.EnqueueMany(e.ctx, outbox.SQLTx(e.begin()), []task{{}, key(0, "k")})
		require.NoError(e, err)
		e.enqueueMany(d, task{}, key(0, "k"), key(0, "k"), key(0, "k", "l"))
		e.drain(box, 4, 0)
		assert.NotContains(e, e.log.String(), "cannot")
	}, servers...)
}

func TestKeysHoldAndNoJobIsLostWhileConnectionsBreak(t *testing.T) {
	eachAlone(t, func(e env) {
		const jobs = 400
		proxied, p := e.proxied()
		r := newReferee(e, 8)
		r.fleet(proxied, outbox.WithPollInterval(20*time.Millisecond), outbox.WithWorkerTTL(2*ttl))

		var breaker sync.WaitGroup
		breaking, stop := context.WithCancel(e.ctx)
		breaker.Go(func() {
			for random := rand.New(rand.NewPCG(3, 4)); breaking.Err() == nil; p.Set(testserver.Passing) { //nolint:gosec // seeded
				time.Sleep(time.Duration(random.IntN(150)) * time.Millisecond)
			}
		})
		r.produce(jobs, 3*time.Millisecond)
		stop()
		breaker.Wait()

		e.untilCount("holdfast_jobs", 0)
		assert.Equal(e, jobs, r.finished())
		assert.Equal(e, fmt.Sprint(jobs), e.count("holdfast_history WHERE attempts = 1"))
		for k, order := range r.order {
			assert.IsIncreasing(e, order, "key %s", k)
		}
		e.untilCount("holdfast_keys", 0)
	}, servers...)
}

func TestOneWorkersClaimHidesNoJobFromAnother(t *testing.T) {
	each(t, func(e env) {
		proxied, p := e.proxied()
		slow, other := proxied.box(noPoll), e.box(noPoll)
		a, b := outbox.Define(slow, spec{Name: "a"}), outbox.Define(other, spec{Name: "b"})
		a.Handle(succeed)
		ran := record(b)
		e.start(slow)
		sprung, deliver := p.trap(e, "SET state = 3")
		e.enqueue(b, task{}) // the next in the index
		e.enqueue(a, task{})
		receive(e, sprung)
		e.start(other)
		time.Sleep(moment)
		deliver()
		// The first worker's recovery would tell all to look, but no hint leaves its process.
		receive(e, ran)
	}, testdb.MySQL, testdb.MariaDB)
}

func TestOnASlowNetworkNeitherSurveysNorBigSavesStopTheWork(t *testing.T) {
	each(t, func(e env) {
		const jobs = 400
		distant, _ := e.distant(6 * time.Millisecond)
		box := distant.box(shortTTL, outbox.WithPollInterval(time.Millisecond), outbox.WithConcurrency(jobs))
		d := outbox.Define(box, plain)
		d.Handle(func(_ context.Context, j *job) error {
			return outbox.Permanent(fmt.Errorf("order %d is bad", j.Payload.N))
		})
		e.enqueueMany(outbox.Define(e.box(), plain), tasks(jobs)...)
		e.start(box)
		e.untilStats("plain", outbox.Stats{Failed: jobs})
	}, testdb.Postgres, testdb.MariaDB)
}

func TestAResultThatCannotBeSavedHoldsUpNoOther(t *testing.T) {
	each(t, func(e env) {
		box := e.box()
		d := outbox.Define(box, plain)
		d.Handle(succeed)
		bad := e.enqueueMany(d, tasks(40)...)[7].ID
		e.exec(fmt.Sprintf("ALTER TABLE holdfast_history ADD CONSTRAINT picky CHECK (id <> %d)", bad))
		e.start(box)
		e.untilStats("plain", outbox.Stats{Completed: 39, Running: 1})
		e.exec("ALTER TABLE holdfast_history DROP CONSTRAINT picky")
		e.untilStats("plain", outbox.Stats{Completed: 40})
	}, servers...)
}

func TestOnASlowNetworkNeitherManyNamesNorBigClaimsStopTheWork(t *testing.T) {
	each(t, func(e env) {
		const jobs = 200
		// Each pair shares a key, so a claim parks half of them, with a statement for each.
		var payloads []task
		for i := range jobs {
			payloads = append(payloads, key(i, fmt.Sprint("pair", i/2), fmt.Sprint("own", i)))
		}
		distant, _ := e.distant(15 * time.Millisecond)
		box := distant.box(shortTTL, outbox.WithConcurrency(jobs))
		for i := range 500 {
			outbox.Define(box, spec{Name: fmt.Sprint(i)}).Handle(succeed)
		}
		outbox.Define(box, keyed).Handle(succeed)
		e.enqueueMany(outbox.Define(e.box(), keyed), payloads...)
		e.start(box)
		e.untilStats("keyed", outbox.Stats{Completed: jobs})
	}, testdb.MariaDB)
}

func TestTheServerEndsAPurgeOrACancelThatHasStalled(t *testing.T) {
	each(t, func(e env) {
		box := e.box()
		d := outbox.Define(box, keyed)
		d.Handle(succeed)
		e.enqueue(d, task{}, outbox.WithJobID("j"))
		e.drain(box, 1, 0)
		e.exec("UPDATE holdfast_history SET expires_at = 1")

		far, p := e.proxied()
		stalled, _ := p.trap(e, "holdfast_job_ids AS t")
		e.start(far.box(shortTTL))
		receive(e, stalled)
		e.untilCount("holdfast_job_ids", 0)

		id := e.enqueue(d, key(0, "k")).ID
		stalled, _ = p.trap(e, "INSERT INTO holdfast_history")
		_, err := far.box().Cancel(e.ctx, id)
		require.Error(e, err)
		receive(e, stalled)
		e.start(box)
		e.untilStats("keyed", outbox.Stats{Completed: 1})
	}, servers...)
}
