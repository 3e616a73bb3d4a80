package store

import (
	"context"
	"time"
)

// Purge deletes up to limit finished jobs whose time is over, frees their job ids,
// and returns how many they were. It uses the application's pool, since it may have
// to wait for a transaction that has enqueued one of those ids again.
func (s *Store) Purge(ctx context.Context, limit int, patience time.Duration) (deleted int, err error) {
	err = s.transact(ctx, s.impatient(patience), func(c *Conn) error {
		var ids, times, erred []int64
		jobIDs := map[string][][]byte{}
		c.Query(func(row Row) error {
			var id, expiresAt int64
			var name string
			var jobID []byte
			var hasErrors bool
			err := row.Scan(&expiresAt, &id, &name, &jobID, &hasErrors)
			if hasErrors {
				erred = append(erred, id)
			}
			if ids, times = append(ids, id), append(times, expiresAt); jobID != nil {
				jobIDs[name] = append(jobIDs[name], jobID)
			}
			return err
		}, `SELECT expires_at, id, name, job_id, error IS NOT NULL FROM holdfast_history
			WHERE expires_at <= {now} ORDER BY expires_at LIMIT ? {skip locked}`, limit)
		err := c.Flush()
		if deleted = len(ids); err != nil || deleted == 0 {
			return err
		}
		// Adding 0 keeps the ids a filter, where they would each be a scan of the range.
		c.Exec("DELETE {t} FROM holdfast_history AS t {by key} WHERE expires_at BETWEEN ? AND ? AND id + 0 IN (?)", times[0], times[deleted-1], ids)
		execOver(c, erred, "DELETE {t} FROM holdfast_errors AS t {by key} WHERE id IN (?)")
		for name, list := range jobIDs {
			c.Exec("DELETE {t} FROM holdfast_job_ids AS t {by key} WHERE name = ? AND job_id IN (?)", name, list)
		}
		return nil
	})
	return deleted, err
}
