// Package orm shows how to commit a row and its job together with sqlx, GORM, bun and ent.
// It is a module of its own, so that holdfast depends on none of them.
//
// Run go generate ./... first, which makes ent's client.
package orm

// Order is a row of the table orders.
type Order struct {
	ID   string
	Item string
}

// Shipment is the payload of the job that each order gets.
type Shipment struct {
	OrderID string
}
