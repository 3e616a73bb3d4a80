package telemetry_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/internal/testserver"
	"github.com/holdfast/holdfast/objectlock"
	"github.com/holdfast/holdfast/telemetry"
)

// locker is a factory with telemetry.
type locker struct {
	*backend
	*holdfast.Factory
}

func newLocker(t *testing.T, url string, options ...telemetry.Option) locker {
	b := newBackend()
	f, err := holdfast.Open(t.Context(), url, telemetry.Locks(b.options(options...)...), holdfast.WithPrefix(t.Name()))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, f.Close()) })
	return locker{b, f}
}

func nothing(context.Context) error { return nil }

func TestEveryKindOfLockIsReported(t *testing.T) {
	testserver.Each(t, func(t *testing.T, server *testserver.Server) {
		l := newLocker(t, server.URL())
		ctx, request := l.tracers.Tracer("test").Start(t.Context(), "request")
		leases := []*holdfast.Lease{
			must(l.Mutex("private m").Lock(ctx, holdfast.WithPriority(7))),
			must(l.Semaphore("private s", 3).TryAcquire(ctx, 2)),
			must(l.RWMutex("private rw").RLock(ctx)),
			must(l.RWMutex("private rw").TryRLock(ctx)),
			must(l.Objects("private o").Lock(ctx, objectlock.Exclusive, []string{"1"})),
			must(l.LockAll(ctx, []string{"private b", "private a"})),
		}
		assert.Equal(t, counts{"mutex": 2, "semaphore": 1, "rwmutex": 2, "object": 1}, l.by(held, kind))
		for _, lease := range leases {
			require.NoError(t, lease.Release(ctx))
		}
		require.NoError(t, errors.Join(
			l.Mutex("private m").Do(ctx, nothing), l.Mutex("private m").Lead(ctx, nothing), l.DoAll(ctx, []string{"private a", "private b"}, nothing),
			l.Semaphore("private s", 3).Do(ctx, 1, nothing), l.RWMutex("private rw").Do(ctx, nothing), l.RWMutex("private rw").RDo(ctx, nothing),
			l.Objects("private o").Do(ctx, objectlock.Shared, []string{"1"}, nothing)))

		assert.Equal(t, counts{"mutex granted": 5, "semaphore granted": 2, "rwmutex granted": 4, "object granted": 2}, l.by(waitTime, kind, outcome))
		assert.Equal(t, counts{"mutex released": 5, "semaphore released": 2, "rwmutex released": 4, "object released": 2}, l.by(holdTime, kind, outcome))
		for _, metric := range []string{held, waiting, lost} {
			assert.Empty(t, l.by(metric), metric)
		}
		assert.NotContains(t, l.metricText(), "private")

		require.Len(t, l.spans.Ended(), 13)
		first := l.named("acquire mutex")[0]
		assert.Equal(t, request.SpanContext(), first.Parent())
		assert.Equal(t, map[string]string{
			kind: "mutex", outcome: "granted", "holdfast.lock.name": "private m", "holdfast.lock.priority": "7",
			"holdfast.lock.try": "false", "holdfast.lock.token": strconv.FormatInt(leases[0].Token(), 10),
		}, attributesOf(first))
		assert.Equal(t, "S", attributesOf(l.named("acquire rwmutex")[0])["holdfast.lock.mode"])
	})
}

