// Package store is the outbox's SQL, written once for all databases. A Dialect
// fills in the few words and statements in which they differ.
package store

import (
	"context"
	"fmt"
	"regexp"
	"sync"
	"sync/atomic"
	"time"
)

// DefaultPrefix begins each table's name in the SQL as it is written.
const DefaultPrefix = "holdfast_"

// Hints is documented at outbox.Hints.
type Hints interface {
	Send(ctx context.Context, topic, message string) error
	Listen(ctx context.Context, topic string, heard func(message string)) error
}

// Naming says what one outbox's tables are called.
type Naming struct {
	Schema string // quoted, or empty
	Prefix string
}

var plainPrefix = regexp.MustCompile(`^[a-z_][a-z0-9_]{0,39}$`)

// Qualified returns what precedes each table's own name.
func (n Naming) Qualified() string {
	if n.Schema == "" {
		return n.Prefix
	}
	return n.Schema + "." + n.Prefix
}

// Store is one outbox's tables in one database.
type Store struct {
	Dialect
	Naming
	// Pool is the application's connections.
	Pool DB
	// Impatient, if set, returns Pool such that the server ends a transaction that is silent for idle.
	Impatient func(idle time.Duration) DB
	// Reserve returns connections that the application cannot use up, and a
	// function that closes them. The server ends a transaction on them that
	// stalls for longer than patience.
	Reserve func(ctx context.Context, patience time.Duration) (DB, func(), error)
	// Hints, if set, is the database's own way to wake workers.
	Hints Hints
	// Err is a mistake in the store's options.
	Err error

	verified   atomic.Bool // the schema has been seen to be ours
	statements sync.Map    // SQL as written → as sent
}

// Check returns the first mistake in how the store was made.
func (s *Store) Check() error {
	if !plainPrefix.MatchString(s.Prefix) {
		return fmt.Errorf("outbox: the table prefix %.64q must be 1 to 40 of a-z, 0-9 and _, and not begin with a digit", s.Prefix)
	}
	return s.Err
}

// The states of a live job. The first two have the queues.
const (
	statePlain   = 0 // waits for its time and a worker
	stateKeyed   = 1 // and for its keys or its tenant's gate
	stateParked  = 2 // found a key taken or a gate shut, and waits to be woken
	stateRunning = 3
)
