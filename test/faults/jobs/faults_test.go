//go:build unix

package jobs_test

import (
	"fmt"
	"math/rand/v2"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/test/faults/internal/soak"
	"github.com/holdfast/holdfast/test/faults/internal/toxic"
)

// outage is long enough for a worker to be taken for dead, and for its jobs to run elsewhere.
const outage = ttl * 3 / 2

// fault is a kind of trouble. inject returns once its cause is gone.
type fault struct {
	name   string
	inject func(*site, *rand.Rand)
}

var faults = []fault{
	{"A worker is killed and replaced", func(s *site, r *rand.Rand) { s.replace(anyOf(r, s.workers[1:])) }},
	{"A producer is killed and replaced", func(s *site, r *rand.Rand) { s.replace(anyOf(r, s.producers[1:])) }},
	{lasting("A worker is paused"), func(s *site, r *rand.Rand) {
		worker := anyOf(r, s.workers)
		require.NoError(s, worker.Signal(syscall.SIGSTOP))
		time.Sleep(outage)
		require.NoError(s, worker.Signal(syscall.SIGCONT))
	}},
	{"The database crashes, and is started " + ttl.String() + " later", func(s *site, _ *rand.Rand) {
		s.db.Close()
		s.Server.Crash()
		time.Sleep(ttl)
		require.NoError(s, s.Server.Restart())
		s.connect()
	}},
	{"All connections are dropped, 10 times in 1s", func(s *site, r *rand.Rand) {
		for range 10 {
			time.Sleep(time.Duration(r.Int64N(int64(200 * time.Millisecond))))
			onNetworks(s.members(), (*toxic.Proxy).Drop)
		}
	}},
	{"All connections go silent for good, 10 times in 1s", func(s *site, r *rand.Rand) {
		for range 10 {
			time.Sleep(time.Duration(r.Int64N(int64(200 * time.Millisecond))))
			onNetworks(s.members(), (*toxic.Proxy).Silence)
		}
	}},
	{lasting("All connections are 50ms late each way"), func(s *site, _ *rand.Rand) {
		impair(s.members(), func(p *toxic.Proxy) { p.Delay(50 * time.Millisecond) })
	}},
	{lasting("One worker's and one producer's requests are held back"), stall(toxic.ToServer)},
	{lasting("One worker's and one producer's replies are held back"), stall(toxic.ToClient)},
	{lasting("Redis is away, and loses its data,"), func(s *site, _ *rand.Rand) {
		s.redis.Stop()
		time.Sleep(outage)
		s.restartRedis()
	}},
}

func lasting(name string) string { return fmt.Sprint(name, " for ", outage) }

func anyOf(r *rand.Rand, members []*member) *member { return members[r.IntN(len(members))] }

func (s *site) replace(m *member) {
	m.Kill()
	s.spawn(m)
}

func onNetworks(members []*member, do func(*toxic.Proxy)) {
	for _, m := range members {
		do(m.network)
	}
}

func impair(members []*member, how func(*toxic.Proxy)) {
	onNetworks(members, how)
	time.Sleep(outage)
	onNetworks(members, (*toxic.Proxy).Heal)
}

func stall(d toxic.Direction) func(*site, *rand.Rand) {
	return func(s *site, r *rand.Rand) {
		impair([]*member{anyOf(r, s.workers), anyOf(r, s.producers)}, func(p *toxic.Proxy) { p.Stall(d) })
	}
}

// episode is one injected fault.
type episode struct {
	fault                 string
	began, ended, flowing soak.Instant
}

// suffer injects a fault, and waits until the site is over it.
func (s *site) suffer(f fault, r *rand.Rand) episode {
	e := episode{fault: f.name, began: soak.Now()}
	defer func() {
		if s.Failed() {
			s.Log("the last fault:", f.name)
		}
	}()
	f.inject(s, r)
	e.ended = soak.Now()
	s.awaitFlow(e.ended)
	e.flowing = soak.Now()
	s.await(func() string {
		if jobs := s.ledger.stranded(e.ended); jobs > 0 {
			return fmt.Sprint(jobs, " interrupted jobs have not run again")
		}
		return ""
	})
	return e
}
