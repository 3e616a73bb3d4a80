package jobs_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/outbox"
)

// cancel cancels jobs from a Box that has no Spec, and expects so many of them to be live.
func (e env) cancel(want int, ids ...int64) {
	e.Helper()
	n, err := e.box().Cancel(e.ctx, ids...)
	require.NoError(e, err)
	require.Equal(e, want, n)
}

func (e env) job(id int64) outbox.JobInfo {
	e.Helper()
	info, err := e.box().Job(e.ctx, id)
	require.NoError(e, err)
	return info
}

// list pages through a listing, and returns the ids.
func (e env) list(filter outbox.Filter) (ids []int64) {
	e.Helper()
	for box := e.box(); ; {
		page, err := box.Jobs(e.ctx, filter)
		require.NoError(e, err)
		require.LessOrEqual(e, len(page.Jobs), filter.Limit)
		for _, info := range page.Jobs {
			ids = append(ids, info.ID)
		}
		if filter.After = page.Next; page.Next == "" {
			return ids
		}
	}
}

func idsOf(results ...outbox.Result) (ids []int64) {
	for _, r := range results {
		ids = append(ids, r.ID)
	}
	return ids
}

func errorTexts(info outbox.JobInfo) (texts []string) {
	for _, failure := range info.Errors {
		texts = append(texts, fmt.Sprint(failure.Attempt, " ", failure.Error))
	}
	return texts
}

func TestAJobShowsTheErrorOfEachAttemptThroughRetryAndRetention(t *testing.T) {
	each(t, func(e env) {
		box, s := e.box(), keyed
		s.MaxAttempts = 2
		d := outbox.Define(box, s)
		var runs atomic.Int32
		d.Handle(func(context.Context, *job) error {
			if n := runs.Add(1); n < 4 {
				return fmt.Errorf("fault '%d'", n)
			}
			return nil
		})
		payload := task{Keys: []string{"k"}, Text: strings.Repeat("x", 40_000)}
		id := e.enqueue(d, payload, outbox.WithJobID("j"), outbox.WithPriority(3), outbox.WithMetadata(outbox.Metadata{"a": "b"})).ID
		encoded, _ := json.Marshal(payload)
		check := func(state outbox.State, attempts int, errors ...string) {
			e.Helper()
			info := e.job(id)
			assert.Equal(e, errors, errorTexts(info))
			assert.WithinDuration(e, time.Now(), info.CreatedAt, 5*time.Minute)
			assert.NotEqual(e, info.DueAt.IsZero(), info.FinishedAt.IsZero())
			page, err := box.Jobs(e.ctx, outbox.Filter{State: state})
			require.NoError(e, err)
			assert.Equal(e, encoded, []byte(info.Payload))
			info.Payload = nil // which a listing leaves out, as it is big
			assert.Equal(e, []outbox.JobInfo{info}, page.Jobs)
			assert.Equal(e, outbox.JobInfo{
				ID: id, Name: "keyed", JobID: "j", State: state, Priority: 3, MutexKeys: []string{"k"}, Metadata: outbox.Metadata{"a": "b"},
				PayloadBytes: len(encoded), Attempts: attempts, Errors: info.Errors,
				CreatedAt: info.CreatedAt, DueAt: info.DueAt, FinishedAt: info.FinishedAt, ExpiresAt: info.ExpiresAt,
			}, info)
		}
		check(outbox.StateDue, 0)
		e.drain(box, 0, 1)
		check(outbox.StateFailed, 2, "1 fault '1'", "2 fault '2'")

		for _, want := range []int{1, 0} {
			n, err := e.box().Retry(e.ctx, id, id, id+1)
			require.NoError(e, err)
			assert.Equal(e, want, n)
		}
		check(outbox.StateDue, 0, "1 fault '1'", "2 fault '2'")
		assert.True(e, e.enqueue(d, payload, outbox.WithJobID("j")).Duplicate)
		e.drain(box, 1, 0)
		check(outbox.StateCompleted, 2, "1 fault '1'", "2 fault '2'", "1 fault '3'")
		n, err := box.Retry(e.ctx, id)
		require.NoError(e, err)
		assert.Zero(e, n, "a completed job stays so")

		e.exec("UPDATE holdfast_history SET expires_at = 1")
		e.start(box)
		e.untilCount("holdfast_errors", 0)
		_, err = box.Job(e.ctx, id)
		assert.ErrorIs(e, err, outbox.ErrNotFound)
	})
}

