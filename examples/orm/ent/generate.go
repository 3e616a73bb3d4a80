// Package ent is the client that go generate makes from the schema.
package ent

// sql/execquery gives Tx the methods that outbox.SQLTx needs.
//go:generate go tool ent generate --feature sql/execquery ./schema
