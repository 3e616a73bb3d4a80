package main

import (
	"bufio"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/testserver"
)

// lockOnce runs the command as a process, asks it for one lock, and ends it with a signal.
func lockOnce(t *testing.T, signal os.Signal, args ...string) (banner, reply string) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows cannot send signals")
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], append([]string{"serve"}, args...)...) //nolint:gosec // this test binary
	cmd.Env = append(os.Environ(), testserver.RoleVariable+"=main")
	cmd.Stderr = os.Stderr
	testserver.DieWithParent(cmd)
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())

	var address string
	for lines := bufio.NewReader(out); address == ""; {
		line, err := lines.ReadString('\n')
		require.NoError(t, err, banner)
		banner += line
		_, address, _ = strings.Cut(strings.TrimSpace(line), "protocol on ")
	}
	require.Regexp(t, `^127\.0\.0\.1:`, address)
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
	require.NoError(t, err)
	defer conn.Close()
	_, err = io.WriteString(conn, `{"OP":"1","eleLock":{"uuid":"u","name":"product","argument":[1],"mode":"E","owner":"ann"}}`)
	require.NoError(t, err)
	answer, err := io.ReadAll(conn)
	require.NoError(t, err)

	require.NoError(t, cmd.Process.Signal(signal))
	require.NoError(t, cmd.Wait())
	return banner, string(answer)
}

func TestServeNeedsNoRedis(t *testing.T) {
	t.Parallel()
	banner, reply := lockOnce(t, os.Interrupt, "--enqueue", "0")
	assert.Contains(t, banner, "not durable")
	assert.JSONEq(t, `{"RC":"0"}`, reply)
}

func TestServeKeepsItsLocksInRedis(t *testing.T) {
	t.Parallel()
	testserver.Each(t, func(t *testing.T, server *testserver.Server) {
		for _, want := range []string{`{"RC":"0"}`, `{"RC":"4","MSG":"Lock already exists!"}`} {
			banner, reply := lockOnce(t, syscall.SIGTERM, "--enqueue", ":0", "--redis", server.URL())
			assert.NotContains(t, banner, "not durable")
			assert.JSONEq(t, want, reply)
		}
	})
}

func TestServeExplainsBadFlagsWithoutAPassword(t *testing.T) {
	stopped := testserver.Use(t)(testserver.StartEmbedded())
	stopped.Stop()
	url := "redis://:secret@" + stopped.Addr
	for want, args := range map[string][]string{
		"listens only when asked": {"--redis", url},
		"unavailable":             {"--enqueue", "0", "--redis", url},
		"is empty":                {"--enqueue", "0", "--redis", ""},
		"takes no arguments":      {"--enqueue", "--redis", url},
		"a port or host:port":     {"--enqueue", url},
	} {
		out, err := execute(t, append([]string{"serve"}, args...)...)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, out, "secret")
	}
}
