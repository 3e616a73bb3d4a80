package test_test

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/internal/testserver"
	"github.com/holdfast/holdfast/objectlock"
)

// names returns the names on all pages, sorted.
func (e env) names(f *holdfast.Factory, filter holdfast.LockFilter) (names []string) {
	e.Helper()
	for {
		page, err := f.ListLocks(e.ctx, filter)
		require.NoError(e, err)
		require.LessOrEqual(e, len(page.Locks), cmp.Or(filter.Limit, 100))
		for _, lock := range page.Locks {
			names = append(names, lock.Name)
		}
		if filter.After = page.Next; page.Next == "" {
			slices.Sort(names)
			return names
		}
		require.NotEmpty(e, page.Locks)
	}
}

func TestLocksInUseAreListed(t *testing.T) {
	each(t, func(e env) {
		f := e.open(holdfast.WithOwner("ann é"))
		e.subscribe(f, "only watched")
		e.subscribe(f)
		e.held(f.Mutex("Invoice *[1] ü").Lock(e.ctx))
		e.held(f.Semaphore("exports", 3).Acquire(e.ctx, 2))
		e.held(f.Semaphore("exports", 3).Acquire(e.ctx, 1, holdfast.WithOwner("bob")))
		e.enqueuePermits(f.Semaphore("exports", 3), 1)
		e.held(f.Objects("product 20").Lock(e.ctx, objectlock.Shared, []string{"1"}))
		e.held(f.RWMutex("#catalog").RLock(e.ctx))
		require.NoError(e, f.Semaphore("resized", 1).Resize(e.ctx, 7))
		e.release(e.held(f.Mutex("released").Lock(e.ctx)))
		e.lost(e.held(f.Mutex("expired").Lock(e.ctx, holdfast.WithFixedTTL(ttl))))
		time.Sleep(ttl / 10)

		page, err := f.ListLocks(e.ctx, holdfast.LockFilter{})
		require.NoError(e, err)
		assert.Greater(e, page.Locks[0].TimeLeft, time.Second)
		for i := range page.Locks {
			page.Locks[i].TimeLeft = 0
		}
		assert.Equal(e, holdfast.LockPage{Locks: []holdfast.LockSummary{
			{Name: "#catalog", Kind: "rwmutex", Size: 1, Holding: 1, Owner: "ann é"},
			{Name: "Invoice *[1] ü", Kind: "mutex", Size: 1, Holding: 1, Owner: "ann é"},
			{Name: "exports", Kind: "semaphore", Size: 3, Holding: 2, Waiting: 1, Owner: "ann é"},
			{Name: "product 20", Kind: "object", Size: 1, Holding: 1},
			{Name: "resized", Kind: "semaphore", Size: 7},
		}}, page)

		assert.Equal(e, []string{"exports"}, e.names(f, holdfast.LockFilter{Contended: true}))
		for search, want := range map[string][]string{
			"iNV": {"Invoice *[1] ü"}, "*[1] ü": {"Invoice *[1] ü"}, "20": {"product 20"}, "#": {"#catalog"}, "?": nil,
		} {
			assert.Equal(e, want, e.names(f, holdfast.LockFilter{Search: search}), search)
		}
		for want, filter := range map[string]holdfast.LockFilter{"page limit is -1": {Limit: -1}, "not the Next": {After: "junk"}} {
			_, err := f.ListLocks(e.ctx, filter)
			assert.ErrorContains(e, err, want)
		}
	})
}

func TestPagesOfLocksHaveEachOnce(t *testing.T) {
	testserver.Each(t, inTurn(func(e env) {
		f := e.open(holdfast.WithTTL(time.Hour))
		var want []string
		for i := range 700 {
			want = append(want, fmt.Sprintf("lock %03d", i))
		}
		e.held(f.LockAll(e.ctx, want))
		for _, limit := range []int{97, 350, 700} {
			assert.Equal(e, want, e.names(f, holdfast.LockFilter{Limit: limit}))
		}

		assert.Equal(e, want[690:], e.names(f, holdfast.LockFilter{Search: "lock 69", Limit: 1}))

		// Others that go meanwhile do not take any with them.
		var passing []*holdfast.Lease
		for i := range 300 {
			passing = append(passing, e.held(f.Mutex(fmt.Sprint("passing ", i)).Lock(e.ctx)))
		}
		var listed []string
		for filter, more := (holdfast.LockFilter{Limit: 50}), true; more; {
			page, err := f.ListLocks(e.ctx, filter)
			require.NoError(e, err)
			for _, lock := range page.Locks {
				listed = append(listed, lock.Name)
			}
			for ; len(passing) > 0 && len(passing)%20 != 1; passing = passing[1:] {
				e.release(passing[0])
			}
			passing = passing[min(1, len(passing)):]
			filter.After, more = page.Next, page.Next != ""
		}
		assert.Subset(e, listed, want)
	}))
}

func TestStatusAndResetNeedOnlyTheName(t *testing.T) {
	each(t, func(e env) {
		f := e.open(holdfast.WithTTL(time.Minute))
		objects := f.Objects("object")
		leases := map[string][]*holdfast.Lease{
			"mutex":     {e.held(f.Mutex("mutex").Lock(e.ctx))},
			"semaphore": {e.held(f.Semaphore("semaphore", 5).Acquire(e.ctx, 2))},
			"rwmutex":   {e.held(f.RWMutex("rwmutex").RLock(e.ctx)), e.held(f.RWMutex("rwmutex").RLock(e.ctx))},
			"object":    {e.held(objects.Lock(e.ctx, objectlock.Exclusive, []string{"a", "b"}))},
		}
		for i := range 400 {
			leases["object"] = append(leases["object"], e.held(objects.Lock(e.ctx, objectlock.Shared, []string{fmt.Sprint(i)})))
		}
		wait := e.start(func() (*holdfast.Lease, error) { return objects.Lock(e.ctx, objectlock.Shared, []string{"a", "b"}) })
		e.untilWaiting(objects.Object("a", "b"), 1)

		for name, held := range leases {
			kind, status, err := f.Status(e.ctx, name)
			require.NoError(e, err)
			assert.EqualValues(e, name, kind)
			assert.Equal(e, len(held), status.Holding)
			assert.Len(e, status.Holders, min(len(held), 100))
			assert.Equal(e, name == "object", len(status.Waiters) == 1)
			require.NoError(e, f.Reset(e.ctx, name))
			for _, lease := range held {
				e.lost(lease)
			}
		}
		e.release(e.granted(wait))
		kind, status, err := f.Status(e.ctx, "object")
		require.NoError(e, err)
		assert.Empty(e, kind)
		assert.Zero(e, status)
		require.NoError(e, f.Reset(e.ctx, "idle"))
		assert.ErrorContains(e, f.Reset(e.ctx, ""), "empty")
	})
}

func TestTimeLeftCountsDownWhileRedisIsAway(t *testing.T) {
	each(t, func(e env) {
		p := e.proxy()
		lease := e.held(p.open().LockAll(e.ctx, []string{"a", "b"}, holdfast.WithTTL(2*ttl)))
		p.Set(testserver.Refusing)
		asked, left := time.Now(), lease.TimeLeft()
		assert.Less(e, left, 2*ttl)
		assert.WithinRange(e, e.lost(lease), asked.Add(left), asked.Add(2*ttl+slack))
		assert.Zero(e, lease.TimeLeft())
	})
}
