//go:build unix

package main

import (
	"encoding/json"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/objectlock"
)

func TestLocksAndStatus(t *testing.T) {
	l, ctx := withRedis(t), t.Context()
	redis := "--redis=" + l.URL()
	exports := l.f.Semaphore("exports", 3)
	holder := l.held(exports.Acquire(ctx, 2, holdfast.WithOwner("ann")))
	go exports.Acquire(ctx, 3, holdfast.WithOwner("bob"), holdfast.WithPriority(holdfast.High)) //nolint:errcheck // it only waits
	l.held(l.f.Objects("product").Lock(ctx, objectlock.Exclusive, []string{"Desk", "EU"}, holdfast.WithOwner("cy")))
	l.held(l.f.Mutex(hostile).Lock(ctx, holdfast.WithOwner(hostile)))
	require.Eventually(t, func() bool { return l.status("exports").Waiting == 1 }, patience, 10*time.Millisecond)

	assert.Regexp(t, `(?s)^NAME +KIND.*\nexports +semaphore +1 +1 +ann +1\d.*\nproduct +object +1 +0`, succeed(t, "locks", redis))
	assert.Len(t, decode[[]lockRow](t, "locks", redis), 3)
	assert.Len(t, decode[[]lockRow](t, "locks", "PROD", redis), 1)
	assert.Equal(t, "exports", decode[[]lockRow](t, "locks", "--contended", redis)[0].Name)
	assert.Empty(t, decode[[]lockRow](t, "locks", "--prefix", "other", redis))

	assert.Regexp(t, `(?s)1 of 3 permits free; 1 holding, 1 waiting.*\nann +2 permits .*`+holder.ID()+`.*\nbob +3 permits +100`, succeed(t, "status", "exports", redis))
	assert.Regexp(t, `cy +E \[Desk, EU\]`, succeed(t, "status", "product", redis))
	assert.Equal(t, "idle: free, and nobody is waiting\n", succeed(t, "status", "idle", redis))
	status := decode[statusView](t, "status", "exports", redis)
	assert.Equal(t, holder.Token(), status.Holders[0].Token)
	assert.Equal(t, "bob", status.Waiters[0].Owner)
	assert.Equal(t, hostile, decode[statusView](t, "status", hostile, redis).Holders[0].Owner)
	assert.Contains(t, succeed(t, "__complete", "status", redis, "ex"), "exports\n")
	assert.Contains(t, succeed(t, "accept-topology", redis), "go on")

	harmless(t, []string{"locks", redis}, []string{"status", hostile, redis}, []string{"__complete", "status", redis, "--json", ""}, []string{"reset", hostile, redis})
	succeed(t, "reset", "product", redis)
	assert.Zero(t, l.status("product").Holding)
}

func TestWatch(t *testing.T) {
	l := withRedis(t)
	text, named := launch(t, "watch", "--redis", l.URL()), launch(t, "watch", "m", "--json", "--redis", l.URL())
	assert.Contains(t, text.stderr.line(), "Watching")
	assert.Contains(t, named.stderr.line(), "Watching")
	l.held(l.f.Mutex(hostile).Lock(t.Context(), holdfast.WithOwner(hostile)))
	lease := l.held(l.f.Mutex("m").Lock(t.Context(), holdfast.WithOwner("ann")))

	assert.NotRegexp(t, harmful, text.stdout.line())
	assert.Regexp(t, `mutex.granted +m +ann`, text.stdout.line())
	var event eventLine
	require.NoError(t, json.Unmarshal([]byte(named.stdout.line()), &event))
	assert.Equal(t, lease.Token(), event.Token)
	text.signal(syscall.SIGINT)
	assert.Zero(t, text.exitCode())
}
