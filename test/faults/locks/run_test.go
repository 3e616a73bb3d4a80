//go:build unix

package locks_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/testserver"
	"github.com/holdfast/holdfast/test/faults/internal/soak"
	"github.com/holdfast/holdfast/test/faults/internal/toxic"
)

// patience bounds every wait. It is far above any recovery, so that a busy machine fails nothing.
const patience = 90 * time.Second

// run is one Redis with its clients, and what has happened to them.
type run struct {
	*testing.T
	*history
	plan   soak.Plan
	random *rand.Rand
	site   site
	vault  *vault // nil without a bank

	// The first two are never killed. The second and third borrow a client, and have proxies.
	clients  [4]*client
	spawned  int
	reader   *soak.Reader[record]
	episodes []episode
	gauge    soak.Gauge
}

// client is a place for a child process.
type client struct {
	*testserver.Child
	role
	commands, subscriber []*toxic.Proxy
}

// fault is something that goes wrong.
type fault struct {
	name string
	// inject returns when the clients should be able to go on. What it leaves broken, it passes to repairLater.
	inject    func(*episode)
	losesData bool
}

// episode is one injection of a fault. It lasts until the next begins.
type episode struct {
	*run
	name               string
	start, end, closed soak.Instant
	lastToken          int64 // the server's clock at the end
	repair             func()
}

func (e *episode) repairLater(repair func()) { e.repair = repair }

func newRun(t *testing.T, plan soak.Plan, s site) *run {
	return &run{T: t, history: newHistory(), plan: plan, random: plan.Rand(t.Name()), site: s}
}

// start starts the clients, of which the first has the given flaw.
func (r *run) start(flaw sabotage) {
	dir := r.TempDir()
	r.reader, r.Sharded = soak.NewReader[record](dir), r.site.sharded
	for i := range r.clients {
		c := &client{role: role{Plan: r.plan, History: dir, Database: r.vault.tellersURL(), Sabotage: flaw}}
		if flaw = ""; i == 1 || i == 2 {
			r.route(c)
			c.HeedDeadlines = i == 1
		} else {
			c.URL = r.site.url
		}
		r.clients[i] = c
		r.spawn(c)
	}
	r.awaitServed(soak.Now())
}

// route puts proxies of the client's own before every server.
func (r *run) route(c *client) {
	c.Via, c.ListensVia = map[string]string{}, map[string]string{}
	for _, n := range r.site.nodes {
		commands, subscriber := toxic.Start(r.T, n.Addr), toxic.Start(r.T, n.Addr)
		c.Via[n.Addr], c.commands = commands.Addr, append(c.commands, commands)
		c.ListensVia[n.Addr], c.subscriber = subscriber.Addr, append(c.subscriber, subscriber)
		c.Addrs = append(c.Addrs, n.Addr)
	}
	if r.site.sentinels != nil {
		c.Addrs, c.MasterName = nil, testserver.MasterName
	}
	for _, n := range r.site.sentinels {
		proxy := toxic.Start(r.T, n.Addr)
		c.Via[n.Addr], c.commands, c.Addrs = proxy.Addr, append(c.commands, proxy), append(c.Addrs, n.Addr)
	}
}

func (r *run) spawn(c *client) {
	r.spawned++
	c.Client = r.spawned
	text, err := json.Marshal(c.role)
	require.NoError(r, err)
	c.Child = testserver.Spawn(r.T, string(text))
	c.Expect("working")
}

// suffer injects a fault, and requires that every client is served after it, and again after any repair.
func (r *run) suffer(f fault) {
	e := episode{run: r, name: f.name, start: soak.Now()}
	defer func() {
		e.closed = soak.Now()
		r.episodes = append(r.episodes, e)
	}()
	f.inject(&e)
	e.end, e.lastToken = soak.Now(), time.Now().UnixMicro()
	r.awaitServed(e.end)
	if e.repair != nil {
		e.repair()
		r.site.settle()
		r.awaitServed(soak.Now())
	}
}

func (r *run) awaitServed(since soak.Instant) {
	r.await(func() (missing string) {
		for _, c := range r.clients {
			if workers := r.unserved(c.Client, c.workers(), since); len(workers) > 0 {
				missing += fmt.Sprintf("service for client %d's %s; ", c.Client, strings.Join(workers, ", "))
			}
		}
		return missing
	})
}

// await reads the history until nothing is missing.
func (r *run) await(missing func() string) {
	for start := time.Now(); ; time.Sleep(50 * time.Millisecond) {
		require.NoError(r, r.reader.Read(r.add))
		what := missing()
		if what == "" {
			return
		}
		if time.Since(start) > patience {
			r.Fatalf("after %v, still no %s", patience, what)
		}
	}
}

// finish requires that every call that is still waiting is served, and that the clients end well.
func (r *run) finish() {
	for _, c := range r.clients {
		c.GoOn()
	}
	for _, c := range r.clients {
		c.Expect("served")
		state, err := c.Wait()
		require.NoError(r, err)
		require.True(r, state.Success(), "client %d: %v", c.Client, state)
	}
	require.NoError(r, r.reader.Read(r.add))
}
