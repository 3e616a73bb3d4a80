// Package testserver starts private Redis servers on loopback, for tests and benchmarks.
package testserver

import (
	"context"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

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
func (p Program) Start(settings ...string) (*Server, error) {
	return OnFreePort(func(port int) (*Server, error) { return p.StartOn(port, settings...) })
}

// StartOn is Start on a given port.
func (p Program) StartOn(port int, settings ...string) (*Server, error) {
	dir, err := os.MkdirTemp("", "holdfast-redis-")
	if err != nil {
		return nil, err
	}
	stop, err := Launch(exec.CommandContext(context.Background(), p.Path,
		append([]string{"--bind", "127.0.0.1", "--port", strconv.Itoa(port), "--dir", dir, "--save", ""}, settings...)...),
		"Ready to accept connections", os.Kill)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return &Server{Addr: net.JoinHostPort("127.0.0.1", strconv.Itoa(port)), Stop: func() { stop(); _ = os.RemoveAll(dir) }}, nil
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