func TestAJobKeepsItsLatestHundredErrors(t *testing.T) {
	each(t, func(e env) {
		box := e.box()
		d := outbox.Define(box, spec{Name: "plain", MaxAttempts: 103, Backoff: outbox.Fixed(0)})
		d.Handle(func(context.Context, *job) error { return errors.New("no") })
		id := e.enqueue(d, task{}).ID
		e.drain(box, 0, 1)
		texts := errorTexts(e.job(id))
		require.Len(e, texts, 100)
		assert.Equal(e, []string{"4 no", "103 no"}, []string{texts[0], texts[99]})

		_, err := box.Retry(e.ctx, id)
		require.NoError(e, err)
		assert.Equal(e, "0", e.count("holdfast_errors WHERE attempt = 1"))
		e.drain(box, 0, 1)
		assert.Equal(e, texts, errorTexts(e.job(id)))
		assert.Equal(e, "1", e.count("holdfast_errors WHERE attempt = 50"), "the older ones have been deleted")
	})
}

func TestListingsPageThroughEveryStateAndFilter(t *testing.T) {
	each(t, func(e env) {
		box := e.box()
		a, b, waiting := outbox.Define(box, keyedAs("a")), outbox.Define(box, keyedAs("b")), outbox.Define(box, keyedAs("c"))
		for _, d := range []*jobs{a, b} {
			d.Handle(func(ctx context.Context, j *job) error {
				if j.Payload.Text == "hang" {
					<-ctx.Done()
				}
				return map[string]error{"fail": outbox.Permanent(nil)}[j.Payload.Text]
			})
		}
		want := map[outbox.State][]int64{}
		named := map[int64]string{}
		add := func(state outbox.State, d *jobs, payloads []task, options ...outbox.EnqueueOption) {
			added, err := d.EnqueueMany(e.ctx, outbox.NoTx, payloads, options...)
			require.NoError(e, err)
			for _, id := range idsOf(added...) {
				want[state], named[id] = append(want[state], id), d.Name()
			}
			time.Sleep(2 * time.Millisecond) // for SQLite's clock
		}
		for i, d := range []*jobs{b, a, b} {
			priority, own := outbox.WithPriority(outbox.Priority(i%2*-100)), fmt.Sprint(i)
			add(outbox.StateCompleted, d, tasks(3), priority)
			add(outbox.StateFailed, d, of("fail", tasks(3)...))
			add(outbox.StateRunning, d, of("hang", key(0, own)), priority)
			add(outbox.StateParked, d, tasks(3, own), priority)
			add(outbox.StateDelayed, d, append(tasks(3), key(0, "k")), outbox.WithDelay(time.Hour), priority)
			add(outbox.StateDue, waiting, append(tasks(3), key(0, "k")), priority)
			add(outbox.StateCancelled, waiting, tasks(2))
		}
		e.cancel(6, want[outbox.StateCancelled]...)
		e.start(box)
		e.untilStats("a", outbox.Stats{Completed: 3, Failed: 3, Running: 1, Parked: 3, Delayed: 4})
		e.untilStats("b", outbox.Stats{Completed: 6, Failed: 6, Running: 2, Parked: 6, Delayed: 8})

		var all []int64
		for i, state := range []outbox.State{"due", "delayed", "parked", "running", "completed", " Failed", "cancelled"} {
			ids := want[outbox.State(strings.ToLower(strings.TrimSpace(string(state))))]
			if i >= 4 {
				slices.Reverse(ids)
			}
			all = append(all, ids...)
			assert.Equal(e, ids, e.list(outbox.Filter{State: state, Limit: 2}), state)
		}
		assert.Equal(e, all, e.list(outbox.Filter{Limit: 1000}))
		assert.Equal(e, all, e.list(outbox.Filter{Limit: 5}))
		assert.Equal(e, slices.DeleteFunc(all, func(id int64) bool { return named[id] != "b" }), e.list(outbox.Filter{Name: "b", Limit: 4}))
		assert.Empty(e, e.list(outbox.Filter{Name: "B"}))

		live, done := e.enqueue(waiting, task{}, outbox.WithJobID("j")), e.enqueue(a, task{}, outbox.WithJobID("j"))
		until(e, outbox.StateCompleted, func() outbox.State { return e.job(done.ID).State })
		assert.Equal(e, idsOf(live, done), e.list(outbox.Filter{JobID: "j", Limit: 1}))
		assert.Equal(e, idsOf(done), e.list(outbox.Filter{JobID: "j", Name: "a", Limit: 1}))
		assert.Equal(e, idsOf(live), e.list(outbox.Filter{JobID: "j", State: outbox.StateDue, Limit: 1}))

		workers, err := e.box().Workers(e.ctx)
		require.NoError(e, err)
		require.Len(e, workers, 1)
		w := workers[0]
		assert.Equal(e, []any{[]string{"a", "b"}, 3, true}, []any{w.Names, w.Jobs, w.Alive})
		assert.Equal(e, w.ID, e.job(want[outbox.StateRunning][0]).Worker)

		chart, err := e.box().Throughput(e.ctx, time.Hour, 3)
		require.NoError(e, err)
		steps := chart["b"]
		assert.Equal(e, outbox.Step{Start: steps[2].Start.Add(-2 * time.Hour)}, steps[0])
		assert.WithinDuration(e, time.Now().Add(-30*time.Minute), steps[2].Start, 31*time.Minute)
		assert.Equal(e, []int{6, 6, 6}, []int{
			steps[1].Completed + steps[2].Completed, steps[1].Failed + steps[2].Failed, chart["c"][1].Cancelled + chart["c"][2].Cancelled,
		})
	})
}

