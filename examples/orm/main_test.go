package orm_test

import (
	"context"
	"database/sql"
	"os"
	"strings"
	"testing"

	_ "github.com/lib/pq"
	_ "github.com/mattn/go-sqlite3"
	"github.com/stretchr/testify/require"
	_ "github.com/uptrace/bun/driver/pgdriver"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/examples/orm"
	"github.com/holdfast/holdfast/internal/database"
	"github.com/holdfast/holdfast/internal/store"
	"github.com/holdfast/holdfast/internal/testdb"
	"github.com/holdfast/holdfast/internal/testserver"
	"github.com/holdfast/holdfast/outbox"
)

func TestMain(m *testing.M) { os.Exit(testdb.Run(m)) }

type shipments = outbox.Definition[orm.Shipment]

// drivers are the ones tried beside holdfast's usual three, by their names in database/sql.
var drivers = map[string]struct {
	name string
	kind testdb.Kind
}{
	"pq":       {"postgres", testdb.Postgres},
	"pgdriver": {"pg", testdb.Postgres},
	"mattn":    {"sqlite3", testdb.SQLite},
}

// env is one test on one database.
type env struct {
	*testing.T
	db   *database.Database
	box  *outbox.Box
	ship *shipments
}

// each runs test with every library on every database, and again with each further driver.
func each(t *testing.T, test func(env, library)) {
	for name, open := range libraries {
		t.Run(name, func(t *testing.T) {
			testdb.Each(t, func(t *testing.T, d testdb.Database) {
				e := newEnv(t, connect(t, d.URL)).migrated()
				test(e, open(e))
			})
		})
		for label, driver := range drivers {
			t.Run(name+"+"+label, func(t *testing.T) {
				testdb.Each(t, func(t *testing.T, d testdb.Database) {
					e := newEnv(t, connectWith(t, driver.name, d.URL)).migrated()
					test(e, open(e))
				}, driver.kind)
			})
		}
	}
}

func connect(t *testing.T, url string) *database.Database {
	db, err := database.Open(t.Context(), url)
	require.NoError(t, err)
	t.Cleanup(db.Close)
	return db
}

// connectWith is connect with another driver behind SQL. A store on PostgreSQL keeps its pgx pool.
func connectWith(t *testing.T, driver, url string) *database.Database {
	db := connect(t, url)
	require.NoError(t, db.SQL.Close())
	var err error
	db.SQL, err = sql.Open(driver, strings.TrimPrefix(url, "sqlite:"))
	require.NoError(t, err)
	return db
}

func newEnv(t *testing.T, db *database.Database) env {
	box := outbox.New(db.Store(store.DefaultPrefix))
	t.Cleanup(func() { require.NoError(t, box.Close(context.Background())) })
	return env{T: t, db: db, box: box, ship: outbox.Define(box, outbox.Spec[orm.Shipment]{Name: "ship"})}
}

func (e env) migrated() env {
	require.NoError(e, e.box.Migrate(e.Context()))
	_, err := e.db.SQL.ExecContext(e.Context(), "CREATE TABLE orders (id VARCHAR(36) PRIMARY KEY, item TEXT NOT NULL)")
	require.NoError(e, err)
	return e
}

// orders returns how many orders have been committed.
func (e env) orders() (n int) {
	require.NoError(e, e.db.SQL.QueryRowContext(e.Context(), "SELECT count(*) FROM orders").Scan(&n))
	return n
}

// shipped runs the jobs that have been committed, and returns the ids of their orders.
func (e env) shipped() (ids []string) {
	e.ship.Handle(func(_ context.Context, job *outbox.Job[orm.Shipment]) error {
		ids = append(ids, job.Payload.OrderID)
		return nil
	}, outbox.WithConcurrency(1))
	_, err := e.box.Drain(e.Context())
	require.NoError(e, err)
	return ids
}

// leases returns two leases on one lock. The first has ended, and the second came after it.
func (e env) leases() (stale, current *holdfast.Lease) {
	locks, err := holdfast.Open(e.Context(), testserver.Use(e.T)(testserver.StartEmbedded()).URL())
	require.NoError(e, err)
	e.Cleanup(func() { _ = locks.Close() })
	stale, err = locks.Mutex("orders").Lock(e.Context())
	require.NoError(e, err)
	require.NoError(e, stale.Release(e.Context()))
	current, err = locks.Mutex("orders").Lock(e.Context())
	require.NoError(e, err)
	return stale, current
}
