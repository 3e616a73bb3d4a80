package jobs_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/store"
	"github.com/holdfast/holdfast/internal/testdb"
	"github.com/holdfast/holdfast/internal/testserver"
	"github.com/holdfast/holdfast/outbox"
	"github.com/holdfast/holdfast/outbox/postgres"
	"github.com/holdfast/holdfast/outbox/redishint"
)

// inTx runs fn through the store's own helper.
func (e env) inTx(fn func(context.Context, outbox.Tx) error) error {
	if s, ok := e.store().(*postgres.Store); ok {
		return s.InTx(e.ctx, func(ctx context.Context, tx pgx.Tx) error { return fn(ctx, postgres.Tx(tx)) })
	}
	s, ok := e.store().(interface {
		InTx(context.Context, func(context.Context, *sql.Tx) error) error
	})
	require.True(e, ok)
	return s.InTx(e.ctx, func(ctx context.Context, tx *sql.Tx) error { return fn(ctx, outbox.SQLTx(tx)) })
}

// redis starts a real server if there is one, and otherwise an embedded one.
func (e env) redis() *testserver.Server {
	if programs := testserver.Installed(); len(programs) > 0 {
		return testserver.Use(e.T)(programs[0].Start())
	}
	return testserver.Use(e.T)(testserver.StartEmbedded())
}

func (e env) hintsThrough(addr string) outbox.Option {
	rdb := redis.NewClient(&redis.Options{Addr: addr})
	e.Cleanup(func() { _ = rdb.Close() })
	return outbox.WithHints(redishint.New(rdb))
}

// withoutNotify returns a store that has no hints of its own.
func (e env) withoutNotify() outbox.Store {
	if e.Kind == testdb.Postgres {
		return postgres.New(e.db.Pool, postgres.WithoutNotify())
	}
	return e.store()
}

// checkHints has a worker that never polls, and so runs only what it is told of.
func checkHints(e env, producer, worker *outbox.Box) {
	d, ran := outbox.Define(producer, keyed), record(outbox.Define(worker, keyed))
	e.start(worker)
	time.Sleep(moment) // for the look that it takes when it begins to listen
	bare := func(open time.Duration) func(task) error {
		return func(t task) error {
			tx := e.begin()
			_, err := d.Enqueue(e.ctx, outbox.SQLTx(tx), t)
			time.Sleep(open)
			return errors.Join(err, tx.Commit())
		}
	}
	for _, enqueue := range []func(task) error{
		func(t task) error { e.enqueue(d, t); return nil },
		func(t task) error { e.enqueue(d, t, outbox.WithDelay(50*time.Millisecond)); return nil },
		func(t task) error {
			return e.inTx(func(ctx context.Context, tx outbox.Tx) error {
				_, err := d.Enqueue(ctx, tx, t)
				return err
			})
		},
		bare(0), bare(moment),
	} {
		for _, t := range []task{{}, key(0, "k")} {
			require.NoError(e, enqueue(t))
			receive(e, ran)
			e.untilCount("holdfast_jobs", 0)
			e.untilCount("holdfast_keys", 0)
		}
	}
}

func TestHintsInTheSameProcess(t *testing.T) {
	each(t, func(e env) {
		box := e.boxOn(e.withoutNotify(), noPoll)
		checkHints(e, box, box)
	})
}

// listener returns a Box that never polls, and hears NOTIFY. Behind a pooler that takes a direct connection.
func (e env) listener() *outbox.Box {
	if !e.Pooled() {
		return e.box(noPoll)
	}
	return e.boxOn(e.withoutNotify(), noPoll, outbox.WithHints(postgres.NewHints(e.at(e.Direct().URL).db.Pool)))
}

func TestHintsByNotify(t *testing.T) {
	each(t, func(e env) { checkHints(e, e.box(noPoll), e.listener()) }, testdb.Postgres)
}

