package jobs_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/outbox"
)

// gauge fails the test if more than so many are ever inside.
type gauge struct {
	env
	inside, most atomic.Int32
}

func newGauge(e env, most int32) *gauge {
	g := &gauge{env: e}
	g.most.Store(most)
	return g
}

func (g *gauge) enter() (leave func()) {
	assert.LessOrEqual(g, g.inside.Add(1), g.most.Load(), "too many at once")
	return func() { g.inside.Add(-1) }
}

// referee checks that jobs with a key in common never overlap, and notes the order of those with one key.
type referee struct {
	env
	gauges map[string]*gauge
	mu     sync.Mutex
	order  map[string][]int
	done   map[int]bool
}

func newReferee(e env, keys int) *referee {
	r := &referee{env: e, gauges: map[string]*gauge{}, order: map[string][]int{}, done: map[int]bool{}}
	for k := range keys {
		r.gauges[fmt.Sprint(k)] = newGauge(e, 1)
	}
	return r
}

func (r *referee) handle(_ context.Context, j *job) error {
	for _, k := range j.Payload.Keys {
		defer r.gauges[k].enter()()
	}
	time.Sleep(time.Duration(j.Payload.N%3) * 300 * time.Microsecond)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.done[j.Payload.N] = true; len(j.Payload.Keys) == 1 {
		r.order[j.Payload.Keys[0]] = append(r.order[j.Payload.Keys[0]], j.Payload.N)
	}
	return nil
}

func (r *referee) finished() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.done)
}

// randomTask has no key, one, or now and then several.
func (r *referee) randomTask(random *rand.Rand, n int) task {
	t := task{N: n}
	for _, k := range random.Perm(len(r.gauges))[:[]int{0, 1, 1, 1, 1, 1, 2, 4}[random.IntN(8)]] {
		t.Keys = append(t.Keys, fmt.Sprint(k))
	}
	return t
}

// fleet starts three workers for the names x and y, of which the last handles only x.
func (r *referee) fleet(e env, options ...outbox.Option) {
	for i := range 3 {
		box := e.box(append(options, outbox.WithConcurrency(2+4*i))...)
		for _, name := range []string{"x", "y"}[:min(2, 3-i)] {
			outbox.Define(box, keyedAs(name)).Handle(r.handle)
		}
		e.start(box)
	}
}

func (r *referee) produce(n int, pause time.Duration) {
	random, box := rand.New(rand.NewPCG(1, 2)), r.box() //nolint:gosec // seeded
	names := []*jobs{outbox.Define(box, keyedAs("x")), outbox.Define(box, keyedAs("y"))}
	for i := range n {
		r.enqueue(names[random.IntN(2)], r.randomTask(random, i))
		time.Sleep(pause)
	}
}

func TestKeysExcludeAndKeepOrderAcrossNamesAndWorkers(t *testing.T) {
	eachAlone(t, func(e env) {
		const jobs = 600
		r := newReferee(e, 8)
		r.fleet(e, outbox.WithPollInterval(10*time.Millisecond), noSweep)
		r.produce(jobs, 0)
		until(e, jobs, r.finished)
		for k, order := range r.order {
			assert.IsIncreasing(e, order, "key %s", k)
		}
		e.untilCount("holdfast_keys", 0)
		assert.Equal(e, fmt.Sprint(jobs), e.count("holdfast_history"))
		assert.Empty(e, e.log.String(), "no deadlock shows")
	})
}

func TestAJobParkedJustAsItsKeyIsReleasedStillRuns(t *testing.T) {
	eachAlone(t, func(e env) {
		poll := outbox.WithPollInterval(20 * time.Millisecond) // which finds no parked job
		holder, parker := e.box(poll, noSweep), e.box(poll, noSweep)
		first, second := outbox.Define(holder, keyedAs("first")), outbox.Define(parker, keyedAs("second"))
		calls, ran := e.puppet(first), record(second)
		e.start(holder)
		e.start(parker)
		for n := range 100 {
			e.enqueue(first, key(n, "k"))
			running := e.expect(calls, n)
			time.AfterFunc(time.Duration(n%25)*200*time.Microsecond, func() { running.end <- nil })
			e.enqueue(second, key(n, "k"))
			receive(e, ran)
		}
	})
}

