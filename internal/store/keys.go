package store

import (
	"context"
	"time"
)

// Release gives up a key, if the claim still has it. With no claim, it only has
// the key's line looked at.
type Release struct {
	Key   string
	Claim Claim

	behind string // the gate that the line's first job has just left for
}

// KeyRound is one transaction's business with mutex keys and gates.
type KeyRound struct {
	Claim    Claim
	Wants    []Want
	Releases []Release
	// Limits reports whether this worker has a handler for a name, and with which limits.
	Limits func(name string) (limits Limits, handled bool)
}

// room returns how many jobs of each name the worker can take.
func (r KeyRound) room() map[string]int {
	room := map[string]int{}
	for _, want := range r.Wants {
		room[want.Name] += want.Count
	}
	return room
}

// nameGates returns the key of the gate for each wanted name that has a limit.
func (r KeyRound) nameGates() map[string]string {
	keys := map[string]string{}
	for _, want := range r.Wants {
		if limits, _ := r.Limits(want.Name); limits.Name != (Limit{}) {
			keys[want.Name] = nameGate(want.Name)
		}
	}
	return keys
}

// KeyResult is what came of a KeyRound.
type KeyResult struct {
	Jobs []*Job // with their keys taken
	// Looked has the waiting jobs that were looked at, and Search is how long it took to find them.
	Looked map[Queue]Stretch
	Search time.Duration
	// Parked counts those that must wait on.
	Parked map[Queue]int
	// Ready has the queues of jobs that could start, but were not taken.
	Ready map[Queue]bool
	// Again has the free keys whose first job went to wait for another. The next round passes the wake on.
	Again []Release
	// Full has the wanted names that are now at their limit: for so long, or with 0 until a job ends.
	Full map[string]time.Duration
	// Later has the gates whose parked jobs wait for the rate, and for how long.
	Later map[string]time.Duration
	// Paused has the names whose jobs were left at a gate for that reason.
	Paused []string
}

// Stretch is so many jobs of a queue, of which the first became due at From.
type Stretch struct {
	From int64
	Jobs int
}

// ClaimKeyed frees keys, and takes due jobs together with all their keys and within their limits.
//
// Whoever takes, frees, parks on or wakes from a key first locks the key's row, so
// no release can pass a job that is just being parked. Jobs are locked before keys
// but never waited for, and keys are locked in order, so rounds do not deadlock.
func (s *Session) ClaimKeyed(ctx context.Context, round KeyRound) (result KeyResult, err error) {
	var search time.Duration
	err = s.transact(ctx, func(c *Conn) error {
		began := time.Now()
		candidates, err := lockCandidates(c, round)
		if err != nil {
			return err
		}
		search = time.Since(began)
		ls := lines{}
		for _, release := range round.Releases {
			ls.add(release.Key)
		}
		for _, w := range candidates {
			ls.add(w.keys...)
			ls.add(w.gate)
		}
		for _, key := range round.nameGates() {
			ls.add(key)
		}
		ls.lock(c)
		return ls.settle(c, round, candidates, &result)
	})
	result.Search = search
	return result, err
}

func lockCandidates(c *Conn, round KeyRound) (candidates []*waiter, err error) {
	if len(round.Wants) == 0 {
		return nil, nil
	}
	admitted := admit(c, round.Claim)
	for _, want := range round.Wants {
		c.Query(func(row Row) error {
			w := &waiter{Queue: want.Queue}
			var keys []byte
			err := row.Scan(&w.id, &w.dueAt, &keys)
			w.keys, w.gate = decodeKeys(keys)
			candidates = append(candidates, w)
			return err
		}, "SELECT id, due_at, mutex_keys"+DueJobs, want.DueArgs(want.Reach)...)
	}
	err = admitted()
	return candidates, err
}

// settle reads the locked lines, judges the round and sends the verdict. The result is whole after the next flush.
func (ls lines) settle(c *Conn, round KeyRound, candidates []*waiter, result *KeyResult) error {
	if err := ls.read(c, round, candidates); err != nil {
		return err
	}
	v := judge(round, candidates, ls)
	*result = v.KeyResult
	ls.write(c, round.Claim)

	for to, ids := range v.moved {
		c.Exec("UPDATE holdfast_jobs {by key} SET state = ?, line = ? WHERE id IN (?)", to.state, lineArg(to.line), ids)
	}
	execOver(c, v.woken, "UPDATE holdfast_jobs {by key} SET state = {keyed} WHERE id IN (?)")
	execOver(c, v.parked, "UPDATE holdfast_jobs {by key} SET state = {parked} WHERE id IN (?)")
	got := scanKeyedJobs(round.Claim, func(job *Job) { result.Jobs = append(result.Jobs, job) })
	takeAndRead(c, round.Claim, v.taken, "", got)
	takeAndRead(c, round.Claim, v.admitted, ", line = NULL", got)
	return nil
}

// takeAndRead gives jobs to a claim, with any further change to their rows.
func takeAndRead(c *Conn, claim Claim, ids []int64, change string, got func(Row) error) {
	switch update := takeJobs + change + " WHERE id IN (?)"; {
	case len(ids) == 0:
	case c.Store.Returns:
		c.Query(got, update+" RETURNING "+keyedColumns, claim.Worker, claim.Number, ids)
	default:
		c.Exec(update, claim.Worker, claim.Number, ids)
		c.Query(got, "SELECT "+keyedColumns+" FROM holdfast_jobs {by key} WHERE id IN (?)", ids)
	}
}

// write sends what has become of the keys. A free key keeps its row while jobs are in its line, so that a Sweep finds it.
func (ls lines) write(c *Conn, claim Claim) {
	var held, freed, gone [][]byte
	for key, l := range ls {
		switch free := l.holder == (Claim{}); {
		case l.gate != nil && l.gate.write(c, key, l.occupied):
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
}

// lineArg returns a line as an argument, which for none is NULL.
func lineArg(line string) []byte { return append([]byte(nil), line...) }