func TestAHintGoesOutWithItsCommitAndOnlyIfThatSucceeds(t *testing.T) {
	each(t, func(e env) {
		e.exec("CREATE TABLE orders (id integer UNIQUE DEFERRABLE INITIALLY DEFERRED)")
		proxied, p := e.proxied()
		s, heard := postgres.New(proxied.db.Pool), make(chan string, 10)
		d := outbox.Define(e.boxOn(s), spec{Name: `it's \ plain`})
		direct := postgres.NewHints(e.at(e.Direct().URL).db.Pool)
		e.start(e.boxOn(e.withoutNotify(), outbox.WithHints(eavesdropper{direct, heard})))
		receive(e, heard) // that it listens

		var used pgx.Tx
		var before int
		order := func(statement string) error {
			time.Sleep(moment) // a busy producer sends its hints together
			return s.InTx(e.ctx, func(ctx context.Context, tx pgx.Tx) error {
				_, err := d.Enqueue(ctx, postgres.Tx(tx), task{})
				_, _ = tx.Exec(ctx, statement)
				used = tx
				before, _ = p.counts()
				return err
			})
		}
		assert.ErrorContains(e, order("INSERT INTO orders VALUES (1), (1)"), "duplicate key")
		assert.ErrorIs(e, order("SELECT 1 / 0"), pgx.ErrTxCommitRollback)
		silence(e, heard)

		opened := proxied.db.Pool.Stat().NewConnsCount()
		require.NoError(e, order("INSERT INTO orders VALUES (1)"))
		assert.Contains(e, receive(e, heard), `"it's \\ plain"`)
		silence(e, heard)
		after, _ := p.counts()
		assert.Equal(e, 1, after-before, "round trips")
		assert.Equal(e, []string{"1", "1"}, []string{e.count("orders"), e.count("holdfast_jobs")})
		_, err := used.Exec(e.ctx, "SELECT 1")
		assert.ErrorIs(e, err, pgx.ErrTxClosed)
		require.NoError(e, proxied.db.Pool.Ping(e.ctx))
		assert.Equal(e, opened, proxied.db.Pool.Stat().NewConnsCount(), "the connection is still good")
	}, testdb.Postgres)
}

// eavesdropper passes on the messages that it hears.
type eavesdropper struct {
	outbox.Hints
	heard chan<- string
}

func (s eavesdropper) Listen(ctx context.Context, topic string, _ func(string)) error {
	return s.Hints.Listen(ctx, topic, func(message string) { s.heard <- message })
}

func TestACommitCountsThoughItsHintFails(t *testing.T) {
	each(t, func(e env) {
		s := postgres.New(e.db.Pool)
		d, hint := outbox.Define(e.boxOn(s), plain), new(overlongHint)
		require.NoError(e, s.InTx(e.ctx, func(ctx context.Context, tx pgx.Tx) error {
			store.AfterCommit(ctx, hint)
			_, err := d.Enqueue(ctx, postgres.Tx(tx), task{})
			return err
		}))
		assert.Equal(e, "1", e.count("holdfast_jobs"))
		assert.Equal(e, []bool{false}, hint.told)
	}, testdb.Postgres)
}

func TestACommitDoesNotWaitForAnothersNotify(t *testing.T) {
	t.Parallel()
	e := newEnv(t, testdb.Private(t, testdb.Postgres))
	s := postgres.New(e.db.Pool)
	box := e.boxOn(s)
	require.NoError(e, box.Migrate(e.ctx))
	d := outbox.Define(box, plain)

	// The other transaction stalls in its commit, for want of a standby, and keeps the lock that NOTIFY needs.
	e.exec("CREATE TABLE others (n integer)")
	e.exec("ALTER SYSTEM SET synchronous_commit = local")
	e.exec("ALTER SYSTEM SET synchronous_standby_names = 'absent'")
	e.exec("SELECT pg_reload_conf()")
	other, err := pgx.Connect(e.ctx, e.URL)
	require.NoError(e, err)
	var stalling sync.WaitGroup
	defer stalling.Wait()
	defer e.exec("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'")
	stalling.Go(func() {
		for err := error(nil); err == nil; { // until the server has read its new settings
			_, err = other.Exec(e.ctx, "BEGIN; SET LOCAL synchronous_commit = on; INSERT INTO others VALUES (1); NOTIFY other; COMMIT")
		}
		_ = other.Close(e.ctx)
	})
	e.untilCount("pg_stat_activity WHERE wait_event = 'SyncRep'", 1)

	ctx, cancel := context.WithTimeout(e.ctx, 10*time.Second)
	defer cancel()
	assert.NoError(e, s.InTx(ctx, func(ctx context.Context, tx pgx.Tx) error {
		_, err := d.Enqueue(ctx, postgres.Tx(tx), task{})
		return err
	}))
	assert.Equal(e, "1", e.count("holdfast_jobs"))
}

// overlongHint is news that NOTIFY refuses.
type overlongHint struct{ told []bool }

func (*overlongHint) Draft(*store.Store) (topic, message string, ok bool) {
	return "topic", strings.Repeat("x", 9000), true
}

func (h *overlongHint) Tell(sent bool) { h.told = append(h.told, sent) }

func TestHintsThroughRedis(t *testing.T) {
	each(t, func(e env) {
		addr := e.redis().Addr
		checkHints(e, e.boxOn(e.withoutNotify(), noPoll, e.hintsThrough(addr)), e.boxOn(e.withoutNotify(), noPoll, e.hintsThrough(addr)))
	})
}