func TestEachEndOfALeaseIsCountedOnce(t *testing.T) {
	brief := holdfast.WithFixedTTL(time.Second)
	resetInside := func(ctx context.Context, m *holdfast.Mutex) error {
		err := m.Reset(context.WithoutCancel(ctx))
		<-ctx.Done()
		return err
	}
	ends := map[string]struct {
		want counts
		// act returns a lease to release once the end has been counted, or nil.
		act func(ctx context.Context, t *testing.T, l locker, m *holdfast.Mutex) *holdfast.Lease
	}{
		"release": {counts{"released": 1}, func(ctx context.Context, t *testing.T, _ locker, m *holdfast.Mutex) *holdfast.Lease {
			lease := must(m.Lock(ctx))
			assert.NoError(t, lease.Release(ctx))
			return lease
		}},
		"expiry": {counts{"expired": 1}, func(ctx context.Context, _ *testing.T, _ locker, m *holdfast.Mutex) *holdfast.Lease {
			return must(m.Lock(ctx, brief))
		}},
		"reset": {counts{"reset": 1}, func(ctx context.Context, t *testing.T, _ locker, m *holdfast.Mutex) *holdfast.Lease {
			defer func() { assert.NoError(t, m.Reset(ctx)) }()
			return must(m.Lock(ctx))
		}},
		"release by id": {counts{"released_by_id": 1}, func(ctx context.Context, t *testing.T, _ locker, m *holdfast.Mutex) *holdfast.Lease {
			lease := must(m.Lock(ctx))
			assert.NoError(t, m.Release(ctx, lease.ID()))
			return lease
		}},
		"Detach": {counts{"released": 1}, func(ctx context.Context, _ *testing.T, _ locker, m *holdfast.Mutex) *holdfast.Lease {
			lease := must(m.Lock(ctx))
			lease.Detach()
			return lease
		}},
		"Detach after a loss": {counts{"reset": 20}, func(ctx context.Context, t *testing.T, l locker, m *holdfast.Mutex) *holdfast.Lease {
			for range 20 {
				lease := must(l.LockAll(ctx, []string{"a", m.Name()}, holdfast.WithTTL(long)))
				assert.NoError(t, resetInside(lease.Context(), m))
				lease.Detach()
				assert.NoError(t, l.Mutex("a").Reset(ctx))
			}
			return nil
		}},
		"Close": {counts{"closed": 1}, func(ctx context.Context, t *testing.T, l locker, m *holdfast.Mutex) *holdfast.Lease {
			defer func() { assert.NoError(t, l.Close()) }()
			return must(m.Lock(ctx))
		}},
		"promotion": {counts{"superseded": 1, "released": 1}, func(ctx context.Context, t *testing.T, l locker, _ *holdfast.Mutex) *holdfast.Lease {
			table := l.Objects("o")
			loser := must(table.Lock(ctx, objectlock.Optimistic, []string{"1"}, holdfast.WithOwner("a")))
			winner := must(table.Lock(ctx, objectlock.Optimistic, []string{"1"}, holdfast.WithOwner("b")))
			must(table.Promote(ctx, winner.ID()))
			assert.NoError(t, winner.Release(ctx))
			return loser
		}},
		"one part of LockAll": {counts{"reset": 1}, func(ctx context.Context, t *testing.T, l locker, m *holdfast.Mutex) *holdfast.Lease {
			defer func() { assert.NoError(t, m.Reset(ctx)) }()
			return must(l.LockAll(ctx, []string{"a", m.Name(), "z"}))
		}},
		"Do cancelled": {counts{"released": 1}, func(ctx context.Context, t *testing.T, l locker, m *holdfast.Mutex) *holdfast.Lease {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			assert.ErrorIs(t, m.Do(ctx, func(ctx context.Context) error {
				cancel()
				<-ctx.Done()
				assert.Equal(t, counts{"": 1}, l.by(held), "it is held until the function returns")
				return ctx.Err()
			}), context.Canceled)
			return nil
		}},
		"Do cancelled and then lost": {counts{"expired": 1}, func(ctx context.Context, t *testing.T, l locker, m *holdfast.Mutex) *holdfast.Lease {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			assert.ErrorIs(t, m.Do(ctx, func(context.Context) error {
				cancel()
				l.await(t, counts{"expired": 1}, lost, outcome)
				return nil
			}, brief), holdfast.ErrLostAfterSuccess)
			return nil
		}},
		"Do panics": {counts{"released": 1}, func(ctx context.Context, t *testing.T, _ locker, m *holdfast.Mutex) *holdfast.Lease {
			assert.Panics(t, func() { _ = m.Do(ctx, func(context.Context) error { panic("oops") }) })
			return nil
		}},
		"Do inside a lost Do": {counts{"reset": 50, "released": 50}, func(ctx context.Context, t *testing.T, l locker, m *holdfast.Mutex) *holdfast.Lease {
			for range 50 {
				assert.ErrorIs(t, m.Do(ctx, func(ctx context.Context) error {
					return l.Mutex("inner").Do(ctx, func(ctx context.Context) error { return resetInside(ctx, m) })
				}), holdfast.ErrLostAfterSuccess)
			}
			return nil
		}},
		"Lead": {counts{"reset": 2, "released": 1}, func(ctx context.Context, t *testing.T, _ locker, m *holdfast.Mutex) *holdfast.Lease {
			terms := 0
			assert.NoError(t, m.Lead(ctx, func(ctx context.Context) error {
				if terms++; terms == 3 {
					return nil
				}
				return resetInside(ctx, m)
			}))
			return nil
		}},
	}
	testserver.Each(t, func(t *testing.T, server *testserver.Server) {
		for name, end := range ends {
			t.Run(name, func(t *testing.T) {
				l := newLocker(t, server.URL())
				lease := end.act(t.Context(), t, l, l.Mutex("m"))
				l.await(t, end.want, holdTime, outcome)
				if lease != nil {
					lease.Release(t.Context())
					lease.Detach()
				}
				require.NoError(t, l.Close())

				losses := l.by(holdTime, outcome)
				assert.Equal(t, end.want, losses)
				delete(losses, "released")
				assert.Equal(t, losses, l.by(lost, outcome))
				l.await(t, counts{}, held)
			})
		}
	})
}

