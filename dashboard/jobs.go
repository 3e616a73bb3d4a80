package dashboard

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/internal/slice"
	"github.com/holdfast/holdfast/outbox"
)

// jobs reads from the database.
type jobs struct {
	box   *outbox.Box
	cache *cache
}

func (h *handler) addJobs() {
	j := jobs{h.box, newCache()}
	h.reads["jobs"] = j.list
	h.reads["job"] = j.one
	h.reads["throughput"] = j.throughput
	h.reads["counts"] = whole(j.cache, "counts", scan, j.counts)
	h.reads["paused"] = whole(j.cache, "paused", lookup, j.paused)
	h.reads["schedules"] = whole(j.cache, "schedules", lookup, j.schedules)
	h.reads["workers"] = whole(j.cache, "workers", lookup, j.workers)

	h.actions["retry"] = action{j.cache, byID(h.box.Retry)}
	h.actions["cancel"] = action{j.cache, byID(h.box.Cancel)}
	h.actions["pause"] = action{j.cache, byName(h.box.Pause)}
	h.actions["resume"] = action{j.cache, byName(h.box.Resume)}
	h.actions["retry-failed"] = action{j.cache, func(ctx context.Context, query url.Values) (int, error) {
		name, err := nameIn(query)
		if err != nil {
			return 0, err
		}
		return h.box.RetryFailed(ctx, name)
	}}
}

// whole makes a read that takes no parameters.
func whole[T any](c *cache, key string, effort effort, load func(context.Context) (T, error)) read {
	return func(r *http.Request, _ url.Values) (reading, error) {
		return share(r.Context(), c, key, effort, load), nil
	}
}

type jobRow struct {
	ID         int64        `json:"id,string"`
	Name       text         `json:"name"`
	JobID      text         `json:"jobID"`
	State      outbox.State `json:"state"`
	Cancelling bool         `json:"cancelling"`
	Attempts   int          `json:"attempts"`
	Due        int64        `json:"due"`
	Finished   int64        `json:"finished"`
	LastError  text         `json:"lastError"` // its beginning
}

func jobRowOf(j outbox.JobInfo) jobRow {
	row := jobRow{j.ID, text(j.Name), text(j.JobID), j.State, j.Cancelling, j.Attempts, moment(j.DueAt), moment(j.FinishedAt), ""}
	if len(j.Errors) > 0 {
		first, _, _ := strings.Cut(strings.TrimSpace(j.Errors[len(j.Errors)-1].Error), "\n")
		row.LastError = text(fmt.Sprintf("%.200s", first))
	}
	return row
}

func (j jobs) list(r *http.Request, query url.Values) (reading, error) {
	filter := outbox.Filter{
		Name: query.Get("name"), State: outbox.State(query.Get("state")), JobID: query.Get("job"), After: query.Get("after"), Limit: pageSize,
	}
	return share(r.Context(), j.cache, fmt.Sprintf("%#v", filter), lookup, func(ctx context.Context) (listing[jobRow], error) {
		page, err := j.box.Jobs(ctx, filter)
		if trimmed := filter; err == nil && len(page.Jobs) == 0 {
			// A pasted id often has spaces around it. But they may be part of it, so it was first tried as it came.
			if trimmed.JobID = strings.TrimSpace(filter.JobID); trimmed != filter {
				page, err = j.box.Jobs(ctx, trimmed)
			}
		}
		return listing[jobRow]{slice.Map(page.Jobs, jobRowOf), page.Next}, err
	}), nil
}

type jobDetail struct {
	jobRow
	Priority outbox.Priority `json:"priority"`
	Keys     []text          `json:"keys"`
	Metadata [][2]text       `json:"metadata"`
	Payload  text            `json:"payload"` // as text, since JavaScript would round its numbers
	Bytes    int             `json:"bytes"`
	Crashes  int             `json:"crashes"`
	Errors   []attempt       `json:"errors"`
	Created  int64           `json:"created"`
	Expires  int64           `json:"expires"`
	Worker   int64           `json:"worker,string"`
}

type attempt struct {
	Attempt int   `json:"attempt"`
	At      int64 `json:"at"`
	Error   text  `json:"error"`
}

func (j jobs) one(r *http.Request, query url.Values) (reading, error) {
	id, err := idIn(query)
	if err != nil {
		return reading{}, err
	}
	return share(r.Context(), j.cache, fmt.Sprint("job ", id), lookup, func(ctx context.Context) (*jobDetail, error) { return j.detail(ctx, id) }), nil
}

// detail returns nil if there is no such job, which is an answer and no failure.
func (j jobs) detail(ctx context.Context, id int64) (*jobDetail, error) {
	job, err := j.box.Job(ctx, id)
	if errors.Is(err, outbox.ErrNotFound) {
		return nil, nil
	}
	return &jobDetail{
		jobRow: jobRowOf(job), Priority: job.Priority, Keys: texts(job.MutexKeys), Payload: text(job.Payload), Bytes: job.PayloadBytes,
		Crashes: job.Crashes, Created: moment(job.CreatedAt), Expires: moment(job.ExpiresAt), Worker: job.Worker,
		Metadata: inOrder(job.Metadata, func(key, value string) [2]text { return [2]text{text(key), text(value)} }),
		Errors:   slice.Map(job.Errors, func(e outbox.AttemptError) attempt { return attempt{e.Attempt, moment(e.At), text(e.Error)} }),
	}, err
}

// inOrder makes a row of each entry, by key.
func inOrder[V, Row any](all map[string]V, row func(string, V) Row) []Row {
	return slice.Map(slices.Sorted(maps.Keys(all)), func(key string) Row { return row(key, all[key]) })
}
