package sqldb

import (
	"context"
	"database/sql"
)

// Reserved keeps one of a pool's connections to itself, and lends it to one caller at a time.
type Reserved struct {
	pool  *sql.DB
	setup []string
	conn  chan *sql.Conn // has the connection, or nil for none, while it is not lent
}

// Reserve returns a Reserved that runs setup on each connection that it takes.
func Reserve(pool *sql.DB, setup ...string) *Reserved {
	r := &Reserved{pool: pool, setup: setup, conn: make(chan *sql.Conn, 1)}
	r.conn <- nil
	return r
}

// Lend is a Source. It keeps the connection through an error if it can, since a
// pool that is used up would not give it another.
func (r *Reserved) Lend(ctx context.Context, fn func(*sql.Conn) error) (err error) {
	var conn *sql.Conn
	select {
	case conn = <-r.conn:
		defer func() { r.conn <- conn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if conn == nil {
		if conn, err = r.connect(ctx); err != nil {
			return err
		}
	}
	if err = fn(conn); err != nil && conn.PingContext(ctx) != nil {
		Discard(conn)
		conn = nil
	}
	return err
}

func (r *Reserved) connect(ctx context.Context) (*sql.Conn, error) {
	conn, err := r.pool.Conn(ctx)
	if err != nil {
		return nil, err
	}
	for _, statement := range r.setup {
		if _, err := conn.ExecContext(ctx, statement); err != nil {
			Discard(conn)
			return nil, err
		}
	}
	return conn, nil
}

// Close closes the connection, so that its settings do not reach the application.
func (r *Reserved) Close() {
	if conn := <-r.conn; conn != nil {
		Discard(conn)
	}
}
