package topology_test

import (
	"context"
	"io"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/internal/demo"
	"github.com/holdfast/holdfast/internal/testserver"
	"github.com/holdfast/holdfast/objectlock"
)

func TestEveryKindOfLockWorksOverTLS(t *testing.T) {
	t.Parallel()
	config := testserver.Config{TLS: certificate}
	group := func(replicas int, rights string) func(env) []client {
		return func(e env) []client {
			config := config
			scheme, _ := secure(&config, rights)
			g := must(e.program.StartGroup(e.ctx, replicas, config))(e)
			e.Cleanup(g.Stop)
			return []client{{name: "URL", url: scheme + "://app:p%40ss%2Fword@" + g.Nodes[0].Addr}}
		}
	}
	for name, start := range map[string]func(env) []client{
		"single":   group(0, singleRights),
		"replicas": group(1, replicaRights),
		"Sentinel": func(e env) []client { return e.sentinel(config).clients },
		"Cluster":  func(e env) []client { return e.cluster(1, config).clients },
	} {
		t.Run(name, func(t *testing.T) {
			onEach(t, func(e env) {
				for _, c := range start(e) {
					if strings.Contains(c.url, "?") { // on a busy machine, handshakes outlast the default
						c.url += "&dial_timeout=30s"
					} else {
						c.url += "?dial_timeout=30s"
					}
					e.Run(c.name, func(t *testing.T) { useEveryKind(newEnv(t, e.program), c) })
				}
			})
		})
	}
}

// useEveryKind has one factory hand each kind of lock to another.
func useEveryKind(e env, c client) {
	first, second := e.open(c), e.open(c)
	events := must(first.Subscribe(e.ctx))(e).Events()
	type lock interface {
		Status(context.Context) (holdfast.Status, error)
	}
	for _, kind := range []struct {
		granted holdfast.EventKind
		lock    lock
		acquire func(*holdfast.Factory) (*holdfast.Lease, error)
	}{
		{holdfast.MutexLocked, first.Mutex("m"), func(f *holdfast.Factory) (*holdfast.Lease, error) {
			return f.Mutex("m").Lock(e.ctx)
		}},
		{holdfast.SemaphoreAcquired, first.Semaphore("s", 3), func(f *holdfast.Factory) (*holdfast.Lease, error) {
			return f.Semaphore("s", 3).Acquire(e.ctx, 2)
		}},
		{holdfast.RWMutexLocked, first.RWMutex("rw"), func(f *holdfast.Factory) (*holdfast.Lease, error) {
			if f == first {
				return f.RWMutex("rw").RLock(e.ctx)
			}
			return f.RWMutex("rw").Lock(e.ctx)
		}},
		{holdfast.ObjectLocked, first.Objects("o").Object("1"), func(f *holdfast.Factory) (*holdfast.Lease, error) {
			return f.Objects("o").Lock(e.ctx, objectlock.ExclusiveOnce, []string{"1"})
		}},
		{holdfast.MutexLocked, first.Mutex("a"), func(f *holdfast.Factory) (*holdfast.Lease, error) {
			return f.LockAll(e.ctx, []string{"a", "b", "c"})
		}},
	} {
		lease := e.held(kind.acquire(first))
		wait := e.start(func() (*holdfast.Lease, error) { return kind.acquire(second) })
		e.until("the second factory waits", func() bool { return must(kind.lock.Status(e.ctx))(e).Waiting == 1 })
		require.NoError(e, lease.Extend(e.ctx, time.Second))
		require.NoError(e, lease.Release(e.ctx))
		next := e.granted(wait)
		for name, token := range next.Tokens() {
			assert.Greater(e, token, lease.Tokens()[name])
		}
		for event := (holdfast.Event{}); event.Kind != kind.granted || event.Token != next.Tokens()[event.Name]; {
			event = receive(e, events)
			require.NotEqual(e, holdfast.Gap, event.Kind)
		}
	}
	assert.Len(e, must(first.ListObjects(e.ctx, objectlock.Filter{}))(e), 1)
}

// share checks that all URLs lead to the same locks.
func (e env) share(urls ...string) {
	e.held(e.use(holdfast.Open(e.ctx, urls[0])).Mutex("m").Lock(e.ctx))
	for _, url := range urls[1:] {
		_, err := e.use(holdfast.Open(e.ctx, url)).Mutex("m").TryLock(e.ctx)
		assert.ErrorIs(e, err, holdfast.ErrBusy, url)
	}
}

func (e env) refuse(urls *strings.Replacer, causes map[string]string) {
	for url, cause := range causes {
		_, err := holdfast.Open(e.ctx, urls.Replace(url))
		if assert.ErrorContains(e, err, cause, url) {
			assert.NotContains(e, err.Error(), "secret", url)
		}
	}
}

