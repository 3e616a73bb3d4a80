package jobs_test

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/bridge"
	"github.com/holdfast/holdfast/internal/database"
	"github.com/holdfast/holdfast/internal/store"
	"github.com/holdfast/holdfast/internal/testdb"
	"github.com/holdfast/holdfast/internal/testserver"
	"github.com/holdfast/holdfast/objectlock"
	"github.com/holdfast/holdfast/outbox"
	"github.com/holdfast/holdfast/outbox/postgres"
)

func (e env) locks(server *testserver.Server, options ...holdfast.FactoryOption) *holdfast.Factory {
	f, err := holdfast.Open(e.ctx, server.URL(), options...)
	require.NoError(e, err)
	e.Cleanup(func() { _ = f.Close() })
	return f
}

func (e env) lock(f *holdfast.Factory, name string) *holdfast.Lease {
	e.Helper()
	lease, err := f.Mutex(name).Lock(e.ctx)
	require.NoError(e, err)
	e.Cleanup(func() { _ = lease.Release(e.ctx) })
	return lease
}

// ended returns a lease that has been released, so that the next has a higher token.
func (e env) ended(f *holdfast.Factory, name string) *holdfast.Lease {
	lease := e.lock(f, name)
	require.NoError(e, lease.Release(e.ctx))
	return lease
}

// fence passes the fence in a bare transaction of database/sql.
func (e env) fence(lease *holdfast.Lease) error {
	tx := e.begin()
	return errors.Join(bridge.Fence(e.ctx, outbox.SQLTx(tx), lease), tx.Commit())
}

const createLedger = "CREATE TABLE ledger (who VARCHAR(20))"

// book writes a row and a job under the fence, and calls inside before it commits.
func book(ctx context.Context, db *database.Database, lease *holdfast.Lease, who string, inside func(), options ...bridge.Option) error {
	s := db.Store(store.DefaultPrefix)
	box := outbox.New(s)
	defer box.Close(ctx)
	insert := "INSERT INTO ledger VALUES ('" + who + "')" //nolint:gosec // a word of ours
	finish := func(ctx context.Context, tx outbox.Tx, err error) error {
		_, enqueueErr := outbox.Define(box, plain).Enqueue(ctx, tx, task{Text: who})
		inside()
		return errors.Join(err, enqueueErr)
	}
	if s, ok := s.(bridge.Store[*sql.Tx]); ok {
		return bridge.InTx(ctx, s, lease, func(ctx context.Context, tx *sql.Tx) error {
			_, err := tx.ExecContext(ctx, insert)
			return finish(ctx, outbox.SQLTx(tx), err)
		}, options...)
	}
	return bridge.InTx(ctx, postgres.New(db.Pool), lease, func(ctx context.Context, tx pgx.Tx) error {
		_, err := tx.Exec(ctx, insert)
		return finish(ctx, postgres.Tx(tx), err)
	}, options...)
}

func TestTheFenceRefusesOnlyALowerTokenOfTheSameLock(t *testing.T) {
	eachEmpty(t, func(e env) {
		err := e.fence(e.lock(e.locks(e.redis()), "m"))
		require.ErrorIs(e, err, outbox.ErrSchema)
		require.ErrorContains(e, err, "call bridge.Migrate")
		for range 2 {
			require.NoError(e, bridge.Migrate(e.ctx, e.store())) // and no outbox
		}
		checkFence(e)
	})
}

func checkFence(e env) {
	server := e.redis()
	f, longest := e.locks(server), strings.Repeat("n", 1024)
	var leases []*holdfast.Lease
	for _, name := range append([]string{"\x00\xff", longest}, odd...) {
		leases = append(leases, e.ended(f, name))
	}
	leases = append(leases, e.ended(e.locks(server, holdfast.WithPrefix(longest)), longest), e.ended(e.locks(server, holdfast.WithPrefix("other")), "a"))
	for _, lease := range slices.Backward(leases) { // each has a lower token than the one before
		require.NoError(e, e.fence(lease), "%q", lease.Name())
	}

	first, second := e.ended(f, "m"), e.ended(f, "m")
	require.NoError(e, e.fence(first))
	require.NoError(e, e.fence(second))
	require.NoError(e, e.fence(second))
	require.ErrorIs(e, e.fence(first), bridge.ErrStale)
	require.ErrorIs(e, e.fence(first), bridge.ErrStale, "although the refused transaction committed")
}

func TestASuccessorWaitsAtTheFenceAndThenSeesAllThatWasWritten(t *testing.T) {
	each(t, func(e env) {
		e.exec(createLedger)
		f := e.locks(e.redis())
		first, second := e.ended(f, "m"), e.ended(f, "m")
		seen := make(chan int, 1)
		require.NoError(e, book(e.ctx, e.db, first, "first", func() {
			go func() {
				tx, rows := e.begin(), 0
				assert.NoError(e, errors.Join(
					bridge.Fence(e.ctx, outbox.SQLTx(tx), second), tx.QueryRowContext(e.ctx, "SELECT count(*) FROM ledger").Scan(&rows), tx.Commit()))
				seen <- rows
			}()
			silence(e, seen)
		}))
		assert.Equal(e, 1, receive(e, seen))
	})
}