func TestRetryFailedTakesEachJobOfItsNameOnceAndInOrder(t *testing.T) {
	each(t, func(e env) {
		box := e.box()
		d, other := outbox.Define(box, keyed), outbox.Define(box, plain)
		ran := make(chan *job, 100)
		fail := func(_ context.Context, j *job) error {
			if len(j.Payload.Keys) > 0 {
				ran <- j
			}
			return outbox.Permanent(nil)
		}
		d.Handle(fail)
		other.Handle(fail)
		e.enqueueMany(d, slices.Concat(tasks(3, "k"), tasks(600), []task{key(3, "k")})...)
		e.enqueue(other, task{})
		e.drain(box, 0, 605)
		e.start(box)
		n, err := e.box().RetryFailed(e.ctx, "keyed")
		require.NoError(e, err)
		assert.Equal(e, 604, n)
		e.untilStats("keyed", outbox.Stats{Failed: 604})
		assert.Equal(e, []int{0, 1, 2, 3, 0, 1, 2, 3}, inOrder(ran))
	})
}

func TestCancellingAWaitingJobPassesOnItsPlace(t *testing.T) {
	each(t, func(e env) {
		box := e.box(noSweep, briskPoll, outbox.WithConcurrency(1))
		d := outbox.Define(box, perTenant(1, outbox.Rate{}))
		calls := e.puppet(d)
		delayed := e.enqueue(d, key(9), outbox.WithDelay(time.Hour))
		added := e.enqueueMany(d, tasks(4)...) // of which the first leads the others
		e.start(box)
		holder := e.expect(calls, 0)
		others := e.enqueueMany(d, of("other", key(7), key(8))...)
		e.cancel(3, delayed.ID, added[1].ID, others[0].ID, 12345)
		e.cancel(0, delayed.ID)
		assert.Equal(e, outbox.StateCancelled, e.job(delayed.ID).State)
		assert.Zero(e, e.job(delayed.ID).Attempts)

		var ran []int
		for range 3 {
			holder.end <- nil
			holder = receive(e, calls)
			ran = append(ran, holder.Payload.N)
		}
		assert.ElementsMatch(e, []int{2, 3, 8}, ran)
		n, err := box.Retry(e.ctx, delayed.ID)
		require.NoError(e, err)
		assert.Equal(e, 1, n)
		holder.end <- nil
		e.expect(calls, 9)
	})
}

