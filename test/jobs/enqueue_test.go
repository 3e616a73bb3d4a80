package jobs_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/testdb"
	"github.com/holdfast/holdfast/outbox"
	"github.com/holdfast/holdfast/outbox/postgres"
)

func TestAJobExistsIfAndOnlyIfItsTransactionCommits(t *testing.T) {
	each(t, func(e env) {
		box := e.box(outbox.WithPollInterval(20 * time.Millisecond))
		d := outbox.Define(box, plain)
		ran := record(d)
		e.start(box)

		for n, end := range []string{"rollback", "commit"} {
			tx := e.begin()
			result, err := d.Enqueue(e.ctx, outbox.SQLTx(tx), task{N: n}, outbox.WithJobID("same"))
			require.NoError(e, err)
			require.False(e, result.Duplicate)
			silence(e, ran)
			if end == "rollback" {
				require.NoError(e, tx.Rollback())
				continue
			}
			require.NoError(e, tx.Commit())
			j := receive(e, ran)
			assert.WithinDuration(e, time.Now(), j.CreatedAt, patience)
			assert.Equal(e, &job{Payload: task{N: 1}, ID: result.ID, Name: "plain", JobID: "same", Attempt: 1, MaxAttempts: 20, Lag: j.Lag, CreatedAt: j.CreatedAt, DueAt: j.CreatedAt}, j)
		}
		e.untilStats("plain", outbox.Stats{Completed: 1})
	})
}

func TestInTxCommitsOrRollsBack(t *testing.T) {
	each(t, func(e env) {
		box := e.box()
		d := outbox.Define(box, plain)
		ran := record(d)
		enqueueAnd := func(n int, then func() error) error {
			return e.inTx(func(ctx context.Context, tx outbox.Tx) error {
				_, err := d.Enqueue(ctx, tx, task{N: n})
				return errors.Join(err, then())
			})
		}
		require.NoError(e, enqueueAnd(1, func() error { return nil }))
		require.ErrorIs(e, enqueueAnd(2, func() error { return assert.AnError }), assert.AnError)
		require.Panics(e, func() { _ = enqueueAnd(3, func() error { panic("in the transaction") }) })
		e.drain(box, 1, 0)
		assert.Equal(e, []int{1}, numbers(ran))
	})
}

func TestAJobGoesWithItsSavepoint(t *testing.T) {
	each(t, func(e env) {
		box := e.box()
		d := outbox.Define(box, plain)
		ran := record(d)
		require.NoError(e, pgx.BeginFunc(e.ctx, e.db.Pool, func(tx pgx.Tx) error {
			_ = pgx.BeginFunc(e.ctx, tx, func(inner pgx.Tx) error {
				_, err := d.Enqueue(e.ctx, postgres.Tx(inner), task{N: 1})
				require.NoError(e, err)
				return assert.AnError
			})
			_, err := d.Enqueue(e.ctx, postgres.Tx(tx), task{N: 2})
			return err
		}))
		e.drain(box, 1, 0)
		assert.Equal(e, []int{2}, numbers(ran))
	}, testdb.Postgres)
}

func TestEnqueueManyAnswersInOrderAtAnySize(t *testing.T) {
	eachAlone(t, func(e env) {
		if e.Kind == testdb.MySQL || e.Kind == testdb.MariaDB {
			e = e.with("auto_increment_increment=3") // as in a cluster
		}
		box := e.box()
		d := outbox.Define(box, spec{Name: "many", JobID: func(t task) string { return strings.Repeat(fmt.Sprint(t.N), t.N%2) }})
		ran := record(d)
		assert.Empty(e, e.enqueueMany(d))

		payloads := tasks(4500)
		for i := range 6 {
			payloads[i*700].Text = strings.Repeat("x", 1<<20-100)
		}
		results := e.enqueueMany(d, payloads...)
		e.drain(box, len(payloads), 0)
		for range payloads {
			j := receive(e, ran)
			require.Equal(e, outbox.Result{ID: j.ID}, results[j.Payload.N])
			require.Len(e, j.Payload.Text, len(payloads[j.Payload.N].Text))
		}
	})
}

func TestAJobIDIsUniquePerNameUntilRetentionEnds(t *testing.T) {
	each(t, func(e env) {
		box := e.box()
		byText := func(t task) string { return t.Text }
		kept := outbox.Define(box, spec{Name: "kept", JobID: byText})
		brief := outbox.Define(box, spec{Name: "brief", JobID: byText, KeepCompleted: time.Nanosecond})
		kept.Handle(succeed)
		brief.Handle(succeed)

		first := e.enqueue(kept, task{Text: "a"})
		assert.False(e, e.enqueue(brief, task{Text: "a"}).Duplicate, "under another name")
		results := e.enqueueMany(kept, task{Text: "b"}, task{Text: "a"}, task{}, task{Text: "b"}, task{})
		assert.Equal(e, []outbox.Result{
			{ID: results[0].ID}, {ID: first.ID, Duplicate: true}, {ID: results[2].ID}, {ID: results[0].ID, Duplicate: true}, {ID: results[4].ID},
		}, results)
		e.drain(box, 5, 0)
		assert.Equal(e, outbox.Result{ID: first.ID, Duplicate: true}, e.enqueue(kept, task{Text: "a"}), "after it has finished")

		e.start(e.box())
		e.untilStats("brief", outbox.Stats{})
		assert.False(e, e.enqueue(brief, task{Text: "a"}).Duplicate)
		assert.True(e, e.enqueue(kept, task{Text: "a"}).Duplicate)
	})
}

