package orm_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/uptrace/bun"
	"gorm.io/gorm"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/bridge"
	"github.com/holdfast/holdfast/examples/orm"
	"github.com/holdfast/holdfast/internal/store"
	"github.com/holdfast/holdfast/internal/testdb"
	"github.com/holdfast/holdfast/outbox"
)

var teapot = orm.Order{ID: "a", Item: "teapot"}

func TestACommitGivesTheOrderAndItsJob(t *testing.T) {
	each(t, func(e env, l library) {
		require.NoError(e, l.place(e.ship, teapot))
		assert.Equal(e, 1, e.orders())
		assert.Equal(e, []string{"a"}, e.shipped())
	})
}

func TestARollbackGivesNeither(t *testing.T) {
	each(t, func(e env, l library) {
		nameless := outbox.Define(outbox.New(e.db.Store(store.DefaultPrefix)), outbox.Spec[orm.Shipment]{})
		require.ErrorContains(e, l.place(nameless, teapot), "Name is empty", "the example fails after its insert")

		errRegret := errors.New("on second thought")
		require.ErrorIs(e, l.inTx(func(tx outbox.Executor) error {
			_, err := tx.ExecContext(e.Context(), "INSERT INTO orders VALUES ('b', 'kettle')")
			require.NoError(e, err)
			_, err = e.ship.Enqueue(e.Context(), outbox.SQLTx(tx), orm.Shipment{OrderID: "b"})
			require.NoError(e, err)
			return errRegret
		}), errRegret)

		assert.Zero(e, e.orders())
		assert.Empty(e, e.shipped())
	})
}

func TestADuplicateJobIDAddsNothingAndSparesTheTransaction(t *testing.T) {
	each(t, func(e env, l library) {
		enqueue := func(tx outbox.Executor, order string) outbox.Result {
			result, err := e.ship.Enqueue(e.Context(), outbox.SQLTx(tx), orm.Shipment{OrderID: order}, outbox.WithJobID("once"))
			require.NoError(e, err)
			return result
		}
		require.NoError(e, l.inTx(func(tx outbox.Executor) error {
			first := enqueue(tx, "a")
			assert.False(e, first.Duplicate)
			assert.Equal(e, outbox.Result{ID: first.ID, Duplicate: true}, enqueue(tx, "b"))
			return nil
		}))
		assert.Equal(e, []string{"a"}, e.shipped())
	})
}

func TestEnqueueMany(t *testing.T) {
	// These mean something to one library or driver or another.
	ids := []string{"?", "$1", ":id", "@id", `'"\{,}`, "é\x00"}
	var payloads []orm.Shipment
	for _, id := range ids {
		payloads = append(payloads, orm.Shipment{OrderID: id})
	}
	each(t, func(e env, l library) {
		require.NoError(e, l.inTx(func(tx outbox.Executor) error {
			results, err := e.ship.EnqueueMany(e.Context(), outbox.SQLTx(tx), payloads)
			assert.Len(e, results, len(payloads))
			return err
		}))
		assert.ElementsMatch(e, ids, e.shipped())
	})
}

func TestTheFenceRefusesAStaleLease(t *testing.T) {
	each(t, func(e env, l library) {
		fenced := func(lease *holdfast.Lease, order string) error {
			return l.inTx(func(tx outbox.Executor) error {
				if err := bridge.Fence(e.Context(), outbox.SQLTx(tx), lease); err != nil {
					return err
				}
				_, err := e.ship.Enqueue(e.Context(), outbox.SQLTx(tx), orm.Shipment{OrderID: order})
				return err
			})
		}
		stale, current := e.leases()
		require.NoError(e, fenced(current, "a"))
		require.ErrorIs(e, fenced(stale, "b"), bridge.ErrStale)
		assert.Equal(e, []string{"a"}, e.shipped())
	})
}

func TestAPoolIsRefused(t *testing.T) {
	each(t, func(e env, l library) {
		_, err := e.ship.Enqueue(e.Context(), outbox.SQLTx(l.pool), orm.Shipment{})
		assert.ErrorContains(e, err, "is not a transaction")
		assert.Empty(e, e.shipped())
	})
}

func TestTheWrongPartOfATransactionIsRefused(t *testing.T) {
	testdb.Each(t, func(t *testing.T, d testdb.Database) {
		e := newEnv(t, connect(t, d.URL)).migrated()
		refuse := func(tx outbox.Executor, want string) {
			_, err := e.ship.Enqueue(t.Context(), outbox.SQLTx(tx), orm.Shipment{})
			assert.ErrorContains(t, err, want)
		}
		require.NoError(t, openBun(e).RunInTx(t.Context(), nil, func(_ context.Context, tx bun.Tx) error {
			refuse(tx, "pass its field tx.Tx")
			refuse(&tx, "pass its field tx.Tx")
			return nil
		}))
		require.NoError(t, openGORM(e, &gorm.Config{}).Transaction(func(tx *gorm.DB) error {
			refuse(tx.ConnPool, "is not a transaction")
			return nil
		}))
		assert.Empty(t, e.shipped())
	})
}
