//go:build unix

package jobs_test

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/database"
	"github.com/holdfast/holdfast/internal/store"
	"github.com/holdfast/holdfast/internal/testdb"
	"github.com/holdfast/holdfast/internal/testserver"
	"github.com/holdfast/holdfast/outbox"
	"github.com/holdfast/holdfast/test/faults/internal/soak"
	"github.com/holdfast/holdfast/test/faults/internal/toxic"
)

// patience bounds a wait in which nothing happens.
const patience = 2 * time.Minute

// site is a database, a Redis, and the processes that use them.
type site struct {
	*testing.T
	testdb.Database
	workload
	db    *database.Database // reaches the server without a proxy
	redis *testserver.Server

	// The first of each is never killed, so that a leak has time to show.
	workers, producers []*member
	serials            int64

	dir     string
	history *soak.Reader[record]
	ledger  *ledger
	gauge   soak.Gauge
}

// member is a process and those that take its place, with a network of their own to the database.
type member struct {
	*testserver.Child
	name     string
	producer bool
	network  *toxic.Proxy
}

func newSite(t *testing.T, kind testdb.Kind, w workload) *site {
	if len(testserver.Installed()) == 0 {
		testserver.Missing(t, "redis-server or valkey-server")
	}
	s := &site{T: t, Database: testdb.Private(t, kind), workload: w, dir: t.TempDir(), ledger: newLedger()}
	s.history = soak.NewReader[record](s.dir)
	s.redis = testserver.Use(t)(testserver.Installed()[0].Start())
	s.connect()
	t.Cleanup(func() { s.db.Close() })
	if kind != testdb.Postgres {
		s.exec("SET GLOBAL innodb_file_per_table = ON") // so that each has a size
	}
	s.exec(createOrders)
	require.NoError(t, outbox.New(s.db.Store(store.DefaultPrefix)).Migrate(t.Context()))

	t.Cleanup(s.showLog)
	for i := range 3 {
		s.workers = append(s.workers, s.hire(fmt.Sprint("worker ", i), false))
	}
	for i := range 2 {
		s.producers = append(s.producers, s.hire(fmt.Sprint("producer ", i), true))
	}
	s.awaitFlow(soak.Now())
	return s
}

func (s *site) connect() {
	var err error
	s.db, err = database.Open(s.Context(), s.URL)
	require.NoError(s, err)
}

func (s *site) restartRedis() {
	port := netip.MustParseAddrPort(s.redis.Addr).Port()
	s.redis = testserver.Use(s.T)(testserver.Installed()[0].StartOn(int(port)))
}

func (s *site) exec(statement string) {
	s.Helper()
	_, err := s.db.SQL.ExecContext(s.Context(), statement)
	require.NoError(s, err)
}

func value[T int64 | string](s *site, query string) (v T) {
	s.Helper()
	require.NoError(s, s.db.SQL.QueryRowContext(s.Context(), query).Scan(&v))
	return v
}

func (s *site) count(rows string) int64 { return value[int64](s, "SELECT count(*) FROM "+rows) }

func (s *site) members() []*member { return slices.Concat(s.producers, s.workers) }

func (s *site) hire(name string, producer bool) *member {
	m := &member{name: name, producer: producer, network: toxic.Start(s.T, s.Addr)}
	s.spawn(m)
	return m
}

func (s *site) spawn(m *member) {
	url := s.Through(m.network.Addr).URL
	if m.producer && s.Kind == testdb.Postgres {
		url += "&pool_max_conns=30" // pgx gives a silent connection 15 s to close
	} else if m.producer {
		url += "?readTimeout=" + producerTimeout.String() // the driver's Commit heeds no context
	}
	s.serials++
	encoded, err := json.Marshal(role{workload: s.workload, Name: m.name, Producer: m.producer, Serial: s.serials, Database: url, Redis: s.redis.Addr, Dir: s.dir})
	require.NoError(s, err)
	m.Child = testserver.Spawn(s.T, string(encoded))
}

