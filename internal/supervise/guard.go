package supervise

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"
)

// strayGrace is how long what a command leaves behind has to end, if the command was asked to end or was killed.
const strayGrace = 2 * time.Second

// guard runs a command as its orders say, and reports the result. The end of the orders is one to kill.
func guard(args, env []string, orders io.Reader, report io.WriteCloser) {
	defer report.Close()
	runtime.LockOSThread() // the kernel ties the command's life to the thread that started it
	heard := make(chan order)
	go func() {
		defer close(heard)
		for decoder := json.NewDecoder(orders); ; {
			var next order
			if decoder.Decode(&next) != nil {
				return
			}
			heard <- next
		}
	}()
	_ = json.NewEncoder(report).Encode(attend(args, env, heard)) // nobody may be left to read it
}

func attend(args, env []string, orders <-chan order) Result {
	first := <-orders
	if first.Term <= now() {
		return Result{Stopped: true}
	}
	start := func(args []string) (*family, error) {
		cmd := exec.Command(args[0], args[1:]...) //nolint:gosec // running it is the point
		cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.Env = os.Stdin, os.Stdout, os.Stderr, append(os.Environ(), env...)
		return startFamily(cmd)
	}
	f, err := start(args)
	if errors.Is(err, syscall.ENOEXEC) { // a script without #!, which a shell would run
		f, err = start(append([]string{"sh", "-c", `"$0" "$@"`}, args...))
	}
	switch {
	case errors.Is(err, exec.ErrNotFound) && strings.Contains(args[0], " "):
		return Result{Code: notFound, Failure: err.Error() + "; to run a line of shell, put sh -c before it"}
	case errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist):
		return Result{Code: notFound, Failure: err.Error()}
	case err != nil:
		return Result{Code: cannotRun, Failure: err.Error()}
	}
	w := watch{family: f, plan: first, orders: orders}
	return w.run()
}

// watch is a guard's state while the command, or what it has left behind, runs.
type watch struct {
	family *family
	orders <-chan order
	plan   order
	asked  bool // a signal has asked the command to end
	result Result
}

func (w *watch) run() Result {
	exited := make(chan Result, 1)
	go func() { exited <- w.family.wait() }()
	for running := true; running; {
		select {
		case exit := <-exited:
			w.result.Code, w.result.Signal, running = exit.Code, exit.Signal, false
		case next, open := <-w.orders:
			w.obey(next, open)
		case <-w.enforce():
		}
	}
	if w.asked = w.asked || w.result.Signal != 0 || w.family.interrupted(); w.asked && !w.result.Stopped {
		w.family.signalAll(syscall.SIGTERM)
	}
	for until := now() + strayGrace; (w.asked || w.result.Stopped) && w.family.alive(); w.enforce() {
		select {
		case next, open := <-w.orders:
			w.obey(next, open)
		case <-time.After(10 * time.Millisecond):
		}
		if now() > until {
			w.family.killAll()
		}
	}
	return w.result
}

func (w *watch) obey(next order, open bool) {
	if !open {
		w.orders = nil
	}
	switch {
	case next.Signal != 0:
		w.pass(next.Signal)
	case w.result.Stopped:
		w.plan.Kill = min(w.plan.Kill, next.Kill) // a command that has begun to stop gets no reprieve
	default:
		w.plan = next
	}
}

// pass sends a signal where a terminal would, if it is one to end, and otherwise to the command alone.
func (w *watch) pass(s syscall.Signal) {
	if !Ends(s) || s == syscall.SIGHUP { // which also means "reload"
		w.family.signal(s)
		return
	}
	if w.asked = true; s == syscall.SIGTERM || !w.family.interrupted() {
		w.family.signalAll(s)
	}
}

// enforce sends the signals that are due, and returns when to look again.
func (w *watch) enforce() <-chan time.Time {
	switch t := now(); {
	case t >= w.plan.Kill:
		w.result.Stopped = true
		w.family.killAll()
		return nil
	case t < w.plan.Term:
		return time.After(w.plan.Term - t)
	case !w.result.Stopped:
		w.result.Stopped = true
		w.family.signalAll(syscall.SIGTERM)
	}
	return time.After(w.plan.Kill - now())
}
