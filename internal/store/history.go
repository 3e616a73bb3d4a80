package store

import (
	"context"
	"time"
)

// Purge deletes up to limit finished jobs whose time is over, frees their job ids,
// and returns how many they were. It uses the application's pool, since it may have
// to wait for a transaction that has enqueued one of those ids again.
func (s *Store) Purge(ctx context.Context, limit int) (deleted int, err error) {
	err = s.transact(ctx, s.Pool, func(c *Conn) error {
		var ids, times []int64
		jobIDs := map[string][][]byte{}
		c.Query(func(row Row) error {
			var id, expiresAt int64
			var name string
			var jobID []byte
			err := row.Scan(&expiresAt, &id, &name, &jobID)
			if ids, times = append(ids, id), append(times, expiresAt); jobID != nil {
				jobIDs[name] = append(jobIDs[name], jobID)
			}
			return err
		}, `SELECT expires_at, id, name, job_id FROM holdfast_history
			WHERE expires_at <= {now} ORDER BY expires_at, id LIMIT ? {skip locked}`, limit)
		err := c.Flush()
		if deleted = len(ids); err != nil || deleted == 0 {
			return err
		}
		// Adding 0 keeps the ids a filter, where they would each be a scan of the range.
		c.Exec("DELETE {t} FROM holdfast_history AS t {by key} WHERE expires_at BETWEEN ? AND ? AND id + 0 IN (?)", times[0], times[deleted-1], ids)
		for name, list := range jobIDs {
			c.Exec("DELETE {t} FROM holdfast_job_ids AS t {by key} WHERE name = ? AND job_id IN (?)", name, list)
		}
		return nil
	})
	return deleted, err
}

// Stats counts the jobs of one name.
type Stats struct {
	Due     int // waiting for a worker
	Delayed int // waiting for their time, retries included
	Parked  int // due, but found waiting for a mutex key
	Running int // claimed by a worker
	// Completed and Failed count the finished jobs that retention still keeps.
	Completed, Failed int
	// OldestDue is how long the oldest due or parked job has been due.
	OldestDue time.Duration
}

// Stats counts all jobs by name, in one snapshot.
func (s *Store) Stats(ctx context.Context) (map[string]Stats, error) {
	const delayed, completed, failed = -1, -2, -3
	if err := s.Verify(ctx); err != nil {
		return nil, err
	}
	all := map[string]Stats{}
	err := s.query(ctx, s.Pool, func(row Row) error {
		var name string
		var class, count int
		var age int64
		err := row.Scan(&name, &class, &count, &age)
		stats := all[name]
		switch class {
		case delayed:
			stats.Delayed += count
		case completed:
			stats.Completed += count
		case failed:
			stats.Failed += count
		case stateRunning:
			stats.Running += count
		case stateParked:
			stats.Parked, stats.OldestDue = count, max(stats.OldestDue, duration(age))
		default:
			stats.Due, stats.OldestDue = stats.Due+count, max(stats.OldestDue, duration(age))
		}
		all[name] = stats
		return err
	}, `SELECT name, CASE WHEN {queued} AND due_at > {now} THEN -1 ELSE state END AS class, count(*), {now} - min(due_at)
		FROM holdfast_jobs GROUP BY name, class
		UNION ALL
		SELECT name, CASE WHEN failed THEN -3 ELSE -2 END, count(*), 0 FROM holdfast_history GROUP BY name, failed`)
	return all, err
}
