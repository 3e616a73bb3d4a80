package outbox

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/holdfast/holdfast/internal/store"
)

// EventKind says what happened to a job.
type EventKind string

// The kinds of event. Each but JobStarted comes once the database has recorded it.
const (
	JobStarted   EventKind = "job.started"
	JobCompleted EventKind = "job.completed"
	JobRetrying  EventKind = "job.retrying"
	JobSnoozed   EventKind = "job.snoozed"
	JobFailed    EventKind = "job.failed"
	// JobCancelled is for a job that was cancelled while this worker had it.
	JobCancelled EventKind = "job.cancelled"
	// JobInterrupted means that a shutdown or an outage ended the handler, at no cost to the job.
	JobInterrupted EventKind = "job.interrupted"
	// Gap means that the subscriber was too slow, and events were dropped.
	Gap EventKind = "gap"
)

var eventKinds = [...]EventKind{
	store.Completed: JobCompleted, store.Failed: JobFailed, store.Cancelled: JobCancelled,
	store.Retrying: JobRetrying, store.Snoozed: JobSnoozed, store.Returned: JobInterrupted,
}

// Event is something that happened to a job in this process's worker.
type Event struct {
	Kind    EventKind
	ID      int64
	Name    string
	JobID   string
	Attempt int
	Err     error         // the handler's
	Delay   time.Duration // until a retrying or snoozed job is due
}

// backlog is how many events may wait for a subscriber.
const backlog = 4096

// Subscribe returns the events of this process's worker. The channel is closed when ctx
// ends or the Box has closed. A slow subscriber slows nothing, and gets a Gap.
func (b *Box) Subscribe(ctx context.Context) <-chan Event {
	a := &b.audience
	events := make(chan Event, backlog+1)
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.dismissed {
		close(events)
		return events
	}
	if a.members == nil {
		a.members = map[chan Event]*member{}
	}
	a.members[events] = &member{unhook: context.AfterFunc(ctx, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.remove(events)
	})}
	a.size.Add(1)
	return events
}

// audience is a Box's subscribers.
type audience struct {
	size      atomic.Int32
	mu        sync.Mutex
	members   map[chan Event]*member
	dismissed bool
}

type member struct {
	unhook func() bool
	gapped bool // the last that it was sent is a Gap
}

func (a *audience) remove(events chan Event) {
	if m := a.members[events]; m != nil {
		m.unhook()
		delete(a.members, events)
		a.size.Add(-1)
		close(events)
	}
}

func (a *audience) dismiss() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.dismissed = true
	for events := range a.members {
		a.remove(events)
	}
}

func (a *audience) publish(kind EventKind, r *store.Result) {
	if a.size.Load() == 0 {
		return
	}
	event := Event{Kind: kind, ID: r.Job.ID, Name: r.Job.Name, JobID: r.Job.JobID, Attempt: r.Job.Attempts + 1, Err: r.Err}
	if kind == JobRetrying || kind == JobSnoozed {
		event.Delay = r.Time
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for events, m := range a.members {
		full := len(events) >= backlog
		if !full {
			events <- event
		} else if !m.gapped {
			events <- Event{Kind: Gap}
		}
		m.gapped = full
	}
}

// saved counts, logs and publishes the results that the database has recorded.
func (b *Box) saved(results []store.Result) {
	for i := range results {
		switch r := &results[i]; {
		case r.Outcome == store.Completed:
			b.completed.Add(1)
		case r.Outcome == store.Failed:
			b.failed.Add(1)
			b.report(slog.LevelError, "outbox: a job has failed for good", r)
		case r.Outcome == store.Retrying:
			b.report(slog.LevelWarn, "outbox: a job has failed and will be retried", r)
		case r.Outcome == store.Returned && !r.Started:
			continue
		}
		b.audience.publish(eventKinds[results[i].Outcome], &results[i])
	}
}

func (b *Box) report(level slog.Level, message string, r *store.Result) {
	b.log.Log(context.Background(), level, message, "name", r.Job.Name, "id", r.Job.ID, "attempt", r.Job.Attempts+1, "error", r.Reason)
}
