package demo

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/internal/server"
)

const workTime = 200 * time.Millisecond

func (s *stage) priorities(ctx context.Context) error {
	const lock = "invoice:42"
	return s.scene(ctx, "1. A mutex serves higher priorities first, whenever they arrived", lock, 8, func() error {
		first, err := s.client(ctx, "billing")
		if err != nil {
			return err
		}
		lease, err := first.Mutex(lock).Lock(ctx)
		if err != nil {
			return err
		}
		defer lease.Release(ctx)
		s.say("billing holds " + lock)

		var waiters errgroup.Group
		for i, w := range []struct {
			name, level string
			priority    holdfast.Priority
		}{{"report", "Low", holdfast.Low}, {"sync", "Normal", holdfast.Normal}, {"checkout", "High", holdfast.High}} {
			f, err := s.client(ctx, w.name)
			if err != nil {
				return err
			}
			waiters.Go(func() error {
				return f.Mutex(lock).Do(ctx, func(context.Context) error {
					s.say(fmt.Sprintf("%s (%s) has its turn", w.name, w.level))
					time.Sleep(workTime)
					return nil
				}, holdfast.WithPriority(w.priority))
			})
			if err := untilWaiting(ctx, f.Mutex(lock), i+1); err != nil {
				return err
			}
			s.say(fmt.Sprintf("%s (%s) joins the queue", w.name, w.level))
		}

		s.say("billing releases")
		if err := lease.Release(ctx); err != nil {
			return err
		}
		return waiters.Wait()
	})
}

func untilWaiting(ctx context.Context, m *holdfast.Mutex, n int) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	for status, err := range m.WatchStatus(ctx) {
		if err != nil || status.Waiting >= n {
			return err
		}
	}
	return ctx.Err()
}

func (s *stage) capacity(ctx context.Context) error {
	const lock, size, jobs = "exports", 2, 5
	return s.scene(ctx, fmt.Sprintf("2. A semaphore lets %d of %d workers run at a time", size, jobs), lock, 2*jobs, func() error {
		workers, ctx := errgroup.WithContext(ctx)
		var running atomic.Int32
		// The first worker waits for company, however long that takes to connect.
		filling, filled := context.WithCancel(ctx)
		defer filled()
		for i := range jobs {
			name := fmt.Sprint("worker-", i+1)
			f, err := s.client(ctx, name)
			if err != nil {
				return err
			}
			workers.Go(func() error {
				return f.Semaphore(lock, size).Do(ctx, 1, func(context.Context) error {
					n := running.Add(1)
					defer running.Add(-1)
					s.say(fmt.Sprintf("%s starts; %d running", name, n))
					if n == size {
						filled()
					}
					<-filling.Done()
					time.Sleep(workTime)
					return nil
				})
			})
		}
		return workers.Wait()
	})
}

func (s *stage) crash(ctx context.Context) error {
	const lock, ttl = "leader", time.Second
	return s.scene(ctx, "3. A dead holder is replaced within one TTL", lock, 4, func() error {
		standby, err := s.client(ctx, "standby")
		if err != nil {
			return err
		}
		connection, err := server.Dial(ctx, s.url)
		if err != nil {
			return err
		}
		defer connection.Close()
		primary, err := holdfast.New(ctx, connection, s.options("primary")...)
		if err != nil {
			return err
		}
		defer primary.Close()
		doomed, err := primary.Mutex(lock).Lock(ctx, holdfast.WithTTL(ttl))
		if err != nil {
			return err
		}
		s.say(fmt.Sprintf("primary holds %s with a TTL of %v", lock, ttl))

		_ = connection.Close()
		s.say("primary drops off the network without releasing")
		return standby.Mutex(lock).Do(ctx, func(ctx context.Context) error {
			s.say(fmt.Sprintf("standby takes over; its token is higher by %d", holdfast.LeaseFrom(ctx).Token()-doomed.Token()))
			s.say(fmt.Sprint("primary's context had already ended: ", context.Cause(doomed.Context())))
			return nil
		})
	})
}
