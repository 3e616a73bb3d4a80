package main

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/holdfast/holdfast/internal/testserver"
)

var contended = workload{clients: 2, goroutines: 2, oneKey: true, hold: time.Millisecond, pause: time.Millisecond}

func TestEveryContenderRuns(t *testing.T) {
	if len(testserver.Installed()) == 0 {
		testserver.Missing(t, "redis-server")
	}
	server := testserver.Use(t)(testserver.Installed()[0].Start())
	for _, c := range append([]contender{holdfastMutex, holdfastSemaphore, holdfastObject, holdfastBorrowed}, peers...) {
		if r, err := contended.run(t.Context(), c, server.URL(), 300*time.Millisecond); err != nil || r.rate == 0 {
			t.Errorf("%s: rate %v, error %v", c.name, r.rate, err)
		}
	}
}

func TestBrokenLockIsCaught(t *testing.T) {
	succeed := func() error { return nil }
	broken := contender{connect: func(context.Context, string) (client, error) {
		return client{close: succeed, lock: func(context.Context, string) (func() error, error) { return succeed, nil }}, nil
	}}
	w := contended
	w.hold = 50 * time.Millisecond // long enough to overlap on one core
	if _, err := w.run(t.Context(), broken, "", 300*time.Millisecond); err == nil || !strings.Contains(err.Error(), "two holders") {
		t.Errorf("got error %v", err)
	}
}