func TestTenThousandJobsOnOneKeyHoldUpNoOther(t *testing.T) {
	eachAlone(t, func(e env) {
		box := e.box(outbox.WithConcurrency(2), noPoll)
		d := outbox.Define(box, keyed)
		calls := e.puppet(d)
		e.enqueueMany(d, append(tasks(10_000, "hot"), key(-1, "cold"))...)
		e.start(box)
		hot := e.expect(calls, 0)
		e.expect(calls, -1)
		for n := 1; n < 5; n++ {
			hot.end <- nil
			hot = e.expect(calls, n)
		}
	})
}

func TestKeysAreTakenAllOrNoneAndAWakeIsPassedOn(t *testing.T) {
	each(t, func(e env) {
		box := e.box(noPoll, noSweep)
		d := outbox.Define(box, keyed)
		calls := e.puppet(d)
		e.start(box)
		e.enqueue(d, key(1, "a"))
		onA := e.expect(calls, 1)
		e.enqueue(d, key(2, append(strings.Split("jihgfedcba", ""), "a")...)) // ten keys, one of them twice
		e.untilStats("keyed", outbox.Stats{Running: 1, Parked: 1})

		e.enqueue(d, key(3, "b"))
		onB := e.expect(calls, 3) // the job that waits for a does not keep b
		e.enqueue(d, key(4, "a"))
		e.untilStats("keyed", outbox.Stats{Running: 2, Parked: 2})

		onA.end <- nil
		e.expect(calls, 4).end <- nil // 2 was woken, and found b taken
		silence(e, calls)
		onB.end <- nil
		all := e.expect(calls, 2)
		e.enqueue(d, key(5, "j"))
		silence(e, calls)
		all.end <- nil
		e.expect(calls, 5)
	})
}

func TestARetryGoesToTheBackAndADelayedJobHoldsUpNone(t *testing.T) {
	each(t, func(e env) {
		box := e.box(noPoll, noSweep)
		d := outbox.Define(box, keyed)
		calls := e.puppet(d)
		e.enqueue(d, key(-1, "k"), outbox.WithDelay(time.Hour))
		e.enqueueMany(d, tasks(3, "k")...)
		e.start(box)
		first := e.expect(calls, 0)
		silence(e, calls) // although all three were in one claim
		first.end <- assert.AnError
		for _, n := range []int{1, 2, 0} {
			e.expect(calls, n).end <- nil
		}
		e.untilCount("holdfast_keys", 0)
	})
}

func TestOnlyAJobThatSomeWorkerHandlesKeepsItsPlace(t *testing.T) {
	each(t, func(e env) {
		old, recent := e.box(shortTTL, outbox.WithConcurrency(1)), e.box(shortTTL)
		early, late := outbox.Define(old, keyedAs("early")), outbox.Define(recent, keyedAs("late"))
		earlyCalls, ran := e.puppet(early), record(late)
		e.enqueue(early, task{N: 0}, outbox.WithRunAt(time.Unix(1, 0)))
		e.start(recent)
		e.start(old)
		busy := e.expect(earlyCalls, 0)

		e.enqueue(early, key(1, "k"))
		e.enqueue(late, key(2, "k"))
		e.untilStats("late", outbox.Stats{Parked: 1})
		silence(e, ran)

		time.AfterFunc(moment, func() { busy.end <- nil })
		require.NoError(e, old.Close(e.ctx))
		assert.Equal(e, 2, receive(e, ran).Payload.N)
		assert.Equal(e, outbox.Stats{Due: 1, Completed: 1}, e.stats("early"))
	})
}

func TestAClockThatIsSetBackStrandsNoParkedJob(t *testing.T) {
	each(t, func(e env) {
		box := e.box()
		d := outbox.Define(box, keyed)
		calls := e.puppet(d)
		e.enqueueMany(d, tasks(2, "k")...)
		e.start(box)
		first := e.expect(calls, 0)
		e.untilStats("keyed", outbox.Stats{Running: 1, Parked: 1})
		e.exec("UPDATE holdfast_jobs SET due_at = due_at + 2000000")
		first.end <- nil
		e.expect(calls, 1)
	})
}
