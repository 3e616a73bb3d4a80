package jobs_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/testdb"
	"github.com/holdfast/holdfast/outbox"
	"github.com/holdfast/holdfast/outbox/mysql"
	"github.com/holdfast/holdfast/outbox/postgres"
	"github.com/holdfast/holdfast/outbox/sqlite"
)

// untouchable is a transaction that fails the test if any SQL reaches it.
type untouchable struct{ *testing.T }

func (u untouchable) ExecContext(_ context.Context, query string, _ ...any) (sql.Result, error) {
	u.Error("ran", query)
	return nil, assert.AnError
}

func (u untouchable) QueryContext(_ context.Context, query string, _ ...any) (*sql.Rows, error) {
	u.Error("ran", query)
	return nil, assert.AnError
}

func (untouchable) Commit() error { return nil }

var tooLong = strings.Repeat("x", 256)

func TestBadInputIsRefusedBeforeAnySQL(t *testing.T) {
	each(t, func(e env) {
		tx := outbox.SQLTx(untouchable{e.T})
		try := func(s spec, payloads []task, options ...outbox.EnqueueOption) error {
			_, err := outbox.Define(e.box(), s).EnqueueMany(e.ctx, tx, payloads, options...)
			return err
		}
		in := func(tx outbox.Tx) error {
			_, err := outbox.Define(e.box(), plain).Enqueue(e.ctx, tx, task{})
			return err
		}
		_, unencodable := outbox.Define(e.box(), outbox.Spec[float64]{Name: "nan"}).Enqueue(e.ctx, tx, math.NaN())
		_, overOwnLimit := outbox.Define(e.box(outbox.WithMaxPayload(3)), plain).Enqueue(e.ctx, tx, task{})
		conn, err := e.db.SQL.Conn(e.ctx)
		require.NoError(e, err)
		defer conn.Close()

		one := tasks(1)
		for want, err := range map[string]error{
			"Name is empty":                        try(spec{}, one),
			"has 256 bytes, over the limit of 255": try(spec{Name: tooLong}, one),
			`"a\x00" must be UTF-8 without NUL`:    try(spec{Name: "a\x00"}, one),
			`"\xff" must be UTF-8`:                 try(spec{Name: "\xff"}, one),
			"MaxAttempts is -1":                    try(spec{Name: "n", MaxAttempts: -1}, one),
			"Timeout is -1s":                       try(spec{Name: "n", Timeout: -time.Second}, one),
			"KeepFailed is -1s":                    try(spec{Name: "n", KeepFailed: -time.Second}, one),
			"wait of -1s is negative":              try(spec{Name: "n", Backoff: outbox.Fixed(-time.Second)}, one),
			"is shorter than its first":            try(spec{Name: "n", Backoff: outbox.Exponential(time.Hour, time.Second)}, one),
			"OnFailure must be another name":       try(spec{Name: "n", OnFailure: "n"}, one),
			"need a Timeout":                       try(spec{Name: "n", MutexKeys: keyed.MutexKeys}, one),
			"11 mutex keys, over the limit of 10":  try(keyed, tasks(1, strings.Split("abcdefghijk", "")...)),
			"payload 1: the mutex key is empty":    try(keyed, []task{{}, key(1, "")}),
			`the mutex key "xxx`:                   try(keyed, tasks(1, tooLong)),
			"the job id is empty":                  try(plain, one, outbox.WithJobID("")),
			`the job id "xxx`:                      try(spec{Name: "n", JobID: func(task) string { return tooLong }}, one),
			"would make 2 jobs one":                try(plain, tasks(2), outbox.WithJobID("a")),
			"in the year 294247":                   try(plain, one, outbox.WithRunAt(time.UnixMicro(math.MaxInt64))),
			"bytes, over the limit of 1048576":     try(plain, []task{{Text: strings.Repeat("x", 1<<20)}}),
			"has 7 bytes, over the limit of 3":     overOwnLimit,
			"cannot encode the payload: json":      unencodable,
			"a *sql.DB is not a transaction":       in(outbox.SQLTx(e.db.SQL)),
			"a *sql.Conn is not a transaction":     in(outbox.SQLTx(conn)),
			"outbox: the transaction is nil":       in(outbox.SQLTx((*sql.Tx)(nil))),
			"there is no transaction; make one":    in(outbox.Tx{}),
			"outbox: the pgx transaction is nil":   in(postgres.Tx(nil)),
		} {
			assert.ErrorContains(e, err, want)
		}
		assert.Equal(e, "0", e.count("holdfast_jobs"))
	})
}

