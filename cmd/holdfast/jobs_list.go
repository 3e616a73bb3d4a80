package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/internal/slice"
	"github.com/holdfast/holdfast/internal/terminal"
	"github.com/holdfast/holdfast/outbox"
)

type jobRow struct {
	ID         int64           `json:"id"`
	Name       string          `json:"name"`
	JobID      string          `json:"job_id,omitempty"`
	State      outbox.State    `json:"state"`
	Priority   int             `json:"priority"`
	Attempts   int             `json:"attempts"`
	Crashes    int             `json:"crashes"`
	MutexKeys  []string        `json:"mutex_keys,omitempty"`
	Metadata   outbox.Metadata `json:"metadata,omitempty"`
	CreatedAt  time.Time       `json:"created_at"`
	DueAt      time.Time       `json:"due_at,omitzero"`
	FinishedAt time.Time       `json:"finished_at,omitzero"`
	Worker     int64           `json:"worker,omitempty,string"`
	Cancelling bool            `json:"cancelling,omitempty"`
	Payload    json.RawMessage `json:"payload,omitempty"`
	Errors     []attemptError  `json:"errors"`
}

type attemptError struct {
	Attempt int       `json:"attempt"`
	At      time.Time `json:"at"`
	Error   string    `json:"error"`
}

func newJobRow(j outbox.JobInfo) jobRow {
	if j.Payload != nil && !json.Valid(j.Payload) { // somebody has written the row by hand
		j.Payload, _ = json.Marshal(string(j.Payload))
	}
	return jobRow{
		j.ID, j.Name, j.JobID, j.State, int(j.Priority), j.Attempts, j.Crashes, j.MutexKeys, j.Metadata, j.CreatedAt, j.DueAt, j.FinishedAt,
		j.Worker, j.Cancelling, j.Payload, slice.Map(j.Errors, func(e outbox.AttemptError) attemptError { return attemptError(e) }),
	}
}

func (j jobRow) cells() []string {
	var lastError string
	if len(j.Errors) > 0 {
		lastError, _, _ = strings.Cut(j.Errors[len(j.Errors)-1].Error, "\n")
	}
	if short := fmt.Sprintf("%.60s", lastError); short != lastError {
		lastError = short + "..."
	}
	when := j.FinishedAt
	if when.IsZero() {
		when = j.DueAt
	}
	return []string{number(j.ID), j.Name, j.JobID, string(j.State), number(j.Attempts), moment(when), lastError}
}

func (a *app) listCommand() *cobra.Command {
	var filter outbox.Filter
	var state string
	var limit int
	command := &cobra.Command{
		Use: "list", Short: "List jobs, state by state", Args: arguments(0, 0), Example: "  holdfast jobs list --state failed --name sync_order",
		RunE: a.withJobs(func(ctx context.Context, box *outbox.Box, _ []string) error {
			if limit < 0 {
				return fmt.Errorf("the limit of %d is negative; 0 lists all", limit)
			}
			filter.State = outbox.State(strings.Replace(strings.ToLower(strings.TrimSpace(state)), "canceled", "cancelled", 1))
			var rows []jobRow
			for more := true; more; {
				if filter.Limit = outbox.MaxPage; limit > 0 {
					filter.Limit = min(limit-len(rows), outbox.MaxPage)
				}
				page, err := box.Jobs(ctx, filter)
				if err != nil {
					return err
				}
				rows, filter.After = append(rows, slice.Map(page.Jobs, newJobRow)...), page.Next
				more = page.Next != "" && len(rows) != limit
			}
			if filter.After != "" {
				defer a.note("There are more. Raise --limit, or go on with --after " + filter.After)
			}
			return list(a, rows, "ID,NAME,JOB ID,STATE,ATTEMPTS,DUE OR FINISHED,LAST ERROR", "There are no such jobs.")
		}),
	}
	flags := command.Flags()
	flags.StringVar(&filter.Name, "name", "", "only jobs of this `NAME`")
	flags.StringVar(&state, "state", "", "only those in a `STATE`: due, delayed, parked, running, completed, failed or cancelled")
	flags.StringVar(&filter.JobID, "job-id", "", "only those with this `JOB_ID`")
	flags.IntVar(&limit, "limit", 50, "list at most `N`; 0 lists all")
	flags.StringVar(&filter.After, "after", "", "go on from the `PLACE` where a listing stopped")
	suggest(command, "state", "due", "delayed", "parked", "running", "completed", "failed", "cancelled")
	return command
}

func (a *app) showCommand() *cobra.Command {
	return &cobra.Command{
		Use: "show ID", Short: "Show a job, with its payload and the error of each attempt", Args: arguments(1, 1),
		RunE: a.withJobs(func(ctx context.Context, box *outbox.Box, args []string) error {
			ids, err := parseIDs(args)
			if err != nil {
				return err
			} else if len(ids) > 1 {
				return errors.New("show takes one job's number")
			}
			info, err := box.Job(ctx, ids[0])
			if errors.Is(err, outbox.ErrNotFound) {
				return fmt.Errorf("there is no job %d; retention may have deleted it", ids[0])
			} else if err != nil {
				return err
			}
			job := newJobRow(info)
			return done(a, job, job.String())
		}),
	}
}

func (j jobRow) String() string {
	state := string(j.State)
	if j.Worker != 0 {
		state += " on worker " + number(j.Worker)
	}
	if j.Cancelling {
		state += ", and told to stop"
	}
	facts := [][]string{
		{"ID", number(j.ID)}, {"Name", j.Name}, {"Job id", j.JobID}, {"State", state}, {"Priority", number(j.Priority)},
		{"Attempts", number(j.Attempts)}, {"Crashes", number(j.Crashes)}, {"Mutex keys", strings.Join(j.MutexKeys, ", ")},
		{"Created", moment(j.CreatedAt)}, {"Due", moment(j.DueAt)}, {"Finished", moment(j.FinishedAt)},
	}
	for _, key := range slices.Sorted(maps.Keys(j.Metadata)) {
		facts = append(facts, []string{"Metadata", key + "=" + j.Metadata[key]})
	}
	var text, payload bytes.Buffer // writes to which cannot fail
	_ = terminal.Table(&text, slices.DeleteFunc(facts, func(fact []string) bool { return fact[1] == "" })...)
	_ = terminal.JSON(&payload, j.Payload)
	text.WriteString("\nPayload\n  ")
	_ = json.Indent(&text, bytes.TrimSpace(payload.Bytes()), "  ", "  ")
	for _, e := range j.Errors {
		fmt.Fprintf(&text, "\n\nAttempt %d failed at %s\n  %s", e.Attempt, moment(e.At), terminal.Lines(e.Error, "  "))
	}
	return text.String()
}
