package store

import (
	"context"
	"maps"
	"slices"
)

// Release gives up a key, if the claim still has it. With no claim, it only has
// the key's line looked at.
type Release struct {
	Key   string
	Claim Claim
}

// KeyRound is one transaction's business with mutex keys.
type KeyRound struct {
	Claim    Claim
	Wants    []Want
	Releases []Release
	// Handles reports whether this worker has a handler for a name.
	Handles func(name string) bool
}

// KeyResult is what came of a KeyRound.
type KeyResult struct {
	Jobs []*Job // with their keys taken
	// Looked and Parked count, by name, the waiting jobs that were looked at, and those that must wait on.
	Looked, Parked map[string]int
	// Ready has the names of jobs that could start, but were not taken.
	Ready map[string]bool
	// Again has the free keys whose first job went to wait for another. The next round passes the wake on.
	Again []Release
}

// ClaimKeyed frees keys, and takes due jobs together with all their keys.
//
// Whoever takes, frees, parks on or wakes from a key first locks the key's row, so
// no release can pass a job that is just being parked. Jobs are locked before keys
// but never waited for, and keys are locked in order, so rounds do not deadlock.
func (s *Session) ClaimKeyed(ctx context.Context, round KeyRound) (result KeyResult, err error) {
	err = s.transact(ctx, func(c *Conn) error {
		result = KeyResult{Looked: map[string]int{}, Parked: map[string]int{}, Ready: map[string]bool{}}
		candidates, err := lockCandidates(c, round)
		if err != nil {
			return err
		}
		lines, err := lockLines(c, round, candidates)
		if err != nil {
			return err
		}
		v := judge(round, candidates, lines, &result)
		v.write(c, round.Claim, lines)
		if len(v.taken) > 0 {
			c.Query(ScanJobs(round.Claim, func(job *Job) { result.Jobs = append(result.Jobs, job) }),
				"SELECT "+JobColumns+" FROM holdfast_jobs {by key} WHERE id IN (?)", v.taken)
		}
		return nil
	})
	return result, err
}

func lockCandidates(c *Conn, round KeyRound) (candidates []*waiter, err error) {
	if len(round.Wants) == 0 {
		return nil, nil
	}
	admitted := admit(c, round.Claim)
	for _, want := range round.Wants {
		c.Query(func(row Row) error {
			w := &waiter{name: want.Name}
			var keys []byte
			err := row.Scan(&w.id, &w.dueAt, &keys)
			w.keys, candidates = decodeKeys(keys), append(candidates, w)
			return err
		}, "SELECT id, due_at, mutex_keys"+DueJobs, want.DueArgs(true, want.Reach)...)
	}
	err = admitted()
	return candidates, err
}

// lockLines locks every key that the round touches, and reads its line.
func lockLines(c *Conn, round KeyRound, candidates []*waiter) (map[string]*line, error) {
	lines := map[string]*line{}
	for _, release := range round.Releases {
		lines[release.Key] = new(line)
	}
	for _, w := range candidates {
		for _, key := range w.keys {
			lines[key] = new(line)
		}
	}
	if len(lines) == 0 {
		return nil, nil
	}
	keys := Bytes(slices.Sorted(maps.Keys(lines)))
	c.Store.LockKeys(c, keys)
	if err := readLines(c, lines, keys, ""); err != nil {
		return nil, err
	}

	// A job that no worker has a handler for holds up no other.
	var doubtful [][]byte
	for key, l := range lines {
		if l.occupied = l.first != nil; l.occupied && !round.Handles(l.first.name) {
			doubtful = append(doubtful, []byte(key))
		}
	}
	if len(doubtful) == 0 {
		return lines, nil
	}
	return lines, readLines(c, lines, doubtful, "AND (SELECT 1 FROM holdfast_handlers AS h WHERE h.name = w.name LIMIT 1) = 1")
}

// readLines reads who has each key, and the first due job in its line that passes filter.
// A parked job was due once, and stays so if the clock is set back.
func readLines(c *Conn, lines map[string]*line, keys [][]byte, filter string) error {
	c.Query(func(row Row) error {
		var key, name, keys []byte
		var holder Claim
		var first waiter
		var state int
		if err := row.Scan(&key, &holder.Worker, &holder.Number, &first.id, &first.dueAt, &state, &name, &keys); err != nil {
			return err
		}
		l := lines[string(key)]
		if l.found, l.holder, l.first = holder, holder, nil; first.id != 0 {
			first.name, first.keys, first.parked = string(name), decodeKeys(keys), state == stateParked
			l.first = &first
		}
		return nil
	}, `SELECT k.mutex_key, k.worker, k.claim, COALESCE(j.id, 0), COALESCE(j.due_at, 0), COALESCE(j.state, 0), j.name, j.mutex_keys
		FROM holdfast_keys AS k {by key} LEFT JOIN holdfast_jobs AS j {by key} ON (j.due_at <= {now} OR j.state = {parked}) AND j.id = (
			SELECT w.id FROM holdfast_jobs AS w {by line} WHERE w.line = k.mutex_key AND w.state <> {running} `+filter+`
			ORDER BY w.line, w.due_at, w.id LIMIT 1)
		WHERE k.mutex_key IN (?)`, keys)
	return c.Flush()
}

// write sends the verdict. A free key keeps its row while jobs are in its line, so that FreeKeys finds it.
func (v *verdict) write(c *Conn, claim Claim, lines map[string]*line) {
	var held, freed, gone [][]byte
	for key, l := range lines {
		switch free := l.holder == (Claim{}); {
		case free && !l.occupied:
			gone = append(gone, []byte(key))
		case l.holder == l.found:
		case free:
			freed = append(freed, []byte(key))
		default:
			held = append(held, []byte(key))
		}
	}
	const setHolder = "UPDATE holdfast_keys {by key} SET worker = ?, claim = ? WHERE mutex_key IN (?)"
	execOver(c, held, setHolder, claim.Worker, claim.Number)
	execOver(c, freed, setHolder, int64(0), int64(0))
	execOver(c, gone, "DELETE {t} FROM holdfast_keys AS t {by key} WHERE mutex_key IN (?)")

	execOver(c, v.woken, "UPDATE holdfast_jobs {by key} SET state = {keyed} WHERE id IN (?)")
	execOver(c, v.parked, "UPDATE holdfast_jobs {by key} SET state = {parked} WHERE id IN (?)")
	for key, ids := range v.moved {
		execOver(c, ids, "UPDATE holdfast_jobs {by key} SET state = {parked}, line = ? WHERE id IN (?)", []byte(key))
	}
	if len(v.taken) > 0 {
		take(c, claim, v.taken)
	}
}

// execOver sends a statement whose last argument is a list, unless that is empty.
func execOver[T int64 | []byte](c *Conn, list []T, sql string, args ...any) {
	if len(list) > 0 {
		c.Exec(sql, append(args, list)...)
	}
}

// FreeKeys returns, in order, the next keys that nobody holds though jobs are in line for them.
func (s *Session) FreeKeys(ctx context.Context, after string, limit int) (releases []Release, err error) {
	var keys [][]byte
	err = s.run(ctx, lone(Into(&keys), "{by index} SELECT mutex_key FROM holdfast_keys WHERE worker = 0 AND mutex_key > ? ORDER BY mutex_key LIMIT ?",
		append([]byte{}, after...), limit))
	for _, key := range keys {
		releases = append(releases, Release{Key: string(key)})
	}
	return releases, err
}
