package enqueue

import (
	"io"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/testserver"
)

func TestBadInputIsExplainedAndTakesNothing(t *testing.T) {
	each(t, func(t *testing.T, s *site) {
		for request, cause := range badRequests {
			conn := s.send(request)
			require.NoError(t, conn.CloseWrite())
			got := s.hear(conn)
			assert.Equal(t, "4", got.RC, cause)
			assert.Contains(t, got.MSG, cause)
		}
		assert.Empty(t, s.list("null", "null"))
	})
}

func TestAClientThatHangsUpLeavesTheQueue(t *testing.T) {
	each(t, func(t *testing.T, s *site) {
		s.expect(granted, lockOf("a", "1", "E", "ann"))
		waiter := s.send(lockOf("b", "1", "E", "bob", waitLong))
		s.awaitProduct("1", 1, 1)
		require.NoError(t, waiter.Close())
		s.awaitProduct("1", 1, 0)
		s.expect(granted, unlockOf("a"))
		s.expect(granted, lockOf("b", "1", "E", "cy"))
	})
}

// faulty is a listener whose first accepts fail, and whose connections cannot be written to while mute is set.
type faulty struct {
	net.Listener
	failures int
	mute     atomic.Bool
}

type muted struct{ net.Conn }

func (muted) Write([]byte) (int, error) { return 0, syscall.EPIPE }

func (f *faulty) Accept() (net.Conn, error) {
	if f.failures > 0 {
		f.failures--
		return nil, syscall.EMFILE
	}
	conn, err := f.Listener.Accept()
	if err == nil && f.mute.Load() {
		conn = muted{conn}
	}
	return conn, err
}

func TestAcceptErrorsPauseTheServerAndAnUndeliveredLockIsReleased(t *testing.T) {
	t.Parallel()
	testserver.Each(t, func(t *testing.T, redis *testserver.Server) {
		listener, began := &faulty{Listener: loopback(t), failures: 6}, time.Now()
		s := startOn(t, redis, listener, defaultLimits)
		s.expect(granted, lockOf("a", "1", "E", "ann"))
		assert.Greater(t, time.Since(began), 300*time.Millisecond)

		listener.mute.Store(true)
		_, err := io.ReadAll(s.send(lockOf("b", "2", "E", "bob")))
		require.NoError(t, err)
		s.awaitProduct("2", 0, 0)
		s.awaitUnbound("b")
	})
}

func TestLimits(t *testing.T) {
	t.Parallel()
	testserver.Each(t, func(t *testing.T, redis *testserver.Server) {
		s := startOn(t, redis, loopback(t), limits{connections: 2, waiters: 1, listings: 1, transfer: time.Second})
		s.expect(granted, lockOf("a", "1", "E", "ann"))
		waiter := s.send(lockOf("b", "1", "E", "bob", waitLong))
		s.awaitProduct("1", 1, 1)
		s.expect(answer{RC: "4", MSG: "the server has its limit of 1 requests waiting"}, lockOf("c", "1", "E", "cy", waitLong))

		stalled, next := s.send(`{"OP":`), s.send(unlockOf("a"))
		require.NoError(t, next.SetReadDeadline(time.Now().Add(100*time.Millisecond)))
		_, err := next.Read(make([]byte, 1))
		require.ErrorIs(t, err, os.ErrDeadlineExceeded)
		require.NoError(t, next.SetReadDeadline(time.Now().Add(patience)))

		assert.Equal(t, answer{RC: "4", MSG: "the request did not arrive in time"}, s.hear(stalled))
		assert.Equal(t, granted, s.hear(next))
		assert.Equal(t, granted, s.hear(waiter)) // which has waited for longer than a request may take to arrive
	})
}

func TestAnOutageIsAnErrorAndAFailedListingIsReset(t *testing.T) {
	t.Parallel()
	testserver.Each(t, func(t *testing.T, redis *testserver.Server) {
		s := start(t, redis)
		expectReset := func(request string) {
			_, err := io.ReadAll(s.send(request))
			assert.ErrorIs(t, err, syscall.ECONNRESET)
		}
		expectReset(`{"OP":"4","lockName":[]}`)
		expectReset(`{"OP":"4","lockName":}`)
		expectReset(`{"OP":"4","lockName":"` + strings.Repeat("x", maxRequestBytes-len(`{"OP":"4","lockName":"`)))
		redis.Stop()
		lock, unlock := s.send(lockOf("a", "1", "E", "ann")), s.send(unlockOf("a"))
		expectReset(`{"OP":"4"}`)
		for _, conn := range []net.Conn{lock, unlock} {
			got := s.hear(conn)
			assert.Equal(t, "4", got.RC)
			assert.Contains(t, got.MSG, "unavailable")
		}
	})
}