func TestMistakesInTheSetUpFailStart(t *testing.T) {
	each(t, func(e env) {
		handle := func(s spec, options ...outbox.HandlerOption) error {
			box := e.box()
			outbox.Define(box, spec{Name: "other"}).Handle(succeed, outbox.WithLane("lane", 2))
			outbox.Define(box, s).Handle(succeed, options...)
			return box.Start(e.ctx)
		}
		started := e.box()
		e.start(started)
		closed := e.box()
		require.NoError(e, closed.Close(e.ctx))
		assert.ErrorIs(e, closed.Start(e.ctx), outbox.ErrClosed)

		for want, err := range map[string]error{
			"the concurrency is 0":           e.box(outbox.WithConcurrency(0)).Start(e.ctx),
			"the poll interval is 0s":        e.box(outbox.WithPollInterval(0)).Start(e.ctx),
			"the worker TTL is 1ms":          e.box(outbox.WithWorkerTTL(time.Millisecond)).Start(e.ctx),
			`prefix "a; DROP" must be`:       e.boxOn(e.db.Store("a; DROP")).Migrate(e.ctx),
			"the store is nil":               e.boxOn(nil).Start(e.ctx),
			"the PostgreSQL pool is nil":     e.boxOn(postgres.New(nil, nil)).Start(e.ctx),
			"the MySQL database is nil":      e.boxOn(mysql.New(nil, nil)).Start(e.ctx),
			"the SQLite database is nil":     e.boxOn(sqlite.New(nil, nil)).Start(e.ctx),
			"started already":                started.Start(e.ctx),
			"Name is empty":                  handle(spec{}),
			`"other" has two handlers`:       handle(spec{Name: "other"}),
			"the concurrency is -1":          handle(plain, outbox.WithConcurrency(-1)),
			"the lane's size is 0":           handle(plain, outbox.WithLane("x", 0)),
			"size 3, but another gave it 2":  handle(plain, outbox.WithLane("lane", 3)),
			"need a Timeout":                 handle(keyed, outbox.WithTimeout(0)),
			`OnFailure "gone", which is not`: handle(spec{Name: "n", OnFailure: "gone"}),
		} {
			assert.ErrorContains(e, err, want)
		}
	}, testdb.SQLite)
}

// odd has texts that differ only in ways that a database may overlook, or that mean something in SQL.
var odd = []string{
	"a", "A", "a ", " a", "ä", "a\u0308", "a\n", "1", "01", "NULL", "😀", "😁", strings.Repeat("é", 127),
	`'; DROP TABLE holdfast_jobs; --`, `\`, `\x41`, `"`, `{a,b}`, "?", "$1", "{now}", "%", "holdfast_jobs",
}

func TestNamesIDsAndKeysCompareByteForByte(t *testing.T) { each(t, checkOddTexts) }

func checkOddTexts(e env) {
	box := e.box(outbox.WithConcurrency(100))
	for _, name := range odd {
		d := outbox.Define(box, spec{Name: name})
		d.Handle(func(_ context.Context, j *job) error {
			assert.Equal(e, name, j.Payload.Text)
			return outbox.Permanent(errors.New(name + "\x00\xff"))
		})
		assert.False(e, e.enqueue(d, task{Text: name}, outbox.WithJobID("same")).Duplicate)
	}
	e.drain(box, 0, len(odd))
	stats, err := box.Stats(e.ctx)
	require.NoError(e, err)
	for _, name := range odd {
		assert.Equal(e, outbox.Stats{Failed: 1}, stats[name], "%q", name)
	}

	binary := append([]string{"\x00", "a\x00", "\xff", "\xfe"}, odd...)
	text := func(t task) string { return binary[t.N] }
	d := outbox.Define(box, spec{Name: "binary", Timeout: time.Hour, JobID: text, MutexKeys: func(t task) []string { return []string{text(t)} }})
	calls := e.puppet(d)
	for _, duplicate := range []bool{false, true} {
		tx := e.begin()
		results, err := d.EnqueueMany(e.ctx, outbox.SQLTx(tx), tasks(len(binary)))
		require.NoError(e, errors.Join(err, tx.Commit()))
		for i, result := range results {
			assert.Equal(e, duplicate, result.Duplicate, "%q", binary[i])
		}
	}
	e.start(box)
	var running []call
	for range binary { // all at once, since no two have the same key
		c := receive(e, calls)
		assert.Equal(e, text(c.Payload), c.JobID)
		running = append(running, c)
	}
	for _, c := range running {
		c.end <- nil
	}
	e.untilStats("binary", outbox.Stats{Completed: len(binary)})
	e.untilCount("holdfast_keys", 0)

	e.exec("UPDATE holdfast_history SET expires_at = 1")
	e.start(e.box())
	e.untilCount("holdfast_job_ids", 0)
	assert.NotContains(e, e.log.String(), "outbox: cannot claim")
}

func TestEveryQueryModeWorks(t *testing.T) {
	for _, mode := range []string{"cache_describe", "describe_exec", "exec", "simple_protocol"} {
		t.Run(mode, func(t *testing.T) {
			eachEmpty(t, func(e env) {
				if e.Pooled() && mode == "describe_exec" {
					e.Skip("pgx needs one server connection for two round trips in this mode")
				}
				e = e.with("default_query_exec_mode=" + mode)
				require.NoError(e, e.box().Migrate(e.ctx))
				checkOddTexts(e)
				checkFence(e)
				assert.Equal(e, e.Pooled(), e.log.deaf.Load())
			}, testdb.Postgres)
		})
	}
}

