//go:build unix

package supervise

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

var passedOn = []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2}

// guardFlag, as the first argument, makes this program a guard.
const guardFlag = "--guard-of"

func now() time.Duration {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &t) // every Unix has that clock
	return time.Duration(t.Nano())
}

// GuardIfAsked must come first in main. In a guard's process it does not return.
func GuardIfAsked() {
	if len(os.Args) < 3 || os.Args[1] != guardFlag {
		return
	}
	_, _ = Signals() // those for the command come as orders
	syscall.CloseOnExec(3)
	syscall.CloseOnExec(4)
	guard(os.Args[2:], nil, os.NewFile(3, "orders"), os.NewFile(4, "report"))
	os.Exit(0)
}

func startGuard(c Command) (orders io.WriteCloser, report io.Reader, wait func() error, err error) {
	program, programErr := self()
	theirOrders, ourOrders, ordersErr := os.Pipe()
	ourReport, theirReport, reportErr := os.Pipe()
	defer theirOrders.Close()
	defer theirReport.Close()
	if err := errors.Join(programErr, ordersErr, reportErr, adoptOrphans()); err != nil {
		return nil, nil, nil, err
	}
	cmd := exec.Command(program, append([]string{guardFlag}, c.Args...)...)
	cmd.Args[0], cmd.Env = os.Args[0], append(os.Environ(), c.Env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = os.Stdin, os.Stdout, os.Stderr, []*os.File{theirOrders, theirReport}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of reach of what stops or kills our group
	wait = func() error {
		defer ourReport.Close()
		err := cmd.Wait()
		if err != nil {
			new(family).killAll() // its orphans are ours now
		}
		return err
	}
	return ourOrders, ourReport, wait, cmd.Start()
}

// family is a command and all that it has started.
type family struct {
	command  int
	group    int      // its own process group, or 0
	terminal *os.File // if it shares the caller's group
}

// startFamily gives the command a process group of its own, unless there is a
// terminal. Then it joins the caller's, so that it can read there and be suspended.
func startFamily(cmd *exec.Cmd) (f *family, err error) {
	f, cmd.SysProcAttr = new(family), &syscall.SysProcAttr{Setpgid: true}
	dieWithParent(cmd.SysProcAttr)
	if f.terminal, _ = os.Open("/dev/tty"); f.terminal != nil {
		cmd.SysProcAttr.Pgid, err = syscall.Getpgid(os.Getppid())
	}
	if err = errors.Join(err, adoptOrphans()); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, err
	}
	if f.command = cmd.Process.Pid; f.terminal == nil {
		f.group = f.command
	}
	return f, nil
}

// wait returns the command's exit code, and meanwhile buries the orphans that end.
func (f *family) wait() int {
	for {
		var status syscall.WaitStatus
		switch pid, _ := syscall.Wait4(-1, &status, 0, nil); {
		case pid != f.command:
		case status.Signaled():
			return 128 + int(status.Signal())
		default:
			return status.ExitStatus()
		}
	}
}

// pass sends a signal where a terminal would, if it is one to end, and otherwise to the command alone.
func (f *family) pass(s syscall.Signal) {
	switch {
	case (s == syscall.SIGINT || s == syscall.SIGQUIT) && f.inForeground(): // the terminal has sent it already
	case Ends(s) && s != syscall.SIGHUP:
		f.signalAll(s)
	default:
		_ = syscall.Kill(f.command, s)
	}
}

func (f *family) inForeground() bool {
	if f.terminal == nil {
		return false
	}
	foreground, err := unix.IoctlGetInt(int(f.terminal.Fd()), unix.TIOCGPGRP)
	group, _ := syscall.Getpgid(f.command)
	return err == nil && foreground == group
}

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
