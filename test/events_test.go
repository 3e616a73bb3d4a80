package test_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/internal/testserver"
)

func TestEventsComeInOrderWithTheirDetails(t *testing.T) {
	each(t, func(e env) {
		listener := e.open()
		streams := []<-chan holdfast.Event{e.subscribe(listener, "m 1", "s", "s"), e.subscribe(listener), e.subscribe(e.open())}
		other := e.subscribe(listener, "other")

		f := e.open(holdfast.WithOwner("al ice"))
		m, s := f.Mutex("m 1"), f.Semaphore("s", 3)
		a := e.held(m.Lock(e.ctx))
		wait := e.enqueue(m)
		e.release(a)
		b := e.granted(wait)
		c := e.held(s.Acquire(e.ctx, 2))
		require.NoError(e, m.Reset(e.ctx))
		require.NoError(e, m.Reset(e.ctx))
		require.NoError(e, s.Resize(e.ctx, 4))
		e.release(c)
		d := e.held(s.Acquire(e.ctx, 1, holdfast.WithFixedTTL(ttl)))

		event := func(kind holdfast.EventKind, lease *holdfast.Lease, permits, remaining int) holdfast.Event {
			return holdfast.Event{
				Kind: kind, Name: lease.Name(), LeaseID: lease.ID(), Owner: "al ice", Token: lease.Token(), Permits: permits, Remaining: remaining,
			}
		}
		for _, want := range []holdfast.Event{
			event(holdfast.MutexLocked, a, 1, 0),
			event(holdfast.MutexUnlocked, a, 1, 1),
			event(holdfast.MutexLocked, b, 1, 0),
			event(holdfast.SemaphoreAcquired, c, 2, 1),
			event(holdfast.MutexReset, b, 1, 1),
			{Kind: holdfast.MutexReset, Name: "m 1", Remaining: 1},
			{Kind: holdfast.SemaphoreResized, Name: "s", Remaining: 2},
			event(holdfast.SemaphoreReleased, c, 2, 4),
			event(holdfast.SemaphoreAcquired, d, 1, 3),
			event(holdfast.SemaphoreExpired, d, 1, 4),
		} {
			for _, events := range streams {
				require.Equal(e, want, receive(e, events))
			}
		}
		assert.Empty(e, other)
	})
}

func TestSubscriberHearsOfAnExpiryThatNobodyElseNotices(t *testing.T) {
	for name, names := range map[string][]string{"by name": {"m"}, "every lock": nil} {
		t.Run(name, func(t *testing.T) {
			each(t, func(e env) {
				listener, crashed := e.open(), e.open()
				start := time.Now()
				lease := e.held(crashed.Mutex("m").Lock(e.ctx, holdfast.WithFixedTTL(2*ttl)))
				require.NoError(e, crashed.Close())

				ev := receive(e, e.subscribe(listener, names...))
				assert.Equal(e, holdfast.MutexExpired, ev.Kind)
				assert.Equal(e, lease.ID(), ev.LeaseID)
				assert.Less(e, time.Since(start), 2*ttl+time.Second+slack)
			})
		})
	}
}

func TestSlowSubscriberGetsAGapAndSlowsNobody(t *testing.T) {
	each(t, func(e env) {
		f := e.open()
		slow, quick := e.subscribe(f), e.subscribe(f)
		const rounds, width = 6, 100
		for range rounds {
			var group sync.WaitGroup
			for i := range width {
				group.Go(func() {
					assert.NoError(e, f.Mutex(fmt.Sprint(i)).Do(e.ctx, func(context.Context) error { return nil }))
				})
			}
			group.Wait()
			for range 2 * width {
				require.NotEqual(e, holdfast.Gap, receive(e, quick).Kind)
			}
		}

		require.Less(e, len(slow), 2*rounds*width)
		for len(slow) > 1 {
			require.NotEqual(e, holdfast.Gap, (<-slow).Kind)
		}
		assert.Equal(e, holdfast.Gap, (<-slow).Kind)
		lease := e.held(f.Mutex("next").Lock(e.ctx))
		assert.Equal(e, lease.ID(), receive(e, slow).LeaseID)
	})
}

func TestMissedEventsAreMarkedByAGap(t *testing.T) {
	for name, fault := range map[string]func(e env, p *proxy, missed func()){
		"reconnect": func(_ env, p *proxy, missed func()) { p.Set(testserver.Refusing); missed(); p.Set(testserver.Passing) },
		"silent connection": func(_ env, p *proxy, missed func()) {
			p.deafen(true)
			missed()
			untilNewLink(p)
			p.deafen(false)
			p.Set(testserver.Passing)
		},
		"loss of data": func(e env, _ *proxy, _ func()) { require.NoError(e, e.redis().FlushAll(e.ctx).Err()) },
	} {
		t.Run(name, func(t *testing.T) {
			each(t, func(e env) {
				p := e.proxy()
				events, m := e.subscribe(p.open(), "m"), e.open().Mutex("m")
				fault(e, p, func() { e.release(e.held(m.Lock(e.ctx))) })
				assert.Equal(e, holdfast.Event{Kind: holdfast.Gap}, receive(e, events))

				lease := e.held(m.Lock(e.ctx))
				e.until("events flow again", func() bool { return receive(e, events).LeaseID == lease.ID() })
			})
		})
	}
}

// untilNewLink waits for the client to make a new subscriber connection.
func untilNewLink(p *proxy) {
	p.until("the dead connection is replaced", func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		subscribers := 0
		for _, subscriber := range p.subscribers {
			if subscriber {
				subscribers++
			}
		}
		return subscribers > 1
	})
}

func TestSubscriptionEnds(t *testing.T) {
	each(t, func(e env) {
		f := e.open()
		ctx, cancel := context.WithCancel(e.ctx)
		defer cancel()
		for _, c := range []struct {
			end  func(*holdfast.Subscription)
			want error
		}{
			{(*holdfast.Subscription).Close, nil},
			{func(*holdfast.Subscription) { cancel(); ctx = e.ctx }, context.Canceled},
			{func(*holdfast.Subscription) { require.NoError(e, f.Close()) }, holdfast.ErrClosed},
		} {
			sub, err := f.Subscribe(ctx, "a", "b")
			require.NoError(e, err)
			require.NoError(e, sub.Err())
			c.end(sub)
			assert.Zero(e, receive(e, sub.Events()))
			assert.Equal(e, c.want, sub.Err())
			e.untilClean()
		}
	})
}

func TestPrefixesAndDatabasesAreApart(t *testing.T) {
	each(t, func(e env) {
		factories := []*holdfast.Factory{
			e.open(), e.open(holdfast.WithPrefix("{x}")), e.open(holdfast.WithPrefix("%7Bx%7D")),
			e.use(holdfast.Open(e.ctx, e.server.URL()+"/1")),
		}
		var streams []<-chan holdfast.Event
		for _, f := range factories {
			streams = append(streams, e.subscribe(f))
		}
		for i, f := range factories {
			lease := e.held(f.Mutex("m").TryLock(e.ctx))
			assert.Equal(e, lease.ID(), receive(e, streams[i]).LeaseID)
		}
	})
}
