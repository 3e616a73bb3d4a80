package orm_test

import (
	"context"
	"database/sql/driver"
	"errors"

	entsql "entgo.io/ent/dialect/sql"
	"github.com/jmoiron/sqlx"
	"github.com/stretchr/testify/require"
	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/mysqldialect"
	"github.com/uptrace/bun/dialect/pgdialect"
	"github.com/uptrace/bun/dialect/sqlitedialect"
	"github.com/uptrace/bun/schema"
	"gorm.io/driver/mysql"
	"gorm.io/driver/postgres"
	"gorm.io/driver/sqlite"
	"gorm.io/gorm"

	"github.com/holdfast/holdfast/examples/orm"
	"github.com/holdfast/holdfast/examples/orm/ent"
	"github.com/holdfast/holdfast/internal/store"
	"github.com/holdfast/holdfast/outbox"
)

// library is one way to reach a test's database.
type library struct {
	// place is the example.
	place func(*shipments, orm.Order) error
	// inTx runs fn in one of the library's transactions, which commits if fn returns nil.
	inTx func(fn func(outbox.Executor) error) error
	// pool looks like a transaction, and is none.
	pool outbox.Executor
}

var libraries = map[string]func(env) library{
	"sqlx":          withSQLX,
	"gorm":          func(e env) library { return withGORM(e, &gorm.Config{}) },
	"gorm-prepared": func(e env) library { return withGORM(e, &gorm.Config{PrepareStmt: true}) },
	"bun":           withBun,
	"ent":           withEnt,
}

// dialects has the names by which sqlx and ent know the databases.
var dialects = map[store.Family]string{store.Postgres: "postgres", store.MySQL: "mysql", store.SQLite: "sqlite3"}

func withSQLX(e env) library {
	db := sqlx.NewDb(e.db.SQL, dialects[e.db.Family])
	return library{
		place: func(ship *shipments, order orm.Order) error { return orm.PlaceWithSQLX(e.Context(), db, ship, order) },
		inTx: func(fn func(outbox.Executor) error) error {
			tx, err := db.BeginTxx(e.Context(), nil)
			require.NoError(e, err)
			return finish(tx, fn(tx))
		},
		pool: db,
	}
}

func openGORM(e env, config *gorm.Config) *gorm.DB {
	dialectors := map[store.Family]gorm.Dialector{
		store.Postgres: postgres.New(postgres.Config{Conn: e.db.SQL}),
		store.MySQL:    mysql.New(mysql.Config{Conn: e.db.SQL}),
		store.SQLite:   sqlite.New(sqlite.Config{Conn: e.db.SQL}),
	}
	db, err := gorm.Open(dialectors[e.db.Family], config)
	require.NoError(e, err)
	return db
}

func withGORM(e env, config *gorm.Config) library {
	db := openGORM(e, config)
	return library{
		place: func(ship *shipments, order orm.Order) error { return orm.PlaceWithGORM(e.Context(), db, ship, order) },
		inTx: func(fn func(outbox.Executor) error) error {
			return db.Transaction(func(tx *gorm.DB) error { return fn(tx.Statement.ConnPool) })
		},
		pool: db.Statement.ConnPool,
	}
}

func openBun(e env) *bun.DB {
	dialects := map[store.Family]schema.Dialect{
		store.Postgres: pgdialect.New(),
		store.MySQL:    mysqldialect.New(),
		store.SQLite:   sqlitedialect.New(),
	}
	return bun.NewDB(e.db.SQL, dialects[e.db.Family])
}

func withBun(e env) library {
	db := openBun(e)
	return library{
		place: func(ship *shipments, order orm.Order) error { return orm.PlaceWithBun(e.Context(), db, ship, order) },
		inTx: func(fn func(outbox.Executor) error) error {
			return db.RunInTx(e.Context(), nil, func(_ context.Context, tx bun.Tx) error { return fn(tx.Tx) })
		},
		pool: db,
	}
}

func withEnt(e env) library {
	client := ent.NewClient(ent.Driver(entsql.OpenDB(dialects[e.db.Family], e.db.SQL)))
	return library{
		place: func(ship *shipments, order orm.Order) error {
			return orm.PlaceWithEnt(e.Context(), client, ship, order)
		},
		inTx: func(fn func(outbox.Executor) error) error {
			tx, err := client.Tx(e.Context())
			require.NoError(e, err)
			return finish(tx, fn(tx))
		},
		pool: client,
	}
}

// finish commits tx if err is nil, and otherwise rolls it back.
func finish(tx driver.Tx, err error) error {
	if err != nil {
		return errors.Join(err, tx.Rollback())
	}
	return tx.Commit()
}
