package store

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"
)

// Worker is what Register records.
type Worker struct {
	Last  Claim // its id, and the last claim that it has made
	New   bool  // without this, only Names are added
	Label string
	TTL   time.Duration
	Names []string // that it has handlers for
}

// Register records a worker. What exists already stays as it is.
func (s *Session) Register(ctx context.Context, w Worker) error {
	return s.transact(ctx, func(c *Conn) error {
		if w.New {
			c.Exec("INSERT {ignore} INTO holdfast_workers (id, label, started_at, expires_at, last_claim) VALUES (?, ?, {now}, {now} + ?, ?) {do nothing}",
				w.Last.Worker, w.Label, w.TTL.Microseconds(), w.Last.Number)
		}
		for names := range slices.Chunk(w.Names, 100) {
			var args []any
			for _, name := range names {
				args = append(args, name, w.Last.Worker)
			}
			c.Exec("INSERT {ignore} INTO holdfast_handlers (name, worker) VALUES (?, ?)"+strings.Repeat(", (?, ?)", len(names)-1)+" {do nothing}", args...)
		}
		s.setClock(c)
		return nil
	})
}

// Heartbeat lets a worker live for another ttl, and returns the workers whose time has run out.
func (s *Session) Heartbeat(ctx context.Context, worker int64, ttl time.Duration) (dead []int64, err error) {
	var summary Summary
	err = s.transact(ctx, func(c *Conn) error {
		dead = nil
		c.Change(&summary, "UPDATE holdfast_workers {by key} SET expires_at = {now} + ? WHERE id = ?", ttl.Microseconds(), worker)
		c.Query(Into(&dead), "SELECT id FROM holdfast_workers WHERE expires_at < {now}")
		s.setClock(c)
		return nil
	})
	if err == nil && summary.Affected == 0 {
		err = ErrEvicted
	}
	return dead, err
}

// Abandon undoes a claim whose reply was lost, and sees to it that it cannot
// still take effect. next is a later claim, which it uses up.
func (s *Session) Abandon(ctx context.Context, lost, next Claim) error {
	err := s.transact(ctx, func(c *Conn) error {
		if err := admit(c, next)(); err != nil {
			return err
		}
		_, err := disown(c, lost.Worker, lost.Number, lost.Number, 0)
		return err
	})
	if errors.Is(err, ErrEvicted) {
		return nil // which has undone it too
	}
	return err
}

// Retire removes a worker that is shutting down.
func (s *Session) Retire(ctx context.Context, worker int64) error {
	_, err := s.remove(ctx, worker, 0, "SELECT id FROM holdfast_workers WHERE id = ? {for update}")
	return err
}

// Evict removes a worker if its time has still run out, and counts a crash
// against each job that it had. It returns how many those were.
func (s *Session) Evict(ctx context.Context, worker int64) (jobs int, err error) {
	return s.remove(ctx, worker, 1, "SELECT id FROM holdfast_workers WHERE id = ? AND expires_at < {now} {skip locked}")
}

func (s *Session) remove(ctx context.Context, worker int64, crashes int, lock string) (jobs int, err error) {
	err = s.transact(ctx, func(c *Conn) (err error) {
		var found []int64
		c.Query(Into(&found), lock, worker)
		if err := c.Flush(); err != nil || len(found) == 0 {
			return err
		}
		jobs, err = disown(c, worker, 0, 1<<63-1, crashes)
		c.Exec("DELETE FROM holdfast_cancels WHERE worker = ?", worker)
		c.Exec("DELETE FROM holdfast_handlers WHERE worker = ?", worker)
		c.Exec("DELETE FROM holdfast_workers WHERE id = ?", worker)
		return err
	})
	return jobs, err
}

// disown frees the jobs and keys of a range of a worker's claims. It wakes nobody:
// a Sweep finds the keys. Reading before writing keeps MySQL from waiting
// for rows that it only passes.
func disown(c *Conn, worker, first, last int64, crashes int) (jobs int, err error) {
	const owned = " worker = ? AND claim BETWEEN ? AND ?"
	claims := map[int64]int64{}
	var keys [][]byte
	c.Query(intoMap(claims), "SELECT id, claim FROM holdfast_jobs {by queue} WHERE state = {running} AND"+owned, worker, first, last)
	c.Query(Into(&keys), "SELECT mutex_key FROM holdfast_keys {by look} WHERE look_at = 0 AND"+owned+" ORDER BY look_at, mutex_key", worker, first, last)
	if err := c.Flush(); err != nil {
		return 0, err
	}
	for some := range slices.Chunk(keys, chunkJobs) {
		c.Exec("UPDATE holdfast_keys {by key} SET worker = 0, claim = 0 WHERE mutex_key IN (?) AND"+owned, some, worker, first, last)
	}
	for some := range slices.Chunk(slices.Sorted(maps.Keys(claims)), chunkJobs) {
		c.Exec("UPDATE holdfast_jobs {by key} SET {unclaimed}, crashes = crashes + ? WHERE id IN (?) AND worker = ?", crashes, some, worker)
	}
	_, err = honourCancels(c, worker, claims)
	return len(claims), err
}

// WorkerRecord is a worker as its rows show it.
type WorkerRecord struct {
	ID                   int64
	Label                string
	StartedAt, ExpiresAt int64
	Alive                bool
	Names                []string
	Jobs                 int
}

// Workers returns all workers, the oldest first.
func (s *Store) Workers(ctx context.Context) (workers []WorkerRecord, err error) {
	names, jobs := map[int64][]string{}, map[int64]int64{}
	err = s.read(ctx, func(c *Conn) error {
		c.Query(func(row Row) error {
			var worker int64
			var name string
			err := row.Scan(&worker, &name)
			names[worker] = append(names[worker], name)
			return err
		}, "SELECT worker, name FROM holdfast_handlers ORDER BY name")
		c.Query(intoMap(jobs), "{by index} SELECT worker, count(*) FROM holdfast_jobs {by queue} WHERE state = {running} GROUP BY worker")
		if err := c.Flush(); err != nil {
			return err
		}
		c.Query(func(row Row) error {
			var w WorkerRecord
			err := row.Scan(&w.ID, &w.Label, &w.StartedAt, &w.ExpiresAt, &w.Alive)
			w.Names, w.Jobs = names[w.ID], int(jobs[w.ID])
			workers = append(workers, w)
			return err
		}, "SELECT id, label, started_at, expires_at, expires_at >= {now} FROM holdfast_workers ORDER BY started_at, id")
		return nil
	})
	return workers, err
}
