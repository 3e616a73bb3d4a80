package orm

import (
	"context"

	"github.com/jmoiron/sqlx"

	"github.com/holdfast/holdfast/outbox"
)

// PlaceWithSQLX adds an order and its job, both or neither.
func PlaceWithSQLX(ctx context.Context, db *sqlx.DB, ship *outbox.Definition[Shipment], order Order) error {
	return outbox.Committing(ctx, func(ctx context.Context) error {
		tx, err := db.BeginTxx(ctx, nil)
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback() }()

		if _, err := tx.NamedExecContext(ctx, "INSERT INTO orders (id, item) VALUES (:id, :item)", order); err != nil {
			return err
		}
		if _, err := ship.Enqueue(ctx, outbox.SQLTx(tx), Shipment{OrderID: order.ID}); err != nil {
			return err
		}
		return tx.Commit()
	})
}
