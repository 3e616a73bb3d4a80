package waitqueue

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/holdfast/holdfast/internal/shard"
)

// Kind is a kind of lock. A name that is in use has only one.
type Kind string

// The kinds of lock.
const (
	Mutex     Kind = "mutex"
	Semaphore Kind = "semaphore"
	RWMutex   Kind = "rwmutex"
	Object    Kind = "object"
)

func (k Kind) noun() string {
	switch k {
	case RWMutex:
		return "a reader-writer mutex"
	case Object:
		return "an object lock"
	}
	return "a " + string(k)
}

// everyLock is the field of the nameless lock, whose watchers hear of all others.
const everyLock = ""

// Queue is a handle on one lock of any kind. It holds no state and is safe to share.
type Queue struct {
	engine   *Engine
	kind     Kind
	name     string
	field    string
	size     int
	settings settings
	object   *object // for a handle on one object
}

// Queue returns a handle. It does no I/O; bad arguments fail the handle's calls.
func (e *Engine) Queue(kind Kind, name string, size int, options []Option) Queue {
	return Queue{engine: e, kind: kind, name: name, field: shard.Escape(name), size: size, settings: e.defaults.with(options)}
}

// Name returns the lock's name.
func (q *Queue) Name() string { return q.name }

// Release ends the lease with the given id, tells its holder, and returns how
// many permits are free once the queue has been served.
func (q *Queue) Release(ctx context.Context, id string) (available int, err error) {
	lease, err := q.parseID(ctx, id)
	if err != nil {
		return 0, err
	}
	answer, err := q.ask(ctx, "release", lease, 0)
	if err == nil {
		q.engine.notify("end", lease, "released") // a holder in this process need not wait to hear
	}
	return answer.Int(), err
}

// Extend adds d to the time left of the lease with the given id.
func (q *Queue) Extend(ctx context.Context, id string, d time.Duration) error {
	if err := checkExtension(d); err != nil {
		return err
	}
	lease, err := q.parseID(ctx, id)
	if err != nil {
		return err
	}
	_, err = q.ask(ctx, "extend", lease, shard.Millis(d))
	return err
}

// Reset ends every lease, tells the holders and serves the queue.
func (q *Queue) Reset(ctx context.Context) error {
	_, err := q.ask(ctx, q.verb("reset", "clear"), uuid.Nil, 0)
	return err
}

// Resize stores a size that overrides every handle's.
func (q *Queue) Resize(ctx context.Context, size int) error {
	if err := checkCount("the new size", size); err != nil {
		return err
	}
	_, err := q.ask(ctx, "resize", uuid.Nil, int64(size))
	return err
}

// ClearResize removes the override. While the lock is in use, this handle must
// have the size of the one that last acquired.
func (q *Queue) ClearResize(ctx context.Context) error {
	_, err := q.ask(ctx, "resize", uuid.Nil, 0)
	return err
}

func (q *Queue) parseID(ctx context.Context, id string) (uuid.UUID, error) {
	parsed, err := uuid.Parse(strings.TrimSpace(id))
	if err != nil {
		return uuid.Nil, cmp.Or(q.check(ctx), fmt.Errorf("%w: %.64q is not a lease id", ErrNotHeld, id))
	}
	return parsed, nil
}

// ask runs an operation that files no ticket, and returns its answer after the first word.
func (q *Queue) ask(ctx context.Context, verb string, id uuid.UUID, number int64) (shard.Words, error) {
	op := q.op(verb, number)
	op.ID = id
	return q.send(ctx, op)
}

func (q *Queue) send(ctx context.Context, op shard.Op) (shard.Words, error) {
	if err := q.check(ctx); err != nil {
		return "", err
	}
	answer, err := q.lane().Do(ctx, &op, shard.Plain)
	if err != nil {
		return "", err
	}
	line := answer.Line
	if outcome := line.Next(); outcome != "ok" && outcome != "held" {
		return "", q.refusal(op, answer.Line)
	}
	if answer.Unreplicated {
		return "", q.lane().Unreplicated()
	}
	return line, nil
}

func (q *Queue) op(verb string, number int64) shard.Op {
	request := shard.Request{Kind: string(q.kind), Size: q.size}
	if q.object != nil {
		q.object.claim(&request, ExclusiveOnce, "", "")
	}
	return shard.Op{Field: q.field, Action: shard.Action{Verb: verb, Number: number, Request: request}}
}

// verb chooses between the script's two words for one thing.
func (q *Queue) verb(forLock, forObject string) string {
	if q.object != nil {
		return forObject
	}
	return forLock
}

func (q *Queue) check(ctx context.Context) error {
	if q.object != nil && q.object.err != nil {
		return q.object.err
	}
	return cmp.Or(checkName("the lock's name", q.name), checkCount("the size", q.size), ctx.Err())
}

func (q *Queue) lane() *lane { return q.engine.laneOf(q.field) }

// refusal explains an answer by which the script turned op down.
func (q *Queue) refusal(op shard.Op, answer shard.Words) error {
	line := answer
	switch line.Next() {
	case "busy":
		return &BusyError{Name: q.name, Owner: line.Text()}
	case "closed":
		return shard.ErrRecovering
	case "gone":
		return fmt.Errorf("%w: %s on %q", ErrNotHeld, op.ID, q.name)
	case "superseded":
		return fmt.Errorf("%w: %s on %q: %w", ErrNotHeld, op.ID, q.name, ErrSuperseded)
	case "mode":
		return fmt.Errorf("holdfast: %s on %q has mode %s, and only %s can be promoted", op.ID, q.name, readMode(line.Next()), Optimistic)
	case "kind":
		return mismatchError(fmt.Sprintf("%q is in use as %s, and cannot be used as %s", q.name, Kind(line.Next()).noun(), q.kind.noun()))
	case "size":
		return mismatchError(fmt.Sprintf("%q is in use with size %d, but this handle has size %d; Resize changes it for all",
			q.name, line.Int(), q.size))
	case "oversized":
		return fmt.Errorf("holdfast: %d permits are more than the size of %q, which is %d", op.Request.Permits, q.name, line.Int())
	}
	return failure(q.name, answer)
}

// failure explains an answer that is no verdict on the lock's state.
func failure(name string, answer shard.Words) error {
	line := answer
	if line.Next() == "overlong" {
		return fmt.Errorf("holdfast: the lease on %q would have %v left, over the limit of %v", name, line.Duration(), MaxTTL)
	}
	return fmt.Errorf("holdfast: the operation on %q %s", name, answer)
}
