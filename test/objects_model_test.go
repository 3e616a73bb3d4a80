package test_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/internal/testserver"
	"github.com/holdfast/holdfast/objectlock"
)

// claim is an object lock as the documentation describes it.
type claim struct {
	id, owner string // no owner is ""
	mode      objectlock.Mode
	argument  []string
	cancel    context.CancelFunc
	done      <-chan outcome
	lease     *holdfast.Lease
}

func (c *claim) String() string { return fmt.Sprint(c.owner, " ", c.mode, c.argument) }

func (c *claim) overlaps(other *claim) bool {
	return slices.EqualFunc(c.argument, other.argument, func(a, b string) bool { return a == b || a == "@" || b == "@" })
}

func (c *claim) sameOwner(other *claim) bool { return c.owner != "" && c.owner == other.owner }

func (c *claim) conflicts(other *claim) bool {
	modes := string(c.mode + other.mode)
	return c.overlaps(other) && (strings.Contains(modes, "X") || (strings.Contains(modes, "E") && !c.sameOwner(other)))
}

// objectMachine applies random operations to a table and to lists of its holders and waiters.
type objectMachine struct {
	desk
	holders, waiters []*claim
}

// fits reports whether c may be granted, given the waiters that came before it.
func (m *objectMachine) fits(c *claim, earlier []*claim) bool {
	reenters := slices.ContainsFunc(earlier, func(w *claim) bool {
		return !w.sameOwner(c) && (w.overlaps(c) || (slices.Contains(w.argument, "@") && len(w.argument) == len(c.argument))) &&
			slices.ContainsFunc(m.holders, func(h *claim) bool { return h.sameOwner(c) && h.overlaps(w) })
	})
	return !slices.ContainsFunc(m.holders, c.conflicts) && (reenters || !slices.ContainsFunc(earlier, c.conflicts))
}

func drawClaim(t *rapid.T) *claim {
	return &claim{
		owner:    rapid.SampledFrom([]string{"", "a", "b", "c"}).Draw(t, "owner"),
		mode:     rapid.SampledFrom([]objectlock.Mode{"S", "E", "X", "O", "O"}).Draw(t, "mode"),
		argument: rapid.SliceOfN(rapid.SampledFrom([]string{"1", "2", "3", "@"}), 1, 2).Draw(t, "argument"),
	}
}

func (m *objectMachine) try(t *rapid.T) {
	c := drawClaim(t)
	lease, err := m.TryLock(m.ctx, c.mode, c.argument, holdfast.WithOwner(c.owner))
	require.Equal(t, m.fits(c, m.waiters), err == nil, "%v: %v", c, err)
	if err == nil {
		c.id, c.lease, m.holders = lease.ID(), lease, append(m.holders, c)
		return
	}
	busy, ok := errors.AsType[*holdfast.BusyError](err)
	require.True(t, ok, err)
	inWay := m.waiters
	if slices.ContainsFunc(m.holders, c.conflicts) {
		inWay = m.holders
	}
	require.True(t, slices.ContainsFunc(inWay, func(o *claim) bool { return o.conflicts(c) && (o.owner == busy.Owner || o.owner == "") }))
}

func (m *objectMachine) lock(t *rapid.T) {
	c := drawClaim(t)
	ctx, cancel := context.WithCancel(m.ctx)
	c.cancel, c.done = cancel, m.start(func() (*holdfast.Lease, error) { return m.Lock(ctx, c.mode, c.argument, holdfast.WithOwner(c.owner)) })
	m.until("it has arrived", func() bool {
		holders, waiters := m.snapshot()
		for _, id := range slices.Concat(holders, waiters) {
			if !slices.ContainsFunc(slices.Concat(m.holders, m.waiters), func(known *claim) bool { return known.id == id }) {
				c.id = id
			}
		}
		return c.id != ""
	})
	m.waiters = append(m.waiters, c)
}

func pick(t *rapid.T, from []*claim) *claim {
	if len(from) == 0 {
		t.Skip("there is none")
	}
	return from[rapid.IntRange(0, len(from)-1).Draw(t, "which")]
}

