// Package testserver starts private Redis servers on loopback, for tests and benchmarks.
package testserver

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/alicebob/miniredis/v2"
)

// Program is an installed server.
type Program struct {
	Name string // such as redis-7.0.15
	Path string
}

var versionLine = regexp.MustCompile(`^(\w+) server v=(\S+)`)

// Installed returns each distinct version of Redis and Valkey on the PATH.
var Installed = sync.OnceValue(func() []Program {
	var programs []Program
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		for _, file := range []string{"redis-server", "valkey-server"} {
			path := filepath.Join(dir, file)
			out, _ := exec.CommandContext(context.Background(), path, "--version").Output() // most paths do not exist
			match := versionLine.FindStringSubmatch(string(out))
			if match == nil {
				continue
			}
			name := strings.ToLower(match[1]) + "-" + match[2]
			if !slices.ContainsFunc(programs, func(p Program) bool { return p.Name == name }) {
				programs = append(programs, Program{Name: name, Path: path})
			}
		}
	}
	return programs
})

// Server is a running server.
type Server struct {
	Addr string
	// Stop ends the server, which loses its data.
	Stop func()
}

// URL returns the server's address as a URL.
func (s *Server) URL() string { return "redis://" + s.Addr }

// StartEmbedded starts a miniredis in this process.
func StartEmbedded() (*Server, error) {
	m, err := miniredis.Run()
	if err != nil {
		return nil, err
	}
	return &Server{Addr: m.Addr(), Stop: m.Close}, nil
}

// Start runs the program on a free port, with extra settings as on its command line.
func (p Program) Start(settings ...string) (server *Server, err error) {
	for range 3 { // another process may take the port first
		var port int
		if port, err = FreePort(); err != nil {
			break
		}
		if server, err = p.StartOn(port, settings...); err == nil {
			break
		}
	}
	return server, err
}

// StartOn is Start on a given port.
func (p Program) StartOn(port int, settings ...string) (*Server, error) {
	dir, err := os.MkdirTemp("", "holdfast-redis-")
	if err != nil {
		return nil, err
	}
	log := &readiness{ready: make(chan struct{})}
	ctx, kill := context.WithCancel(context.Background())
	cmd := exec.CommandContext(ctx, p.Path,
		append([]string{"--bind", "127.0.0.1", "--port", strconv.Itoa(port), "--dir", dir, "--save", ""}, settings...)...)
	cmd.Stdout, cmd.Stderr = log, log
	DieWithParent(cmd)

	exited := make(chan struct{})
	go func() { err = cmd.Run(); close(exited) }()
	stop := func() { kill(); <-exited; _ = os.RemoveAll(dir) }
	select {
	case <-log.ready:
		return &Server{Addr: net.JoinHostPort("127.0.0.1", strconv.Itoa(port)), Stop: stop}, nil
	case <-exited:
	case <-time.After(20 * time.Second):
	}
	stop()
	return nil, fmt.Errorf("%s did not start: %w\n%s", p.Name, err, log.text)
}

// FreePort returns a loopback port on which nothing listens.
func FreePort() (int, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return 0, err
	}
	address, _ := listener.Addr().(*net.TCPAddr)
	return address.Port, listener.Close()
}

// readiness reads a server's log until it says that it is listening.
type readiness struct {
	text  []byte
	seen  bool
	ready chan struct{}
}

func (r *readiness) Write(p []byte) (int, error) {
	if !r.seen {
		r.text = append(r.text, p...)
		if r.seen = bytes.Contains(r.text, []byte("Ready to accept connections")); r.seen {
			close(r.ready)
		}
	}
	return len(p), nil
}
