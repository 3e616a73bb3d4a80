package topology_test

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/internal/testserver"
)

func TestLocksSurviveTheDeathOfASentinelPrimary(t *testing.T) {
	onEach(t, func(e env) {
		s := e.sentinel(testserver.Config{})
		scenes := e.stage(s.clients, 0)
		s.Nodes[0].Kill()
		e.timed("the failover", func() { must(s.Primary(e.ctx))(e) })
		scenes.end()
	})
}

func TestLocksSurviveAForcedSentinelFailover(t *testing.T) {
	onOne(t, 1, func(e env) {
		s := e.sentinel(testserver.Config{})
		scenes := e.stage(s.clients, 0)
		e.timed("the failover", func() { must(s.Failover(e.ctx))(e) })
		scenes.end()
	})
}

func TestLocksSurviveAFrozenSentinelPrimary(t *testing.T) {
	onOne(t, 0, func(e env) {
		s := e.sentinel(testserver.Config{})
		scenes := e.stage(s.clients, 0)
		e.freeze(s.Nodes[0])
		e.timed("the failover", func() { must(s.Primary(e.ctx))(e) })
		scenes.goOn()
		require.NoError(e, s.Nodes[0].Resume()) // it takes itself for the primary, and runs what it was sent
		scenes.end()
	})
}

// A Sentinel often shares its machine with the primary.
func TestLocksSurviveTheLossOfThePrimaryWithTheirSentinel(t *testing.T) {
	t.Parallel()
	lose := func(e env, clients int, strike func(*testserver.Node)) {
		s := e.sentinel(testserver.Config{})
		s.Sentinels[1].Kill()
		s.Sentinels[2].Kill()
		scenes := e.stage(s.clients[:clients], 0) // so all clients ask the first
		require.NoError(e, errors.Join(s.Sentinels[1].Restart(), s.Sentinels[2].Restart(), s.AwaitHealthy(e.ctx)))

		strike(s.Sentinels[0])
		strike(s.Nodes[0])
		e.timed("the failover", func() { must(s.Primary(e.ctx))(e) })
		scenes.end()
	}
	t.Run("killed", func(t *testing.T) { onOne(t, 2, func(e env) { lose(e, 3, (*testserver.Node).Kill) }) })
	// On its defaults, a borrowed client asks a silent Sentinel for longer than a waiter's place is kept.
	t.Run("frozen", func(t *testing.T) { onOne(t, 1, func(e env) { lose(e, 1, e.freeze) }) })
}

func TestLocksGoOnWithoutReplicasWhileSentinelsAreInTouch(t *testing.T) {
	onOne(t, 2, func(e env) {
		const failoverTime = 5 * time.Second
		s := e.sentinel(testserver.Config{})
		var locks []*holdfast.Mutex
		for _, c := range s.clients {
			m := e.open(c, holdfast.WithFailoverTime(failoverTime)).Mutex("m")
			e.awaitReplicas(m)
			locks = append(locks, m)
		}
		start := time.Now()
		s.Nodes[1].Kill()
		s.Nodes[2].Kill()

		var clients sync.WaitGroup
		for i, m := range locks {
			clients.Go(func() {
				_, err := m.TryLock(e.ctx)
				assert.ErrorIs(e, err, holdfast.ErrUnavailable, s.clients[i].name)
				assert.NoError(e, m.Do(e.ctx, func(context.Context) error { return nil }, holdfast.WithWait(patience)), s.clients[i].name)
				assert.Greater(e, time.Since(start), failoverTime-time.Second, s.clients[i].name)
				e.Logf("%s: paused for %v", s.clients[i].name, time.Since(start).Round(10*time.Millisecond))
			})
		}
		clients.Wait()
	})
}

// awaitReplicas uses a lock for as long as it takes its shard to count replicas that are new.
func (e env) awaitReplicas(m *holdfast.Mutex) {
	for start := time.Now(); time.Since(start) < 1500*time.Millisecond; time.Sleep(100 * time.Millisecond) {
		require.NoError(e, e.held(m.Lock(e.ctx)).Release(e.ctx))
	}
}

// partition stands between a primary and its replicas and Sentinels. Once it is cut, only one Sentinel gets through.
type partition struct {
	hangUp  bool // or else stay silent
	friend  atomic.Pointer[[]byte]
	openers sync.Map // the first request of each link, in which a Sentinel gives its name
}

func (p *partition) request(link *testserver.Link, chunk []byte) bool {
	p.openers.LoadOrStore(link, bytes.Clone(chunk))
	return p.reply(link, chunk)
}

