package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/holdfast/holdfast/bench/internal/rig"
)

// workload is a closed loop: each goroutine locks, holds, unlocks and pauses.
type workload struct {
	name       string
	subject    contender // holdfast's side
	setup      rig.Setup
	clients    int
	goroutines int // for each client
	oneKey     bool
	hold       time.Duration
	pause      time.Duration

	wantRate float64 // times the best peer's, at least; 0 for no target
	wantP99  float64 // times the best peer's, at most; 0 for no target
}

var workloads = []workload{
	{name: "1 goroutine", subject: holdfastMutex, clients: 1, goroutines: 1, wantRate: 0.9},
	{name: "64 goroutines, own keys", subject: holdfastMutex, clients: 1, goroutines: 64, wantRate: 2},
	{name: "512 goroutines, own keys", subject: holdfastMutex, clients: 1, goroutines: 512, wantRate: 3},
	{
		name: "One key, 8 clients × 8 goroutines", subject: holdfastMutex, clients: 8, goroutines: 8,
		oneKey: true, hold: 100 * time.Microsecond, pause: time.Millisecond, wantRate: 1.5, wantP99: 0.2,
	},
	{name: "Semaphore, 64 goroutines, own names", subject: holdfastSemaphore, clients: 1, goroutines: 64, wantRate: 1.5},
	{name: "Read locks, 64 goroutines, own names", subject: holdfastReader, clients: 1, goroutines: 64, wantRate: 1},
	{name: "Read locks, 64 goroutines, one name", subject: holdfastSharer, clients: 1, goroutines: 64},
	{name: "Object locks, 64 goroutines, own keys", subject: holdfastObject, clients: 1, goroutines: 64, wantRate: 1},
	{name: "1 goroutine, borrowed go-redis client", subject: holdfastBorrowed, clients: 1, goroutines: 1},
	{name: "1 ms away, 64 goroutines", subject: holdfastMutex, setup: rig.Distant, clients: 1, goroutines: 64},
	{name: "1 ms away, 512 goroutines", subject: holdfastMutex, setup: rig.Distant, clients: 1, goroutines: 512},
	{name: "Cluster, 64 goroutines", subject: holdfastMutex, setup: rig.Cluster, clients: 1, goroutines: 64},
	{name: "Cluster, 512 goroutines", subject: holdfastMutex, setup: rig.Cluster, clients: 1, goroutines: 512},
}

const (
	warmUp = 200 * time.Millisecond
	// stragglers is how long after the end a wait may go on. rueidislock can leave
	// a waiter asleep on a free lock.
	stragglers = 2 * time.Second
)

type result struct {
	rate float64 // acquire + release per second
	p99  time.Duration
}

// run measures one contender for the given time, and fails if two goroutines
// are ever inside one lock.
func (w workload) run(ctx context.Context, c contender, url string, length time.Duration) (_ result, err error) {
	clients := make([]client, w.clients)
	for i := range clients {
		if clients[i], err = c.connect(ctx, url); err != nil {
			return result{}, err
		}
		defer func() { err = errors.Join(err, clients[i].close()) }()
	}

	start := time.Now().Add(warmUp)
	end := start.Add(length)

	var group sync.WaitGroup
	loops := make([]loop, w.clients*w.goroutines)
	var key *guardedKey
	for i := range loops {
		if key == nil || !w.oneKey {
			key = &guardedKey{name: "bench:" + rand.Text()[:12]}
		}
		loops[i] = loop{workload: w, client: clients[i%w.clients], key: key, start: start, end: end}
		group.Go(func() { loops[i].err = loops[i].run(ctx) })
	}
	group.Wait()

	var waits []time.Duration
	cycles := 0
	for _, l := range loops {
		if l.err != nil {
			return result{}, l.err
		}
		waits, cycles = append(waits, l.waits...), cycles+l.cycles
	}
	if cycles == 0 {
		return result{}, errors.New("no lock was granted")
	}
	r := result{rate: float64(cycles) / length.Seconds()}
	if slices.Sort(waits); len(waits) > 0 {
		r.p99 = waits[len(waits)*99/100]
	}
	return r, nil
}

type guardedKey struct {
	name   string
	inside atomic.Int32
}

type loop struct {
	workload
	client     client
	key        *guardedKey
	start, end time.Time

	cycles int
	waits  []time.Duration
	err    error
}

func (l *loop) run(ctx context.Context) error {
	ctx, cancel := context.WithDeadline(ctx, l.end.Add(stragglers))
	defer cancel()
	for asked := time.Now(); asked.Before(l.end); asked = time.Now() {
		unlock, err := l.client.lock(ctx, l.key.name)
		granted := time.Now()
		if l.wantP99 > 0 && granted.After(l.start) {
			l.waits = append(l.waits, granted.Sub(asked))
		}
		if err != nil && ctx.Err() != nil {
			return nil // a straggler
		} else if err != nil {
			return err
		}

		if l.key.inside.Add(1) != 1 {
			return fmt.Errorf("two holders of %s at once", l.key.name)
		}
		for l.hold > 0 && time.Since(granted) < l.hold { //nolint:revive // spins, as Sleep would overshoot tenfold
		}
		l.key.inside.Add(-1)

		if err := unlock(); err != nil && ctx.Err() == nil {
			return err
		}
		if granted.After(l.start) && granted.Before(l.end) {
			l.cycles++
		}
		time.Sleep(l.pause)
	}
	return nil
}
