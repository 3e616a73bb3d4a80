package waitqueue

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/holdfast/holdfast/internal/shard"
)

// ObjectLock describes an object lock that is held.
type ObjectLock struct {
	ID       string
	Name     string
	Argument []string
	Mode     Mode
	Owner    string
	Note     string
	Token    int64
	TimeLeft time.Duration // unless it is renewed
}

// entry is a ticket for an object, as the script describes it.
type entry struct {
	ObjectLock
	role, client string
	priority     Priority
}

func readEntry(name string, line *shard.Words) (e entry) {
	e.Name, e.role, e.ID, e.client, e.Owner = name, line.Next(), line.Next(), line.Next(), line.Text()
	e.priority, e.Token, e.TimeLeft, e.Mode = Priority(line.Priority()), line.Int64(), line.Duration(), readMode(line.Next())
	e.Argument, e.Note = readArgument(line.Next()), strings.TrimPrefix(line.Text(), "=")
	return e
}

// entries reads, a page at a time, the tickets in the given sections that overlap o and have the owner, if one is given.
// It stops once it has enough.
func (q *Queue) entries(ctx context.Context, o *object, sections, owner string, enough int) (entries []entry, err error) {
	for position := "-"; sections != "-" && len(entries) < enough; {
		op := q.op("list", 0)
		op.Request.Owner = owner
		o.list(&op.Request, sections, position)
		line, err := q.send(ctx, op)
		if err != nil {
			return nil, err
		}
		for sections, position = line.Next(), line.Next(); line != ""; {
			entries = append(entries, readEntry(q.name, &line))
		}
	}
	// One that is promoted or granted between two pages may be on both. The later is right.
	slices.Reverse(entries)
	seen := make(map[string]bool, len(entries))
	entries = slices.DeleteFunc(entries, func(e entry) bool {
		defer func() { seen[e.ID] = true }()
		return seen[e.ID]
	})
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(a.Token, b.Token) })
	return entries, nil
}

func (q *Queue) objectStatus(ctx context.Context) (Status, error) {
	entries, err := q.entries(ctx, q.object, "NBA", "", math.MaxInt)
	if err != nil {
		return Status{}, err
	}
	return q.statusOf(entries), nil
}

// nameStatus is objectStatus for all objects of a name, which may be too many to read. So its counts are the summary's.
func (q *Queue) nameStatus(ctx context.Context, counts Summary) (Status, error) {
	var entries []entry
	for _, section := range []string{"B", "A"} {
		some, err := q.entries(ctx, q.object, section, "", MaxListed+1)
		if err != nil {
			return Status{}, err
		}
		entries = append(entries, some...)
	}
	s := q.statusOf(entries)
	if s.Observing = counts.Observing; s.Truncated {
		s.Holding, s.Waiting = max(s.Holding, counts.Holding), max(s.Waiting, counts.Waiting)
	}
	return s, nil
}

func (q *Queue) statusOf(entries []entry) Status {
	s := Status{Size: 1}
	for _, e := range entries {
		local := 0
		if e.client == q.engine.client {
			local = 1
		}
		switch e.role {
		case "H":
			s.Holders = append(s.Holders, Holder{ID: e.ID, Owner: e.Owner, Token: e.Token, TimeLeft: e.TimeLeft, Mode: e.Mode, Argument: e.Argument})
		case "Q":
			s.Waiters = append(s.Waiters, Waiter{ID: e.ID, Owner: e.Owner, Priority: e.priority, Mode: e.Mode, Argument: e.Argument})
			s.WaitingLocal += local
		default:
			s.Observing, s.ObservingLocal = s.Observing+1, s.ObservingLocal+local
		}
	}
	slices.SortStableFunc(s.Waiters, func(a, b Waiter) int { return cmp.Compare(b.Priority, a.Priority) })
	s.Holding, s.Waiting = len(s.Holders), len(s.Waiters)
	s.Available, s.Truncated = max(0, 1-s.Holding), max(s.Holding, s.Waiting) > MaxListed
	s.Holders, s.Waiters = s.Holders[:min(s.Holding, MaxListed)], s.Waiters[:min(s.Waiting, MaxListed)]
	return s
}

// ListObjects returns the object locks with the given name and owner, by name and then
// oldest first. An empty name or owner stands for all.
func (e *Engine) ListObjects(ctx context.Context, name, owner string) (locks []ObjectLock, err error) {
	if err := (&settings{ttl: MinTTL, owner: owner}).check(); err != nil {
		return nil, err
	}
	names := []string{name}
	if name == "" {
		if names, err = e.objectNames(ctx); err != nil {
			return nil, err
		}
	}
	for _, name := range names {
		q := e.Queue(Object, name, 1, nil)
		entries, err := q.entries(ctx, new(object), "A", owner, math.MaxInt)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			locks = append(locks, entry.ObjectLock)
		}
	}
	return locks, nil
}

func (e *Engine) objectNames(ctx context.Context) (names []string, err error) {
	const page = 256
	for _, l := range e.lanes {
		op := shard.Op{Field: everyLock, Action: shard.Action{Verb: "names", Number: page, Request: shard.Request{Kind: "-"}}}
		for found := page; found == page; {
			line, err := l.survey(ctx, op)
			if err != nil {
				return nil, err
			}
			for found = 0; line != ""; found++ {
				op.Request.Owner = line.Text()
				names = append(names, op.Request.Owner)
			}
		}
	}
	slices.Sort(names)
	return names, nil
}
