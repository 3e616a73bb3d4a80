package enqueue

import (
	"fmt"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/internal/testserver"
	"github.com/holdfast/holdfast/objectlock"
)

func TestLockAndUnlock(t *testing.T) {
	each(t, func(_ *testing.T, s *site) {
		s.expect(granted, lockOf("a1", "1", "E", "ann"))
		s.expect(granted, lockOf("a2", "1", "E", "ann"))
		s.expect(heldBy("ann"), lockOf("b", "@", "S", "bob"))
		s.expect(noLock, unlockOf("b"))
		s.expect(granted, unlockOf("a1"))
		s.expect(noLock, unlockOf("a1"))
		s.expect(heldBy("ann"), lockOf("b", "1", "X", "bob"))
		s.expect(granted, unlockOf("a2"))
		s.expect(granted, lockOf("b", "1", "X", "bob"))
		s.expect(heldBy("bob"), lockOf("b2", "1", "X", "bob"))
		s.awaitUnbound("a1")
	})
}

func TestPromote(t *testing.T) {
	each(t, func(t *testing.T, s *site) {
		s.expect(granted, lockOf("a", "1", "O", "ann"))
		s.expect(granted, lockOf("b", "1", "O", "bob"))
		s.expect(granted, lockOf("c", "1", "S", "cy"))
		s.expect(answer{RC: "2", MSG: "cy"}, promoteOf("a"))
		assert.Contains(t, s.hear(s.send(promoteOf("c"))).MSG, "only O can be promoted")
		s.expect(granted, unlockOf("c"))
		s.expect(granted, promoteOf("a"))
		s.expect(noLock, promoteOf("b"))
		s.expect(noLock, promoteOf("nobody"))
		locks := s.list("null", "null")
		require.Len(t, locks, 1)
		assert.Equal(t, "a", locks[0].UUID)
		assert.Equal(t, objectlock.Exclusive, locks[0].Mode)
		s.expect(granted, lockOf("b", "2", "E", "bob")) // the uuid of a superseded lock is free
		s.expect(granted, unlockOf("a"))
	})
}

func TestListing(t *testing.T) {
	each(t, func(t *testing.T, s *site) {
		assert.Empty(t, s.list("null", "null"))
		s.expect(granted, `{"OP":"1","eleLock":{"uuid":"o/1 é","name":"order","argument":["x",7],"mode":"S","owner":"ann","waitTime":5}}`)
		s.expect(granted, lockOf("a", "1", "E", "ann"))
		s.expect(granted, lockOf("b", "2", "E", "bob"))
		first := s.list("null", "null")[0]
		assert.WithinDuration(t, time.Now(), time.UnixMilli(first.Timestamp), patience)
		first.Timestamp = 0
		assert.Equal(t, listed{UUID: "o/1 é", Name: "order", Argument: "x,7", Mode: "S", Owner: "ann", WaitTime: 5, Timeout: 900000}, first)
		assert.Equal(t, []string{"a", "b"}, s.uuids(`"product"`, "null"))
		assert.Equal(t, []string{"o/1 é", "a"}, s.uuids("null", `"ann"`))
		assert.Equal(t, []string{"b"}, s.uuids(`"product"`, `"bob"`))
	})
}

func TestWaitingAndExpiry(t *testing.T) {
	each(t, func(_ *testing.T, s *site) {
		s.expect(granted, lockOf("a", "1", "E", "ann"))
		s.expect(heldBy("ann"), lockOf("b", "1", "E", "bob", `"waitTime":1`))
		s.expect(heldBy("ann"), lockOf("b", "1", "E", "bob", `"waitTime":50`))
		s.awaitProduct("1", 1, 0)
		waiter := s.send(lockOf("b", "1", "E", "bob", waitLong, `"timeout":1000`))
		s.awaitProduct("1", 1, 1)
		_, _ = waiter.Write([]byte("\n"))
		s.expect(granted, unlockOf("a"))
		require.Equal(s.t, granted, s.hear(waiter))
		s.expect(granted, lockOf("c", "1", "E", "cy", waitLong))
		s.expect(noLock, unlockOf("b"))
	})
}

func TestAUUIDInUseIsRefusedAndLeavesNothing(t *testing.T) {
	each(t, func(t *testing.T, s *site) {
		s.expect(granted, lockOf("u", "1", "E", "ann"))
		s.expect(exists, lockOf("u", "1", "E", "ann"))
		s.expect(exists, lockOf("u", "2", "E", "bob"))
		s.expect(exists, lockOf("u", "1", "E", "bob"))
		s.expect(exists, lockOf("u", "1", "E", "bob", waitLong))
		s.awaitProduct("@", 1, 0)

		// The uuid is taken while its first request waits.
		waiter := s.send(lockOf("v", "1", "E", "bob", waitLong))
		s.awaitProduct("1", 1, 1)
		s.expect(granted, lockOf("v", "3", "E", "cy"))
		s.expect(granted, unlockOf("u"))
		assert.Equal(t, exists, s.hear(waiter))
		s.awaitProduct("1", 0, 0)
	})
}