// dismiss has processes shut down. One in which the race detector has fired does not exit cleanly.
func (s *site) dismiss(members []*member) {
	for _, m := range members {
		m.GoOn()
		m.Expect("")
		state, err := m.Wait()
		require.NoError(s, err)
		require.True(s, state.Success(), "%s: %v", m.name, state)
	}
}

// read takes in what is new in the history.
func (s *site) read() {
	require.NoError(s, s.history.Read(func(r record) {
		s.ledger.add(r)
		if r.Usage != nil && (r.Process == s.workers[0].name || r.Process == s.producers[0].name) {
			s.gauge.SampleUsage(r.Process, *r.Usage)
		}
	}))
}

// await waits until obstacle returns "". Another answer than the last is progress, which a
// busy machine may make slowly: the backlog of a hot key runs one job at a time.
func (s *site) await(obstacle func() string) {
	s.Helper()
	for last, since := "", soak.Now(); ; time.Sleep(50 * time.Millisecond) {
		s.read()
		switch why := obstacle(); {
		case why == "":
			return
		case why != last:
			last, since = why, soak.Now()
		case soak.Now().Sub(since) > patience:
			stats, err := outbox.New(s.db.Store(store.DefaultPrefix)).Stats(s.Context())
			s.Fatalf("for %v, %s\nthe jobs: %+v (error: %v)", patience, why, stats, err)
		}
	}
}

// awaitFlow waits until each process has committed or run a job that was born after the given time.
func (s *site) awaitFlow(since soak.Instant) {
	s.Helper()
	s.await(func() string {
		for _, m := range s.members() {
			if s.ledger.newest[m.name] < since {
				return m.name + " has got no new job through"
			}
		}
		return ""
	})
}

// finish stops the producers, lets the workers finish, and judges the run.
func (s *site) finish() verdict {
	s.dismiss(s.producers)
	for _, table := range []string{"holdfast_jobs", "holdfast_keys"} {
		s.await(func() string {
			if rows := s.count(table); rows > 0 {
				return fmt.Sprintf("%s still has %d rows", table, rows)
			}
			return ""
		})
	}
	s.dismiss(s.workers)
	s.read()
	return s.ledger.judge(s.committed())
}

// committed returns the jobs whose order exists.
func (s *site) committed() map[int64]bool {
	rows, err := s.db.SQL.QueryContext(s.Context(), "SELECT first_job, jobs FROM orders")
	require.NoError(s, err)
	defer rows.Close()
	jobs := map[int64]bool{}
	for rows.Next() {
		var first, count int64
		require.NoError(s, rows.Scan(&first, &count))
		for i := range count {
			jobs[first+i] = true
		}
	}
	require.NoError(s, rows.Err())
	return jobs
}

// gaugeTables samples the rows and the size of each of the outbox's tables.
func (s *site) gaugeTables() {
	second := int64(s.Rate * len(s.producers))
	// Retention stands still for up to a minute on a connection that has gone silent.
	for name, slack := range map[string]int64{"jobs": second, "keys": second, "history": 60 * second, "job_ids": 6 * second, "workers": 0, "handlers": 0} {
		table := store.DefaultPrefix + name
		s.gauge.Sample(table+": rows", s.count(table), slack)
		s.gauge.Sample(table+": KiB", s.size(table)>>10, 4096) // the step by which InnoDB's files grow
	}
}

// size returns the bytes that a table and its indexes take on disk.
func (s *site) size(table string) int64 {
	if s.Kind == testdb.Postgres {
		return value[int64](s, "SELECT pg_total_relation_size('"+table+"')")
	}
	file, err := os.Stat(filepath.Join(value[string](s, "SELECT CONCAT(@@datadir, DATABASE())"), table+".ibd"))
	require.NoError(s, err)
	return file.Size()
}

func (s *site) showLog() {
	if text, err := os.ReadFile(filepath.Join(s.dir, logFile)); err == nil && s.Failed() {
		lines := slices.DeleteFunc(strings.Split(string(text), "\n"), func(line string) bool { return strings.Contains(line, errPlanned.Error()) })
		s.Logf("the end of the processes' log:\n%s", strings.Join(lines[max(0, len(lines)-40):], "\n"))
	}
}