func (p *partition) reply(link *testserver.Link, _ []byte) bool {
	value, _ := p.openers.Load(link)
	opener, _ := value.([]byte)
	if friend := p.friend.Load(); friend == nil || bytes.Contains(opener, *friend) {
		return true
	}
	if p.hangUp {
		link.Close()
	}
	return false
}

func (p *partition) cut(e env, friend *testserver.Node) {
	id := must(friend.Client.Do(e.ctx, "sentinel", "myid").Text())(e)
	p.friend.Store(new([]byte("sentinel-" + id[:8])))
}

func TestPrimaryThatIsCutOffGrantsNothing(t *testing.T) {
	t.Parallel()
	t.Run("silently", func(t *testing.T) { onOne(t, 0, func(e env) { cutOff(e, &partition{}) }) })
	t.Run("hanging up", func(t *testing.T) { onOne(t, 2, func(e env) { cutOff(e, &partition{hangUp: true}) }) })
}

func cutOff(e env, p *partition) {
	const ttl, failoverTime = 8 * time.Second, 4 * time.Second
	s := e.sentinel(testserver.Config{Via: func(addr string) string { return testserver.NewProxy(e.T, addr, p.request, p.reply).Addr }})
	old := s.Nodes[0]
	// The Sentinel on its side would not hear of the failover, and so would not demote it.
	require.NoError(e, old.Client.ACLSetUser(e.ctx, "default", "-slaveof", "-replicaof").Err())

	stranded := e.open(client{name: "URL", url: "redis://app:p%40ss%2Fword@" + old.Addr}, holdfast.WithFailoverTime(failoverTime))
	e.awaitReplicas(stranded.Mutex("free"))
	lease := e.held(stranded.Mutex("held").Lock(e.ctx, holdfast.WithTTL(ttl)))
	strandedWaiter := e.enqueue(stranded.Mutex("held"))
	m := e.open(s.clients[0], holdfast.WithFailoverTime(failoverTime)).Mutex("held", holdfast.WithPriority(holdfast.High))
	waiter := e.enqueue(m)

	p.cut(e, s.Sentinels[0])
	start := time.Now()
	var tries sync.WaitGroup
	defer tries.Wait()
	tries.Go(func() {
		for ; time.Since(start) < 5*failoverTime; time.Sleep(100 * time.Millisecond) {
			_, err := stranded.Mutex("free").TryLock(e.ctx)
			if !assert.ErrorIs(e, err, holdfast.ErrUnavailable, "after %v", time.Since(start)) {
				return
			}
		}
	})
	require.ErrorIs(e, lease.Extend(e.ctx, time.Minute), holdfast.ErrUnavailable)

	next := e.granted(waiter)
	require.Error(e, lease.Context().Err(), "both sides hold the lock")
	e.Logf("the other side granted after %v, with a TTL of %v", time.Since(start).Round(10*time.Millisecond), ttl)
	assert.ErrorIs(e, context.Cause(lease.Context()), holdfast.ErrLost)
	assert.Greater(e, next.Token(), lease.Token())

	tries.Wait()
	assert.Empty(e, strandedWaiter)
	assert.True(e, old.IsPrimary(e.ctx))
	if p.hangUp {
		assert.Equal(e, int64(1), old.Client.PubSubNumSub(e.ctx, "__sentinel__:hello").Val()["__sentinel__:hello"], "Sentinels in touch")
	}
}

func TestPrimaryWhoseSentinelsAreGoneWaitsForAnOperator(t *testing.T) {
	onOne(t, 1, func(e env) {
		s := e.sentinel(testserver.Config{})
		f := e.open(client{name: "direct", url: s.Nodes[0].URL()}, holdfast.WithFailoverTime(time.Millisecond))
		m := f.Mutex("m")
		e.awaitReplicas(m)
		for _, n := range append(s.Sentinels, s.Nodes[1:]...) {
			n.Kill()
		}
		for range 2 {
			_, err := m.TryLock(e.ctx)
			require.ErrorContains(e, err, "Sentinels are silent")
		}
		require.NoError(e, f.AcceptTopology(e.ctx))
		e.held(m.TryLock(e.ctx))
	})
}

func TestUserWhoCannotHearSentinelsIsRefused(t *testing.T) {
	onOne(t, 0, func(e env) {
		s := e.sentinel(testserver.Config{})
		for _, change := range []string{"-pubsub", "-psubscribe", "resetchannels &holdfast:*"} {
			require.NoError(e, s.Nodes[0].Client.ACLSetUser(e.ctx, "app", strings.Fields(sentinelRights+" "+change)...).Err())
			_, err := holdfast.Open(e.ctx, s.clients[0].url)
			assert.ErrorContains(e, err, "give the user +pubsub|numsub", change)
		}
	})
}
