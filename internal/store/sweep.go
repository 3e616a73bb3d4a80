package store

import (
	"context"
	"time"
)

// Sweep is a pass over the keys that nobody holds though jobs are in line for them, and then over the
// gates whose time for a look has come. It reads no gate whose time is further off. The zero Sweep is at the beginning.
type Sweep struct {
	until  int64 // fixed at the beginning, so that the pass ends however fast gates come due
	lookAt int64
	key    []byte
}

// SweepPage is the next keys of a Sweep.
type SweepPage struct {
	Releases []Release
	// Overdue counts the gates whose time has passed.
	Overdue int
	// Next is where to go on from if the page is full.
	Next Sweep
}

// Sweep returns the next page. A new pass takes in the gates that need a look within the given time.
func (s *Session) Sweep(ctx context.Context, from Sweep, within time.Duration, limit int) (page SweepPage, err error) {
	if from.until == 0 {
		from = Sweep{until: s.Now() + within.Microseconds(), key: []byte{}}
	}
	after := Clause{"(look_at, mutex_key) > (?, ?)", []any{from.lookAt, from.key}}
	if !s.store.ComparesRows {
		after = Clause{"look_at >= ? AND (look_at > ? OR mutex_key > ?)", []any{from.lookAt, from.lookAt, from.key}}
	}
	query := Clause{SQL: `{by index} SELECT look_at, mutex_key, CASE WHEN look_at BETWEEN 1 AND {now} THEN 1 ELSE 0 END
		FROM holdfast_keys {by look} WHERE `}.And(after).Then(" AND look_at <= ? AND worker = 0 ORDER BY look_at, mutex_key LIMIT ?", from.until, limit)
	page.Next.until = from.until
	err = s.run(ctx, lone(func(row Row) error {
		var late int
		err := row.Scan(&page.Next.lookAt, &page.Next.key, &late)
		page.Releases, page.Overdue = append(page.Releases, Release{Key: string(page.Next.key)}), page.Overdue+late
		return err
	}, query.SQL, query.Args...))
	return page, err
}
