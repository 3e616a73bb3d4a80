package store

import (
	"cmp"
	"context"
	"math"
	"slices"
)

// Place is where a job stands in its class. Live jobs are in the order in which they
// are due, and finished ones in that of their ids, from the highest, for which At is the id negated.
type Place struct{ At, ID int64 }

// Beginning is before every job.
var Beginning = Place{At: -math.MaxInt64}

func (p Place) compare(other Place) int {
	return cmp.Or(cmp.Compare(p.At, other.At), cmp.Compare(p.ID, other.ID))
}

// entry is a job as an index has it.
type entry struct {
	Place
	name string
}

// lister finds one page. An index has each name and priority's jobs in order,
// so it reads a page of each such range, and keeps the first of them all.
type lister struct {
	*Conn
	name    string // or empty for all
	after   Place
	limit   int
	entries []entry
}

// List returns up to limit jobs of one class, and of one name unless that is empty, without big
// payloads. next is where to go on from, or nil if there are no more.
func (s *Store) List(ctx context.Context, name string, class Class, after Place, limit int) (records []Record, next *Place, err error) {
	var page []entry
	records, err = s.records(ctx, smallPayload, func(r *reader) error {
		l := &lister{Conn: r.Conn, name: name, after: after, limit: limit + 1}
		if err := cmp.Or(l.list(class), l.Flush()); err != nil {
			return err
		}
		slices.SortFunc(l.entries, func(a, b entry) int { return a.compare(b.Place) })
		if page = l.entries; len(page) > limit {
			page, next = page[:limit], &page[limit-1].Place
		}
		byName := map[string][]int64{}
		for _, e := range page {
			byName[e.name] = append(byName[e.name], e.ID)
		}
		for name, ids := range byName {
			if class < ClassCompleted {
				r.live(ids)
			} else {
				r.finished(name, ids)
			}
		}
		return nil
	})
	order := map[int64]int{}
	for i, e := range page {
		order[e.ID] = i
	}
	slices.SortFunc(records, func(a, b Record) int { return order[a.ID] - order[b.ID] })
	return slices.DeleteFunc(records, func(r Record) bool { return r.Class != class }), next, err // some have moved on
}

func (l *lister) list(class Class) error {
	const jobs = "holdfast_jobs {by queue} WHERE "
	switch class {
	case ClassRunning: // no more than workers can hold, so they can be sorted
		l.live("", jobs+"state = {running} AND (name = ? OR ? = '')", l.name, l.name)
		return nil
	case ClassParked:
		return l.queues(jobs+"state = {parked}", math.MaxInt64)
	case ClassDue, ClassDelayed:
		until, err := l.now()
		if class == ClassDelayed {
			l.after, until = slices.MaxFunc([]Place{l.after, {until, math.MaxInt64}}, Place.compare), math.MaxInt64
		}
		return cmp.Or(err, l.queues(jobs+"{queued} AND state = {plain}", until), l.queues(jobs+"{queued} AND state = {keyed}", until))
	default:
		names, err := historyNames(l.Conn, l.name)
		for _, name := range names {
			l.Query(l.scan(name), `{by index} SELECT -id, id FROM holdfast_history {by shelf} WHERE name = ? AND outcome = ? AND id < ?
				ORDER BY name DESC, outcome DESC, id DESC LIMIT ?`, name, int(class-ClassCompleted), -l.after.At, l.limit)
		}
		return err
	}
}

// queues reads a page of each name and priority among the given rows.
func (l *lister) queues(rows string, until int64) error {
	names, err := namesIn(l.Conn, rows, l.name)
	for _, name := range names {
		nices, err := distinct(l.Conn, "nice", rows+" AND name = ?", int64(math.MinInt8), name)
		if err != nil {
			return err
		}
		for _, nice := range nices {
			l.live(name, rows+" AND name = ? AND nice = ? AND due_at <= ?", name, nice, until)
		}
	}
	return err
}

func (l *lister) live(name, rows string, args ...any) {
	const first, last = "{by index} SELECT due_at, id FROM ", " ORDER BY due_at, id LIMIT ?"
	at, id := l.after.At, l.after.ID
	if l.Store.ComparesRows {
		l.Query(l.scan(name), first+rows+" AND (due_at, id) > (?, ?)"+last, append(args, at, id, l.limit)...)
		return
	}
	l.Query(l.scan(name), first+rows+" AND due_at = ? AND id > ?"+last, slices.Concat(args, []any{at, id, l.limit})...)
	l.Query(l.scan(name), first+rows+" AND due_at > ?"+last, append(args, at, l.limit)...)
}

func (l *lister) scan(name string) func(Row) error {
	return func(row Row) error {
		e := entry{name: name}
		err := row.Scan(&e.At, &e.ID)
		l.entries = append(l.entries, e)
		return err
	}
}

func historyNames(c *Conn, only string) ([]string, error) {
	return namesIn(c, "holdfast_history {by shelf} WHERE TRUE", only)
}

// namesIn returns the names that the given rows have, or just the one that is asked for.
func namesIn(c *Conn, rows, only string) ([]string, error) {
	if only != "" {
		return []string{only}, nil
	}
	return distinct(c, "name", rows, "")
}

// distinct returns a column's values above a floor, by seeking from each to the next in an index.
func distinct[T int64 | string](c *Conn, column, rows string, floor T, args ...any) (values []T, err error) {
	for {
		found := len(values)
		c.Query(Into(&values), "{by index} SELECT "+column+" FROM "+rows+" AND "+column+" > ? ORDER BY "+column+" LIMIT 1", append(args, floor)...)
		if err := c.Flush(); err != nil || len(values) == found {
			return values, err
		}
		floor = values[found]
	}
}
