package waitqueue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/holdfast/holdfast/internal/shard"
)

// Summary describes a lock in use, of any kind.
type Summary struct {
	Name      string
	Kind      Kind
	Size      int // permits in all; 1 but for a semaphore
	Holding   int // leases
	Waiting   int
	Observing int
	Owner     string        // of the longest-standing holder; empty for object locks
	TimeLeft  time.Duration // of that holder's lease, unless it is renewed
}

// LockFilter selects a page of the locks in use. The zero value selects the first of all.
type LockFilter struct {
	Search    string // that the name contains, in either case of ASCII letters
	Contended bool   // only those with waiters
	Limit     int    // the most on a page, which may have fewer and not be the last; 100 by default, at most MaxPage
	After     string // the Next of the page before, with the same filter
}

// MaxPage bounds LockFilter.Limit.
const MaxPage = 10_000

// LockPage is a page of locks. It is sorted by name, but pages come in no such order.
type LockPage struct {
	Locks []Summary
	Next  string // empty on the last page
}

func readSummary(line *shard.Words) Summary {
	return Summary{
		Name: line.Text(), Kind: Kind(line.Next()), Size: line.Int(),
		Holding: line.Int(), Waiting: line.Int(), Observing: line.Int(), Owner: line.Text(), TimeLeft: line.Duration(),
	}
}

func byName(a, b Summary) int { return strings.Compare(a.Name, b.Name) }

// bookmark is a place in the scan of all shards.
type bookmark struct {
	shard  int
	cursor uint64
	// Of a step that had to be cut: the last name taken, and where the step ended.
	after string
	end   uint64
}

const bookmarkFormat = "%d-%d-%d-%x"

// The scan's steps, in records.
const longestStep, shortestStep = 256, 4

func (f LockFilter) check() (from bookmark, err error) {
	switch {
	case f.Limit < 0 || f.Limit > MaxPage:
		return from, fmt.Errorf("holdfast: the page limit is %d, but must be from 0 to %d", f.Limit, MaxPage)
	case len(f.Search) > MaxNameBytes:
		return from, checkName("the search", f.Search)
	case f.After == "":
		return from, nil
	}
	if _, err := fmt.Sscanf(f.After, bookmarkFormat, &from.shard, &from.cursor, &from.end, &from.after); err != nil || from.shard < 0 {
		return from, errors.New("holdfast: After is not the Next of a page of locks")
	}
	from.after = from.after[1:]
	return from, nil
}

// ListLocks returns a page of the locks that are held, waited for, observed or resized. It reads a
// few hundred at a time, so one that comes or goes meanwhile may be left out, or be on two pages.
func (e *Engine) ListLocks(ctx context.Context, filter LockFilter) (page LockPage, err error) {
	at, err := filter.check()
	if err != nil {
		return page, err
	}
	// A step reaches further or less far as locks come and go, so it is shortened or left for the next page rather than cut.
	limit, step := cmp.Or(filter.Limit, MaxListed), longestStep
	for full := false; !full && at.shard < len(e.lanes); {
		found, next, err := e.scan(ctx, filter, at, step)
		switch {
		case err != nil:
			return LockPage{}, err
		case len(found) == 0:
			at, step = next, longestStep
		case len(page.Locks)+len(found) <= limit:
			at, page.Locks = next, append(page.Locks, found...)
		case step > shortestStep:
			step /= 4
		case len(page.Locks) == 0:
			page.Locks, at.after, at.end, full = found[:limit], found[limit-1].Name, next.cursor, true
		default:
			full = true
		}
		full = full || len(page.Locks) == limit
	}
	if at.shard < len(e.lanes) {
		page.Next = fmt.Sprintf(bookmarkFormat, at.shard, at.cursor, at.end, " "+at.after) // %x cannot scan an empty text
	}
	slices.SortFunc(page.Locks, byName)
	return page, nil
}

