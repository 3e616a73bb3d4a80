package orm

import (
	"context"

	"github.com/uptrace/bun"

	"github.com/holdfast/holdfast/outbox"
)

// PlaceWithBun adds an order and its job, both or neither.
func PlaceWithBun(ctx context.Context, db *bun.DB, ship *outbox.Definition[Shipment], order Order) error {
	return outbox.Committing(ctx, func(ctx context.Context) error {
		return db.RunInTx(ctx, nil, func(ctx context.Context, tx bun.Tx) error {
			if _, err := tx.NewInsert().Model(&order).Exec(ctx); err != nil {
				return err
			}
			// Not tx itself, which rewrites placeholders.
			_, err := ship.Enqueue(ctx, outbox.SQLTx(tx.Tx), Shipment{OrderID: order.ID})
			return err
		})
	})
}
