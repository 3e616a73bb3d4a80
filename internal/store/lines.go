package store

import (
	"cmp"
	"maps"
	"slices"
)

// waiter is a job that needs keys, or room at a gate.
type waiter struct {
	Queue
	id, dueAt int64
	keys      []string
	gate      string
	parked    bool
	paused    bool
	due       bool
	atGate    bool // it is parked in its gate's line
}

func (w *waiter) compare(other *waiter) int {
	return cmp.Or(cmp.Compare(other.Priority, w.Priority), cmp.Compare(w.dueAt, other.dueAt), cmp.Compare(w.id, other.id))
}

// waiterColumns is what scanWaiter reads of the job j, which may be missing.
// A parked job was due once, and stays so if the clock is set back.
const waiterColumns = `COALESCE(j.id, 0), COALESCE(j.due_at, 0), COALESCE(j.state, 0), COALESCE(-j.nice, 0), j.name, j.mutex_keys,
	(SELECT count(*) FROM holdfast_pauses AS p WHERE p.name = j.name), (SELECT {now})`

// scanWaiter reads waiterColumns, and then more. It returns nil for no job.
func scanWaiter(row Row, more ...any) (w *waiter, now int64, err error) {
	w = &waiter{Queue: Queue{Keyed: true}}
	var state, pauses int
	var name, keys []byte
	if err := row.Scan(append([]any{&w.id, &w.dueAt, &state, &w.Priority, &name, &keys, &pauses, &now}, more...)...); err != nil || w.id == 0 {
		return nil, now, err
	}
	w.Name, w.parked, w.paused = string(name), state == stateParked, pauses > 0
	w.keys, w.gate = decodeKeys(keys)
	w.due = w.parked || w.dueAt <= now
	return w, now, nil
}

// line is a key that the transaction has locked.
type line struct {
	found, holder Claim   // before the round, and now
	gate          *gate   // if the key is one, and then it has no holder
	first         *waiter // of those that are due, and that are paused or have a handler somewhere
	occupied      bool    // by any due job
	vetted        bool    // first was read with only those in view
	left          bool    // by its first job, so that the next is unknown
	behind        string  // the gate that its first job has left for
	mixed         bool    // a job near its front does not need that gate
}

// lines is the keys that a transaction touches.
type lines map[string]*line

func (ls lines) add(keys ...string) {
	for _, key := range keys {
		if key != "" && ls[key] == nil {
			ls[key] = new(line)
		}
	}
}

// gate returns the gate with the given key, or nil if the transaction has none.
func (ls lines) gate(key string) *gate {
	if l := ls[key]; l != nil {
		return l.gate
	}
	return nil
}

func (ls lines) keys() [][]byte { return Bytes(slices.Sorted(maps.Keys(ls))) }

func (ls lines) lock(c *Conn) {
	if len(ls) > 0 {
		c.Store.LockKeys(c, ls.keys())
	}
}

// read finds who has each key, and who is next.
func (ls lines) read(c *Conn, round KeyRound, candidates []*waiter) error {
	if len(ls) == 0 {
		return nil
	}
	c.Query(ls.scan, `SELECT `+waiterColumns+`, k.mutex_key, k.worker, k.claim, k.gate
		FROM holdfast_keys AS k {by key} LEFT JOIN holdfast_jobs AS j {by key} ON j.{row} = (
			SELECT w.{row} FROM holdfast_jobs AS w {by line} WHERE w.line = k.mutex_key AND w.state <> {running}
			ORDER BY w.line, w.nice, w.due_at, w.id LIMIT 1)
		WHERE k.mutex_key IN (?)`, ls.keys())
	if err := c.Flush(); err != nil {
		return err
	}
	if err := dropFinished(c, ls); err != nil {
		return err
	}
	ls.applyLimits(round, candidates)
	ls.findHeirs(c, round.room())
	ls.findOtherTenants(c, round.Releases)
	for ls.lookFurther(c, round) {
		if err := c.Flush(); err != nil {
			return err
		}
	}
	return c.Flush()
}

