package test_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/internal/testserver"
	"github.com/holdfast/holdfast/objectlock"
)

// crowd takes n locks, each described by the format with its number in it, and leaves them in Redis.
func (d desk) crowd(n int, format string) {
	var takers sync.WaitGroup
	for first := range 100 {
		takers.Go(func() {
			for i := first; i < n; i += 100 {
				lease, err := d.try(fmt.Sprintf(format, i), holdfast.WithFixedTTL(time.Hour))
				if !assert.NoError(d, err) {
					return
				}
				lease.Detach()
			}
		})
	}
	takers.Wait()
}

// commands returns how many commands Redis has run, in scripts too.
func (e env) commands() (n int) {
	_, count, _ := strings.Cut(e.redis().Info(e.ctx, "stats").Val(), "total_commands_processed:")
	_, err := fmt.Sscan(count, &n)
	require.NoError(e, err)
	return n
}

// Each of these takes several calls of the script, which must agree with what one would have done.
func TestWildcardsInABigTableArePagedAndRight(t *testing.T) {
	testserver.EachReal(t, inTurn(func(e env) {
		const locks = 8000
		p := e.proxy()
		f := p.open()
		d := desk{e, f.Objects("product"), f}
		d.crowd(locks, "crowd O %d x")
		paged := func(step func()) {
			e.Helper()
			before := p.calls()
			step()
			assert.Greater(e, p.calls()-before, 2)
		}

		paged(func() { d.release(d.take("a X @ y")) })
		paged(func() { require.NoError(e, d.Object("@", "y").Observe(e.ctx)) })
		paged(func() { assert.Equal(e, locks, e.status(d.Object("@", "x")).Holding) })
		for i := range 8 { // wherever in the index their digests put them
			needle := d.take(fmt.Sprint("b S needle", i, " y"))
			d.refused("a E @ y", "b")
			hopeful, writer := d.take("a O @ y"), d.wait("w X @ y")
			_, err := d.Promote(e.ctx, hopeful.ID())
			assert.Equal(e, &holdfast.BusyError{Name: "product", Owner: "b"}, err)
			d.release(needle)
			d.release(e.held(d.Promote(e.ctx, hopeful.ID())))
			d.release(e.granted(writer))
		}

		all := d.take("a O @ @")
		paged(func() { all = e.held(d.Promote(e.ctx, all.ID())) })
		listed, err := f.ListObjects(e.ctx, objectlock.Filter{})
		require.NoError(e, err)
		require.Len(e, listed, 1)
		d.release(all)

		d.crowd(locks/4, "crowd S %d")
		require.NoError(e, d.Object("@").Reset(e.ctx))
		d.release(d.take("a X @"))
		e.untilClean()
	}))
}

func TestALongQueueForOneObjectCostsEachReleaseTheSame(t *testing.T) {
	testserver.EachReal(t, inTurn(func(e env) {
		const waiters = 1000
		d := e.desk()
		first := d.take("a E 1")
		var queue sync.WaitGroup
		for range waiters {
			queue.Go(func() {
				lease, err := d.Lock(e.ctx, objectlock.Exclusive, []string{"1"})
				if assert.NoError(e, err) {
					assert.NoError(e, lease.Release(e.ctx))
				}
			})
		}
		e.untilWaiting(d.Object("1"), waiters)
		before := e.commands()
		d.release(first)
		queue.Wait()
		assert.Less(e, e.commands()-before, 100*waiters)
		e.untilClean()
	}))
}

func TestALongSearchEndsWhileLocksKeepExpiring(t *testing.T) {
	testserver.EachReal(t, inTurn(func(e env) {
		const dying, gap = 600, 10 * time.Millisecond
		d := e.desk()
		d.crowd(30_000, "crowd S %d x")
		for i := range dying {
			lease, err := d.try(fmt.Sprint("brief S ", i), holdfast.WithFixedTTL(time.Second+time.Duration(i)*gap))
			require.NoError(e, err)
			lease.Detach()
		}
		time.Sleep(time.Second)
		require.NoError(e, d.Object("@", "y").Observe(e.ctx))
		d.take("a X @ y", holdfast.WithFixedTTL(100*time.Millisecond)) // which is shorter than its search may be
		assert.Positive(e, e.status(d.Object("@")).Holding)
	}))
}

func TestOneBatchMayGrantAnOwnerWithWaitersUnderManyNames(t *testing.T) {
	testserver.EachReal(t, inTurn(func(e env) {
		const names, waiters = 256, 16
		f := e.open()
		waiting, stop := context.WithCancel(e.ctx)
		var queue, takers sync.WaitGroup
		tables := make([]desk, names)
		for i := range tables {
			tables[i] = desk{e, f.Objects(fmt.Sprint(i)), f}
			tables[i].take("h E 1")
			for range waiters {
				queue.Go(func() { _, _ = tables[i].Lock(waiting, objectlock.Exclusive, []string{"1"}, holdfast.WithOwner("a")) })
			}
			e.untilWaiting(tables[i].Object("1"), waiters)
		}
		for _, d := range tables {
			takers.Go(func() {
				lease, err := d.try("a E 2")
				if assert.NoError(e, err) {
					assert.NoError(e, lease.Release(e.ctx))
				}
			})
		}
		takers.Wait()
		stop()
		queue.Wait()
		locks, err := f.ListObjects(e.ctx, objectlock.Filter{})
		require.NoError(e, err)
		assert.Len(e, locks, names)
	}))
}

func TestCallersThatShareBatchesStillExcludeEachOther(t *testing.T) {
	testserver.EachReal(t, inTurn(func(e env) {
		d := e.desk()
		for round := range 20 {
			var takers sync.WaitGroup
			var winners [4]atomic.Int32
			for i := range 64 {
				takers.Go(func() {
					argument := fmt.Sprint("- E ", round, " ", i%len(winners), " x")
					if round%2 == 1 && i%3 == 0 {
						argument = strings.Replace(argument, " x", " @", 1)
					}
					if lease, err := d.try(argument, holdfast.WithFixedTTL(time.Hour)); err == nil {
						winners[i%len(winners)].Add(1)
						lease.Detach()
					}
				})
			}
			takers.Wait()
			for i := range winners {
				assert.EqualValues(e, 1, winners[i].Load())
			}
			require.NoError(e, d.Object("@", "@", "@").Reset(e.ctx))
		}
	}))
}
