//go:build unix

package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/internal/testserver"
)

// locks is a Redis, and a client of it beside the command.
type locks struct {
	*testing.T
	*testserver.Server
	f *holdfast.Factory
}

// withRedis runs test on the first real Redis, or else on an embedded one.
func withRedis(t *testing.T) locks {
	t.Parallel()
	start := testserver.StartEmbedded
	if programs := testserver.Installed(); len(programs) > 0 {
		start = func() (*testserver.Server, error) { return programs[0].Start() }
	}
	server := testserver.Use(t)(start())
	f, err := holdfast.Open(t.Context(), server.URL())
	require.NoError(t, err)
	t.Cleanup(func() { _ = f.Close() })
	return locks{t, server, f}
}

func (l locks) held(lease *holdfast.Lease, err error) *holdfast.Lease {
	require.NoError(l, err)
	l.Cleanup(func() { _ = lease.Release(l.Context()) })
	return lease
}

func (l locks) status(name string) holdfast.Status {
	_, status, err := l.f.Status(l.Context(), name)
	require.NoError(l, err)
	return status
}

func (l locks) run(script string, flags ...string) *process {
	return launch(l.T, append(append([]string{"run", "--redis", l.URL()}, flags...), "--", "sh", "-c", script)...)
}

func TestRunPassesOnStreamsTokenAndExitCode(t *testing.T) {
	l := withRedis(t)
	p := l.run(`echo $HOLDFAST_TOKEN $HOLDFAST_LEASE; cat; echo oops >&2; exit 7`, "--semaphore", "s", "--size", "3", "--permits", "2", "--owner", "cron")
	said, holder := p.stdout.line(), l.status("s").Holders[0]
	assert.Equal(t, fmt.Sprint(holder.Token, " ", holder.ID), said)
	assert.Equal(t, "cron 2", fmt.Sprint(holder.Owner, " ", holder.Permits))
	_, err := io.WriteString(p.stdin, "input")
	require.NoError(t, err)
	require.NoError(t, p.stdin.Close())
	assert.Equal(t, 7, p.exitCode())
	assert.Equal(t, "input", p.stdout.rest())
	assert.Equal(t, "oops\n", p.stderr.rest())
	assert.Zero(t, l.status("s").Holding)

	for want, args := range map[int][]string{0: {"ls", "-d", "/"}, 127: {"no-such-program"}, 126: {os.DevNull}, 137: {"sh", "-c", "kill -9 $$"}} {
		assert.Equal(t, want, launch(t, append([]string{"run", "--redis", l.URL(), "--mutex", "m"}, args...)...).exitCode(), args)
		assert.Zero(t, l.status("m").Holding)
	}
}

func TestRunIsAsLenientAsAShell(t *testing.T) {
	l, dir := withRedis(t), t.TempDir()
	script := filepath.Join(dir, "script")
	require.NoError(t, os.WriteFile(script, []byte("echo \"$1\" >&3"), 0o700)) //nolint:gosec // it is to be run
	third, err := os.Create(filepath.Join(dir, "third"))                       //nolint:gosec // our own
	require.NoError(t, err)
	defer third.Close()
	cmd := command(t, "run", "--redis", l.URL(), "--mutex", "m", "--", script, "a; b")
	cmd.ExtraFiles = []*os.File{third}
	require.NoError(t, cmd.Run())
	written, err := os.ReadFile(third.Name())
	require.NoError(t, err)
	assert.Equal(t, "a; b\n", string(written))
}

func TestKilledCommandLeavesNoWorkerRunning(t *testing.T) {
	p := withRedis(t).run(`(sleep 20; echo unguarded) & kill -9 $$`, "--mutex", "m")
	assert.Equal(t, 137, p.exitCode())
	assert.Empty(t, p.stdout.rest())
}

func TestRunSaysWhomItWaitsFor(t *testing.T) {
	l := withRedis(t)
	holder := l.held(l.f.Mutex("m").Lock(t.Context(), holdfast.WithOwner("ann\x1b[2J")))
	for _, flag := range []string{"--try", "--wait=0", "--wait=0.2"} {
		p := l.run("echo ran", "--mutex", "m", flag)
		assert.Equal(t, exitBusy, p.exitCode())
		assert.Contains(t, p.stderr.rest(), `held by "ann\x1b[2J"`)
		assert.Empty(t, p.stdout.rest())
	}
	quiet := l.run("echo ran", "--mutex", "m", "--try", "-q")
	assert.Equal(t, exitBusy, quiet.exitCode())
	assert.Empty(t, quiet.stderr.rest())

	var waiters []*process
	for i, priority := range []string{"0", "low", "HIGH"} {
		waiters = append(waiters, l.run("echo $HOLDFAST_TOKEN", "--mutex", "m", "--priority", priority))
		assert.Contains(t, waiters[i].stderr.line(), "waiting for m, which is held by")
	}
	require.Eventually(t, func() bool { return l.status("m").Waiting == 3 }, patience, 10*time.Millisecond)
	waiters[0].signal(syscall.SIGTERM)
	assert.Equal(t, 143, waiters[0].exitCode())
	require.NoError(t, holder.Release(t.Context()))
	assert.Less(t, waiters[2].stdout.line(), waiters[1].stdout.line())
	assert.Empty(t, waiters[0].stdout.rest())
}