func TestCancelEndsAHandlersContextByHintOrByPoll(t *testing.T) {
	each(t, func(e env) {
		hints := e.hintsThrough(e.redis().Addr)
		for name, options := range map[string][]outbox.Option{"hint": {noPoll, hints}, "poll": {briskPoll}} {
			box := e.boxOn(e.withoutNotify(), append(options, noSweep)...)
			d := outbox.Define(box, keyedAs(name))
			calls, events := e.puppet(d), box.Subscribe(e.ctx)
			e.enqueueMany(d, tasks(2, name)...)
			e.start(box)
			for n, result := range []error{errors.New("interrupted"), nil} {
				c, closed := e.expect(calls, n), make(chan error, 1)
				if result == nil {
					go func() { closed <- box.Close(e.ctx) }()
				}
				cancelled, err := e.boxOn(e.withoutNotify(), hints).Cancel(e.ctx, c.ID)
				require.NoError(e, err)
				assert.Equal(e, 1, cancelled)
				receive(e, c.ctx.Done())
				assert.ErrorIs(e, context.Cause(c.ctx), outbox.ErrCancelled)
				assert.True(e, e.job(c.ID).Cancelling)
				assert.Empty(e, calls, "it keeps its key until its handler returns")
				if c.end <- result; result == nil {
					require.NoError(e, receive(e, closed))
				}
			}
			var kinds []outbox.EventKind
			for event := range events {
				kinds = append(kinds, event.Kind)
			}
			assert.ElementsMatch(e, []outbox.EventKind{outbox.JobStarted, outbox.JobCancelled, outbox.JobStarted, outbox.JobCompleted}, kinds)
			assert.Equal(e, outbox.Stats{Cancelled: 1, Completed: 1}, e.stats(name))
		}
		assert.Equal(e, "0", e.count("holdfast_cancels"))
	})
}

func TestACancelThatTheWorkerHasNotSeenStillEndsTheJob(t *testing.T) {
	each(t, func(e env) {
		box := e.boxOn(e.withoutNotify(), noPoll)
		d := outbox.Define(box, plain)
		calls := e.puppet(d)
		e.enqueueMany(d, tasks(3)...)
		e.start(box)
		running := []call{receive(e, calls), receive(e, calls), receive(e, calls)}
		e.cancel(3, running[0].ID, running[1].ID, running[2].ID)
		running[0].end <- outbox.Snooze(time.Hour)
		running[1].end <- outbox.RetryAfter(0, errors.New("again"))
		running[2].end <- outbox.Permanent(nil)
		e.untilStats("plain", outbox.Stats{Cancelled: 2, Failed: 1})
		assert.Empty(e, calls)

		// The old request does not reach a new attempt.
		_, err := box.Retry(e.ctx, running[2].ID)
		require.NoError(e, err)
		again := receive(e, calls)
		e.untilCount("holdfast_cancels", 0)
		require.NoError(e, again.ctx.Err())
		again.end <- outbox.Snooze(0)
		receive(e, calls)
	})
}

func TestPauseAndCancelReachJobsThatWereClaimedAhead(t *testing.T) {
	each(t, func(e env) {
		box := e.box(outbox.WithConcurrency(1), briskPoll)
		d := outbox.Define(box, plain)
		var runs atomic.Int32
		stuck, free := make(chan int64), make(chan struct{})
		d.Handle(func(_ context.Context, j *job) error {
			if runs.Add(1) == 300 {
				stuck <- j.ID
				<-free
			}
			return nil
		})
		ids := idsOf(e.enqueueMany(d, tasks(1000)...)...)
		e.start(box)
		running := receive(e, stuck)
		require.NoError(e, box.Pause(e.ctx, "plain"))
		e.cancel(5, ids[300:305]...)
		e.untilStats("plain", outbox.Stats{Completed: 299, Running: 1, Cancelled: 5, Due: 695})
		assert.False(e, e.job(running).Cancelling)
		close(free)
		e.drain(box, 1, 0)
		require.NoError(e, box.Resume(e.ctx, "plain"))
		e.untilStats("plain", outbox.Stats{Completed: 995, Cancelled: 5})
	})
}