func without(list []*claim, gone *claim) []*claim {
	return slices.DeleteFunc(list, func(c *claim) bool { return c == gone })
}

func (m *objectMachine) release(t *rapid.T) {
	c := pick(t, m.holders)
	require.NoError(t, m.Release(m.ctx, c.id))
	m.holders = without(m.holders, c)
}

func (m *objectMachine) cancel(t *rapid.T) {
	c := pick(t, m.waiters)
	c.cancel()
	require.ErrorIs(t, receive(m.env, c.done).err, context.Canceled)
	m.waiters = without(m.waiters, c)
	m.until("it has left", func() bool { _, waiters := m.snapshot(); return !slices.Contains(waiters, c.id) })
}

func (m *objectMachine) promote(t *rapid.T) {
	c := pick(t, slices.DeleteFunc(slices.Clone(m.holders), func(c *claim) bool { return c.mode != "O" }))
	rival := func(mode objectlock.Mode) func(*claim) bool {
		return func(o *claim) bool { return o != c && o.mode == mode && o.overlaps(c) && !o.sameOwner(c) }
	}
	lease, err := m.Promote(m.ctx, c.id)
	if slices.ContainsFunc(m.holders, rival("S")) {
		require.ErrorIs(t, err, holdfast.ErrBusy)
		return
	}
	require.NoError(t, err)
	lease.Detach()
	c.mode, m.holders = "E", slices.DeleteFunc(m.holders, rival("O"))
}

// snapshot returns the ids of the holders, oldest first, and of the waiters.
func (m *objectMachine) snapshot() (holders, waiters []string) {
	locks, err := m.f.ListObjects(m.ctx, objectlock.Filter{})
	require.NoError(m, err)
	for _, l := range locks {
		holders = append(holders, l.ID)
	}
	for _, w := range slices.Concat(m.status(m.Object("@")).Waiters, m.status(m.Object("@", "@")).Waiters) {
		waiters = append(waiters, w.ID)
	}
	return holders, waiters
}

// check replays the grants in their order. Each must have been allowed, and no other may be.
func (m *objectMachine) check(t *rapid.T) {
	holders, waiters := m.snapshot()
	for _, id := range holders {
		if i := slices.IndexFunc(m.waiters, func(w *claim) bool { return w.id == id }); i >= 0 {
			c := m.waiters[i]
			require.True(t, m.fits(c, m.waiters[:i]), "%v was granted beside %v and before %v", c, m.holders, m.waiters[:i])
			o := receive(m.env, c.done)
			require.NoError(t, o.err)
			c.lease, m.holders, m.waiters = o.lease, append(m.holders, c), slices.Delete(m.waiters, i, i+1)
		}
	}
	require.Len(t, holders, len(m.holders))
	require.Len(t, waiters, len(m.waiters))
	for _, h := range m.holders {
		require.Contains(t, holders, h.id)
	}
	for i, w := range m.waiters {
		require.False(t, m.fits(w, m.waiters[:i]), "%v waits beside %v and behind %v", w, m.holders, m.waiters[:i])
	}
}

func TestObjectLocksFollowTheirModel(t *testing.T) {
	t.Parallel()
	testserver.EachReal(t, inTurn(func(e env) {
		f, runs := e.open(), 0
		rapid.Check(e.T, func(t *rapid.T) {
			runs++
			m := &objectMachine{desk: desk{e, f.Objects(fmt.Sprint("table ", runs)), f}}
			defer m.clear()
			t.Repeat(map[string]func(*rapid.T){
				"": m.check, "try": m.try, "lock": m.lock, "lock too": m.lock, "release": m.release, "cancel": m.cancel, "promote": m.promote,
			})
		})
		e.untilClean()
	}))
}

func (m *objectMachine) clear() {
	for _, w := range m.waiters {
		w.cancel()
		if o := <-w.done; o.lease != nil {
			_ = o.lease.Release(m.ctx)
		}
	}
	for _, h := range m.holders {
		_ = h.lease.Release(m.ctx)
	}
}
