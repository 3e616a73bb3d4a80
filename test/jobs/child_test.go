package jobs_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/bridge"
	"github.com/holdfast/holdfast/internal/database"
	"github.com/holdfast/holdfast/internal/store"
	"github.com/holdfast/holdfast/internal/testserver"
	"github.com/holdfast/holdfast/outbox"
)

// spawn starts a child process, with a role, the database and one more argument.
func (e env) spawn(role, argument string) *testserver.Child {
	return testserver.Spawn(e.T, strings.Join([]string{role, e.URL, argument}, "\n"))
}

// actor is the child's side.
type actor struct {
	db       *database.Database
	argument string
}

func playRole(description string) {
	parts := strings.Split(description, "\n")
	ctx := context.Background()
	db, err := database.Open(ctx, parts[1])
	if err == nil {
		a := actor{db, parts[2]}
		err = map[string]func(context.Context) error{
			"hang": a.hang, "limited": a.hangLimited, "spin": a.spin, "die": a.die, "late": a.late, "dawdle": a.dawdle,
		}[parts[0]](ctx)
	}
	if err != nil {
		log.Fatal(err)
	}
}

// work runs a worker, whose TTL is the argument, until it is killed.
func (a actor) work(ctx context.Context, s spec, handle func(context.Context, *job) error) error {
	options := []outbox.Option{outbox.WithLogger(slog.New(slog.DiscardHandler))}
	if d, err := time.ParseDuration(a.argument); err == nil {
		options = append(options, outbox.WithWorkerTTL(d))
	}
	box := outbox.New(a.db.Store(store.DefaultPrefix), options...)
	outbox.Define(box, outbox.Spec[outbox.Failure[task]]{Name: "refund"})
	outbox.Define(box, s).Handle(handle)
	if err := box.Start(ctx); err != nil {
		return err
	}
	time.Sleep(10 * patience)
	return nil
}

// hang runs each job until it is told to go on, and says how its context stands.
func (a actor) hang(ctx context.Context) error {
	return a.work(ctx, keyed, func(ctx context.Context, j *job) error {
		fmt.Println("running", j.Payload.N)
		_, _ = fmt.Scanln()
		select {
		case <-ctx.Done():
			fmt.Println("interrupted")
		case <-time.After(moment):
			fmt.Println("finished")
		}
		return nil
	})
}

// spin asks its context without a break, and says whether that was ever live after a pause.
func (a actor) spin(ctx context.Context) error {
	runtime.GOMAXPROCS(1) // so that timers wait their turn
	return a.work(ctx, keyed, func(ctx context.Context, _ *job) error {
		last, fooled := time.Now(), false
		fmt.Println("running")
		for now := last; ctx.Err() == nil; last, now = now, time.Now() {
			fooled = fooled || now.Sub(last) > ttl
		}
		fmt.Println("fooled:", fooled)
		return nil
	})
}

// die is killed by the job with the text "poison", and so are the slower jobs beside it.
func (a actor) die(ctx context.Context) error {
	return a.work(ctx, spec{Name: "plain", MaxAttempts: 1, OnFailure: "refund"}, func(_ context.Context, j *job) error {
		if j.Payload.Text == "poison" {
			time.Sleep(moment / 3)
			fmt.Println("dying")
			os.Exit(1)
		}
		time.Sleep(moment)
		return nil
	})
}

// leaseTTL is that of the lease that a child is paused with.
const leaseTTL = time.Second

// withdraw takes the account's lock on the Redis in the argument, and books a withdrawal and its job.
func (a actor) withdraw(ctx context.Context, before, inside func()) error {
	f, err := holdfast.Open(ctx, a.argument)
	if err != nil {
		return err
	}
	lease, err := f.Mutex("account").Lock(ctx, holdfast.WithTTL(leaseTTL))
	if err != nil {
		return err
	}
	before()
	switch err := book(ctx, a.db, lease, "child", inside, bridge.WithIdleTimeout(2*time.Second)); {
	case errors.Is(err, bridge.ErrStale):
		fmt.Println("stale")
	case err != nil:
		fmt.Println("failed")
	default:
		fmt.Println("committed")
	}
	return nil
}

func awaitParent() {
	fmt.Println("waiting")
	_, _ = fmt.Scanln()
}

// late waits between taking the lock and beginning its transaction.
func (a actor) late(ctx context.Context) error { return a.withdraw(ctx, awaitParent, func() {}) }

// dawdle waits inside its transaction.
func (a actor) dawdle(ctx context.Context) error { return a.withdraw(ctx, func() {}, awaitParent) }
