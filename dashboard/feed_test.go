package dashboard_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/dashboard"
	"github.com/holdfast/holdfast/internal/testserver"
)

type event struct {
	Kind  string
	Count int
}

type feed struct {
	Rows []event
	Next string
	Live bool
}

func listen(t *testing.T, h http.Handler) {
	await(t, h, "events", func(f feed) bool { return f.Live })
}

func TestTheFeedAccountsForWhatItSkipsAndKeepsRareEvents(t *testing.T) {
	t.Parallel()
	f := newFactory(t)
	var leases []*holdfast.Lease
	for i := range 150 {
		lease, err := f.Mutex(fmt.Sprint(i)).Lock(t.Context())
		require.NoError(t, err)
		leases = append(leases, lease)
	}
	h := dashboard.New(dashboard.WithLocks(f))
	listen(t, h)
	var busy sync.WaitGroup
	for _, lease := range leases {
		busy.Go(func() { assert.NoError(t, lease.Release(t.Context())) })
	}
	busy.Wait()
	require.NoError(t, f.Reset(t.Context(), "stuck"))

	all := await(t, h, "events", func(f feed) bool {
		total := 0
		for _, e := range f.Rows {
			total += max(1, e.Count)
		}
		return total == len(leases)+1
	})
	assert.Less(t, len(all.Rows), 100)
	assert.Contains(t, all.Rows, event{Kind: "mutex.reset"})
	assert.Empty(t, read[feed](t, h, "events&after="+all.Next).Rows)
	assert.Equal(t, "gap", read[feed](t, h, "events&after=ANOTHER.1").Rows[0].Kind)
}

// onRealRedis also returns a function that tells whether Redis is sending the events of every lock to anyone.
func onRealRedis(t *testing.T) (f *holdfast.Factory, subscribed func() bool) {
	if len(testserver.Installed()) == 0 {
		testserver.Missing(t, "redis-server")
	}
	server := testserver.Use(t)(testserver.Installed()[0].Start())
	rdb := redis.NewClient(&redis.Options{Addr: server.Addr})
	t.Cleanup(func() { rdb.Close() })
	f, err := holdfast.New(t.Context(), rdb)
	require.NoError(t, err)
	t.Cleanup(func() { f.Close() })
	return f, func() bool { return rdb.HExists(t.Context(), "holdfast:{0}:state", "").Val() }
}

func TestAllLocksAreSubscribedToOnlyWhileTheFeedIsRead(t *testing.T) {
	t.Parallel()
	f, subscribed := onRealRedis(t)
	h := dashboard.New(dashboard.WithLocks(f))
	read[page](t, h, "locks")
	await(t, h, "events&name=one", func(f feed) bool { return f.Live })
	assert.False(t, subscribed())
	listen(t, h)
	assert.True(t, subscribed())
	assert.Eventually(t, func() bool { return !subscribed() }, patience, 50*time.Millisecond)
	listen(t, h)
	assert.True(t, subscribed())
}

func TestFeedsAreLimited(t *testing.T) {
	t.Parallel()
	h := dashboard.New(dashboard.WithLocks(newFactory(t)))
	var answers strings.Builder
	for i := range 65 {
		answers.Write(ask(h, http.MethodGet, fmt.Sprint("/?read=events&name=", i)).Body.Bytes())
	}
	assert.Equal(t, 1, strings.Count(answers.String(), "which is the limit"))
}