func TestSentinelURLs(t *testing.T) {
	onEach(t, func(e env) {
		s := must(e.program.StartSentinel(e.ctx, testserver.Config{Password: "secret"}))(e)
		e.Cleanup(s.Stop)
		s.Sentinels[0].Kill()
		urls := strings.NewReplacer("DEAD", s.Sentinels[0].Addr, "S1", s.Sentinels[1].Addr, "S2", s.Sentinels[2].Addr, "PRIMARY", s.Nodes[0].Addr)
		e.held(e.use(holdfast.Open(e.ctx, s.URL())).Mutex("m").Lock(e.ctx)) // in another database
		e.share(
			urls.Replace("redis://:secret@PRIMARY/2"),
			urls.Replace("redis://:secret@DEAD/2?master_name=main&addr=S1&password=secret"),
			urls.Replace("redis+sentinel://:secret@DEAD,S1,S2/main/2?sentinel_password=secret"),
		)
		e.refuse(urls, map[string]string{ //nolint:gosec // made-up passwords
			"redis://:secret@S1":                                       "add master_name",
			"redis://:secret@S1/2":                                     "add master_name",
			"redis://:secret@DEAD,S1,S2":                               "add master_name",
			"redis://:secret@DEAD,S1?master_name=typo":                 "do not know the URL's master name",
			"redis://:secret@S1?master_name=main,password=secret":      "do not know the URL's master name",
			"redis://:secret@S1?master_name=main":                      "data nodes are username and password",
			"redis://:secret@S1?master_name=main&password=not-secret":  "WRONGPASS",
			"redis+sentinel://:secret@S1/main":                         "sentinel_password",
			"redis+sentinel://:secret@DEAD/main":                       s.Sentinels[0].Addr,
			"redis://:secret@PRIMARY?master_name=main&password=secret": "not a Sentinel",
			"redis+cluster://:secret@PRIMARY":                          "cluster support disabled",
		})
	})
}

func TestClusterURLs(t *testing.T) {
	onEach(t, func(e env) {
		c := must(e.program.StartCluster(e.ctx, 1, testserver.Config{Password: "secret"}))(e)
		e.Cleanup(c.Stop)
		dead := must(e.program.StartNode(testserver.Config{}))(e)
		e.Cleanup(dead.Stop)
		dead.Kill()
		urls := strings.NewReplacer("DEAD", dead.Addr, "N1", c.Nodes[0].Addr, "N2", c.Nodes[1].Addr, "REPLICA", c.Nodes[3].Addr)

		e.share(c.URL(), urls.Replace(":secret@N1/0"), urls.Replace("redis://:secret@REPLICA"), urls.Replace("redis+cluster://:secret@DEAD,N2"))
		e.refuse(urls, map[string]string{
			"redis://:secret@N1/1":                              "only database 0",
			"redis://:not-secret@N1":                            "WRONGPASS",
			"redis://:not-secret@N1,N2":                         "WRONGPASS",
			"redis://N1":                                        "NOAUTH",
			"redis+cluster://:secret@DEAD":                      dead.Addr,
			"redis+sentinel://N1/main?sentinel_password=secret": "not a Sentinel",
		})
	})
}

func TestDemoRunsOnCluster(t *testing.T) {
	onOne(t, 1, func(e env) {
		c := must(e.program.StartCluster(e.ctx, 0, testserver.Config{}))(e)
		e.Cleanup(c.Stop)
		d := demo.Demo{Redis: c.Nodes[0].URL(), Database: "sqlite:" + filepath.Join(e.TempDir(), "shop.db")}
		require.NoError(e, d.Play(e.ctx, io.Discard))
		for _, n := range c.Primaries(e.ctx) {
			assert.Empty(e, must(n.Client.Keys(e.ctx, "*").Result())(e), "the demo leaves nothing")
		}
	})
}

func TestOpenEndsWithItsContext(t *testing.T) {
	onOne(t, 0, func(e env) {
		n := must(e.program.StartNode(testserver.Config{}))(e)
		e.Cleanup(n.Stop)
		for _, url := range []string{"redis://ADDR", "redis+sentinel://ADDR/main", "redis+cluster://ADDR"} {
			ctx, cancel := context.WithCancel(e.ctx)
			swallow := func(*testserver.Link, []byte) bool { cancel(); return false }
			silent := testserver.NewProxy(e.T, n.Addr, swallow, swallow)
			start := time.Now()
			_, err := holdfast.Open(ctx, strings.Replace(url, "ADDR", silent.Addr, 1)+"?read_timeout=1m&dial_timeout=1m")
			assert.ErrorIs(e, err, context.Canceled, url)
			assert.Less(e, time.Since(start), 10*time.Second, url)
		}
	})
}
