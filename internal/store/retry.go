package store

import (
	"cmp"
	"context"
	"math"
	"slices"
)

// Retry sends failed and cancelled jobs back to their queues, and returns how many there were. The ids must be in order.
func (s *Store) Retry(ctx context.Context, ids []int64) (retried int, err error) {
	var names []string
	if err := s.read(ctx, func(c *Conn) (err error) {
		names, err = historyNames(c, "")
		return err
	}); err != nil {
		return 0, err
	}
	for some := range slices.Chunk(ids, adminChunk) {
		n, err := s.revive(ctx, names, some)
		if retried += n; err != nil {
			return retried, err
		}
	}
	return retried, nil
}

// RetryFailed is Retry for a name's failed jobs. It goes up through those that there are at first, so it ends even if they keep failing.
func (s *Store) RetryFailed(ctx context.Context, name string) (retried int, err error) {
	const failed = "{by index} SELECT id FROM holdfast_history {by shelf} WHERE name = ? AND outcome = 1"
	var last []int64
	if err := s.read(ctx, lone(Into(&last), failed+" ORDER BY id DESC LIMIT 1", name)); err != nil || len(last) == 0 {
		return 0, err
	}
	for after := int64(math.MinInt64); ; {
		var ids []int64
		err := s.read(ctx, lone(Into(&ids), failed+" AND id > ? AND id <= ? ORDER BY id LIMIT ?", name, after, last[0], adminChunk))
		if err != nil || len(ids) == 0 {
			return retried, err
		}
		n, err := s.revive(ctx, []string{name}, ids)
		if retried, after = retried+n, ids[len(ids)-1]; err != nil {
			return retried, err
		}
	}
}

// revive makes the jobs due at the same time, so that those with one key run in the order of their ids.
func (s *Store) revive(ctx context.Context, names []string, ids []int64) (revived int, err error) {
	const unsuccessful = " WHERE name = ? AND outcome IN (1, 2) AND id IN (?)"
	type home struct{ name, line string }
	err = s.write(ctx, func(c *Conn) error {
		homes := map[home][]int64{}
		revived = 0
		for _, name := range names {
			c.Query(func(row Row) error {
				var id int64
				var stored []byte
				err := row.Scan(&id, &stored)
				keys, _ := decodeKeys(stored)
				h := home{name, string(homeLine(keys))}
				homes[h], revived = append(homes[h], id), revived+1
				return err
			}, "SELECT id, mutex_keys FROM holdfast_history {by shelf}"+unsuccessful+" {for update}", name, ids)
		}
		now, err := c.now()
		var all []int64
		for h, some := range homes {
			all = append(all, some...)
			c.Exec(`INSERT INTO holdfast_jobs (id, error, `+InsertColumns+`)
				SELECT id, error, name, CASE WHEN mutex_keys IS NULL THEN {plain} ELSE {keyed} END, ?, created_at, job_id, mutex_keys, ?, payload, nice, metadata
				FROM holdfast_history {by shelf}`+unsuccessful, now, lineArg(h.line), h.name, some)
			c.Exec("DELETE {t} FROM holdfast_history AS t {by shelf}"+unsuccessful, h.name, some)
		}
		return cmp.Or(err, pruneErrors(c, all))
	})
	if err != nil {
		return 0, err
	}
	return revived, nil
}
