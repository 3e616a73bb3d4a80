//go:build unix

package main

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/testserver"
)

// patience bounds every wait for something that must happen.
const patience = 30 * time.Second

// process is the command as a process of its own, without a terminal.
type process struct {
	*exec.Cmd
	t              *testing.T
	stdin          io.WriteCloser
	stdout, stderr output
}

type output struct {
	*bufio.Reader
	t *testing.T
}

func command(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], args...) //nolint:gosec // this test binary
	cmd.Env = append(os.Environ(), testserver.RoleVariable+"=main", "GORACE=atexit_sleep_ms=0")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	testserver.DieWithParent(cmd)
	return cmd
}

func launch(t *testing.T, args ...string) *process {
	p := &process{Cmd: command(t, args...), t: t}
	var err error
	p.stdin, err = p.StdinPipe()
	require.NoError(t, err)
	for to, from := range map[*io.Writer]*output{&p.Stdout: &p.stdout, &p.Stderr: &p.stderr} {
		r, w, err := os.Pipe()
		require.NoError(t, err)
		require.NoError(t, r.SetReadDeadline(time.Now().Add(2*patience)))
		defer w.Close()
		t.Cleanup(func() { _ = r.Close() })
		*to, *from = w, output{bufio.NewReader(r), t}
	}
	require.NoError(t, p.Start())
	t.Cleanup(func() { _, _ = p.Process.Kill(), p.Wait() })
	return p
}

func (p *process) signal(s syscall.Signal) { require.NoError(p.t, p.Process.Signal(s)) }

func (p *process) exitCode() int {
	_ = p.Wait()
	return p.ProcessState.ExitCode()
}

func (o output) line() string {
	o.t.Helper()
	line, err := o.ReadString('\n')
	require.NoError(o.t, err, line)
	return strings.TrimSpace(line)
}

// rest returns once all processes that have the stream have ended.
func (o output) rest() string {
	o.t.Helper()
	text, err := io.ReadAll(o)
	require.NoError(o.t, err)
	return string(text)
}
