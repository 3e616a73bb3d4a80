package enqueue

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/holdfast/holdfast"
)

const (
	redisTimeout = 10 * time.Second
	listTimeout  = time.Minute
)

var errShuttingDown = errors.New("the server is shutting down")

// inRedis returns a context for steps that a shutdown or a hang-up must not leave half done.
func inRedis(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), redisTimeout)
}

func (s *Server) handle(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	c := client{Conn: conn, transfer: s.transfer}
	r, err := c.receive(ctx)
	switch {
	case err != nil && r.op == opList:
		s.failListing(c, err)
	case err != nil:
		_ = c.send(failure(err))
		c.drain()
	case r.op == opLock:
		s.lock(ctx, c, r.lock)
	case r.op == opUnlock:
		s.unlock(ctx, c, r.uuid)
	case r.op == opPromote:
		s.promote(ctx, c, r.uuid)
	default:
		s.list(ctx, c, r)
	}
}

func (s *Server) lock(ctx context.Context, c client, r lockRequest) {
	work, cancel := inRedis(ctx)
	held, err := s.locks.try(work, r)
	cancel()
	if busy, ok := errors.AsType[*holdfast.BusyError](err); ok && r.wait > 0 {
		held, err = s.wait(ctx, c, r, busy)
	}
	if c.send(lockReply(err)) != nil && err == nil {
		s.locks.undo(ctx, held)
	}
}

// wait queues a request that was refused as busy, for as long as its client stays.
func (s *Server) wait(ctx context.Context, c client, r lockRequest, busy *holdfast.BusyError) (binding, error) {
	if !s.waiters.tryTake() {
		return binding{}, fmt.Errorf("the server has its limit of %d requests waiting", cap(s.waiters))
	}
	defer s.waiters.free()
	present, stop := c.watch(ctx)
	defer stop()

	held, err := s.locks.wait(present, r)
	switch {
	case err == nil:
		return held, nil
	case ctx.Err() != nil:
		return binding{}, errShuttingDown
	case !errors.Is(err, holdfast.ErrUnavailable) && !errors.Is(err, holdfast.ErrBusy) &&
		(errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled)):
		return binding{}, busy // the wait ended before Redis had named anybody
	}
	return binding{}, err
}

func (s *Server) unlock(ctx context.Context, c client, uuid string) {
	ctx, cancel := inRedis(ctx)
	defer cancel()
	dead, err := s.locks.unlock(ctx, uuid)
	_ = c.send(outcome(err))
	// A binding without a lock is in nobody's way, so the client need not wait for this.
	if dead.id != "" {
		_ = c.Close()
		_ = s.locks.unbind(ctx, dead)
	}
}

func (s *Server) promote(ctx context.Context, c client, uuid string) {
	ctx, cancel := inRedis(ctx)
	defer cancel()
	_ = c.send(promoteReply(s.locks.promote(ctx, uuid)))
}

func (s *Server) list(ctx context.Context, c client, r request) {
	if err := s.sendListing(ctx, c, r); err != nil {
		s.failListing(c, err)
		return
	}
	c.drain()
}

func (s *Server) sendListing(ctx context.Context, c client, r request) error {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	if !s.listings.take(ctx) {
		return ctx.Err()
	}
	defer s.listings.free()
	held, err := s.locks.ListObjects(ctx, r.filter)
	if err != nil {
		return err
	}
	reply, err := listReply(held, time.Now())
	if err != nil {
		return err
	}
	return c.send(reply)
}

// failListing resets the connection, which the Node client reports as RC 3. It would wait for
// ever after an error reply or an orderly close, and an empty list would be a lie.
func (s *Server) failListing(c client, err error) {
	s.log.Error("cannot list locks", "client", c.RemoteAddr(), "error", err)
	c.abort()
}
