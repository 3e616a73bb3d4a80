package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/internal/testserver"
)

// These benchmarks time the calls that the peers have no match for. Each also
// reports the longest that one script held Redis.

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Error(err)
	}
}

// bySize runs a benchmark for each size, on a server of its own.
func bySize(b *testing.B, sizes []int, run func(b *testing.B, open func() *holdfast.Factory, n int)) {
	for _, n := range sizes {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			if len(testserver.Installed()) == 0 {
				b.Skip("no redis-server on the PATH")
			}
			server, err := testserver.Installed()[0].Start("--slowlog-log-slower-than", "500", "--slowlog-max-len", "100000")
			if err != nil {
				b.Fatal(err)
			}
			b.Cleanup(server.Stop)
			run(b, func() *holdfast.Factory {
				f, err := holdfast.Open(b.Context(), server.URL())
				if err != nil {
					b.Fatal(err)
				}
				b.Cleanup(func() { must(b, f.Close()) })
				return f
			}, n)

			rdb := redis.NewClient(&redis.Options{Addr: server.Addr})
			defer rdb.Close()
			var longest time.Duration
			for _, entry := range rdb.SlowLogGet(b.Context(), -1).Val() {
				longest = max(longest, entry.Duration)
			}
			b.ReportMetric(longest.Seconds()*1000, "longest-script-ms")
		})
	}
}

var queueLengths = []int{100, 10_000}

// fill takes m and queues n callers behind it, which release at once when granted.
func fill(ctx context.Context, b *testing.B, m *holdfast.Mutex, n int) (*holdfast.Lease, *sync.WaitGroup) {
	lease, err := m.Lock(ctx)
	if err != nil {
		b.Fatal(err)
	}
	var waiters sync.WaitGroup
	for range n {
		waiters.Go(func() { _ = m.Do(ctx, nothing) })
	}
	untilWaiting(b, m, n)
	return lease, &waiters
}

func untilWaiting(b *testing.B, m *holdfast.Mutex, n int) {
	for status, err := range m.WatchStatus(b.Context()) {
		if must(b, err); status.Waiting == n {
			return
		}
	}
}

func BenchmarkCallsBesideAQueue(b *testing.B) {
	for name, call := range map[string]func(context.Context, *holdfast.Mutex, *holdfast.Lease) error{
		"Status": func(ctx context.Context, m *holdfast.Mutex, _ *holdfast.Lease) error {
			_, err := m.Status(ctx)
			return err
		},
		"TryLock": func(ctx context.Context, m *holdfast.Mutex, _ *holdfast.Lease) error {
			if _, err := m.TryLock(ctx); !errors.Is(err, holdfast.ErrBusy) {
				return errors.Join(errors.New("the lock was not busy"), err)
			}
			return nil
		},
		"Extend": func(ctx context.Context, _ *holdfast.Mutex, lease *holdfast.Lease) error {
			return lease.Extend(ctx, time.Millisecond)
		},
	} {
		b.Run(name, func(b *testing.B) {
			bySize(b, queueLengths, func(b *testing.B, open func() *holdfast.Factory, n int) {
				m := open().Mutex("m")
				lease, _ := fill(b.Context(), b, m, n)
				for b.Loop() {
					must(b, call(b.Context(), m, lease))
				}
			})
		})
	}
}

func BenchmarkEmptyAQueue(b *testing.B) {
	for _, how := range []string{"Serve", "Cancel"} {
		b.Run(how, func(b *testing.B) {
			bySize(b, queueLengths, func(b *testing.B, open func() *holdfast.Factory, n int) {
				m := open().Mutex("m")
				for b.Loop() {
					b.StopTimer()
					ctx, cancel := context.WithCancel(b.Context())
					lease, waiters := fill(ctx, b, m, n)
					b.StartTimer()
					if how == "Cancel" {
						cancel()
						untilWaiting(b, m, 0)
					}
					must(b, lease.Release(b.Context()))
					waiters.Wait()
					cancel()
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/waiter")
			})
		})
	}
}

// cycle has 64 goroutines share b.N calls of do.
func cycle(b *testing.B, do func(name string) error) {
	var left atomic.Int64
	left.Store(int64(b.N))
	var group sync.WaitGroup
	b.ResetTimer()
	for i := range 64 {
		group.Go(func() {
			for name := fmt.Sprint("lock:", i); left.Add(-1) >= 0; {
				must(b, do(name))
			}
		})
	}
	group.Wait()
	b.StopTimer()
}

func nothing(context.Context) error { return nil }

func BenchmarkDoWithSubscribersToEveryLock(b *testing.B) {
	bySize(b, []int{0, 1, 10}, func(b *testing.B, open func() *holdfast.Factory, n int) {
		for range n {
			sub, err := open().Subscribe(b.Context())
			if err != nil {
				b.Fatal(err)
			}
			go func() {
				for range sub.Events() { //nolint:revive // only drains
				}
			}()
		}
		f := open()
		cycle(b, func(name string) error { return f.Mutex(name).Do(b.Context(), nothing) })
	})
}

func BenchmarkDoOnOneSemaphoreWithHolders(b *testing.B) {
	bySize(b, queueLengths, func(b *testing.B, open func() *holdfast.Factory, n int) {
		s := open().Semaphore("s", n+64, holdfast.WithFixedTTL(time.Hour))
		for range n {
			_, err := s.Acquire(b.Context(), 1)
			must(b, err)
		}
		cycle(b, func(string) error { return s.Do(b.Context(), 1, nothing) })
	})
}

func BenchmarkDoOnEachTopology(b *testing.B) {
	if len(testserver.Installed()) == 0 {
		b.Skip("no redis-server on the PATH")
	}
	p, ctx := testserver.Installed()[0], b.Context()
	for _, c := range []struct {
		name  string
		start func() (testserver.Topology, error)
	}{
		{"Single", func() (testserver.Topology, error) { return p.StartGroup(ctx, 0, testserver.Config{}) }},
		{"Replica", func() (testserver.Topology, error) { return p.StartGroup(ctx, 1, testserver.Config{}) }},
		{"Cluster", func() (testserver.Topology, error) { return p.StartCluster(ctx, 0, testserver.Config{}) }},
		{"ClusterWithReplicas", func() (testserver.Topology, error) { return p.StartCluster(ctx, 1, testserver.Config{}) }},
	} {
		topology, err := c.start()
		if err != nil {
			b.Fatal(err)
		}
		f, err := holdfast.Open(ctx, topology.URL())
		if must(b, err); err == nil {
			b.Run(c.name+"/1", func(b *testing.B) {
				for b.Loop() {
					must(b, f.Mutex("m").Do(ctx, nothing))
				}
			})
			b.Run(c.name+"/64", func(b *testing.B) { cycle(b, func(name string) error { return f.Mutex(name).Do(ctx, nothing) }) })
			must(b, f.Close())
		}
		topology.Stop()
	}
}
