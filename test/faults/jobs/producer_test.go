//go:build unix

package jobs_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/holdfast/holdfast/outbox"
	"github.com/holdfast/holdfast/test/faults/internal/soak"
)

// An order is the business row of one transaction, whose jobs have the numbers from first_job on.
const createOrders = "CREATE TABLE orders (first_job BIGINT PRIMARY KEY, jobs BIGINT NOT NULL)"

type producer struct {
	*actor
	random      *rand.Rand
	definitions map[string]*outbox.Definition[task]
	next        int64
	lingered    soak.Instant
}

// produce finishes its last transaction before it returns, so that nothing commits later.
func (a *actor) produce(ctx context.Context) error {
	p := producer{actor: a, random: a.Plan.Rand(fmt.Sprint("producer ", a.Serial)), next: a.Serial << 32, definitions: map[string]*outbox.Definition[task]{}}
	for _, name := range []string{plain, keyed, locked} {
		p.definitions[name] = outbox.Define(a.box, a.spec(name))
	}
	for due := soak.Now(); ctx.Err() == nil; time.Sleep(due.Sub(soak.Now())) {
		o := offer{First: p.next, Jobs: 1, Began: soak.Now()}
		if p.chance(40) {
			o.Jobs = 2 + p.random.Int64N(int64(a.Rate/3)) // so that the pause after it is short
		}
		switch err := p.transact(o); {
		case err == nil:
			a.history.Write(record{Process: a.Name, Commit: &o})
		case !errors.Is(err, errChangedMind):
			slog.Warn("cannot enqueue", "error", err)
		}
		// It makes up for a short delay, but not for an outage.
		due = max(due, soak.Now().Add(-time.Second)).Add(time.Duration(o.Jobs) * time.Second / time.Duration(a.Rate))
	}
	return a.box.Close(context.WithoutCancel(ctx))
}

func (p *producer) chance(percent int) bool { return p.random.IntN(100) < percent }

var errChangedMind = errors.New("it rolls back, as planned")

func (p *producer) transact(o offer) error {
	batches := map[string][]task{}
	for range o.Jobs {
		name, t := p.invent(o.Began)
		batches[name] = append(batches[name], t)
	}
	commits, dawdles := p.chance(90), p.chance(10)
	transaction := func(ctx context.Context) error {
		tx, err := p.db.SQL.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		defer tx.Rollback() //nolint:errcheck // the first error says more
		if _, err := tx.ExecContext(ctx, fmt.Sprintf("INSERT INTO orders VALUES (%d, %d)", o.First, o.Jobs)); err != nil {
			return err
		}
		if err := p.enqueue(ctx, outbox.SQLTx(tx), batches); err != nil {
			return err
		}
		p.history.Write(record{Process: p.Name, Offer: &o})
		if dawdles { // so that workers pass its rows by, and faults find it open
			time.Sleep(50 * time.Millisecond)
		}
		if !commits {
			return errChangedMind
		}
		return tx.Commit()
	}

	ctx, cancel := context.WithTimeout(context.Background(), producerTimeout)
	defer cancel()
	if p.chance(50) {
		return outbox.Committing(ctx, transaction)
	}
	return transaction(ctx)
}

// producerTimeout is how long a producer waits for the database.
const producerTimeout = 2 * time.Second

func (p *producer) enqueue(ctx context.Context, tx outbox.Tx, batches map[string][]task) (err error) {
	switch {
	case p.Flaw == forgetsJobs && p.chance(50):
		return nil
	case p.Flaw == enqueuesOutside:
		tx = outbox.NoTx
	}
	for name, tasks := range batches {
		if len(tasks) == 1 {
			_, err = p.definitions[name].Enqueue(ctx, tx, tasks[0])
		} else {
			_, err = p.definitions[name].EnqueueMany(ctx, tx, tasks)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// invent returns the next task, and the name of its job.
func (p *producer) invent(now soak.Instant) (string, task) {
	t := task{N: p.next, Born: now, FailsOnce: p.chance(1)}
	p.next++
	pick := func(kind string, of int) string { return fmt.Sprint(kind, p.random.IntN(of)) }
	brief := 2 * time.Millisecond
	switch roll := p.random.IntN(1000); {
	case now.Sub(p.lingered) > ttl/10:
		// Whatever the rate, each worker has a few jobs that outlast its being taken for dead.
		p.lingered, t.Keys, t.Lingers = now, []string{pick("long", 1000)}, 2*ttl
		if p.chance(25) {
			t.Lock = t.Keys[0]
			return locked, t
		}
	case roll < 15:
		t.Keys, t.Takes = []string{pick("hot", 4)}, brief
	case roll < 20:
		t.Keys, t.Takes = []string{pick("key", 200), pick("hot", 4)}, 10*brief
	case roll < 40:
		t.Keys, t.Takes = []string{pick("key", 200), pick("key", 200), pick("key", 200)}, brief
	case roll < 150:
		t.Keys, t.Takes = []string{pick("key", 200)}, brief
	case roll < 170:
		t.Lock, t.Takes = pick("lock", 20), brief
		return locked, t
	default:
		return plain, t
	}
	return keyed, t
}
