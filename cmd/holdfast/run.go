package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/internal/supervise"
	"github.com/holdfast/holdfast/internal/terminal"
)

// The exit codes of run that are not its command's.
const (
	exitBusy   = 75
	exitLost   = 76
	exitFailed = 125
)

// runner is the run command.
type runner struct {
	*app
	mutex, semaphore string
	size, permits    int
	priority, owner  string
	wait, ttl        time.Duration
	try, quiet       bool
}

func (a *app) runCommand() *cobra.Command {
	r := &runner{app: a, ttl: 15 * time.Second}
	command := &cobra.Command{
		Use:   "run (--mutex NAME | --semaphore NAME --size N) [flags] -- COMMAND...",
		Short: "Run a command while holding a lock",
		Long: `Run waits for a lock, runs the command, and releases the lock. The command finds the lease's
fencing token in HOLDFAST_TOKEN. If the lease is lost, the command and its children are stopped.

The exit code is the command's, or else 75 if the lock was busy, 76 if the lease was lost, 125 if
holdfast itself failed, and 126 or 127 if the command could not be run or found.`,
		Example: `  holdfast run --mutex deploy -- ./deploy.sh production
  holdfast run --mutex nightly-report --try -- ./report
  holdfast run --semaphore backups --size 3 --wait 1h -- ./backup`,
		Args: arguments(1, math.MaxInt),
		RunE: r.run,
	}
	flags := command.Flags()
	flags.SetInterspersed(false) // what follows the command's name is the command's
	flags.StringVar(&r.mutex, "mutex", "", "the `NAME` of a mutex")
	flags.StringVar(&r.semaphore, "semaphore", "", "the `NAME` of a semaphore")
	flags.IntVar(&r.size, "size", 0, "the semaphore has `N` permits")
	flags.IntVar(&r.permits, "permits", 1, "take `N` of them")
	flags.Var(timeFlag{&r.wait}, "wait", "give up after `TIME`, such as 30s (default: wait for ever)")
	flags.BoolVar(&r.try, "try", false, "give up at once if the lock is busy")
	flags.StringVar(&r.priority, "priority", "normal", "the `RANK` among waiters: high, normal, low or a number")
	flags.Var(timeFlag{&r.ttl}, "ttl", "the `TIME` for which the lease outlasts a crash or an outage")
	flags.StringVar(&r.owner, "owner", "", "the `LABEL` that others see (default: host and process id)")
	flags.BoolVarP(&r.quiet, "quiet", "q", false, "do not say that the lock is busy")
	command.MarkFlagsOneRequired("mutex", "semaphore")
	command.MarkFlagsRequiredTogether("semaphore", "size")
	for _, pair := range [][]string{{"mutex", "semaphore"}, {"mutex", "permits"}, {"try", "wait"}} {
		command.MarkFlagsMutuallyExclusive(pair...)
	}
	suggest(command, "priority", "high", "normal", "low")
	return command
}

func (r *runner) run(command *cobra.Command, args []string) error {
	r.try = r.try || (command.Flags().Changed("wait") && r.wait == 0)
	options, err := r.options()
	if err != nil {
		return err
	}
	signals, stop := supervise.Signals()
	defer stop()
	ctx, interrupted := untilSignal(context.WithoutCancel(command.Context()), signals)
	var lease *holdfast.Lease
	f, err := r.openLocks(ctx)
	if err == nil {
		defer f.Close()
		lease, err = r.acquire(ctx, f, options)
	}
	if err == nil {
		defer lease.Release(ctx)
	}
	if s := interrupted(); s != 0 {
		return &exitError{code: 128 + int(s)}
	}
	if err != nil {
		return r.refusal(err)
	}

	env := []string{"HOLDFAST_TOKEN=" + number(lease.Token()), "HOLDFAST_LEASE=" + lease.ID()}
	result, err := supervise.Command{Args: args, Env: env, TTL: r.ttl}.Run(lease, signals)
	if err != nil {
		return err
	}
	return outcome(result, lease)
}

