package main

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// descendants returns the processes that write to p's output, but for holdfast's own two.
func (p *process) descendants() (pids []int) {
	ours, err := os.Readlink(fmt.Sprintf("/proc/%d/fd/1", p.Process.Pid))
	require.NoError(p.t, err)
	outputs, _ := filepath.Glob("/proc/[0-9]*/fd/1")
	for _, output := range outputs {
		pid, _ := strconv.Atoi(strings.Split(output, "/")[2])
		line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
		if theirs, _ := os.Readlink(output); theirs == ours && !strings.HasPrefix(string(line), os.Args[0]) {
			pids = append(pids, pid)
		}
	}
	require.GreaterOrEqual(p.t, len(pids), 3)
	return pids
}

func running(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

func TestCommandDoesNotOutliveAFaultOfItsGuard(t *testing.T) {
	for signal, want := range map[syscall.Signal]int{syscall.SIGKILL: exitFailed, syscall.SIGSTOP: exitLost} {
		t.Run(signal.String(), func(t *testing.T) {
			l := withRedis(t)
			p := l.run(`echo $PPID; `+stubborn(), "--mutex", "m")
			guard, err := strconv.Atoi(p.stdout.line())
			require.NoError(t, err)
			assert.Equal(t, "ready", p.stdout.line())
			require.NoError(t, syscall.Kill(guard, signal))
			if signal == syscall.SIGSTOP {
				require.NoError(t, l.f.Reset(t.Context(), "m"))
			}
			assert.Empty(t, p.stdout.rest())
			assert.Equal(t, want, p.exitCode())
		})
	}
}

func TestCommandReadsTheTerminalAndIsInterruptedOnce(t *testing.T) {
	for name, interrupt := range map[string]func(keyboard *os.File, p *os.Process){
		"by Ctrl-C": func(keyboard *os.File, _ *os.Process) { fmt.Fprint(keyboard, "\x03") },
		"by kill":   func(_ *os.File, p *os.Process) { _ = p.Signal(syscall.SIGINT) },
	} {
		t.Run(name, func(t *testing.T) { interruptOnATerminal(t, interrupt) })
	}
}

func interruptOnATerminal(t *testing.T, interrupt func(*os.File, *os.Process)) {
	l := withRedis(t)
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	require.NoError(t, err)
	defer keyboard.Close()
	n, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	require.NoError(t, err)
	require.NoError(t, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	tty, err := os.OpenFile(fmt.Sprint("/dev/pts/", n), os.O_RDWR|syscall.O_NOCTTY, 0)
	require.NoError(t, err)

	cmd := command(t, "run", "--redis", l.URL(), "--mutex", "m", "--", "sh", "-c",
		`n=0; trap 'n=$((n+1))' INT; read name; nohup sleep 100 >/dev/null 2>&1 & echo "hello $name"; echo $!; until [ $n -gt 0 ]; do :; done; sleep 1; exit $n`)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr.Setctty = tty, tty, tty, true
	require.NoError(t, cmd.Start())
	require.NoError(t, tty.Close())
	defer time.AfterFunc(patience, func() { _ = cmd.Process.Kill() }).Stop()
	fmt.Fprintln(keyboard, "ann")
	screen := output{bufio.NewReader(keyboard), t}
	assert.Equal(t, []string{"ann", "hello ann"}, []string{screen.line(), screen.line()})
	child, err := strconv.Atoi(screen.line())
	require.NoError(t, err)
	interrupt(keyboard, cmd.Process)
	_ = cmd.Wait()
	assert.False(t, running(child), "which ignores SIGINT, as a shell's background jobs do")
	assert.Equal(t, 1, cmd.ProcessState.ExitCode())
}
