package store

import (
	"context"
	"slices"
	"time"
)

// keepCancelled is how long a cancelled job is kept. Whoever cancels may have no Spec to say.
const keepCancelled = 30 * 24 * time.Hour

// adminChunk is how many jobs one transaction cancels or retries.
const adminChunk = 500

// ticket is one claim's hold on one job.
type ticket struct {
	Claim
	id int64
}

// Cancel moves waiting jobs to the history, and asks the workers of claimed ones to give them
// up. It returns how many of the jobs were live. The ids must be distinct.
func (s *Store) Cancel(ctx context.Context, ids []int64) (cancelled int, err error) {
	for some := range slices.Chunk(ids, adminChunk) {
		for pause := time.Duration(0); len(some) > 0; pause = min(2*pause+time.Millisecond, 50*time.Millisecond) {
			time.Sleep(pause)
			var done int
			var busy []int64
			err := s.write(ctx, func(c *Conn) (err error) {
				done, busy, err = cancel(c, some)
				return err
			})
			if err != nil {
				return cancelled, err
			}
			cancelled, some = cancelled+done, busy
		}
	}
	return cancelled, nil
}

// cancel locks the jobs' keys first, as a round relies on that to keep parked jobs in place. A
// round may have a job and be waiting for those keys, so jobs that are busy are left for another try.
func cancel(c *Conn, ids []int64) (done int, busy []int64, err error) {
	ls := lines{}
	c.Query(func(row Row) error {
		var id int64
		var stored []byte
		err := row.Scan(&id, &stored)
		keys, gate := decodeKeys(stored)
		ls.add(append(keys, gate)...)
		busy = append(busy, id)
		return err
	}, "SELECT id, mutex_keys FROM holdfast_jobs {by key} WHERE id IN (?)", ids)
	if err := c.Flush(); err != nil || len(busy) == 0 {
		return 0, nil, err
	}

	var locked []ticket
	ls.lock(c)
	c.Query(intoTickets(&locked), "SELECT worker, claim, id FROM holdfast_jobs {by key} WHERE id IN (?) {skip locked}", busy)
	if err := c.Flush(); err != nil {
		return 0, nil, err
	}
	var waiting []int64
	for _, t := range locked {
		busy = slices.DeleteFunc(busy, func(id int64) bool { return id == t.id })
		if t.Worker == 0 {
			waiting = append(waiting, t.id)
		} else {
			c.Exec("INSERT {ignore} INTO holdfast_cancels (worker, claim, id) VALUES (?, ?, ?) {do nothing}", t.Worker, t.Number, t.id)
		}
	}
	bury(c, waiting)
	noSpecs := KeyRound{Limits: func(string) (Limits, bool) { return Limits{}, false }}
	return len(locked), busy, ls.settle(c, noSpecs, nil, new(KeyResult))
}

func intoTickets(list *[]ticket) func(Row) error {
	return func(row Row) error {
		var t ticket
		err := row.Scan(&t.Worker, &t.Number, &t.id)
		*list = append(*list, t)
		return err
	}
}

// bury moves jobs that no claim has to the history, as cancelled.
func bury(c *Conn, ids []int64) {
	if len(ids) > 0 {
		c.Store.Finish(c, &Group{likeness: likeness{outcome: Cancelled, keep: keepCancelled}, ids: ids})
	}
}

// honourCancels follows the statements that send a worker's jobs back, given each job's claim, and buries those
// that were cancelled under it. As their rows are locked, no cancel can still be on its way.
func honourCancels(c *Conn, worker int64, claims map[int64]int64) (buried []int64, err error) {
	var asked []ticket
	c.Query(intoTickets(&asked), "SELECT worker, claim, id FROM holdfast_cancels WHERE worker = ?", worker)
	err = c.Flush()
	for _, t := range asked {
		if claims[t.id] == t.Number {
			buried = append(buried, t.id)
		}
	}
	bury(c, buried)
	return buried, err
}

// forgetCancels deletes requests whose claims have ended.
func forgetCancels(c *Conn, stale []ticket) error {
	byClaim := map[Claim][]int64{}
	for _, t := range stale {
		byClaim[t.Claim] = append(byClaim[t.Claim], t.id)
	}
	for claim, ids := range byClaim {
		c.Exec("DELETE {t} FROM holdfast_cancels AS t {by key}"+stillClaimed, ids, claim.Worker, claim.Number)
	}
	return nil
}