func TestADuplicateFromAnOpenTransactionSpoilsNeither(t *testing.T) {
	each(t, func(e env) {
		d := outbox.Define(e.box(), plain)
		for _, commits := range []bool{true, false} {
			id := outbox.WithJobID(fmt.Sprint(commits))
			first, second := e.begin(), e.begin()
			_, err := second.ExecContext(e.ctx, "SELECT count(*) FROM holdfast_job_ids") // begins MySQL's snapshot
			require.NoError(e, err)
			original, err := d.Enqueue(e.ctx, outbox.SQLTx(first), task{}, id)
			require.NoError(e, err)

			late := make(chan outbox.Result, 1)
			go func() {
				result, err := d.Enqueue(e.ctx, outbox.SQLTx(second), task{}, id)
				assert.NoError(e, errors.Join(err, second.Commit()))
				late <- result
			}()
			silence(e, late)
			if commits {
				require.NoError(e, first.Commit())
				assert.Equal(e, outbox.Result{ID: original.ID, Duplicate: true}, receive(e, late))
			} else {
				require.NoError(e, first.Rollback())
				assert.False(e, receive(e, late).Duplicate)
			}
		}
		assert.Equal(e, outbox.Stats{Due: 2}, e.stats("plain"))
	}, servers...)
}

func TestManyProducersOfTheSameIDsMakeOneJobEach(t *testing.T) {
	each(t, func(e env) {
		d := outbox.Define(e.box(), spec{Name: "plain", JobID: func(t task) string { return fmt.Sprint(t.N) }})
		var producers sync.WaitGroup
		for p := range 4 {
			producers.Go(func() {
				for n := range 20 {
					pair := []task{{N: 2*n + p%2}, {N: 2*n + 1 - p%2}} // in both orders
					_, err := d.EnqueueMany(e.ctx, outbox.NoTx, pair)
					assert.NoError(e, err)
				}
			})
		}
		producers.Wait()
		assert.Equal(e, outbox.Stats{Due: 40}, e.stats("plain"))
	})
}

func TestDelayedJobsStartOnTimeWithoutThePoll(t *testing.T) {
	each(t, func(e env) {
		box := e.box(noPoll)
		d := outbox.Define(box, plain)
		ran := record(d)
		e.start(box)

		began := time.Now()
		e.enqueue(d, task{N: 4}, outbox.WithDelay(1<<63-1))
		e.enqueue(d, task{N: 3}, outbox.WithRunAt(time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)))
		e.enqueue(d, task{N: 2}, outbox.WithRunAt(began.Add(2*time.Second).In(time.FixedZone("far", 13*3600))))
		e.enqueue(d, task{N: 1}, outbox.WithDelay(time.Second))
		e.enqueue(d, task{N: 0}, outbox.WithDelay(-time.Hour))
		for range 3 {
			j := receive(e, ran)
			assert.Greater(e, time.Since(began), time.Duration(j.Payload.N)*time.Second-5*time.Millisecond)
		}
		e.untilStats("plain", outbox.Stats{Completed: 3, Delayed: 2})
	})
}

func TestIDsPassTwoToTheThirtyOne(t *testing.T) {
	each(t, func(e env) {
		box := e.box()
		d := outbox.Define(box, keyed)
		ran := record(d)
		e.enqueue(d, task{})
		e.exec(map[testdb.Kind]string{
			testdb.Postgres: "ALTER TABLE holdfast_jobs ALTER id RESTART 9007199254740993",
			testdb.MySQL:    "ALTER TABLE holdfast_jobs AUTO_INCREMENT = 9007199254740993",
			testdb.MariaDB:  "ALTER TABLE holdfast_jobs AUTO_INCREMENT = 9007199254740993",
			testdb.SQLite:   "UPDATE sqlite_sequence SET seq = 9007199254740992",
		}[e.Kind])
		e.drain(box, 1, 0)
		<-ran
		assert.EqualValues(e, 9007199254740993, e.enqueue(d, key(1, "k"), outbox.WithJobID("x")).ID)
		assert.EqualValues(e, 9007199254740993, e.enqueue(d, key(1, "k"), outbox.WithJobID("x")).ID)
		e.drain(box, 1, 0)
		assert.EqualValues(e, 9007199254740993, receive(e, ran).ID)
	})
}