func (r *runner) options() ([]holdfast.Option, error) {
	rank := strings.ToLower(strings.TrimSpace(r.priority))
	priority, named := map[string]holdfast.Priority{"high": holdfast.High, "normal": holdfast.Normal, "low": holdfast.Low}[rank]
	n, err := strconv.Atoi(rank)
	switch {
	case !named && err != nil:
		return nil, fmt.Errorf("the priority is %q, but must be high, normal, low or a whole number", r.priority)
	case r.ttl < time.Second:
		return nil, fmt.Errorf("a TTL of %v leaves no time to stop the command; the least is 1s", r.ttl)
	}
	return []holdfast.Option{
		holdfast.WithPriority(priority + holdfast.Priority(n)), holdfast.WithTTL(r.ttl), holdfast.WithOwner(r.owner), holdfast.WithWait(r.wait),
	}, nil
}

// untilSignal returns a context that ends with a signal to end. The function stops looking, and returns that signal or 0.
func untilSignal(ctx context.Context, signals <-chan os.Signal) (context.Context, func() syscall.Signal) {
	ctx, cancel := context.WithCancel(ctx)
	caught := make(chan syscall.Signal, 1)
	go func() {
		defer close(caught)
		for ctx.Err() == nil {
			select {
			case s := <-signals:
				if number, _ := s.(syscall.Signal); supervise.Ends(s) {
					caught <- number
					cancel()
				}
			case <-ctx.Done():
			}
		}
	}()
	return ctx, func() syscall.Signal { cancel(); return <-caught }
}

// acquire tries first, to learn whom it has to wait for.
func (r *runner) acquire(ctx context.Context, f *holdfast.Factory, options []holdfast.Option) (*holdfast.Lease, error) {
	take := func(wait bool) (*holdfast.Lease, error) {
		switch {
		case r.semaphore == "" && wait:
			return f.Mutex(r.mutex).Lock(ctx, options...)
		case r.semaphore == "":
			return f.Mutex(r.mutex).TryLock(ctx, options...)
		case wait:
			return f.Semaphore(r.semaphore, r.size).Acquire(ctx, r.permits, options...)
		}
		return f.Semaphore(r.semaphore, r.size).TryAcquire(ctx, r.permits, options...)
	}
	lease, err := take(false)
	busy, isBusy := errors.AsType[*holdfast.BusyError](err)
	switch {
	case r.try || (!isBusy && !errors.Is(err, holdfast.ErrUnavailable)):
		return lease, err
	case r.quiet:
	case isBusy:
		r.note(fmt.Sprintf("holdfast: waiting for %s, which is held by %s", terminal.Text(busy.Name), terminal.Text(busy.Owner)))
	default:
		r.note("holdfast: waiting, as " + explain(err))
	}
	return take(true)
}

func (r *runner) refusal(err error) error {
	busy, isBusy := errors.AsType[*holdfast.BusyError](err)
	switch {
	case !isBusy || errors.Is(err, holdfast.ErrUnavailable):
		return err
	case r.quiet:
		return &exitError{code: exitBusy}
	case r.try:
		return &exitError{exitBusy, busy}
	}
	return &exitError{exitBusy, fmt.Errorf("gave up after %v: %w", r.wait, busy)}
}

// outcome releases the lease, and says how run ends. A release that merely fails changes nothing, as the lease expires.
func outcome(result supervise.Result, lease *holdfast.Lease) error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	loss := lease.Release(ctx)
	if !errors.Is(loss, holdfast.ErrLost) {
		loss = nil
	}
	switch {
	case result.Failure != "":
		return &exitError{result.Code, errors.New(result.Failure)}
	case result.Stopped:
		return &exitError{exitLost, fmt.Errorf("stopped the command: %w", cmp.Or(loss, errors.New("the lease could not be renewed, and was about to run out")))}
	case loss != nil:
		return &exitError{exitLost, fmt.Errorf("the command ended with exit code %d, but %w", result.Code, loss)}
	}
	return &exitError{code: result.Code}
}