func TestTheSessionsSettingsDoNotMatter(t *testing.T) {
	for i, settings := range []string{
		"interpolateParams=true&clientFoundRows=true&parseTime=true&multiStatements=true",
		"sql_mode=%27ANSI,NO_BACKSLASH_ESCAPES,ONLY_FULL_GROUP_BY%27&time_zone=%27-11:00%27&charset=latin1",
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			each(t, func(e env) {
				checkOddTexts(e.with(settings))
				checkFence(e.with(settings))
			}, testdb.MySQL, testdb.MariaDB)
		})
	}
	t.Run("2", func(t *testing.T) {
		eachEmpty(t, func(e env) {
			// PgBouncer would refuse these in a URL, and its connections must not be older than they are.
			direct := e.at(e.Direct().URL)
			for _, setting := range []string{"default_transaction_isolation = serializable", "timezone = 'Pacific/Apia'", "bytea_output = escape"} {
				direct.exec("ALTER DATABASE " + direct.value("SELECT current_database()") + " SET " + setting)
			}
			require.Equal(e, "escape", e.value("SHOW bytea_output"))
			require.NoError(e, e.box().Migrate(e.ctx))
			checkOddTexts(e)
			checkFence(e)
		}, testdb.Postgres)
	})
}

func TestAWorkersSettingsReachNoOtherClient(t *testing.T) {
	each(t, func(e env) {
		box := e.box()
		d := outbox.Define(box, plain)
		d.Handle(succeed)
		e.enqueue(d, task{})
		e.start(box)
		e.untilCount("holdfast_history", 1)
		for range 4 { // behind a pooler, each has another of the server's connections
			var setting string
			require.NoError(e, e.begin().QueryRowContext(e.ctx, "SHOW enable_seqscan").Scan(&setting))
			assert.Equal(e, "on", setting)
		}
	}, testdb.Postgres)
}

func TestNoTxCommitsWhereAutocommitIsOff(t *testing.T) {
	each(t, func(e env) {
		manual := e.with("autocommit=0")
		e.enqueue(outbox.Define(manual.box(), plain), task{})
		assert.Equal(e, outbox.Stats{Due: 1}, e.stats("plain"))
		manual.roundTrip(manual.store())
		assert.Equal(e, outbox.Stats{Completed: 2}, e.stats("keyed"))
	}, testdb.MySQL, testdb.MariaDB)
}

func TestProbesDoNotFailTheCallersTransactionsOnSQLite(t *testing.T) {
	eachEmpty(t, func(e env) {
		db, err := sql.Open("sqlite", e.TempDir()+"/no pragmas.db")
		require.NoError(e, err)
		defer db.Close()
		db.SetMaxIdleConns(0) // so that each transaction has a connection that the store has not seen
		box := e.boxOn(sqlite.New(db), e.hintsThrough(e.redis().Addr))
		defer box.Close(e.ctx)
		require.NoError(e, box.Migrate(e.ctx))
		d := outbox.Define(box, plain)
		for range 200 {
			tx, err := db.BeginTx(e.ctx, nil)
			require.NoError(e, err)
			_, err = d.Enqueue(e.ctx, outbox.SQLTx(tx), task{})
			require.NoError(e, errors.Join(err, tx.Commit()))
		}
	}, testdb.SQLite)
}

func TestSQLiteWorksHoweverItWasOpened(t *testing.T) {
	for name, connections := range map[string]int{"no pragmas ü#%.db": 0, "one.db": 1, ":memory:": 1} {
		t.Run(name, func(t *testing.T) {
			eachEmpty(t, func(e env) {
				path := name
				if name != ":memory:" {
					path = e.TempDir() + "/" + name
				}
				db, err := sql.Open("sqlite", path)
				require.NoError(e, err)
				defer db.Close()
				db.SetMaxOpenConns(connections)

				box := e.boxOn(sqlite.New(db))
				require.NoError(e, box.Migrate(e.ctx))
				d := outbox.Define(box, keyed)
				d.Handle(func(ctx context.Context, j *job) (err error) {
					if j.Payload.N < 10 {
						_, err = d.EnqueueMany(ctx, outbox.NoTx, []task{key(j.Payload.N+1, "k"), {N: 10}})
					}
					return err
				})
				e.start(box)
				e.enqueueMany(d, task{}, task{}, task{})
				until(e, 63, func() int {
					stats, err := box.Stats(e.ctx)
					require.NoError(e, err)
					return stats["keyed"].Completed
				})
				require.NoError(e, box.Close(e.ctx))
				assert.Empty(e, e.log.String())
			}, testdb.SQLite)
		})
	}
}
