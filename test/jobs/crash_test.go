package jobs_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/outbox"
)

func TestAKilledWorkersJobRunsAgainWithin45Seconds(t *testing.T) {
	each(t, func(e env) {
		box := e.box()
		d := outbox.Define(box, keyed)
		calls := e.puppet(d)
		e.enqueueMany(d, tasks(2, "k")...)
		child := e.spawn("hang", "on the defaults")
		child.Expect("running 0")
		e.start(box)
		child.Kill()
		killed := time.Now()

		again := e.expect(calls, 0)
		assert.Less(e, time.Since(killed), 45*time.Second)
		assert.Equal(e, 1, again.Attempt)
		again.end <- nil
		e.expect(calls, 1)
		assert.Equal(e, "1", e.count("holdfast_history WHERE crashes = 1"))
	})
}

func TestOnlyAJobThatCrashesAloneFails(t *testing.T) {
	each(t, func(e env) {
		payloads := tasks(5)
		payloads[2].Text = "poison"
		e.enqueueMany(outbox.Define(e.box(), plain), payloads...)
		for range 3 {
			child := e.spawn("die", ttl.String())
			child.Expect("dying")
			child.Kill()
			e.exec("UPDATE holdfast_workers SET expires_at = 0") // spares the wait
		}
		e.spawn("die", ttl.String())
		e.untilStats("plain", outbox.Stats{Completed: 4, Failed: 1})
		assert.Equal(e, "its worker died 3 times, the last while running nothing else", e.value("SELECT error FROM holdfast_history WHERE outcome = 1"))
		assert.Equal(e, outbox.Stats{Due: 1}, e.stats("refund"))
	})
}

func TestAJobThatHasCrashedTwiceRunsAlone(t *testing.T) {
	each(t, func(e env) {
		box := e.box()
		d := outbox.Define(box, plain)
		calls := e.puppet(d)
		e.enqueue(d, task{N: 0})
		e.start(box)
		before := e.expect(calls, 0)

		tx := e.begin()
		_, err := d.Enqueue(e.ctx, outbox.SQLTx(tx), task{N: 1}, outbox.WithJobID("suspect"))
		require.NoError(e, err)
		_, err = tx.ExecContext(e.ctx, "UPDATE holdfast_jobs SET crashes = 2 WHERE job_id IS NOT NULL")
		require.NoError(e, errors.Join(err, tx.Commit()))
		e.untilStats("plain", outbox.Stats{Running: 2})
		e.enqueue(d, task{N: 2})
		silence(e, calls)

		before.end <- nil
		suspect := e.expect(calls, 1)
		assert.Equal(e, outbox.Stats{Completed: 1, Running: 1, Due: 1}, e.stats("plain"))
		silence(e, calls)
		suspect.end <- outbox.RetryAfter(time.Hour, assert.AnError)
		e.expect(calls, 2)
		e.untilCount("holdfast_jobs WHERE crashes > 0 OR alone", 0)
	})
}

func TestAJobThatCannotBeAloneMakesWayAndRunsLater(t *testing.T) {
	each(t, func(e env) {
		box := e.box(shortTTL, outbox.WithPollInterval(50*time.Millisecond))
		d := outbox.Define(box, plain)
		calls := e.puppet(d)
		e.enqueue(d, task{N: 1}, outbox.WithDelay(time.Hour))
		e.enqueue(d, task{N: 0})
		e.start(box)
		endless := e.expect(calls, 0)
		e.exec("UPDATE holdfast_jobs SET crashes = 2, due_at = 0 WHERE state = 0")
		e.untilStats("plain", outbox.Stats{Running: 2})

		e.enqueue(d, task{N: 2})
		e.expect(calls, 2).end <- nil
		endless.end <- nil
		assert.Equal(e, 1, e.expect(calls, 1).Attempt)
	})
}

func TestRecoveryThatRacesACompletionLeavesEachJobFinishedOnce(t *testing.T) {
	eachAlone(t, func(e env) {
		const jobs = 15
		rescuer := e.box()
		outbox.Define(rescuer, keyed).Handle(succeed)
		for n := range jobs {
			box := e.box(noSweep)
			d := outbox.Define(box, keyed)
			calls := e.puppet(d)
			e.enqueue(d, key(n, "k"))
			e.start(box)
			c := e.expect(calls, n)
			closed := make(chan error, 1)
			go func() { closed <- box.Close(e.ctx) }()
			e.exec("UPDATE holdfast_workers SET expires_at = 0")
			time.AfterFunc(time.Duration(n)*2*time.Millisecond, func() { c.end <- nil })
			_, err := rescuer.Drain(e.ctx)
			require.NoError(e, errors.Join(err, receive(e, closed)))
			assert.Equal(e, outbox.Stats{Completed: n + 1}, e.stats("keyed"))
		}
		assert.Equal(e, "0", e.count("holdfast_keys"))
	})
}
