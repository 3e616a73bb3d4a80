//go:build unix

package locks_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/bridge"
	"github.com/holdfast/holdfast/internal/database"
	"github.com/holdfast/holdfast/outbox/mysql"
	"github.com/holdfast/holdfast/outbox/postgres"
	"github.com/holdfast/holdfast/test/faults/internal/exclusion"
	"github.com/holdfast/holdfast/test/faults/internal/soak"
)

// transfer is one attempt to move money.
type transfer struct {
	ID, Amount     int64
	Source, Target int
	Outcome        outcome
	Granted, At    soak.Instant
}

type outcome string

const (
	committed outcome = "committed"
	refused   outcome = "refused as stale"
	failed    outcome = "failed" // and may have committed
	frozen    outcome = "frozen" // not an end: its process is stopping itself
)

// A teller that gets one of these signals stops its process at the worst moment of its next transfer.
const (
	freezeBeforeFence = syscall.SIGUSR1
	freezeAfterRead   = syscall.SIGUSR2
)

// bank is a teller's view of the database.
type bank struct {
	*database.Database
	traps map[os.Signal]chan os.Signal
}

func openBank(url string) (*bank, error) {
	db, err := database.Open(context.Background(), url)
	b := &bank{db, map[os.Signal]chan os.Signal{freezeBeforeFence: make(chan os.Signal, 1), freezeAfterRead: make(chan os.Signal, 1)}}
	for trap, sprung := range b.traps {
		signal.Notify(sprung, trap)
	}
	return b, err
}

// transfer reads two balances and writes them back. It locks no row to read, and it never looks
// at its lease, as if it were always paused just after it had. So only the fence keeps it right.
func (w *worker) transfer() {
	order := w.Perm(accounts)
	t := transfer{ID: w.Int64(), Amount: 1 + w.Int64N(1e9), Source: order[0], Target: order[1]}
	asked := soak.Now()
	lease, err := w.locks.LockAll(context.Background(), []string{fmt.Sprint("account:", t.Source), fmt.Sprint("account:", t.Target)})
	if err != nil {
		w.expect(err)
		return
	}
	t.Granted = soak.Now()
	beforeFence, afterRead := w.upTo(longestHold/4), w.upTo(longestHold/4)
	w.hold(exclusion.Claim{Mode: "X"}, asked, lease, func() {
		w.dawdle(t, beforeFence, freezeBeforeFence)
		switch err := w.inTx(lease, func(tx statements) error {
			return t.book(tx, func() { w.dawdle(t, afterRead, freezeAfterRead) })
		}); {
		case err == nil:
			w.report(t, committed)
		case errors.Is(err, bridge.ErrStale):
			w.report(t, refused)
		default:
			w.report(t, failed)
		}
	})
}

func (t transfer) book(tx statements, afterRead func()) error {
	var source, target int64
	query := fmt.Sprintf("SELECT s.balance, t.balance FROM accounts s, accounts t WHERE s.id = %d AND t.id = %d", t.Source, t.Target)
	if err := tx.scan(query, &source, &target); err != nil {
		return err
	}
	afterRead()
	if err := tx.exec(fmt.Sprintf("UPDATE accounts SET balance = CASE id WHEN %d THEN %d ELSE %d END WHERE id IN (%[1]d, %[4]d)",
		t.Source, source-t.Amount, target+t.Amount, t.Target)); err != nil {
		return err
	}
	return tx.exec(fmt.Sprintf("INSERT INTO ledger VALUES (%d, %d, %d, %d)", t.ID, t.Source, t.Target, t.Amount))
}

func (w *worker) report(t transfer, o outcome) {
	t.Outcome, t.At = o, soak.Now()
	w.write(record{Transfer: &t})
}

func (w *worker) dawdle(t transfer, d time.Duration, trap os.Signal) {
	select {
	case <-time.After(d):
	case <-w.bank.traps[trap]:
		woken := make(chan os.Signal, 1)
		signal.Notify(woken, syscall.SIGCONT)
		defer signal.Stop(woken)
		w.report(t, frozen)
		w.expect(syscall.Kill(os.Getpid(), syscall.SIGSTOP))
		<-woken // as the stop may take a moment
	}
}

// statements are a transaction of either driver.
type statements struct {
	exec func(query string) error
	scan func(query string, into ...any) error
}

func (w *worker) inTx(lease *holdfast.Lease, fn func(statements) error) error {
	ctx := context.Background()
	if w.bank.Pool != nil {
		return inTx(ctx, w.Sabotage, postgres.New(w.bank.Pool), lease, func(ctx context.Context, tx pgx.Tx) error {
			return fn(statements{ // each has its numbers in its text, so none is worth preparing
				func(query string) error { _, err := tx.Exec(ctx, query, pgx.QueryExecModeExec); return err },
				func(query string, into ...any) error {
					return tx.QueryRow(ctx, query, pgx.QueryExecModeExec).Scan(into...)
				},
			})
		})
	}
	return inTx(ctx, w.Sabotage, mysql.New(w.bank.SQL), lease, func(ctx context.Context, tx *sql.Tx) error {
		return fn(statements{
			func(query string) error { _, err := tx.ExecContext(ctx, query); return err },
			func(query string, into ...any) error { return tx.QueryRowContext(ctx, query).Scan(into...) },
		})
	})
}

type storeOf[T any] interface {
	bridge.Store[T]
	InTx(context.Context, func(context.Context, T) error) error
}

func inTx[T any](ctx context.Context, s sabotage, store storeOf[T], lease *holdfast.Lease, fn func(context.Context, T) error) error {
	if s == unfenced {
		return store.InTx(ctx, fn)
	}
	return bridge.InTx(ctx, store, lease, fn)
}
