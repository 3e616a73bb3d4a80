package orm

import (
	"context"

	"gorm.io/gorm"

	"github.com/holdfast/holdfast/outbox"
)

// PlaceWithGORM adds an order and its job, both or neither.
func PlaceWithGORM(ctx context.Context, db *gorm.DB, ship *outbox.Definition[Shipment], order Order) error {
	return outbox.Committing(ctx, func(ctx context.Context) error {
		return db.WithContext(ctx).Transaction(func(tx *gorm.DB) error {
			if err := tx.Create(&order).Error; err != nil {
				return err
			}
			// Not tx.ConnPool, which is the pool even here.
			_, err := ship.Enqueue(ctx, outbox.SQLTx(tx.Statement.ConnPool), Shipment{OrderID: order.ID})
			return err
		})
	})
}
