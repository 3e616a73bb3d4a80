//go:build unix

package supervise

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

var passedOn = []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2}

// guardFlag, as the first argument, makes this program a guard. The descriptors of its orders and its report follow.
const guardFlag = "--guard-of"

func now() time.Duration {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &t) // every Unix has that clock
	return time.Duration(t.Nano())
}

// onTerminal reports whether this process has a controlling terminal.
var onTerminal = sync.OnceValue(func() bool {
	terminal, err := os.Open("/dev/tty")
	return err == nil && terminal.Close() == nil
})

// keystrokes has the signals that a guard gets from a terminal, whose process group it then shares.
var keystrokes = make(chan os.Signal, 16)

// GuardIfAsked must come first in main. In a guard's process it does not return.
func GuardIfAsked() {
	if len(os.Args) < 5 || os.Args[1] != guardFlag {
		return
	}
	_, _ = Signals() // those for the command come as orders
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU)
	signal.Notify(keystrokes, syscall.SIGINT, syscall.SIGQUIT)
	pipe := func(argument string) *os.File {
		fd, _ := strconv.Atoi(argument)
		syscall.CloseOnExec(fd)
		return os.NewFile(uintptr(fd), "pipe")
	}
	guard(os.Args[4:], nil, pipe(os.Args[2]), pipe(os.Args[3]))
	os.Exit(0)
}

func startGuard(c Command) (orders io.WriteCloser, report io.Reader, wait func() error, err error) {
	program, programErr := self()
	theirOrders, ourOrders, ordersErr := os.Pipe()
	ourReport, theirReport, reportErr := os.Pipe()
	defer theirOrders.Close()
	defer theirReport.Close()
	err = errors.Join(programErr, ordersErr, reportErr, adoptOrphans())
	args := []string{guardFlag}
	// Inherited under their own numbers, since ExtraFiles would take 3 and 4 from the command.
	for _, pipe := range []*os.File{theirOrders, theirReport} {
		_, flagErr := unix.FcntlInt(pipe.Fd(), unix.F_SETFD, 0)
		args, err = append(args, fmt.Sprint(pipe.Fd())), cmp.Or(err, flagErr)
	}
	if err != nil {
		return nil, nil, nil, err
	}
	cmd := exec.Command(program, append(args, c.Args...)...)
	cmd.Args[0], cmd.Env = os.Args[0], append(os.Environ(), c.Env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.SysProcAttr = groupOfItsOwn() // out of reach of what stops or kills ours
	wait = func() error {
		defer ourReport.Close()
		err := cmd.Wait()
		if err != nil {
			new(family).killAll() // its orphans are ours now
		}
		return err
	}
	return rousing{ourOrders, cmd}, ourReport, wait, cmd.Start()
}

// rousing wakes a guard that has been paused with each order.
type rousing struct {
	io.WriteCloser
	guard *exec.Cmd
}

func (r rousing) Write(order []byte) (int, error) {
	_ = r.guard.Process.Signal(syscall.SIGCONT) // a guard that has gone shows in its report
	return r.WriteCloser.Write(order)
}

// groupOfItsOwn gives a child that, except on a terminal, where it could then neither read nor be suspended.
func groupOfItsOwn() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: !onTerminal()} }

// family is a command and all that it has started.
type family struct{ command int }

func startFamily(cmd *exec.Cmd) (*family, error) {
	cmd.SysProcAttr = groupOfItsOwn()
	dieWithParent(cmd.SysProcAttr)
	if err := adoptOrphans(); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return &family{cmd.Process.Pid}, nil
}

// wait returns how the command has ended, and meanwhile buries the orphans that end.
func (f *family) wait() Result {
	for {
		var status syscall.WaitStatus
		switch pid, _ := syscall.Wait4(-1, &status, 0, nil); {
		case pid != f.command:
		case status.Signaled():
			return Result{Code: 128 + int(status.Signal()), Signal: status.Signal()}
		default:
			return Result{Code: status.ExitStatus()}
		}
	}
}

// interrupted reports, once for each time, whether the terminal has sent the family a signal to end.
func (*family) interrupted() bool {
	if !onTerminal() {
		return false
	}
	select {
	case <-keystrokes:
		return true
	case <-time.After(50 * time.Millisecond): // ours may come a moment after theirs
		return false
	}
}

func (f *family) signal(s syscall.Signal) { _ = syscall.Kill(f.command, s) }

// signalAll reports whether anybody was there to get the signal.
func (f *family) signalAll(s syscall.Signal) (found bool) {
	for _, target := range f.members() {
		found = syscall.Kill(target, s) == nil || found
	}
	return found
}

func (f *family) alive() bool { return f.signalAll(0) }

// killAll goes on until none is left, as they may start others meanwhile.
func (f *family) killAll() {
	for f.signalAll(syscall.SIGKILL) {
		time.Sleep(time.Millisecond)
	}
}

// DieOfInterrupt ends this process by SIGINT if it is on a terminal. Only that stops a shell's loop around it.
func DieOfInterrupt() {
	if onTerminal() {
		signal.Reset(syscall.SIGINT)
		_ = syscall.Kill(os.Getpid(), syscall.SIGINT)
		time.Sleep(time.Second) // unless it is ignored
	}
}
