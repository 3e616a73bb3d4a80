package browser_test

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/dashboard"
	"github.com/holdfast/holdfast/internal/testdb"
	"github.com/holdfast/holdfast/internal/testserver"
	"github.com/holdfast/holdfast/outbox"
)

var scale = flag.Bool("scale", false, "time the pages with 100,000 locks and a million jobs")

// crowdOfLocks holds 100,000 mutexes, of which ten have a waiter.
func crowdOfLocks(t *testing.T) (addr string) {
	if len(testserver.Installed()) == 0 {
		testserver.Missing(t, "redis-server")
	}
	addr = testserver.Use(t)(testserver.Installed()[0].Start()).Addr
	f := factoryAt(t, addr)
	var holders sync.WaitGroup
	for i := range 100 {
		holders.Go(func() {
			for j := range 1000 {
				_, err := f.Mutex(fmt.Sprint("order:", i*1000+j)).Lock(t.Context(), holdfast.WithFixedTTL(time.Hour))
				assert.NoError(t, err)
			}
		})
	}
	holders.Wait()
	f.Close() // which leaves them in Redis
	f = factoryAt(t, addr)
	for i := range 10 {
		queue(t, f, fmt.Sprint("order:", i), "waiter", 0)
	}
	return addr
}

// crowdOfJobs has ten names. Half of its jobs are due, and half have finished in the last hour.
func crowdOfJobs(t *testing.T) *outbox.Box {
	box, db := boxAt(t, testdb.Private(t, testdb.Postgres).URL)
	const now, payload = "(extract(epoch FROM now()) * 1e6)::bigint", `convert_to('{"order":' || n || '}', 'UTF8')`
	for _, statement := range []string{
		`INSERT INTO holdfast_history (expires_at, id, created_at, finished_at, attempts, crashes, outcome, nice, name, payload)
		SELECT ` + now + ` + 3600000000, n, ` + now + `, ` + now + ` - (500000 - n) * 7200::bigint, 1, 0, (n % 101 = 0)::int, 0, 'name' || n % 10, ` + payload + `
		FROM generate_series(1, 500000) n`,
		`INSERT INTO holdfast_jobs (id, due_at, created_at, state, name, payload)
		SELECT n, ` + now + `, ` + now + `, 0, 'name' || n % 10, ` + payload + ` FROM generate_series(500001, 1000000) n`,
		"VACUUM ANALYZE",
	} {
		_, err := db.SQL.ExecContext(t.Context(), statement)
		require.NoError(t, err)
	}
	return box
}

// untilDrawn visits a view and returns the milliseconds until all its panels have their data.
const untilDrawn = `new Promise(resolve => {
	const began = performance.now(), main = document.querySelector('main');
	new MutationObserver((_, observer) => {
		if (!main.querySelector('.panel') || main.textContent.includes('Loading…')) return;
		observer.disconnect();
		requestAnimationFrame(() => resolve(performance.now() - began));
	}).observe(main, {childList: true, subtree: true, characterData: true});
	location.hash = %q;
})`

func TestPageTimesAtScale(t *testing.T) {
	if !*scale {
		t.Skip("a measurement, which -scale runs")
	}
	addr, box := crowdOfLocks(t), crowdOfJobs(t)
	f := factoryAt(t, addr)
	var current atomic.Pointer[http.Handler]
	restart := func() { current.Store(new(dashboard.New(dashboard.WithLocks(f), dashboard.WithJobs(box)))) }
	restart()
	p := open(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*current.Load()).ServeHTTP(w, r) }), "/#none")
	leave := func() {
		p.visit("none")
		p.see("h1", "Not found")
	}
	timed := func(view string) float64 {
		defer leave()
		defer p.count(".trouble", 0)
		return evaluate[float64](p, fmt.Sprintf(untilDrawn, view))
	}
	leave()
	for _, view := range []string{"overview", "locks", "locks?search=order:99999", "locks?contended=1", "lock?name=order:1", "jobs?name=name3&state=failed", "job?id=250000"} {
		var first, later []float64
		for range 5 {
			restart()
			first = append(first, timed(view))
			later = append(later, timed(view))
		}
		t.Logf("%-30s first viewer %5.0f ms, next viewer %4.0f ms", view, median(first), median(later))
	}

	for _, view := range []string{"none", "overview", "events"} {
		p.visit(view)
		before := processorTime(t, addr)
		locks := keepLocking(t, f)
		t.Logf("%-30s %.0f locks, each with %.1f µs of Redis's processor time", view, locks, (processorTime(t, addr)-before)*1e6/locks)
	}
}

// processorTime returns the seconds that Redis has used, which other load on the machine changes less than it does a rate.
func processorTime(t *testing.T, addr string) (seconds float64) {
	rdb := redis.NewClient(&redis.Options{Addr: addr})
	defer rdb.Close()
	for _, field := range []string{"used_cpu_user", "used_cpu_sys"} {
		part, err := strconv.ParseFloat(rdb.InfoMap(t.Context(), "cpu").Item("CPU", field), 64)
		require.NoError(t, err)
		seconds += part
	}
	return seconds
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// keepLocking has 64 goroutines each lock and release a mutex of its own, for longer than the feed's rest, and counts the locks.
func keepLocking(t *testing.T, f *holdfast.Factory) float64 {
	const length = 31 * time.Second
	var done atomic.Int64
	var lockers sync.WaitGroup
	for i := range 64 {
		lockers.Go(func() {
			m := f.Mutex(fmt.Sprint("busy:", i))
			for end := time.Now().Add(length); time.Now().Before(end); done.Add(1) {
				assert.NoError(t, m.Do(t.Context(), func(context.Context) error { return nil }))
			}
		})
	}
	lockers.Wait()
	return float64(done.Load())
}
