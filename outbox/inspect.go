package outbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/holdfast/holdfast/internal/store"
)

// State is where a job is in its life. Stats says what each means.
type State string

// The states.
const (
	StateDue       State = "due"
	StateDelayed   State = "delayed"
	StateParked    State = "parked"
	StateRunning   State = "running"
	StateCompleted State = "completed"
	StateFailed    State = "failed"
	StateCancelled State = "cancelled"
)

// states is indexed by store.Class.
var states = []State{StateDue, StateDelayed, StateParked, StateRunning, StateCompleted, StateFailed, StateCancelled}

// JobInfo describes a job of any name, live or finished. Its times are by the database's clock.
type JobInfo struct {
	ID        int64
	Name      string
	JobID     string
	State     State
	Priority  Priority
	MutexKeys []string
	Metadata  Metadata

	// Payload is nil in a listing if it has over 32 KiB.
	Payload      json.RawMessage
	PayloadBytes int

	// Attempts counts those that have ended, since the last Retry. Crashes counts workers that died with it.
	Attempts, Crashes int
	// Errors has one for each attempt that failed, the oldest first. It has the latest 100.
	Errors []AttemptError

	CreatedAt time.Time
	DueAt     time.Time // of a live job
	// FinishedAt and ExpiresAt, when retention deletes it, are those of a finished job.
	FinishedAt, ExpiresAt time.Time

	// Worker is the id of the one that has a running job. Cancelling says that it has been told to stop.
	Worker     int64
	Cancelling bool
}

// AttemptError is why an attempt failed.
type AttemptError struct {
	Attempt int
	At      time.Time
	Error   string
}

func infoOf(r store.Record) JobInfo {
	info := JobInfo{
		ID: r.ID, Name: r.Name, JobID: r.JobID, State: states[r.Class], Priority: Priority(r.Priority), MutexKeys: r.Keys,
		Metadata: r.DecodeMetadata(), Payload: r.Payload, PayloadBytes: r.Size, Attempts: r.Attempts, Crashes: r.Crashes,
		CreatedAt: time.UnixMicro(r.CreatedAt), Worker: r.Claim.Worker, Cancelling: r.Cancelling,
	}
	if r.Class < store.ClassCompleted {
		info.DueAt = time.UnixMicro(r.DueAt)
	} else {
		info.FinishedAt, info.ExpiresAt = time.UnixMicro(r.FinishedAt), time.UnixMicro(r.ExpiresAt)
	}
	for _, e := range r.Errors {
		info.Errors = append(info.Errors, AttemptError{Attempt: e.Attempt, At: time.UnixMicro(e.At), Error: e.Text})
	}
	return info
}

// Job returns the job with an id, or ErrNotFound. It needs no Spec.
func (b *Box) Job(ctx context.Context, id int64) (JobInfo, error) {
	if b.err != nil {
		return JobInfo{}, b.err
	}
	records, err := b.store.Get(ctx, id)
	switch {
	case err != nil:
		return JobInfo{}, err
	case len(records) == 0:
		return JobInfo{}, fmt.Errorf("%w: there is no job %d, or retention has deleted it", ErrNotFound, id)
	}
	return infoOf(records[0]), nil
}

// Filter selects a page of jobs. Any field may be empty.
type Filter struct {
	Name  string
	State State
	JobID string
	// Limit is the most jobs in the page, up to MaxPage. The default is 100.
	Limit int
	// After is the Next of the page before, for the same filter.
	After string
}

// Page is part of a listing.
type Page struct {
	Jobs []JobInfo
	// Next is the Filter's After for the next page, or "" if there is none.
	Next string
}

// Jobs lists jobs state by state, in the order of the constants. Live jobs come in the order in which
// they are due, and finished ones by id, the highest first. It needs no Spec.
//
// A page costs the same however many jobs there are. Each job that stays as it is comes exactly once.
func (b *Box) Jobs(ctx context.Context, filter Filter) (Page, error) {
	at, last, err := filter.bounds()
	if err := b.usable(err); err != nil {
		return Page{}, err
	}
	limit := cmp.Or(filter.Limit, 100)
	if filter.JobID != "" {
		return b.jobsWithID(ctx, filter, at, limit)
	}
	var page Page
	for at.class <= last && len(page.Jobs) < limit {
		records, next, err := b.store.List(ctx, filter.Name, at.class, at.Place, limit-len(page.Jobs))
		if err != nil {
			return Page{}, err
		}
		for _, r := range records {
			page.Jobs = append(page.Jobs, infoOf(r))
		}
		if next != nil {
			at.Place = *next
		} else {
			at = cursor{at.class + 1, store.Beginning}
		}
	}
	if at.class <= last {
		page.Next = at.String()
	}
	return page, nil
}

// jobsWithID lists at most one job for each name, by id.
func (b *Box) jobsWithID(ctx context.Context, filter Filter, at cursor, limit int) (page Page, err error) {
	records, err := b.store.ByJobID(ctx, filter.Name, filter.JobID)
	if err != nil {
		return Page{}, err
	}
	slices.SortFunc(records, func(a, b store.Record) int { return cmp.Compare(a.ID, b.ID) })
	for _, r := range records {
		switch {
		case r.ID <= at.ID || filter.State != "" && states[r.Class] != filter.State:
		case len(page.Jobs) == limit:
			page.Next = at.String()
		default:
			page.Jobs, at.ID = append(page.Jobs, infoOf(r)), r.ID
		}
	}
	return page, nil
}

// cursor is where a listing goes on.
type cursor struct {
	class store.Class
	store.Place
}

const cursorFormat = "%d_%d_%d"

func (c cursor) String() string { return fmt.Sprintf(cursorFormat, c.class, c.At, c.ID) }

// bounds checks the filter, and returns where its page begins and the last class that it covers.
func (f *Filter) bounds() (at cursor, last store.Class, err error) {
	at, last = cursor{Place: store.Beginning}, store.ClassCancelled
	if f.State = State(strings.ToLower(strings.TrimSpace(string(f.State)))); f.State != "" {
		if last = store.Class(slices.Index(states, f.State)); last < 0 {
			return at, last, fmt.Errorf("the state %.32q is none of %v", f.State, states)
		}
		at.class = last
	}
	if first := at.class; f.After != "" {
		_, err := fmt.Sscanf(f.After, cursorFormat, &at.class, &at.At, &at.ID)
		if err != nil || at.String() != f.After || at.class < first || at.class > last {
			return at, last, errors.New("the filter's After is not the Next of a page for the same filter")
		}
	}
	if f.Name != "" {
		err = checkName("the name", f.Name)
	}
	if f.JobID != "" {
		err = cmp.Or(err, checkText("the job id", f.JobID))
	}
	return at, last, cmp.Or(err, checkRange("the filter's Limit", f.Limit, 0, MaxPage))
}