func TestAPauseHoldsInAWorkerThatHasNotHeardOfIt(t *testing.T) {
	each(t, func(e env) {
		box, admin := e.boxOn(e.withoutNotify(), noPoll, noSweep), e.boxOn(e.withoutNotify())
		paused, other := outbox.Define(box, keyed), outbox.Define(box, keyedAs("other"))
		calls, ran := e.puppet(paused), record(other)
		e.enqueueMany(paused, tasks(2, "k")...)
		e.start(box)
		holder := e.expect(calls, 0)
		e.untilStats("keyed", outbox.Stats{Running: 1, Parked: 1})
		for range 2 {
			require.NoError(e, admin.Pause(e.ctx, "keyed"))
		}
		e.enqueue(paused, key(2))
		e.enqueue(other, key(3, "k"))
		require.NoError(e, holder.ctx.Err())
		holder.end <- nil
		e.enqueue(other, key(4, "free"))
		assert.Equal(e, 4, receive(e, ran).Payload.N)
		silence(e, calls)
		assert.Empty(e, ran, "a paused job keeps its place in its key's line")

		since, err := admin.Paused(e.ctx)
		require.NoError(e, err)
		assert.Len(e, since, 1)
		assert.WithinDuration(e, time.Now(), since["keyed"], 5*time.Minute)
		require.NoError(e, box.Resume(e.ctx, "keyed"))
		first, second := receive(e, calls), receive(e, calls)
		assert.ElementsMatch(e, []int{1, 2}, []int{first.Payload.N, second.Payload.N})
		first.end <- nil
		second.end <- nil
		assert.Equal(e, 3, receive(e, ran).Payload.N)
	})
}

func TestResumeWakesJobsThatWaitForTheirTenant(t *testing.T) {
	each(t, func(e env) {
		box := e.boxOn(e.withoutNotify(), noPoll, noSweep)
		d := outbox.Define(box, perTenant(1, outbox.Rate{}))
		calls := e.puppet(d)
		e.enqueueMany(d, tasks(2)...)
		e.start(box)
		holder := e.expect(calls, 0)
		require.NoError(e, e.boxOn(e.withoutNotify()).Pause(e.ctx, "keyed"))
		holder.end <- nil
		e.untilStats("keyed", outbox.Stats{Completed: 1, Parked: 1})
		silence(e, calls)
		require.NoError(e, box.Resume(e.ctx, "keyed"))
		e.expect(calls, 1)
	})
}

func TestAdministrationRefusesBadInputAndMissingTables(t *testing.T) {
	eachEmpty(t, func(e env) {
		box := e.box()
		for want, filter := range map[string]outbox.Filter{
			"is none of [due delayed": {State: "done"}, "Limit is 1001": {Limit: 1001}, "must be UTF-8": {Name: "\xff"},
			"not the Next": {After: "1_2_3 OR 1"}, "for the same filter": {After: "9_0_0"},
		} {
			_, err := box.Jobs(e.ctx, filter)
			assert.ErrorContains(e, err, want)
		}
		assert.ErrorContains(e, box.Pause(e.ctx, ""), "the name is empty")
		_, err := box.Throughput(e.ctx, 0, 1)
		assert.ErrorContains(e, err, "the length of a step is 0s")

		assert.ErrorIs(e, box.Pause(e.ctx, "plain"), outbox.ErrSchema)
		_, err = box.Job(e.ctx, 1)
		assert.ErrorIs(e, err, outbox.ErrSchema)
	})
}
