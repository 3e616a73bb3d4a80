// Package enqueue serves object locks to clients of the Node enqueue server. All
// state is in Redis, so any number of servers can come and go.
package enqueue

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/holdfast/holdfast"
)

// limits bounds what clients can make a server hold.
type limits struct {
	connections int
	waiters     int           // fewer than connections, so that the unlock that they wait for gets in
	listings    int           // each has its whole reply in memory
	transfer    time.Duration // to read a request, and again to write its reply
}

var defaultLimits = limits{connections: 4096, waiters: 3072, listings: 4, transfer: 10 * time.Second}

// slots is a counting semaphore.
type slots chan struct{}

func (s slots) take(ctx context.Context) bool {
	if s.tryTake() {
		return true
	}
	select {
	case s <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (s slots) tryTake() bool {
	select {
	case s <- struct{}{}:
		return true
	default:
		return false
	}
}

func (s slots) free() { <-s }

// Server answers enqueue requests with the object locks of one factory.
type Server struct {
	locks                          locks
	log                            *slog.Logger
	transfer                       time.Duration
	connections, waiters, listings slots
}

// NewServer returns a server that borrows f, and logs the failures that no reply can explain.
func NewServer(f *holdfast.Factory, log *slog.Logger) *Server {
	return newServer(f, log, defaultLimits)
}

func newServer(f *holdfast.Factory, log *slog.Logger, l limits) *Server {
	return &Server{
		locks: locks{Factory: f, recent: newRecent()}, log: log, transfer: l.transfer,
		connections: make(slots, l.connections), waiters: make(slots, l.waiters), listings: make(slots, l.listings),
	}
}

// Serve answers requests until ctx ends or the listener is closed. It then closes the
// listener, ends the waits, and returns once the requests under way have their replies.
func (s *Server) Serve(ctx context.Context, listener net.Listener) {
	var handlers sync.WaitGroup
	defer handlers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	handlers.Go(func() { <-ctx.Done(); _ = listener.Close() })

	// At the limit, further clients wait in the kernel's backlog.
	for s.connections.take(ctx) {
		conn := s.accept(ctx, listener)
		if conn == nil {
			s.connections.free()
			return
		}
		handlers.Go(func() {
			defer s.connections.free()
			s.handle(ctx, conn)
		})
	}
}

// accept returns the next connection, or nil once there will be none. It outlasts
// any other error, such as a lack of file descriptors.
func (s *Server) accept(ctx context.Context, listener net.Listener) net.Conn {
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		conn, err := listener.Accept()
		if err == nil {
			return conn
		}
		if errors.Is(err, net.ErrClosed) {
			return nil
		}
		s.log.Error("cannot accept a connection", "error", err, "pause", pause)
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil
		}
	}
}
