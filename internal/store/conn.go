package store

import (
	"context"
	"time"
)

// Row is one row of a result.
type Row interface{ Scan(dest ...any) error }

// Summary is what a statement without rows did.
type Summary struct{ Affected, LastID int64 }

// Statement is SQL, its arguments, and who wants its outcome. An argument may be
// a list: []int64 or [][]byte for IN (?), or Tuples for VALUES (?).
type Statement struct {
	SQL  string
	Args []any
	Each func(Row) error // makes it a query
	Done func(Summary)
}

// Tuples is the rows of a VALUES clause.
type Tuples [][]any

// Singles returns a row for each value.
func Singles(values [][]byte) Tuples {
	rows := make(Tuples, len(values))
	for i, value := range values {
		rows[i] = []any{value}
	}
	return rows
}

// Pipe runs statements in order, and may hold them back to share a round trip.
// After the first failure it runs no more.
type Pipe interface {
	Send(Statement)
	// Flush returns once all that was sent has run.
	Flush() error
}

// DB lends connections. Both methods flush the pipe when fn returns nil.
type DB interface {
	// Run is for one statement, or for several that only read.
	Run(ctx context.Context, fn func(Pipe) error) error
	// Transact runs fn in a transaction in which each statement sees all that has committed.
	Transact(ctx context.Context, fn func(Pipe) error) error
}

// Conn is a Pipe that takes the shared SQL.
type Conn struct {
	Pipe
	Store *Store
}

// Exec sends a statement whose outcome is of no interest.
func (c *Conn) Exec(sql string, args ...any) {
	c.Send(Statement{SQL: c.Store.translate(sql), Args: args})
}

// Change sends a statement, whose summary is in place after the next flush.
func (c *Conn) Change(summary *Summary, sql string, args ...any) {
	c.Send(Statement{SQL: c.Store.translate(sql), Args: args, Done: func(s Summary) { *summary = s }})
}

// Query sends a query, whose rows have all been given to each after the next flush.
func (c *Conn) Query(each func(Row) error, sql string, args ...any) {
	c.Send(Statement{SQL: c.Store.translate(sql), Args: args, Each: each})
}

// Into collects the rows of a query that has one column.
func Into[T int64 | string | []byte](list *[]T) func(Row) error {
	return func(row Row) error {
		var value T
		err := row.Scan(&value)
		*list = append(*list, value)
		return err
	}
}

// intoMap collects the rows of a query that has a key and a value.
func intoMap[K int64 | string](values map[K]int64) func(Row) error {
	return func(row Row) error {
		var key K
		var value int64
		err := row.Scan(&key, &value)
		values[key] = value
		return err
	}
}

// Bytes converts texts to the type in which drivers leave them as they are.
func Bytes(texts []string) [][]byte {
	list := make([][]byte, len(texts))
	for i, text := range texts {
		list[i] = []byte(text)
	}
	return list
}

func (s *Store) run(ctx context.Context, db DB, fn func(*Conn) error) error {
	return Explain(db.Run(ctx, func(p Pipe) error { return fn(&Conn{p, s}) }), migrateOutbox)
}

// lone is a query that runs by itself. One that finds its rows by an index should begin with {by index}.
func lone(each func(Row) error, sql string, args ...any) func(*Conn) error {
	return func(c *Conn) error {
		c.Query(each, sql, args...)
		return nil
	}
}

// now reads the database's clock.
func (c *Conn) now() (now int64, err error) {
	c.Query(func(row Row) error { return row.Scan(&now) }, "SELECT {now}")
	err = c.Flush()
	return now, err
}

// read is run on the application's pool, for a process that may not have checked the schema yet.
func (s *Store) read(ctx context.Context, fn func(*Conn) error) error {
	return s.run(ctx, s.Pool, s.verifying(fn))
}

// write is to transact what read is to run.
func (s *Store) write(ctx context.Context, fn func(*Conn) error) error {
	return s.transact(ctx, s.impatient(10*time.Second), s.verifying(fn))
}

// impatient returns the application's pool for transactions whose locks must not outlast a process that stops in one.
func (s *Store) impatient(idle time.Duration) DB {
	if s.Impatient == nil {
		return s.Pool
	}
	return s.Impatient(idle)
}

// transact starts over after a deadlock, so fn must keep nothing from an earlier call.
func (s *Store) transact(ctx context.Context, db DB, fn func(*Conn) error) error {
	for {
		err := db.Transact(ctx, func(p Pipe) error { return fn(&Conn{p, s}) })
		if err == nil || ctx.Err() != nil || !s.Conflict(err) {
			return Explain(err, migrateOutbox)
		}
	}
}

// execOver sends a statement whose last argument is a list, unless that is empty.
func execOver[T int64 | []byte](c *Conn, list []T, sql string, args ...any) {
	if len(list) > 0 {
		c.Exec(sql, append(args, list)...)
	}
}