func TestOneOfManyRequestsWinsAUUID(t *testing.T) {
	t.Parallel()
	testserver.Each(t, func(t *testing.T, redis *testserver.Server) {
		sites := []*site{start(t, redis), start(t, redis)}
		for range 5 { // each round but the first finds a dead binding
			var conns []net.Conn
			for i := range 16 {
				conns = append(conns, sites[i%2].send(lockOf("u", strconv.Itoa(i), "E", "ann")))
			}
			answers := map[answer]int{}
			for _, conn := range conns {
				answers[sites[0].hear(conn)]++
			}
			require.Equal(t, map[answer]int{granted: 1, exists: 15}, answers)
			require.Equal(t, []string{"u"}, sites[0].uuids("null", "null"))
			require.NoError(t, sites[0].caller.Objects("product").Object("@").Reset(t.Context()))
		}
	})
}

func TestABindingOutlivesItsLock(t *testing.T) {
	each(t, func(t *testing.T, s *site) {
		s.expect(granted, lockOf("u", "1", "E", "ann"))
		bound, err := s.caller.Mutex(bindingPrefix + "u").Status(t.Context())
		require.NoError(t, err)
		locked, err := s.caller.Objects("product").Object("1").Status(t.Context())
		require.NoError(t, err)
		assert.Greater(t, bound.Holders[0].TimeLeft, locked.Holders[0].TimeLeft)
	})
}

func TestLocksSurviveARestart(t *testing.T) {
	t.Parallel()
	testserver.Each(t, func(t *testing.T, redis *testserver.Server) {
		s := start(t, redis)
		s.expect(granted, lockOf("a", "1", "O", "ann"))
		stalled, waiter := s.send("{"), s.send(lockOf("b", "1", "E", "bob", waitLong))
		s.awaitProduct("1", 1, 1)
		s.stop()
		for _, conn := range []net.Conn{stalled, waiter} {
			assert.Equal(t, answer{RC: "4", MSG: "the server is shutting down"}, s.hear(conn))
		}

		s = start(t, redis)
		s.awaitProduct("1", 1, 0)
		s.expect(exists, lockOf("a", "2", "E", "bob"))
		s.expect(granted, promoteOf("a"))
		s.expect(heldBy("ann"), lockOf("b", "1", "S", "bob"))
		s.expect(granted, unlockOf("a"))
	})
}

func TestTwoServersAndAGoCallerAgree(t *testing.T) {
	t.Parallel()
	testserver.Each(t, func(t *testing.T, redis *testserver.Server) {
		one, two := start(t, redis), start(t, redis)
		products := one.caller.Objects("product")
		one.expect(granted, lockOf("a", "1", "E", "ann"))
		two.expect(heldBy("ann"), lockOf("b", "1", "E", "bob"))
		_, err := products.TryLock(t.Context(), objectlock.Shared, []string{"1"})
		assert.Equal(t, &holdfast.BusyError{Name: "product", Owner: "ann"}, err)
		two.expect(granted, unlockOf("a"))

		lease, err := products.TryLock(t.Context(), objectlock.Exclusive, []string{"1"}, holdfast.WithOwner("go"), objectlock.WithNote("enqueue/a/b/c/d"))
		require.NoError(t, err)
		one.expect(heldBy("go"), lockOf("b", "1", "E", "bob"))
		assert.Equal(t, []string{lease.ID()}, two.uuids("null", `"go"`))
		waiter := two.send(lockOf("b", "1", "E", "bob", waitLong))
		two.awaitProduct("1", 1, 1)
		require.NoError(t, lease.Release(t.Context()))
		assert.Equal(t, granted, two.hear(waiter))

		held, err := one.caller.ListObjects(t.Context(), objectlock.Filter{})
		require.NoError(t, err)
		require.NoError(t, products.Release(t.Context(), held[0].ID))
		one.expect(granted, lockOf("b", "2", "E", "bob"))
	})
}

func TestUnlockFindsAUUIDThatAnotherServerHasReused(t *testing.T) {
	t.Parallel()
	testserver.Each(t, func(t *testing.T, redis *testserver.Server) {
		one, two := start(t, redis), start(t, redis)
		one.expect(granted, lockOf("u", "1", "E", "ann"))
		two.expect(granted, unlockOf("u"))
		two.expect(granted, lockOf("u", "2", "E", "bob"))
		one.expect(granted, unlockOf("u"))
		one.awaitProduct("@", 0, 0)
		one.awaitUnbound("u")
		two.expect(noLock, unlockOf("u"))
	})
}

func TestLooseAndLongInputWorks(t *testing.T) {
	each(t, func(t *testing.T, s *site) {
		s.expect(granted, ` {"OP":1,"eleLock":{"uuid":7,"name":"product","argument":[1.0],"mode":"e","owner":42,"waitTime":null,"timeout":"60000"}}`+"\n")
		s.expect(heldBy("42"), lockOf("b", "1", "E", "bob"))
		assert.Equal(t, []string{"7"}, s.uuids(`""`, "42"))
		s.expect(granted, unlockOf("7"))
		s.expect(granted, lockOf("brief", "1", "E", "ann", `"timeout":1`))
		s.expect(granted, lockOf("b", "1", "E", "bob", waitLong))

		uuid, name, long := strings.Repeat("u", maxUUIDBytes), strings.Repeat(" ", maxNameBytes), strings.Repeat("x", 1024)
		s.expect(granted, fmt.Sprintf(`{"OP":"1","eleLock":{"uuid":%q,"name":%q,"argument":[%s1],"mode":"X","owner":%q,"waitTime":31536e6,"timeout":31536e6}}`,
			uuid, name, strings.Repeat(`"`+long+`",`, 31), long))
		assert.Equal(t, []string{uuid}, s.uuids(strconv.Quote(name), strconv.Quote(long)))
		s.expect(granted, unlockOf(uuid))
	})
}
