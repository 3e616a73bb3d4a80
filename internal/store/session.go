package store

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/holdfast/holdfast/internal/mono"
)

// Session is a worker's own way to the database. It is safe for concurrent use,
// and gives up on a call that takes longer than its patience.
type Session struct {
	store    *Store
	db       DB
	patience time.Duration
	origin   atomic.Int64 // the database's clock at mono's zero
	// Close closes its connections.
	Close func()
}

// Connect checks the schema and returns a new session.
func (s *Store) Connect(ctx context.Context, patience time.Duration) (*Session, error) {
	if err := s.Verify(ctx); err != nil {
		return nil, err
	}
	db, closeDB, err := s.Reserve(ctx, patience)
	return &Session{store: s, db: db, patience: patience, Close: closeDB}, err
}

func (s *Session) transact(ctx context.Context, fn func(*Conn) error) error {
	ctx, cancel := context.WithTimeout(ctx, s.patience)
	defer cancel()
	return s.store.transact(ctx, s.db, fn)
}

func (s *Session) run(ctx context.Context, fn func(*Conn) error) error {
	ctx, cancel := context.WithTimeout(ctx, s.patience)
	defer cancel()
	return s.store.run(ctx, s.db, fn)
}

// Now returns the database's time, going by the last heartbeat.
func (s *Session) Now() int64 { return s.origin.Load() + time.Duration(mono.Now()).Microseconds() }

// setClock adds the query that Now goes by. The answer's way here can only put Now behind.
func (s *Session) setClock(c *Conn) {
	c.Query(func(row Row) error {
		var now int64
		err := row.Scan(&now)
		if err == nil {
			s.origin.Store(now - time.Duration(mono.Now()).Microseconds())
		}
		return err
	}, "SELECT {now}")
}
