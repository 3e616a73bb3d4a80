package jobs_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/bridge"
	"github.com/holdfast/holdfast/internal/testdb"
	"github.com/holdfast/holdfast/internal/testserver"
	"github.com/holdfast/holdfast/outbox"
)

// locking returns a Spec whose jobs get one attempt, under the mutex that their text names.
func locking(f *holdfast.Factory, options ...holdfast.Option) spec {
	s := keyedAs("locking")
	s.MaxAttempts, s.Lock = 1, func(t task) outbox.Lock {
		if t.Text == "" {
			return nil
		}
		return bridge.Mutex(f.Mutex(t.Text), options...)
	}
	return s
}

// underM has tasks name the mutex m.
func underM(payloads ...task) []task {
	for i := range payloads {
		payloads[i].Text = "m"
	}
	return payloads
}

func (e env) waiting(m *holdfast.Mutex) func() int {
	return func() int {
		status, err := m.Status(e.ctx)
		require.NoError(e, err)
		return status.Waiting
	}
}

func TestJobsOnABusyLockTakeNoSlotNoAttemptAndFewPlaces(t *testing.T) {
	each(t, func(e env) {
		f := e.locks(e.redis())
		outsider := e.lock(f, "m")
		box := e.box(outbox.WithConcurrency(1))
		d := outbox.Define(box, locking(f))
		inside, ran := newGauge(e, 1), make(chan *job, 100)
		d.Handle(func(ctx context.Context, j *job) error {
			if j.Payload.Text != "" {
				defer inside.enter()()
				assert.Equal(e, j.Payload.Text, holdfast.LeaseFrom(ctx).Name())
			}
			ran <- j
			return nil
		})
		e.enqueueMany(d, append(underM(tasks(40)...), task{N: -1}, task{N: -2, Text: "free"})...)
		e.start(box)
		assert.ElementsMatch(e, []int{-1, -2}, []int{receive(e, ran).Payload.N, receive(e, ran).Payload.N})
		until(e, 16, e.waiting(f.Mutex("m")))
		silence(e, ran)
		assert.Equal(e, 16, e.waiting(f.Mutex("m"))())

		require.NoError(e, outsider.Release(e.ctx))
		e.untilStats("locking", outbox.Stats{Completed: 42})
		assert.Equal(e, "42", e.count("holdfast_history WHERE attempts = 1"))
	})
}

func TestAJobsPriorityCountsInTheLocksQueue(t *testing.T) {
	each(t, func(e env) {
		f := e.locks(e.redis())
		holder, m := e.lock(f, "m"), f.Mutex("m")
		served := make(chan error, 1)
		go func() { served <- m.Do(e.ctx, func(context.Context) error { return nil }) }()
		until(e, 1, e.waiting(m))

		box := e.box()
		d := outbox.Define(box, locking(f, holdfast.WithPriority(holdfast.High)))
		calls := e.puppet(d)
		e.enqueue(d, task{Text: "m"})
		e.start(box)
		until(e, 2, e.waiting(m))
		require.NoError(e, holder.Release(e.ctx))
		c := receive(e, calls)
		silence(e, served)

		require.NoError(e, m.Reset(e.ctx))
		receive(e, c.ctx.Done())
		assert.ErrorIs(e, context.Cause(c.ctx), holdfast.ErrLost)
		assert.NoError(e, receive(e, served))
		c.end <- c.ctx.Err()
		e.untilStats("locking", outbox.Stats{Failed: 1})
		assert.Contains(e, e.value("SELECT error FROM holdfast_history"), "the lock was reset")
	})
}

func TestJobsShareASemaphoreAcrossWorkersAndDrainWaitsForThem(t *testing.T) {
	each(t, func(e env) {
		s, inside := e.locks(e.redis()).Semaphore("s", 6), newGauge(e, 3)
		var boxes [2]*outbox.Box
		for i := range boxes {
			boxes[i] = e.box()
			outbox.Define(boxes[i], spec{Name: "plain", MaxAttempts: 1, Lock: func(task) outbox.Lock { return bridge.Semaphore(s, 2) }}).Handle(
				func(context.Context, *job) error {
					defer inside.enter()()
					time.Sleep(time.Millisecond)
					return nil
				})
		}
		d := outbox.Define(e.box(), plain)
		e.enqueueMany(d, tasks(60)...)
		e.drain(boxes[0], 60, 0)

		e.start(boxes[0])
		e.start(boxes[1])
		e.enqueueMany(d, tasks(100)...)
		e.untilStats("plain", outbox.Stats{Completed: 160})
	})
}