func TestTheFenceRefusesWhatCannotFence(t *testing.T) {
	each(t, func(e env) {
		f, tx := e.locks(e.redis()), outbox.SQLTx(untouchable{e.T})
		lease := e.lock(f, "m")
		permit, err := f.Semaphore("s", 1).Acquire(e.ctx, 1)
		require.NoError(e, err)
		defer permit.Release(e.ctx)
		for want, err := range map[string]error{
			`the lease on "s" is shared`: bridge.Fence(e.ctx, tx, permit),
			"lease to fence with is nil": bridge.Fence(e.ctx, tx, nil),
			"outbox.NoTx is none":        bridge.Fence(e.ctx, outbox.NoTx, lease),
			"is not a transaction":       bridge.Fence(e.ctx, outbox.SQLTx(e.db.SQL), lease),
			"-1s is negative":            bridge.Fence(e.ctx, tx, lease, bridge.WithIdleTimeout(-time.Second)),
		} {
			assert.ErrorContains(e, err, want)
		}
	}, testdb.SQLite)
}

func TestTheIdleTimeoutEndsWithItsTransaction(t *testing.T) {
	each(t, func(e env) {
		e.exec(createLedger)
		lease, setting := e.lock(e.locks(e.redis()), "m"), "SELECT @@wait_timeout"
		if e.db.SQL.SetMaxOpenConns(1); e.Kind == testdb.Postgres {
			e, setting = e.with("pool_max_conns=1"), "SHOW idle_in_transaction_session_timeout"
		}
		before := e.value(setting)
		require.NoError(e, book(e.ctx, e.db, lease, "holder", func() {}))
		assert.Equal(e, before, e.value(setting))
	}, servers...)
}

func TestTheIdleTimeoutIsTheLeasesTTLUnlessTheServersIsShorter(t *testing.T) {
	each(t, func(e env) {
		lease := e.lock(e.locks(e.redis()), "m")
		for usual, want := range map[string]string{"0": "15s", "1h": "15s", "1500ms": "1500ms"} {
			tx, got := e.begin(), ""
			_, err := tx.ExecContext(e.ctx, "SET LOCAL idle_in_transaction_session_timeout = '"+usual+"'")
			require.NoError(e, err)
			require.NoError(e, bridge.Fence(e.ctx, outbox.SQLTx(tx), lease))
			require.NoError(e, errors.Join(tx.QueryRowContext(e.ctx, "SHOW idle_in_transaction_session_timeout").Scan(&got), tx.Commit()))
			assert.Equal(e, want, got)
		}
	}, testdb.Postgres)
}

func TestTheFenceCoversEachNameOfLockAllAndExclusiveObjects(t *testing.T) {
	each(t, func(e env) {
		f := e.locks(e.redis())
		ended := func(lease *holdfast.Lease, err error) *holdfast.Lease {
			require.NoError(e, err)
			require.NoError(e, lease.Release(e.ctx))
			return lease
		}
		before, all, after := e.ended(f, "b"), ended(f.LockAll(e.ctx, []string{"b", "a"})), e.ended(f, "b")
		require.NoError(e, e.fence(all))
		require.ErrorIs(e, e.fence(before), bridge.ErrStale)
		require.NoError(e, e.fence(after))
		assert.ErrorContains(e, e.fence(all), `is stale: its token for "b"`)

		products := f.Objects("a")
		object := func(mode objectlock.Mode, argument ...string) *holdfast.Lease {
			return ended(products.Lock(e.ctx, mode, argument))
		}
		first, apart, joined := object("X", "1", "x"), object("E", "1", "y"), object("E", "1,x")
		edit, err := products.Lock(e.ctx, objectlock.Optimistic, []string{"1", "x"})
		require.NoError(e, err)
		assert.ErrorContains(e, e.fence(edit), "is shared")
		promoted, err := products.Promote(e.ctx, edit.ID())
		require.NoError(e, err)
		for _, lease := range []*holdfast.Lease{promoted, ended(products.Resume(e.ctx, edit.ID())), joined, apart} {
			require.NoError(e, e.fence(lease))
		}
		assert.ErrorIs(e, e.fence(first), bridge.ErrStale)
		assert.ErrorContains(e, e.fence(object("E", "1", "@")), "has a wildcard")

		rw := f.RWMutex("rw")
		assert.ErrorContains(e, e.fence(ended(rw.RLock(e.ctx))), "is shared")
		assert.NoError(e, e.fence(ended(rw.Lock(e.ctx))))
	})
}
