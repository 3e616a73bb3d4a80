package test_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/internal/testserver"
)

// ledger checks each grant against the leases whose contexts have not ended.
type ledger struct {
	mu     sync.Mutex
	live   map[context.Context]int
	grants int
}

func (l *ledger) enter(ctx context.Context, permits int) (inUse int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.live[ctx] = permits
	l.grants++
	for ctx, permits := range l.live {
		if ctx.Err() != nil {
			delete(l.live, ctx)
		} else {
			inUse += permits
		}
	}
	return inUse
}

func TestCapacityHoldsThroughRandomNetworkFaults(t *testing.T) {
	testserver.Each(t, inTurn(func(e env) {
		const size, lifetime, length = 3, 300 * time.Millisecond, 2 * time.Second
		running, stop := context.WithTimeout(e.ctx, length)
		defer stop()
		book := ledger{live: map[context.Context]int{}}
		work := func(s *holdfast.Semaphore, random *rand.Rand) {
			permits := 1 + random.IntN(size)
			err := s.Do(running, permits, func(ctx context.Context) error {
				assert.LessOrEqual(e, book.enter(ctx, permits), size)
				time.Sleep(time.Duration(random.ExpFloat64() * float64(5*time.Millisecond)))
				return nil
			}, holdfast.WithWait(1+time.Duration(random.Int64N(int64(2*lifetime)))))
			if err != nil && !errors.Is(err, holdfast.ErrLostAfterSuccess) {
				assert.ErrorIs(e, err, context.DeadlineExceeded)
			}
		}

		var group sync.WaitGroup
		repeat := func(seed int, step func(*rand.Rand)) {
			group.Go(func() {
				for random := rand.New(rand.NewPCG(1, uint64(seed))); running.Err() == nil; { //nolint:gosec // a test's dice
					step(random)
				}
			})
		}
		var proxies []*proxy
		for client, connect := range []func(*proxy, ...holdfast.FactoryOption) *holdfast.Factory{(*proxy).open, (*proxy).open, (*proxy).borrow} {
			p := e.proxy()
			proxies = append(proxies, p)
			s := connect(p, holdfast.WithTTL(lifetime)).Semaphore("s", size)
			for worker := range 4 {
				repeat(10*client+worker, func(random *rand.Rand) { work(s, random) })
			}
			repeat(10*client+9, func(random *rand.Rand) {
				time.Sleep(time.Duration(random.Int64N(int64(lifetime))))
				p.Set([]testserver.ProxyState{testserver.Passing, testserver.Passing, testserver.Silent, testserver.Refusing}[random.IntN(4)])
				p.deafen(random.IntN(4) == 0)
			})
		}
		group.Wait()

		for _, p := range proxies {
			p.Set(testserver.Passing)
		}
		assert.Positive(e, book.grants)
		e.release(e.held(e.open().Semaphore("s", size).Acquire(e.ctx, size)))
		e.untilClean()
	}))
}
