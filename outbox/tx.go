package outbox

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/holdfast/holdfast/internal/store"
)

// Tx is the transaction that a job commits with. Make one with SQLTx or postgres.Tx, or use NoTx.
type Tx = store.Tx

// NoTx has Enqueue commit by itself.
var NoTx = store.NoTx()

// Executor is what a transaction of database/sql has in common with its wrappers.
type Executor = store.Executor

// SQLTx makes a transaction of database/sql one that Enqueue and bridge.Fence take. It
// takes a *sql.Tx, a *sqlx.Tx, an *ent.Tx, GORM's tx.Statement.ConnPool and bun's tx.Tx.
//
// A pool or a connection has the same methods, and would commit the job on its own. So
// anything without a Commit method fails the call that it is given to.
func SQLTx(tx Executor) Tx {
	value := reflect.ValueOf(tx)
	if !value.IsValid() || (value.Kind() == reflect.Pointer && value.IsNil()) {
		return store.BadTx(errors.New("outbox: the transaction is nil"))
	}
	if _, ok := tx.(interface{ Commit() error }); !ok {
		return store.BadTx(fmt.Errorf("outbox: a %T is not a transaction; begin one, or use outbox.NoTx to commit the job by itself", tx))
	}
	if reflect.Indirect(value).Type().PkgPath() == "github.com/uptrace/bun" {
		return store.BadTx(errors.New("outbox: a bun.Tx rewrites placeholders; pass its field tx.Tx"))
	}
	return store.SQLTx(tx)
}

// Committing runs fn, which begins and commits a transaction in any way it likes. If it
// returns nil, workers hear at once of the jobs that it enqueued with the context it was
// given. It does for an ORM's transactions what a store's InTx does for its own.
//
// Without either, the outbox has to find out about the commit by looking, which takes a few milliseconds.
func Committing(ctx context.Context, fn func(context.Context) error) error {
	return store.Committing(ctx, fn)
}
