package enqueue

import (
	"context"
	"io"
	"net"
	"time"
)

// client is one connection, which carries one request.
type client struct {
	net.Conn
	transfer time.Duration
}

// receive reads the request, unless that takes too long or ctx ends.
func (c client) receive(ctx context.Context) (request, error) {
	_ = c.SetReadDeadline(time.Now().Add(c.transfer))
	defer context.AfterFunc(ctx, c.interruptRead)()
	r, err := readRequest(c)
	if err != nil && ctx.Err() != nil {
		err = errShuttingDown
	}
	return r, err
}

func (c client) interruptRead() { _ = c.SetReadDeadline(time.Unix(1, 0)) }

// send writes a whole reply at once, since the Node client parses what one read gives it.
func (c client) send(reply []byte) error {
	_ = c.SetWriteDeadline(time.Now().Add(c.transfer))
	_, err := c.Write(reply)
	return err
}

// watch returns a context that also ends when the client hangs up, and a function that stops watching.
func (c client) watch(ctx context.Context) (context.Context, func()) {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		_ = tcp.SetKeepAliveConfig(net.KeepAliveConfig{Enable: true}) // finds out a host that has vanished
	}
	_ = c.SetReadDeadline(time.Time{})
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer cancel()
		_, _ = io.CopyN(io.Discard, c, maxRequestBytes) // a newline after the request is no hang-up
	}()
	return ctx, func() { c.interruptRead(); <-done }
}

// drain gives the client a moment to hang up first. Closing with input unread
// resets the connection, which can destroy a reply that is on its way.
func (c client) drain() {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		_ = tcp.CloseWrite()
	}
	_ = c.SetReadDeadline(time.Now().Add(time.Second))
	_, _ = io.Copy(io.Discard, c)
}

// abort makes Close reset the connection.
func (c client) abort() {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
}
