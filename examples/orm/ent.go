package orm

import (
	"context"

	"github.com/holdfast/holdfast/examples/orm/ent"
	"github.com/holdfast/holdfast/outbox"
)

// PlaceWithEnt adds an order and its job, both or neither. The client must have been
// generated with the feature sql/execquery.
func PlaceWithEnt(ctx context.Context, client *ent.Client, ship *outbox.Definition[Shipment], order Order) error {
	return outbox.Committing(ctx, func(ctx context.Context) error {
		tx, err := client.Tx(ctx)
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback() }()

		if err := tx.Order.Create().SetID(order.ID).SetItem(order.Item).Exec(ctx); err != nil {
			return err
		}
		if _, err := ship.Enqueue(ctx, outbox.SQLTx(tx), Shipment{OrderID: order.ID}); err != nil {
			return err
		}
		return tx.Commit()
	})
}