func TestJobsWithAKeyKeepTheirOrderOnABusyLock(t *testing.T) {
	each(t, func(e env) {
		f := e.locks(e.redis())
		outsider, box := e.lock(f, "m"), e.box()
		d := outbox.Define(box, locking(f))
		ran := record(d)
		e.enqueueMany(d, underM(tasks(20)...)...)
		e.start(box)
		until(e, 16, e.waiting(f.Mutex("m")))
		e.enqueueMany(d, underM(key(100, "k"), key(101, "k"), key(102, "k"))...)
		until(e, 2, func() int { return e.stats("locking").Parked })

		require.NoError(e, outsider.Release(e.ctx))
		var order []int
		for range 23 {
			if n := receive(e, ran).Payload.N; n >= 100 {
				order = append(order, n)
			}
		}
		assert.Equal(e, []int{100, 101, 102}, order)
	}, testdb.SQLite, testdb.Postgres)
}

func TestManyJobsWithKeysOnABusyLockStallNothing(t *testing.T) {
	eachAlone(t, func(e env) {
		const jobs = 1200
		f := e.locks(e.redis())
		outsider, box := e.lock(f, "m"), e.box()
		d := outbox.Define(box, locking(f))
		ran := record(d)
		payloads := underM(tasks(jobs)...)
		for i := range payloads {
			payloads[i].Keys = []string{fmt.Sprint(i)}
		}
		e.enqueueMany(d, payloads...)
		e.start(box)
		until(e, true, func() bool { return e.stats("locking").Running >= 1000 })
		e.enqueue(d, task{N: -1})
		assert.Equal(e, -1, receive(e, ran).Payload.N)
		assert.Equal(e, 16, e.waiting(f.Mutex("m"))())
		assert.Greater(e, e.stats("locking").Due, 100)

		require.NoError(e, outsider.Release(e.ctx))
		e.untilStats("locking", outbox.Stats{Completed: jobs + 1})
	}, testdb.Postgres)
}

func TestABacklogOnABusyLockIsNotClaimedOverAndOver(t *testing.T) {
	eachAlone(t, func(e env) {
		const jobs = 3000
		f, box := e.locks(e.redis()), e.box()
		e.lock(f, "m")
		var claims atomic.Int32
		s := locking(f)
		s.Lock = func(task) outbox.Lock { claims.Add(1); return bridge.Mutex(f.Mutex("m")) }
		d := outbox.Define(box, s)
		d.Handle(succeed)
		e.enqueueMany(d, tasks(jobs)...)
		e.start(box)
		until(e, true, func() bool { return claims.Load() >= jobs })
		time.Sleep(2 * time.Second)
		assert.Less(e, int(claims.Load()), 2*jobs)
	}, testdb.Postgres)
}

func TestCloseDoesNotWaitForALock(t *testing.T) {
	each(t, func(e env) {
		f := e.locks(e.redis())
		e.lock(f, "m")
		box := e.box()
		d := outbox.Define(box, locking(f))
		d.Handle(succeed)
		e.enqueueMany(d, underM(tasks(3)...)...)
		e.start(box)
		until(e, 3, e.waiting(f.Mutex("m")))
		require.NoError(e, box.Close(e.ctx))
		assert.Equal(e, outbox.Stats{Due: 3}, e.stats("locking"))
		until(e, 0, e.waiting(f.Mutex("m")))
	})
}

func TestAnAbsentRedisCostsNoAttemptButAMisusedLockDoes(t *testing.T) {
	each(t, func(e env) {
		pass := func(*testserver.Link, []byte) bool { return true }
		p := testserver.NewProxy(e.T, e.redis().Addr, pass, pass)
		f := e.locks(&testserver.Server{Addr: p.Addr})
		box := e.box(outbox.WithConcurrency(1))
		d := outbox.Define(box, locking(f, holdfast.WithWait(moment)))
		d.Handle(succeed)
		p.Set(testserver.Refusing)
		e.enqueueMany(d, task{Text: "m"}, task{}, task{Text: strings.Repeat("n", 1025)})
		e.start(box)
		until(e, [2]int{1, 1}, func() [2]int { s := e.stats("locking"); return [2]int{s.Completed, s.Failed} })
		assert.Contains(e, e.value("SELECT error FROM holdfast_history WHERE outcome = 1"), "over the limit of 1024")

		time.Sleep(2 * moment)
		p.Set(testserver.Passing)
		e.untilStats("locking", outbox.Stats{Completed: 2, Failed: 1})
	}, testdb.SQLite)
}