func TestRunPassesOnSignals(t *testing.T) {
	l := withRedis(t)
	p := l.run(`trap 'echo usr1' USR1; trap 'echo term; exit 3' TERM; (trap '' TERM; sleep 100) & echo ready; while :; do sleep 0.05; done`, "--mutex", "m")
	assert.Equal(t, "ready", p.stdout.line())
	p.signal(syscall.SIGUSR1)
	assert.Equal(t, "usr1", p.stdout.line())
	p.signal(syscall.SIGTERM)
	assert.Equal(t, 3, p.exitCode())
	assert.Equal(t, "term\n", p.stdout.rest(), "the child that ignores the signal is gone too")
}

// stubborn is a script with children that ignore SIGTERM, on Linux also one that has left its parent and its session.
func stubborn() string {
	script := `trap '' TERM; sleep 100 & trap 'echo term' TERM; echo ready; while :; do sleep 0.05; done`
	if runtime.GOOS == "linux" {
		return `(trap '' TERM; setsid sleep 100 &); ` + script
	}
	return script
}

func TestCommandAndItsChildrenAreGoneBeforeTheNextHolderStarts(t *testing.T) {
	for name, c := range map[string]struct {
		fault func(*testserver.Proxy, *process)
		said  string
		code  int
	}{
		"Redis is silent":     {func(cut *testserver.Proxy, _ *process) { cut.Set(testserver.Silent) }, "term\n", exitLost},
		"holdfast is paused":  {func(_ *testserver.Proxy, p *process) { p.signal(syscall.SIGSTOP) }, "term\n", exitLost},
		"holdfast is killed":  {func(_ *testserver.Proxy, p *process) { p.signal(syscall.SIGKILL) }, "", -1},
		"its group is killed": {func(_ *testserver.Proxy, p *process) { _ = syscall.Kill(-p.Process.Pid, syscall.SIGKILL) }, "", -1},
	} {
		t.Run(name, func(t *testing.T) {
			l := withRedis(t)
			pass := func(*testserver.Link, []byte) bool { return true }
			cut := testserver.NewProxy(t, l.Addr, pass, pass)
			p := l.run(stubborn(), "--mutex", "m", "--ttl", "6s", "--redis", cut.Addr)
			assert.Equal(t, "ready", p.stdout.line())
			children := p.descendants()
			c.fault(cut, p)

			l.held(l.f.Mutex("m").Lock(t.Context()))
			for _, pid := range children {
				assert.False(t, running(pid), pid)
			}
			_ = p.Process.Signal(syscall.SIGCONT)
			assert.Equal(t, c.code, p.exitCode())
			assert.Equal(t, c.said, p.stdout.rest())
		})
	}
}

func TestResetStopsTheCommandAtOnce(t *testing.T) {
	l := withRedis(t)
	p := l.run(stubborn(), "--mutex", "m", "--ttl", "10m")
	assert.Equal(t, "ready", p.stdout.line())
	assert.Equal(t, "Reset m, which had 1 holder.\n", succeed(t, "reset", "m", "--redis", l.URL()))
	assert.Empty(t, p.stdout.rest())
	assert.Equal(t, exitLost, p.exitCode())
	assert.Regexp(t, "stopped the command: .*was reset", p.stderr.rest())
}

func TestRunOutlastsManyTTLs(t *testing.T) {
	l := withRedis(t)
	assert.Zero(t, l.run("sleep 7", "--mutex", "m", "--ttl", "3s").exitCode())
}

func TestRunRefusesWhatWouldGuardNothing(t *testing.T) {
	l := withRedis(t)
	l.held(l.f.Semaphore("s", 2).Acquire(t.Context(), 1))
	run := func(flags ...string) []string { return append(append([]string{"run"}, flags...), "--", "false") }
	refused(t, exitFailed, map[string][]string{
		"which Redis":           run("--mutex", "m"),
		"unavailable":           run("--mutex", "m", "--redis", "redis://:secret@"+deadAddress(t)),
		"name is empty":         run("--mutex", "", "--redis", l.URL()),
		"[mutex semaphore]":     run("--redis", l.URL()),
		"missing [size]":        run("--semaphore", "s"),
		"in use with size 2":    run("--semaphore", "s", "--size", "3", "--redis", l.URL()),
		"high, normal, low":     run("--mutex", "m", "--priority", "urgent"),
		"the least is 1s":       run("--mutex", "m", "--ttl", "100ms"),
		"a time such as":        run("--mutex", "m", "--wait", "soon"),
		"[flags] -- COMMAND...": {"run", "--mutex", "m"},
	})
}
