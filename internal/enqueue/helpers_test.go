package enqueue

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9/logging"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/internal/testserver"
)

func TestMain(m *testing.M) {
	logging.Disable() // of the outages that the tests cause
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction(testserver.Redialler))
}

const patience = 20 * time.Second

type answer struct{ RC, OWNER, MSG string }

var (
	granted = answer{RC: "0"}
	exists  = answer{RC: "4", MSG: "Lock already exists!"}
	noLock  = answer{RC: "4", MSG: "The lock does not exist!"}
)

func heldBy(owner string) answer { return answer{RC: "1", OWNER: owner} }

// site is a running server, and a Go caller on the same Redis.
type site struct {
	t       *testing.T
	address string
	caller  *holdfast.Factory
	stop    func()
}

func open(t *testing.T, url string) *holdfast.Factory {
	f, err := holdfast.Open(t.Context(), url)
	require.NoError(t, err)
	t.Cleanup(func() { _ = f.Close() })
	return f
}

func loopback(t *testing.T) net.Listener {
	listener, err := Listen(t.Context(), "0")
	require.NoError(t, err)
	return listener
}

func start(t *testing.T, redis *testserver.Server) *site {
	return startOn(t, redis, loopback(t), defaultLimits)
}

func startOn(t *testing.T, redis *testserver.Server, listener net.Listener, l limits) *site {
	f := open(t, redis.URL())
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() { defer close(done); newServer(f, slog.New(slog.DiscardHandler), l).Serve(ctx, listener) }()
	s := &site{t: t, address: listener.Addr().String(), caller: open(t, redis.URL()), stop: func() { cancel(); <-done; _ = f.Close() }}
	t.Cleanup(s.stop)
	return s
}

func each(t *testing.T, test func(*testing.T, *site)) {
	t.Parallel()
	testserver.Each(t, func(t *testing.T, redis *testserver.Server) { test(t, start(t, redis)) })
}

// lockOf returns a request for a lock on a product. Each extra is a JSON member.
func lockOf(uuid, key, mode, owner string, extras ...string) string {
	request := fmt.Sprintf(`{"OP":"1","eleLock":{"uuid":%q,"name":"product","argument":[%q],"mode":%q,"owner":%q`, uuid, key, mode, owner)
	if len(extras) > 0 {
		request += "," + strings.Join(extras, ",")
	}
	return request + "}}"
}

func unlockOf(uuid string) string  { return fmt.Sprintf(`{"OP":"2","lockUUID":%q}`, uuid) }
func promoteOf(uuid string) string { return fmt.Sprintf(`{"OP":"3","lockUUID":%q}`, uuid) }

const waitLong = `"waitTime":60000`

func (s *site) send(request string) *net.TCPConn {
	s.t.Helper()
	conn, err := new(net.Dialer).DialContext(s.t.Context(), "tcp", s.address)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close() })
	require.NoError(s.t, conn.SetDeadline(time.Now().Add(patience)))
	_, err = io.WriteString(conn, request)
	require.NoError(s.t, err)
	tcp, _ := conn.(*net.TCPConn)
	return tcp
}

// hear parses a reply from one read, as the Node client does.
func (s *site) hear(conn net.Conn) (a answer) {
	s.t.Helper()
	defer conn.Close()
	buffer := make([]byte, 1<<14)
	n, err := conn.Read(buffer)
	require.NoError(s.t, err)
	require.NoError(s.t, json.Unmarshal(buffer[:n], &a))
	return a
}

func (s *site) expect(want answer, request string) {
	s.t.Helper()
	require.Equal(s.t, want, s.hear(s.send(request)), request)
}

// list takes its filters as JSON.
func (s *site) list(name, owner string) (locks []listed) {
	s.t.Helper()
	conn := s.send(`{"OP":"4","lockName":` + name + `,"lockOwner":` + owner + `}`)
	defer conn.Close()
	reply, err := io.ReadAll(conn)
	require.NoError(s.t, err)
	require.Len(s.t, reply, 4+int(binary.LittleEndian.Uint32(reply)))
	require.NoError(s.t, json.Unmarshal(reply[4:], &locks))
	require.NotNil(s.t, locks, "an empty list is [], not null")
	return locks
}

func (s *site) uuids(name, owner string) (uuids []string) {
	s.t.Helper()
	for _, lock := range s.list(name, owner) {
		uuids = append(uuids, lock.UUID)
	}
	return uuids
}

func (s *site) awaitStatus(status func(context.Context) (holdfast.Status, error), holding, waiting int) {
	s.t.Helper()
	require.EventuallyWithT(s.t, func(t *assert.CollectT) {
		got, err := status(s.t.Context())
		require.NoError(t, err)
		assert.Equal(t, [2]int{holding, waiting}, [2]int{got.Holding, got.Waiting})
	}, patience, 5*time.Millisecond)
}

func (s *site) awaitProduct(key string, holding, waiting int) {
	s.t.Helper()
	s.awaitStatus(s.caller.Objects("product").Object(key).Status, holding, waiting)
}

func (s *site) awaitUnbound(uuid string) {
	s.t.Helper()
	s.awaitStatus(s.caller.Mutex(bindingPrefix+uuid).Status, 0, 0)
}
