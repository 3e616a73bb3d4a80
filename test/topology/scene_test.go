package topology_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast"
)

// sceneTTL outlasts a failover, even one whose first election is split.
const sceneTTL = 25 * time.Second

// scene is what goes on in one shard while a fault strikes. One lock has a holder, waiters and
// a rival who keeps trying it. Another is taken and released all the time, before a subscriber.
type scene struct {
	env
	label   string
	lease   *holdfast.Lease
	lock    *holdfast.Mutex // as the waiters' factory sees it
	waiters []<-chan outcome
	stop    func()

	mu     sync.Mutex
	beats  []beat
	events []holdfast.Event
}

// beat is a grant of the lock that is taken all the time.
type beat struct {
	token           int64
	asked, answered time.Time
}

type scenes []*scene

// stage sets a scene for each client in each of the given shards.
func (e env) stage(clients []client, shards ...int) (all scenes) {
	for _, c := range clients {
		holder, other := e.open(c, holdfast.WithTTL(sceneTTL)), e.open(c, holdfast.WithTTL(sceneTTL))
		for _, index := range shards {
			held, pulse := nameOn(index, "held"), nameOn(index, "pulse")
			s := &scene{env: e, label: fmt.Sprintf("%s, shard %d", c.name, index), lock: other.Mutex(held)}
			s.lease = e.held(holder.Mutex(held).Lock(e.ctx))
			s.waiters = append(s.waiters, e.enqueue(s.lock), e.enqueue(holder.Mutex(held)))

			ctx, cancel := context.WithCancel(e.ctx)
			events := must(other.Subscribe(ctx, pulse))(e).Events()
			var actors sync.WaitGroup
			s.stop = func() { cancel(); actors.Wait() }
			e.Cleanup(s.stop)
			actors.Go(func() { s.listen(events) })
			actors.Go(func() { s.pulse(ctx, holder.Mutex(pulse, holdfast.WithTTL(3*time.Second))) })
			actors.Go(func() { s.rival(ctx) })
			all = append(all, s)
		}
	}
	all.goOn()
	return all
}

func (s *scene) listen(events <-chan holdfast.Event) {
	for event := range events {
		s.mu.Lock()
		s.events = append(s.events, event)
		s.mu.Unlock()
	}
}

func (s *scene) pulse(ctx context.Context, m *holdfast.Mutex) {
	for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		asked := time.Now()
		lease, err := m.Lock(ctx)
		if err != nil {
			assert.Error(s, ctx.Err(), "%s: a Lock gave up: %v", s.label, err)
			return
		}
		s.mu.Lock()
		s.beats = append(s.beats, beat{lease.Token(), asked, time.Now()})
		s.mu.Unlock()
		_ = lease.Release(ctx) // it may meet the fault
	}
}

func (s *scene) rival(ctx context.Context) {
	for ; ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
		if _, err := s.lock.TryLock(ctx); !errors.Is(err, holdfast.ErrBusy) && !errors.Is(err, holdfast.ErrUnavailable) {
			assert.ErrorIs(s, err, context.Canceled, "%s: a try of the held lock", s.label)
		}
	}
}

// goOn waits until each scene has had a new grant, of which its subscriber has heard, and its holder is still there.
func (all scenes) goOn() {
	since := time.Now()
	for _, s := range all {
		s.Helper()
		s.until(s.label+" has a grant and its event", func() bool {
			s.mu.Lock()
			defer s.mu.Unlock()
			return slices.ContainsFunc(s.beats, func(b beat) bool { return b.asked.After(since) && s.heard(b) >= 0 })
		})
		require.NoError(s, context.Cause(s.lease.Context()), s.label)
	}
}

// heard returns where among the events a beat is, or -1. It needs s.mu.
func (s *scene) heard(b beat) int {
	return slices.IndexFunc(s.events, func(ev holdfast.Event) bool { return ev.Kind == holdfast.MutexLocked && ev.Token == b.token })
}

// renew waits until each held lease is renewed.
func (all scenes) renew() {
	since := time.Now()
	for _, s := range all {
		s.Helper()
		s.until(s.label+" is renewed", func() bool {
			age := time.Since(since)
			status, err := s.lock.Status(s.ctx)
			if errors.Is(err, holdfast.ErrUnavailable) {
				return false // after many failed dials, go-redis dials only once a second
			}
			require.NoError(s, err, s.label)
			require.Len(s, status.Holders, 1, s.label)
			require.Equal(s, s.lease.ID(), status.Holders[0].ID, s.label)
			return status.Holders[0].TimeLeft > sceneTTL-age
		})
	}
}

// join adds a waiter to each scene.
func (all scenes) join() {
	for _, s := range all {
		s.waiters = append(s.waiters, s.enqueue(s.lock))
	}
}

// handOn releases each held lease, and checks that the first waiter, and only that, gets the lock.
func (all scenes) handOn() {
	for _, s := range all {
		for _, waiter := range s.waiters {
			if len(waiter) > 0 {
				s.Fatalf("%s: a waiter has returned before its turn, with the error %v", s.label, (<-waiter).err)
			}
		}
		require.Equal(s, len(s.waiters), must(s.lock.Status(s.ctx))(s.env).Waiting, s.label)
		require.NoError(s, s.lease.Release(s.ctx), s.label)
		next := s.granted(s.waiters[0])
		assert.Greater(s, next.Token(), s.lease.Token(), s.label)
		s.lease, s.waiters = next, s.waiters[1:]
	}
}

// end checks that all has come through the fault, and returns how many Gaps there were.
func (all scenes) end() (gaps int) {
	all.goOn()
	all.renew()
	for _, s := range all {
		s.stop()
		gaps += s.review()
	}
	for len(all[0].waiters) > 0 {
		all.handOn()
	}
	return gaps
}

// review checks that tokens grew, that events came in order, and that the subscriber has a Gap wherever it missed a grant.
func (s *scene) review() (gaps int) {
	isGap := func(ev holdfast.Event) bool { return ev.Kind == holdfast.Gap }
	var token int64
	for _, event := range s.events {
		if isGap(event) {
			gaps++ // what came before may have been undone by a failover
		} else {
			require.GreaterOrEqual(s, event.Token, token, "%s: %s is out of order", s.label, event.Kind)
		}
		token = event.Token
	}

	var pause time.Duration
	for s.heard(s.beats[len(s.beats)-1]) < 0 {
		s.beats = s.beats[:len(s.beats)-1] // its event was on the way when the scene stopped
	}
	last, missed, unheard := 0, false, 0
	for i, b := range s.beats {
		if i > 0 {
			assert.Greater(s, b.token, s.beats[i-1].token, s.label)
			pause = max(pause, b.answered.Sub(s.beats[i-1].answered))
		}
		at := s.heard(b)
		if at < 0 {
			missed = true
			unheard++
			continue
		}
		assert.True(s, !missed || slices.ContainsFunc(s.events[min(last, at):at], isGap), "%s: a grant was missed without a Gap", s.label)
		last, missed = at, false
	}
	s.Logf("%s: longest pause %v; %d grants, %d not heard, %d Gaps", s.label, pause.Round(10*time.Millisecond), len(s.beats), unheard, gaps)
	return gaps
}
