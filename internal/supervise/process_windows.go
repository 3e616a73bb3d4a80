package supervise

import (
	"io"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"github.com/holdfast/holdfast/internal/mono"
)

var passedOn = []os.Signal{syscall.SIGINT, syscall.SIGTERM}

func now() time.Duration { return time.Duration(mono.Now()) }

// GuardIfAsked does nothing: on Windows the guard is a goroutine.
func GuardIfAsked() {}

// DieOfInterrupt does nothing: no shell on Windows looks for that.
func DieOfInterrupt() {}

func startGuard(c Command) (orders io.WriteCloser, report io.Reader, wait func() error, err error) {
	theirOrders, orders := io.Pipe()
	report, theirReport := io.Pipe()
	go func() {
		defer theirOrders.Close()
		guard(c.Args, c.Env, theirOrders, theirReport)
	}()
	return orders, report, func() error { return nil }, nil
}

// family is a command and all that it has started. Windows has no signals to send it, and its console passes Ctrl-C on.
type family struct{ cmd *exec.Cmd }

func startFamily(cmd *exec.Cmd) (*family, error) { return &family{cmd}, cmd.Start() }

func (f *family) wait() Result {
	_ = f.cmd.Wait() // the exit code tells
	return Result{Code: f.cmd.ProcessState.ExitCode()}
}

func (*family) interrupted() bool { return false }

func (*family) signal(syscall.Signal) {}

func (*family) signalAll(syscall.Signal) bool { return false }

func (*family) alive() bool { return false }

func (f *family) killAll() {
	_ = exec.Command("taskkill", "/F", "/T", "/PID", strconv.Itoa(f.cmd.Process.Pid)).Run() // it may have ended
}
