//go:build unix

package main

import (
	"io"
	"net"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/testserver"
)

// address returns the one on loopback that a server says it has.
func (p *process) address() string {
	address := regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(p.stdout.line())
	require.NotEmpty(p.t, address)
	return address
}

// lockOnce runs the command as a process, asks it for one lock, and ends it with a signal.
func lockOnce(t *testing.T, signal syscall.Signal, args ...string) (notes, reply string) {
	p := launch(t, append([]string{"serve"}, args...)...)
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", p.address())
	require.NoError(t, err)
	defer conn.Close()
	_, err = io.WriteString(conn, `{"OP":"1","eleLock":{"uuid":"u","name":"product","argument":[1],"mode":"E","owner":"ann"}}`)
	require.NoError(t, err)
	answer, err := io.ReadAll(conn)
	require.NoError(t, err)

	p.signal(signal)
	require.Zero(t, p.exitCode())
	return p.stderr.rest(), string(answer)
}

func TestServeNeedsNoRedis(t *testing.T) {
	t.Parallel()
	notes, reply := lockOnce(t, syscall.SIGINT, "--enqueue", "0")
	assert.Contains(t, notes, "not durable")
	assert.JSONEq(t, `{"RC":"0"}`, reply)
}

func TestServeKeepsItsLocksInRedis(t *testing.T) {
	t.Parallel()
	testserver.Each(t, func(t *testing.T, server *testserver.Server) {
		for _, want := range []string{`{"RC":"0"}`, `{"RC":"4","MSG":"Lock already exists!"}`} {
			notes, reply := lockOnce(t, syscall.SIGTERM, "--enqueue", ":0", "--redis", server.URL())
			assert.NotContains(t, notes, "not durable")
			assert.JSONEq(t, want, reply)
		}
	})
}

func TestServeExplainsBadFlagsWithoutAPassword(t *testing.T) {
	t.Parallel()
	url, live := "redis://:secret@"+deadAddress(t), testserver.Use(t)(testserver.StartEmbedded()).URL()
	refused(t, 1, map[string][]string{
		"listens only when asked": {"serve", "--redis", url},
		"unavailable":             {"serve", "--enqueue", "0", "--redis", url},
		"is empty":                {"serve", "--enqueue", "0", "--redis", ""},
		"takes no arguments":      {"serve", "--enqueue", "--redis", url},
		"a port or host:port":     {"serve", "--enqueue", "me:secret@localhost:1"},
		"nothing to show":         {"serve", "--http", "0"},
		"needs a token":           {"serve", "--http", "0.0.0.0:0", "--redis", live},
		"at least 16 characters":  {"serve", "--http", "0.0.0.0:0", "--redis", live, "--token", "secret"},
	})
}

func request(t *testing.T, method, url string, adjust func(*http.Request)) (int, string) {
	r, err := http.NewRequestWithContext(t.Context(), method, url, nil)
	require.NoError(t, err)
	adjust(r)
	response, err := http.DefaultClient.Do(r)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(body)
}

func TestDashboardIsBehindItsGateAndReadOnlyUnlessAsked(t *testing.T) {
	t.Parallel()
	database := "sqlite:" + filepath.Join(t.TempDir(), "shop.db")
	succeed(t, "migrate", "--database", database)
	login := func(r *http.Request) { r.SetBasicAuth("", "open sesame") }
	for _, actions := range []string{"false", "true"} {
		p := launch(t, "serve", "--http", "0", "--database", database, "--token", "open sesame", "--actions="+actions)
		url := "http://" + p.address() + "/"
		for want, adjust := range map[int]func(*http.Request){
			http.StatusOK: login, http.StatusUnauthorized: func(*http.Request) {},
			http.StatusForbidden: func(r *http.Request) { login(r); r.Host = "evil.example.com" },
		} {
			status, _ := request(t, http.MethodGet, url, adjust)
			assert.Equal(t, want, status)
		}
		request(t, http.MethodPost, url+"?do=pause&name=mail", login)
		assert.Equal(t, actions == "true", strings.Contains(succeed(t, "jobs", "stats", "--database", database), "mail"))
		p.signal(syscall.SIGTERM)
		assert.Zero(t, p.exitCode())
	}
}

func TestDemoKeepsAShopBusyBehindTheDashboard(t *testing.T) {
	t.Parallel()
	p := launch(t, "demo", "--http", "0")
	url := "http://" + p.address() + "/?read="
	for read, want := range map[string]string{"locks": "invoice:", "counts": "charge_card"} {
		assert.Eventually(t, func() bool {
			_, body := request(t, http.MethodGet, url+read, func(*http.Request) {})
			return strings.Contains(body, want)
		}, patience, 100*time.Millisecond, read)
	}
	p.signal(syscall.SIGINT)
	assert.Zero(t, p.exitCode(), p.stderr.rest())
}
