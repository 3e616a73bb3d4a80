package jobs_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/outbox"
	"github.com/holdfast/holdfast/outbox/outboxtest"
)

// scheduler starts a worker that has the schedule and no handler.
func (e env) scheduler(s spec, expression string, options ...outbox.ScheduleOption) *outbox.Box {
	e.Helper()
	return e.scheduleOn(e.box(), s, expression, options...)
}

func (e env) scheduleOn(box *outbox.Box, s spec, expression string, options ...outbox.ScheduleOption) *outbox.Box {
	e.Helper()
	require.NoError(e, outbox.Define(box, s).Schedule("regular", expression, key(7, "k"), options...))
	e.start(box)
	return box
}

func (e env) schedule() outbox.ScheduleInfo {
	e.Helper()
	list, err := e.box().Schedules(e.ctx)
	require.NoError(e, err)
	require.Len(e, list, 1)
	return list[0]
}

// ticks returns those of the waiting jobs, which must all differ.
func (e env) ticks(s spec) (ticks []time.Time) {
	e.Helper()
	pending, err := outboxtest.Pending(e.ctx, outbox.Define(e.box(), s), outbox.NoTx)
	require.NoError(e, err)
	for _, j := range pending {
		tick, err := time.Parse(time.RFC3339Nano, j.Metadata[outbox.MetadataTick])
		require.NoError(e, err)
		require.NotContains(e, ticks, tick)
		ticks = append(ticks, tick)
	}
	return ticks
}

func TestEachTickAddsOneJobOverManyProcesses(t *testing.T) {
	each(t, func(e env) {
		s := keyed
		s.JobID, s.Priority = func(task) string { return "always the same" }, 4
		for range 4 {
			e.scheduler(s, "@every 100ms")
		}
		until(e, true, func() bool { return len(e.ticks(s)) >= 10 })
		for _, tick := range e.ticks(s) {
			assert.Zero(e, tick.UnixMicro()%100_000)
		}
		info := e.job(e.schedule().LastJob)
		assert.Equal(e, []any{"regular", outbox.Priority(4), []string{"k"}}, []any{info.Metadata[outbox.MetadataSchedule], info.Priority, info.MutexKeys})
		assert.NotContains(e, e.log.String(), "cannot")
	})
}

func TestAScheduleFiresThoughProcessesRestartMoreOftenThanItsPeriod(t *testing.T) {
	each(t, func(e env) {
		until(e, true, func() bool {
			require.NoError(e, e.scheduler(plain, "@every 500ms").Close(e.ctx))
			return len(e.ticks(plain)) >= 3
		})
	})
}

func TestOneMissedTickRunsAfterDowntime(t *testing.T) {
	each(t, func(e env) {
		const expression, year = "30 2 29 Feb *", 365 * 24 * time.Hour
		berlin := outbox.WithTimeZone("Europe/Berlin")
		require.NoError(e, e.scheduler(plain, expression, berlin).Close(e.ctx))
		before := e.schedule()
		assert.Equal(e, outbox.ScheduleInfo{
			JobName: "plain", Name: "regular", Expression: "30 2 29 FEB *", TimeZone: "Europe/Berlin", NextAt: before.NextAt,
		}, before)
		assert.Equal(e, "02-29 01:30", before.NextAt.UTC().Format("01-02 15:04"))

		require.NoError(e, outboxtest.Advance(e.ctx, e.box(), 30*year))
		require.NoError(e, e.scheduler(plain, expression, berlin, outbox.WithoutCatchUp()).Close(e.ctx))
		assert.Equal(e, before, e.schedule())

		require.NoError(e, outboxtest.Advance(e.ctx, e.box(), 30*year))
		e.scheduler(plain, expression, berlin)
		e.scheduler(plain, expression, berlin)
		assert.Len(e, e.ticks(plain), 1)
		after := e.schedule()
		assert.Equal(e, []any{before.NextAt, before.NextAt.Add(-30 * year), true}, []any{after.NextAt, after.LastAt, after.Active})
	})
}

func TestTheLatestExpressionHoldsInARollingDeploy(t *testing.T) {
	each(t, func(e env) {
		const old, changed = "@every 100ms", "0 0 29 2 *"
		expression := func() string { return e.schedule().Expression }
		first := e.scheduler(plain, old)
		e.scheduleOn(e.box(outbox.WithWorkerTTL(2*ttl)), plain, changed)
		until(e, changed, expression)
		ticks := e.ticks(plain)
		time.Sleep(moment) // in which the first would tick
		assert.Equal(e, ticks, e.ticks(plain))
		assert.Equal(e, changed, expression())

		// An old process that comes back has its way only while it lives.
		require.NoError(e, first.Close(e.ctx))
		straggler := e.scheduler(plain, old)
		until(e, true, func() bool { return len(e.ticks(plain)) > len(ticks) })
		require.NoError(e, straggler.Close(e.ctx))
		until(e, changed, expression)
	})
}

func TestASchedulesTickCountsOnceWhenItsReplyIsLost(t *testing.T) {
	each(t, func(e env) {
		far, p := e.proxied()
		box := far.scheduler(plain, "0 0 29 2 *")
		sprung, deliver := p.trap(e, "UPDATE holdfast_schedules")
		require.NoError(e, outboxtest.Advance(e.ctx, e.box(), 9*365*24*time.Hour))
		receive(e, sprung)
		deliver()
		e.untilCount("holdfast_jobs", 1)
		e.drain(box, 0, 0)
		assert.Len(e, e.ticks(plain), 1)
	}, servers...)
}

func TestSchedulesCanBeAddedLateAndForgotten(t *testing.T) {
	each(t, func(e env) {
		box := e.box(noPoll, noSweep)
		d := outbox.Define(box, plain)
		ran := record(d)
		e.start(box)
		require.NoError(e, d.Schedule("late", "@every 100ms", key(3)))
		assert.Equal(e, 3, receive(e, ran).Payload.N)
		assert.ErrorContains(e, d.Schedule("late", "@daily", task{}), "there is one of that name already")
		assert.ErrorContains(e, d.Schedule("", "@daily", task{}), "its name is empty")
		assert.ErrorContains(e, d.Schedule("never", "0 0 30 2 *", task{}), `job "plain": schedule "never": the expression "0 0 30 2 *": it can never fire`)

		require.NoError(e, box.Close(e.ctx))
		assert.False(e, e.schedule().Active)
		require.NoError(e, box.ForgetSchedule(e.ctx, "plain", "late"))
		assert.ErrorIs(e, box.ForgetSchedule(e.ctx, "plain", "late"), outbox.ErrNotFound)
	})
}
