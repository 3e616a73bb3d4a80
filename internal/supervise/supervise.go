// Package supervise runs a command for no longer than a lease lasts.
//
// The command is the child of a guard, which this process keeps telling when the lease
// runs out. Where it can be, the guard is a process of its own, so that it also stops
// the command when this one is killed or paused.
package supervise

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// The exit codes that shells give a command that did not start.
const (
	cannotRun = 126
	notFound  = 127
)

// Lease is what a command runs under.
type Lease interface {
	Context() context.Context
	TimeLeft() time.Duration
}

// Command is a program with this process's standard streams.
type Command struct {
	Args []string
	Env  []string // beside this process's
	// TTL is the lease's. The command gets SIGTERM when a quarter of that is left, and SIGKILL at a tenth.
	TTL time.Duration
}

// Result says how a command has ended.
type Result struct {
	Code    int            // as a shell would give it
	Signal  syscall.Signal // that killed it, or 0
	Stopped bool           // because of the lease
	Failure string         // why it did not start
}

// order is a message to the guard. Its times are on the clock of now, which all processes share.
type order struct {
	Term, Kill time.Duration  // when to send those signals, unless a later order says otherwise
	Signal     syscall.Signal // or else one to pass on
}

// Signals catches those that Run passes on, until stop is called.
func Signals() (signals <-chan os.Signal, stop func()) {
	caught := make(chan os.Signal, 16)
	for _, s := range passedOn {
		if s != syscall.SIGHUP || !signal.Ignored(s) { // or the command would lose what nohup gave it
			signal.Notify(caught, s)
		}
	}
	return caught, func() { signal.Stop(caught) }
}

// Ends reports whether a signal asks a process to end.
func Ends(s os.Signal) bool {
	return s == syscall.SIGINT || s == syscall.SIGTERM || s == syscall.SIGQUIT || s == syscall.SIGHUP
}

// Run runs the command until it ends, or has been stopped with all its children.
func (c Command) Run(lease Lease, signals <-chan os.Signal) (Result, error) {
	orders, report, wait, err := startGuard(c)
	if err != nil {
		return Result{}, err
	}
	defer orders.Close()
	var result Result
	ended := make(chan error, 1)
	go func() { ended <- errors.Join(json.NewDecoder(report).Decode(&result), wait()) }()

	ticker := time.NewTicker(c.TTL / 20)
	defer ticker.Stop()
	for next, lost := c.deadlines(lease), lease.Context().Done(); ; {
		_ = json.NewEncoder(orders).Encode(next) // a guard that has gone shows in its report
		select {
		case <-ticker.C:
			next = c.deadlines(lease)
		case <-lost:
			next, lost = order{}, nil
		case s := <-signals:
			next.Signal, _ = s.(syscall.Signal)
		case err := <-ended:
			if errors.Is(err, io.EOF) {
				err = errors.New("the process that guards the command was killed, and the command with it")
			}
			return result, err
		}
	}
}

func (c Command) deadlines(lease Lease) order {
	end := now() // first, in case this process is paused between the two
	end += lease.TimeLeft()
	return order{Term: end - c.TTL/4, Kill: end - c.TTL/10}
}