// scan returns the locks of one step, by name, and where the next step begins.
func (e *Engine) scan(ctx context.Context, filter LockFilter, at bookmark, step int) (found []Summary, next bookmark, err error) {
	if at.after != "" {
		step = shortestStep // as it was when it was cut
	}
	op := shard.Op{Field: everyLock, Action: shard.Action{Verb: "inventory", Request: shard.Request{Kind: "-"}}}
	if filter.Contended {
		op.Number = 1
	}
	op.Request.Tail = fmt.Sprintf("%d:%d:*%s*", at.cursor, step, pattern(filter.Search))
	line, err := e.lanes[at.shard].survey(ctx, op)
	if err != nil {
		return nil, next, err
	}
	next.shard = at.shard
	if next.cursor, _ = strconv.ParseUint(line.Next(), 10, 64); next.cursor == 0 {
		next.shard++
	}
	if next.cursor != at.end {
		at.after = "" // it has other locks now, and to repeat some is better than to miss any
	}
	for search := strings.ToLower(filter.Search); line != ""; {
		// The pattern also matches within a name's escapes.
		if s := readSummary(&line); s.Name > at.after && strings.Contains(strings.ToLower(s.Name), search) {
			found = append(found, s)
		}
	}
	slices.SortFunc(found, byName)
	return found, next, nil
}

// pattern returns a glob for text in a field. Escaping leaves none of a glob's special characters.
func pattern(text string) string {
	var glob strings.Builder
	for _, b := range []byte(text) {
		if r := rune(b); r <= unicode.MaxASCII && unicode.IsLetter(r) {
			fmt.Fprintf(&glob, "[%c%c]", unicode.ToLower(r), unicode.ToUpper(r))
		} else {
			glob.WriteString(shard.Escape(string([]byte{b})))
		}
	}
	return glob.String()
}

// survey runs an operation that only reads, and returns its answer after the first word.
func (l *lane) survey(ctx context.Context, op shard.Op) (shard.Words, error) {
	if err := ctx.Err(); err != nil {
		return "", err
	}
	answer, err := l.Do(ctx, &op, shard.Plain)
	if line := answer.Line; err != nil || line.Next() == "ok" {
		return line, err
	}
	return "", failure(shard.Unescape(op.Field), answer.Line)
}

// Status returns the kind and the status of the named lock, whatever kind that is. For object locks
// it covers all of the name, and is no single snapshot. An idle lock has no kind and a zero Status.
func (e *Engine) Status(ctx context.Context, name string) (kind Kind, status Status, err error) {
	err = e.withQueue(ctx, name, func(q *Queue, s Summary) (err error) {
		switch kind = s.Kind; kind {
		case "":
			status = Status{}
		case Object:
			status, err = q.nameStatus(ctx, s)
		default:
			status, err = q.Status(ctx)
		}
		return err
	})
	return kind, status, err
}

// Reset resets the named lock, whatever kind it is. For object locks it ends all of the name.
func (e *Engine) Reset(ctx context.Context, name string) error {
	return e.withQueue(ctx, name, func(q *Queue, _ Summary) error { return q.Reset(ctx) })
}

// withQueue calls fn with a handle of the lock's present kind and size, again if those change meanwhile.
func (e *Engine) withQueue(ctx context.Context, name string, fn func(*Queue, Summary) error) error {
	if err := checkName("the lock's name", name); err != nil {
		return err
	}
	field := shard.Escape(name)
	for {
		line, err := e.laneOf(field).survey(ctx, shard.Op{Field: field, Action: shard.Action{Verb: "summary"}})
		if err != nil {
			return err
		}
		s := readSummary(&line)
		q := e.Queue(cmp.Or(s.Kind, Mutex), name, max(s.Size, 1), nil)
		if s.Kind == Object {
			q.object = new(object) // which overlaps every other
		}
		err = fn(&q, s)
		if _, changed := errors.AsType[mismatchError](err); !changed {
			return err
		}
	}
}