func TestAHintForMoreNamesThanFitStillWakes(t *testing.T) {
	each(t, func(e env) {
		producer, worker := e.box(), e.listener()
		var definitions []*jobs
		for i := range 200 {
			s := spec{Name: fmt.Sprint(i, tooLong)[:255]}
			outbox.Define(worker, s).Handle(succeed)
			definitions = append(definitions, outbox.Define(producer, s))
		}
		e.start(worker)
		time.Sleep(moment)
		require.NoError(e, e.inTx(func(ctx context.Context, tx outbox.Tx) (err error) {
			for _, d := range definitions {
				_, failure := d.Enqueue(ctx, tx, task{})
				err = errors.Join(err, failure)
			}
			return err
		}))
		e.untilCount("holdfast_history", 200)
		assert.Empty(e, e.log.String())
	}, testdb.Postgres)
}

func TestThePollIsEnoughWhileRedisIsAway(t *testing.T) {
	each(t, func(e env) {
		pass := func(*testserver.Link, []byte) bool { return true }
		p := testserver.NewProxy(e.T, e.redis().Addr, pass, pass)
		p.Set(testserver.Refusing)
		producer := e.boxOn(e.withoutNotify(), e.hintsThrough(p.Addr))
		polling, hinted := e.boxOn(e.withoutNotify(), e.hintsThrough(p.Addr)), e.boxOn(e.withoutNotify(), noPoll, e.hintsThrough(p.Addr))
		polled, heard := record(outbox.Define(polling, plain)), record(outbox.Define(hinted, keyed))
		e.start(polling)
		e.start(hinted)
		time.Sleep(moment)
		e.enqueue(outbox.Define(producer, keyed), task{})
		e.enqueue(outbox.Define(producer, plain), task{})
		receive(e, polled)
		assert.Empty(e, heard)

		p.Set(testserver.Passing)
		receive(e, heard) // it looks for what it has missed
	})
}

func TestAListenerThatDiesSilentlyIsReplaced(t *testing.T) {
	each(t, func(e env) {
		if e.Pooled() {
			e.Skip("nothing listens through a pooler")
		}
		proxied, p := e.proxied()
		worker := proxied.box(noPoll)
		d, ran := outbox.Define(e.box(), plain), record(outbox.Define(worker, plain))
		listens := func() int { _, n := p.counts(); return n }
		e.start(worker)
		until(e, 1, listens)
		time.Sleep(moment)

		p.muteListener()
		muted := time.Now()
		e.enqueue(d, task{})
		receive(e, ran)
		assert.Less(e, time.Since(muted), farewell)
		assert.Equal(e, 2, listens())
		e.enqueue(d, task{})
		receive(e, ran)
	}, testdb.Postgres)
}

func TestIdleNamesCostNothingAndARollbackLittle(t *testing.T) {
	each(t, func(e env) {
		proxied, p := e.proxied()
		box := proxied.box(outbox.WithPollInterval(200*time.Millisecond), noSweep)
		var d *jobs
		for i := range 1000 {
			d = outbox.Define(box, spec{Name: fmt.Sprint(i)})
			d.Handle(succeed)
		}
		e.start(box)
		requestsIn := func(period time.Duration) int {
			before, _ := p.counts()
			time.Sleep(period)
			after, _ := p.counts()
			return after - before
		}
		time.Sleep(time.Second)
		assert.Less(e, requestsIn(time.Second), 15)

		tx := e.begin()
		for range 100 {
			_, err := d.Enqueue(e.ctx, outbox.SQLTx(tx), task{})
			require.NoError(e, err)
		}
		require.NoError(e, tx.Rollback())
		time.Sleep(4 * time.Second)
		assert.Less(e, requestsIn(time.Second), 15, "the probes have stopped")
	}, servers...)
}

func TestAJobThatCommitsLateRunsWhileTheFrontOfItsQueueIsSlow(t *testing.T) {
	for _, s := range []spec{plain, keyed} {
		t.Run(s.Name, func(t *testing.T) {
			each(t, func(e env) {
				// A distant server makes the first claims from the front seem slow.
				far, _ := e.distant(10 * time.Millisecond)
				box := far.box(noPoll, noSweep)
				d := outbox.Define(box, s)
				ran := record(d)
				e.start(box)
				for n := 0; n < 10; n += 2 {
					require.NoError(e, e.inTx(func(ctx context.Context, tx outbox.Tx) error {
						_, err := d.Enqueue(ctx, tx, key(n, "late"))
						e.enqueue(d, key(n+1, "early"))
						assert.Equal(e, n+1, receive(e, ran).Payload.N)
						return err
					}))
					assert.Equal(e, n, receive(e, ran).Payload.N)
				}
			}, servers...)
		})
	}
}