func TestAWaitThatIsGivenUpIsNoError(t *testing.T) {
	testserver.Each(t, func(t *testing.T, server *testserver.Server) {
		l, ctx := newLocker(t, server.URL()), t.Context()
		m := l.Mutex("m")
		must(m.Lock(ctx, holdfast.WithFixedTTL(time.Hour)))
		_, err := m.TryLock(ctx)
		require.ErrorIs(t, err, holdfast.ErrBusy)
		_, err = m.Lock(ctx, holdfast.WithWait(200*time.Millisecond))
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.GreaterOrEqual(t, l.sum(waitTime), 0.2)
		assert.Less(t, l.sum(waitTime), long.Seconds())

		brief, cancel := context.WithCancel(ctx)
		results := make(chan error)
		for _, ctx := range []context.Context{brief, ctx} {
			go func() { results <- m.Do(ctx, nothing) }()
		}
		l.await(t, counts{"mutex": 2}, waiting, kind)
		cancel()
		require.ErrorIs(t, <-results, context.Canceled)
		assert.Equal(t, counts{"mutex": 1}, l.by(waiting, kind))
		require.NoError(t, l.Shutdown(ctx))
		require.ErrorIs(t, <-results, holdfast.ErrClosed)

		assert.Equal(t, counts{"granted": 1, "busy": 1, "timeout": 1, "cancelled": 1, "closed": 1}, l.by(waitTime, outcome))
		assert.Empty(t, l.by(waiting))
		require.Len(t, l.spans.Ended(), 5)
		for _, span := range l.spans.Ended() {
			assert.Equal(t, codes.Unset, span.Status().Code, attributesOf(span))
		}
		l.await(t, counts{"closed": 1}, holdTime, outcome)
		assert.GreaterOrEqual(t, l.sum(holdTime), 0.2)
	})
}

func TestAnOutageIsAnErrorWithoutThePassword(t *testing.T) {
	testserver.EachProgram(t, func(t *testing.T, p testserver.Program) {
		server := testserver.Use(t)(p.Start("--requirepass", "hunter2"))
		pass := func(*testserver.Link, []byte) bool { return true }
		proxy := testserver.NewProxy(t, server.Addr, pass, pass)
		l := newLocker(t, "redis://:hunter2@"+proxy.Addr)
		proxy.Set(testserver.Refusing)
		_, err := l.Mutex("m").TryLock(t.Context())
		require.ErrorIs(t, err, holdfast.ErrUnavailable)

		assert.Equal(t, counts{"unavailable": 1}, l.by(waitTime, outcome))
		span := l.named("acquire mutex")[0]
		assert.Equal(t, codes.Error, span.Status().Code)
		assert.Equal(t, "unavailable", attributesOf(span)["error.type"])
		assert.NotContains(t, l.spanText(), "hunter2")
	})
}

func TestLabelsAndOddNames(t *testing.T) {
	label := func(name string) string { prefix, _, _ := strings.Cut(name, ":"); return prefix }
	l := newLocker(t, testserver.Use(t)(testserver.StartEmbedded()).URL(),
		nil, telemetry.WithLockLabel(label), telemetry.WithAttributes(attribute.String("zone", "a")))
	for _, name := range []string{"invoice:1", "invoice:2", "\xff:\xfe", ":"} {
		require.NoError(t, l.Mutex(name).Do(t.Context(), nothing))
	}
	assert.Equal(t, counts{"a invoice": 2, "a \uFFFD": 1, "a": 1}, l.by(holdTime, "zone", "holdfast.lock.label"))

	require.Error(t, l.Mutex(":"+strings.Repeat("ü", 1<<20)).Do(t.Context(), nothing))
	require.Error(t, l.Objects(":").Do(t.Context(), "\xff", []string{"1"}, nothing))
	assert.Equal(t, counts{"granted": 4, "refused": 2}, l.by(waitTime, outcome))
	assert.Equal(t, codes.Error, l.named("acquire object")[0].Status().Code)
	assert.True(t, utf8.ValidString(l.spanText()+l.metricText()))
	assert.Less(t, len(l.spanText()), 10_000)
}

func TestDurationsAreInSecondsWithBucketsFrom100Microseconds(t *testing.T) {
	l := newLocker(t, testserver.Use(t)(testserver.StartEmbedded()).URL())
	require.NoError(t, l.Mutex("m").Do(t.Context(), nothing))
	var collected metricdata.ResourceMetrics
	require.NoError(t, l.reader.Collect(t.Context(), &collected))
	found := map[string][]any{}
	for _, m := range collected.ScopeMetrics[0].Metrics {
		if h, ok := m.Data.(metricdata.Histogram[float64]); ok {
			found[m.Name] = []any{m.Unit, h.DataPoints[0].Bounds[0]}
		}
	}
	assert.Equal(t, map[string][]any{waitTime: {"s", 0.0001}, holdTime: {"s", 0.0001}}, found)
}
