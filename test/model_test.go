package test_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/holdfast/holdfast"
)

// model is a semaphore as the documentation describes it.
type model struct {
	size             int
	holders, waiters []*caller
}

type caller struct {
	owner    string
	permits  int
	priority holdfast.Priority
	cancel   context.CancelFunc
	done     <-chan outcome
	lease    *holdfast.Lease
}

func (m *model) available() int {
	free := m.size
	for _, h := range m.holders {
		free -= h.permits
	}
	return max(free, 0)
}

func (m *model) join(c *caller) {
	m.waiters = append(m.waiters, c)
	slices.SortStableFunc(m.waiters, func(a, b *caller) int { return int(b.priority - a.priority) })
	m.serve()
}

func (m *model) remove(match func(*caller) bool) {
	m.holders, m.waiters = slices.DeleteFunc(m.holders, match), slices.DeleteFunc(m.waiters, match)
	m.serve()
}

func (m *model) serve() {
	for len(m.waiters) > 0 && m.waiters[0].permits <= m.available() {
		m.holders, m.waiters = append(m.holders, m.waiters[0]), m.waiters[1:]
	}
}

// machine applies random operations to a semaphore and to the model.
type machine struct {
	env
	model
	handles []*holdfast.Semaphore
	callers int
	token   int64
}

func TestSemaphoreFollowsTheModel(t *testing.T) {
	each(t, func(e env) {
		a, b := e.open(), e.open()
		runs := 0
		rapid.Check(e, func(t *rapid.T) {
			runs++
			name := fmt.Sprint("s", runs)
			m := &machine{env: e, model: model{size: 3}, handles: []*holdfast.Semaphore{a.Semaphore(name, 3), b.Semaphore(name, 3)}}
			t.Repeat(map[string]func(*rapid.T){
				"acquire": m.acquire, "acquire too": m.acquire, "try": m.try, "release": m.giveUp,
				"cancel": m.cancelWait, "resize": m.resize, "reset": m.reset, "": m.compare,
			})
			for len(m.holders) > 0 {
				m.giveUp(t)
				m.compare(t)
			}
			require.NoError(t, m.handles[0].ClearResize(e.ctx))
			require.Empty(t, e.traces())
		})
	})
}

func (m *machine) draw(t *rapid.T) (*holdfast.Semaphore, *caller, []holdfast.Option) {
	m.callers++
	c := &caller{
		owner:    fmt.Sprint("caller ", m.callers),
		permits:  rapid.IntRange(1, m.size).Draw(t, "permits"),
		priority: holdfast.Priority(rapid.IntRange(-1, 1).Draw(t, "priority")),
	}
	options := []holdfast.Option{holdfast.WithOwner(c.owner), holdfast.WithPriority(c.priority), holdfast.WithTTL(time.Minute)}
	return m.handles[rapid.IntRange(0, 1).Draw(t, "client")], c, options
}

func (m *machine) acquire(t *rapid.T) {
	s, c, options := m.draw(t)
	ctx, cancel := context.WithCancel(m.ctx)
	c.cancel, c.done = cancel, m.start(func() (*holdfast.Lease, error) { return s.Acquire(ctx, c.permits, options...) })
	m.join(c)
	m.until("it has arrived", func() bool {
		status := m.status(s)
		return status.Holding+status.Waiting == len(m.holders)+len(m.waiters)
	})
}

func (m *machine) try(t *rapid.T) {
	s, c, options := m.draw(t)
	lease, err := s.TryAcquire(m.ctx, c.permits, options...)
	if m.join(c); slices.Contains(m.holders, c) {
		require.NoError(t, err)
		c.done = m.start(func() (*holdfast.Lease, error) { return lease, nil })
	} else {
		require.ErrorIs(t, err, holdfast.ErrBusy)
		m.remove(func(other *caller) bool { return other == c })
	}
}

func (m *machine) pick(t *rapid.T, callers []*caller) *caller {
	if len(callers) == 0 {
		t.Skip()
	}
	c := callers[rapid.IntRange(0, len(callers)-1).Draw(t, "caller")]
	m.remove(func(other *caller) bool { return other == c })
	return c
}

func (m *machine) giveUp(t *rapid.T) {
	lease := m.pick(t, m.holders).lease
	if rapid.Bool().Draw(t, "by id") {
		remaining, err := m.handles[0].Release(m.ctx, lease.ID())
		require.NoError(t, err)
		require.Equal(t, m.available(), remaining)
		m.lost(lease)
	} else {
		require.NoError(t, lease.Release(m.ctx))
	}
}

func (m *machine) cancelWait(t *rapid.T) {
	c := m.pick(t, m.waiters)
	c.cancel()
	require.ErrorIs(t, receive(m.env, c.done).err, context.Canceled)
	m.untilWaiting(m.handles[0], len(m.waiters))
}

func (m *machine) resize(t *rapid.T) {
	m.size = rapid.IntRange(1, 5).Draw(t, "size")
	require.NoError(t, m.handles[0].Resize(m.ctx, m.size))
	failed := slices.DeleteFunc(slices.Clone(m.waiters), func(c *caller) bool { return c.permits <= m.size })
	m.remove(func(c *caller) bool { return slices.Contains(failed, c) })
	for _, c := range failed {
		require.ErrorContains(t, receive(m.env, c.done).err, "more than the size")
	}
}

func (m *machine) reset(t *rapid.T) {
	require.NoError(t, m.handles[1].Reset(m.ctx))
	for _, c := range m.holders {
		m.lost(c.lease)
	}
	m.holders = nil
	m.serve()
}

func (m *machine) compare(t *rapid.T) {
	var want, got []string
	for _, c := range m.holders {
		if c.lease == nil {
			o := receive(m.env, c.done)
			require.NoError(t, o.err)
			require.Greater(t, o.lease.Token(), m.token)
			c.lease, m.token = o.lease, o.lease.Token()
		}
		require.NoError(t, c.lease.Context().Err())
		want = append(want, fmt.Sprintln("holds", c.owner, c.permits, c.lease.Token()))
	}
	for _, c := range m.waiters {
		want = append(want, fmt.Sprintln("waits", c.owner, c.permits, c.priority))
	}

	status := m.status(m.handles[0])
	for _, h := range status.Holders {
		got = append(got, fmt.Sprintln("holds", h.Owner, h.Permits, h.Token))
	}
	for _, w := range status.Waiters {
		got = append(got, fmt.Sprintln("waits", w.Owner, w.Permits, w.Priority))
	}
	require.Equal(t, want, got)
	require.Equal(t, m.available(), status.Available)
}
