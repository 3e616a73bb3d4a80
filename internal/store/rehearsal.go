package store

import (
	"cmp"
	"context"
	"fmt"
	"time"
)

// Live returns a name's live jobs as tx sees them, by id. Like the rest of this file it is for tests, and may read whole tables.
func (s *Store) Live(ctx context.Context, tx Tx, name string) ([]Record, error) {
	r := new(reader)
	query := lone(r.scan, "{by index} "+fmt.Sprintf(liveRecords, "payload")+" WHERE name = ? ORDER BY id", name)
	if tx.none {
		err := s.read(ctx, query)
		return r.records, err
	}
	c, err := s.open(ctx, tx)
	if err != nil {
		return nil, err
	}
	if s.ReadBytes != nil {
		err = s.ReadBytes(c, s.verifying(query))
	} else {
		err = s.verifying(query)(c)
	}
	err = cmp.Or(err, c.Flush())
	return r.records, Explain(err, migrateOutbox)
}

// Look is a survey by a process that need not be a worker.
func (s *Store) Look(ctx context.Context) (view View, err error) {
	err = s.read(ctx, func(c *Conn) error { return view.survey(c, 0, new([]ticket)) })
	return view, err
}

// Haste is how far Hasten moves each kind of time.
type Haste struct{ Jobs, Rates, Schedules time.Duration }

// Hasten brings times nearer, as if the clock had moved on. It reports whether any starts were counting against a rate.
func (s *Store) Hasten(ctx context.Context, by Haste) (rated bool, err error) {
	err = s.write(ctx, func(c *Conn) error {
		if by.Jobs > 0 {
			c.Exec("UPDATE holdfast_jobs SET due_at = due_at - ?, created_at = created_at - ? WHERE state <> {running}", by.Jobs.Microseconds(), by.Jobs.Microseconds())
		}
		c.Exec("UPDATE holdfast_schedules SET next_at = next_at - ?", by.Schedules.Microseconds())
		return nil
	})
	if err != nil {
		return false, err
	}
	err = s.write(ctx, func(c *Conn) error {
		gates := map[string]*gate{}
		c.Query(func(row Row) (err error) {
			var key, ledger []byte
			var now int64
			if err = row.Scan(&key, &ledger, &now); err == nil {
				gates[string(key)], err = readGate(ledger, now)
			}
			return err
		}, "SELECT mutex_key, gate, {now} FROM holdfast_keys WHERE gate IS NOT NULL ORDER BY mutex_key {for update}")
		if err := c.Flush(); err != nil {
			return err
		}
		for key, g := range gates {
			for i := range g.Starts {
				g.Starts[i].Until, rated = g.Starts[i].Until-by.Rates.Microseconds(), true
			}
			g.expire()
			g.write(c, key, true)
		}
		return nil
	})
	return rated, err
}