func (ls lines) scan(row Row) error {
	var key, ledger []byte
	var holder Claim
	first, now, err := scanWaiter(row, &key, &holder.Worker, &holder.Number, &ledger)
	if err != nil {
		return err
	}
	l := ls[string(key)]
	l.found, l.holder, l.first, l.occupied = holder, holder, first, first != nil && first.due
	if isGate(string(key)) {
		l.gate, err = readGate(ledger, now)
	}
	return err
}

// applyLimits gives each gate the limit that this worker has for it, if it knows the name.
func (ls lines) applyLimits(round KeyRound, candidates []*waiter) {
	apply := func(w *waiter) {
		if g := ls.gate(w.gate); g != nil {
			if limits, handled := round.Limits(w.Name); handled {
				g.Limit = limits.Tenant
			}
		}
	}
	for _, w := range candidates {
		apply(w)
	}
	for _, l := range ls {
		if l.gate != nil && l.first != nil {
			apply(l.first)
		}
	}
	for name, key := range round.nameGates() {
		limits, _ := round.Limits(name)
		ls[key].gate.Limit = limits.Name
	}
}

// The front of a line, from a priority downwards, is frontOfLine, any further condition, and inOrder.
const (
	frontOfLine = "SELECT " + waiterColumns + " FROM holdfast_jobs AS j {by line} WHERE j.line = ? AND j.nice >= ? AND j.state <> {running}"
	inOrder     = " ORDER BY j.line, j.nice, j.due_at, j.id LIMIT ?"
)

// findHeirs reads the parked jobs that each gate has room for. One more than this worker can take is enough to call the next.
func (ls lines) findHeirs(c *Conn, room map[string]int) {
	for key, l := range ls {
		g := l.gate
		if g == nil || l.first == nil || l.first.paused {
			continue
		}
		switch n := min(g.room(), room[l.first.Name]+1); {
		case n == 1:
			g.heirs, g.more = []*waiter{l.first}, true
		case n > 1:
			c.Query(func(row Row) error {
				w, _, err := scanWaiter(row)
				g.heirs = append(g.heirs, w)
				g.more = len(g.heirs) == n
				return err
			}, frontOfLine+inOrder, []byte(key), -l.first.Priority, n)
		}
	}
}

// findOtherTenants looks along each line whose first job has just left for its gate, to see who else is held up there.
func (ls lines) findOtherTenants(c *Conn, releases []Release) {
	const reach = 1000
	for _, r := range releases {
		if l := ls[r.Key]; r.behind != "" && l.first != nil && l.first.gate == r.behind {
			c.Query(func(row Row) error {
				var keys []byte
				err := row.Scan(&keys)
				_, gate := decodeKeys(keys)
				l.mixed = l.mixed || gate != r.behind
				return err
			}, "SELECT j.mutex_keys FROM holdfast_jobs AS j {by line} WHERE j.line = ? AND j.state <> {running}"+inOrder, []byte(r.Key), reach)
		}
	}
}

// lookFurther asks for the next job in each mutex key's line whose first does not count, and reports whether there
// was such a line. A job that is delayed, or that no worker has a handler for, holds up no other. A paused one keeps its place.
func (ls lines) lookFurther(c *Conn, round KeyRound) (asked bool) {
	const awaited = ` AND ((SELECT 1 FROM holdfast_handlers AS h WHERE h.name = j.name LIMIT 1) = 1
		OR (SELECT count(*) FROM holdfast_pauses AS p WHERE p.name = j.name) > 0)`
	for key, l := range ls {
		if l.gate != nil || l.first == nil {
			continue
		}
		nice := -l.first.Priority
		switch _, handled := round.Limits(l.first.Name); {
		case !l.first.due:
			nice++ // all others of its priority are due later still
		case l.vetted || handled || l.first.paused:
			continue
		default:
			l.vetted = true
		}
		query := frontOfLine
		if l.vetted {
			query += awaited
		}
		l.first, asked = nil, true
		c.Query(func(row Row) (err error) {
			l.first, _, err = scanWaiter(row)
			l.occupied = l.occupied || err == nil && l.first.due
			return err
		}, query+inOrder, []byte(key), nice, 1)
	}
	return asked
}
