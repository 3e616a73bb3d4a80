package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/bench/internal/rig"
	"github.com/holdfast/holdfast/objectlock"
)

var allSeries = []series{
	{"goroutines", 10, []call{
		{"Own mutexes", rig.Single, onOwnMutexes},
		{"Own mutexes, 1 ms away", rig.Distant, onOwnMutexes},
		{"Own mutexes, with a replica", rig.Replicated, onOwnMutexes},
		{"Own mutexes, Cluster", rig.Cluster, onOwnMutexes},
		{"Own mutexes, Cluster with replicas", rig.ReplicatedCluster, onOwnMutexes},
		{"Own objects", rig.Single, fromGoroutines(func(ctx context.Context, f *holdfast.Factory, name string) error {
			return cycleObject(ctx, f, name, "EU")
		})},
		{"Three own mutexes at once", rig.Single, fromGoroutines(func(ctx context.Context, f *holdfast.Factory, name string) error {
			return f.DoAll(ctx, []string{name + "a", name + "b", name + "c"}, nothing)
		})},
		{"One mutex", rig.Single, onOneMutex},
		{"One mutex, with a replica", rig.Replicated, onOneMutex},
		{"One semaphore of 8", rig.Single, fromGoroutines(func(ctx context.Context, f *holdfast.Factory, _ string) error {
			return f.Semaphore("s", 8).Do(ctx, 1, nothing)
		})},
		{"One reader-writer mutex, a tenth writing", rig.Single, fromGoroutines(readOrWrite)},
		{"One object", rig.Single, fromGoroutines(func(ctx context.Context, f *holdfast.Factory, _ string) error {
			return cycleObject(ctx, f, "7", "EU")
		})},
	}},
	{"waiters", 100, []call{
		{"Joining the queue, each", rig.Single, queueing(join)},
		{"Serving it, each", rig.Single, queueing(serve)},
		{"Cancelling it, each", rig.Single, queueing(cancelAll)},
		{"`TryLock`, refused", rig.Single, besideQueue(func(ctx context.Context, q *queue) error {
			if _, err := q.mutex.TryLock(ctx); !errors.Is(err, holdfast.ErrBusy) {
				return errors.Join(errors.New("the lock was not busy"), err)
			}
			return nil
		})},
		{"`Extend`", rig.Single, besideQueue(func(ctx context.Context, q *queue) error { return q.lease.Extend(ctx, time.Millisecond) })},
		{"`Status`, listing 100", rig.Single, besideQueue(func(ctx context.Context, q *queue) error {
			_, err := q.mutex.Status(ctx)
			return err
		})},
	}},
	{"held leases", 1000, []call{
		{"Other mutexes, from 64 goroutines", rig.Single, func(s *scene, n int) timer {
			f := holdMutexes(s, n)
			return s.loop(64, func(name string) error { return f.Mutex(name).Do(s.ctx, nothing) })
		}},
		{"`ListLocks`, each", rig.Single, listLocks},
		{"The semaphore that they hold, from 64 goroutines", rig.Single, func(s *scene, n int) timer {
			semaphore := s.open().Semaphore("s", n+64)
			s.each(n, func(int) error { _, err := semaphore.Acquire(s.ctx, 1); return err })
			return s.loop(64, func(string) error { return semaphore.Do(s.ctx, 1, nothing) })
		}},
		{"An object among them", rig.Single, amongObjects("new", "EU")},
		{"`[key, @]` among them", rig.Single, amongObjects("new", objectlock.Any)},
		{"`[@, key]` among them, each", rig.Single, func(s *scene, n int) timer { return amongObjects(objectlock.Any, "US")(s, n).per(n) }},
		{"`ListObjects`, each", rig.Single, func(s *scene, n int) timer {
			f := holdObjects(s, n)
			return s.repeat(func() error { _, err := f.ListObjects(s.ctx, objectlock.Filter{Name: "o"}); return err }).per(n)
		}},
	}},
	{"subscribing clients", 1, []call{
		{"Own mutexes, from 64 goroutines, for each subscriber to all", rig.Single, func(s *scene, n int) timer {
			subscribe(s, n)
			return onOwnMutexes(s, 64).per(n)
		}},
		{"Own mutexes, beside subscribers to another", rig.Single, func(s *scene, n int) timer {
			subscribe(s, n, "another")
			return onOwnMutexes(s, 64)
		}},
		{"One mutex, for each `WatchStatus`", rig.Single, func(s *scene, n int) timer {
			for range n {
				m := s.open().Mutex("m")
				s.background.Go(func() {
					for _, err := range m.WatchStatus(s.ctx) {
						s.ok(err)
					}
				})
			}
			return onOneMutex(s, 1).per(n)
		}},
	}},
	{"names", 10, []call{
		{"`DoAll`, each", rig.Single, func(s *scene, n int) timer {
			f, names := s.open(), make([]string, n)
			for i := range names {
				names[i] = fmt.Sprint("account:", i)
			}
			return s.repeat(func() error { return f.DoAll(s.ctx, names, nothing) }).per(n)
		}},
	}},
}

func nothing(context.Context) error { return nil }

func fromGoroutines(do func(ctx context.Context, f *holdfast.Factory, name string) error) func(*scene, int) timer {
	return func(s *scene, n int) timer {
		f := s.open()
		return s.loop(n, func(name string) error { return do(s.ctx, f, name) })
	}
}

var (
	onOwnMutexes = fromGoroutines(func(ctx context.Context, f *holdfast.Factory, name string) error {
		return f.Mutex(name).Do(ctx, nothing)
	})
	onOneMutex = fromGoroutines(func(ctx context.Context, f *holdfast.Factory, _ string) error { return f.Mutex("m").Do(ctx, nothing) })
)

func readOrWrite(ctx context.Context, f *holdfast.Factory, name string) error {
	lock := f.RWMutex("rw").RLock
	if name[len(name)-1] == '0' {
		lock = f.RWMutex("rw").Lock
	}
	lease, err := lock(ctx)
	if err != nil {
		return err
	}
	return lease.Release(ctx)
}

func cycleObject(ctx context.Context, f *holdfast.Factory, argument ...string) error {
	lease, err := f.Objects("o").Lock(ctx, objectlock.Exclusive, argument)
	if err != nil {
		return err
	}
	return lease.Release(ctx)
}

func holdMutexes(s *scene, n int) *holdfast.Factory {
	f := s.open()
	s.each(n, func(i int) error { _, err := f.Mutex(fmt.Sprint("held:", i)).Lock(s.ctx); return err })
	return f
}

func holdObjects(s *scene, n int) *holdfast.Factory {
	f := s.open()
	s.each(n, func(i int) error {
		_, err := f.Objects("o").Lock(s.ctx, objectlock.Exclusive, []string{fmt.Sprint(i), "EU"})
		return err
	})
	return f
}

func amongObjects(argument ...string) func(*scene, int) timer {
	return func(s *scene, n int) timer {
		f := holdObjects(s, n)
		return s.repeat(func() error { return cycleObject(s.ctx, f, argument...) })
	}
}

func listLocks(s *scene, n int) timer {
	f := holdMutexes(s, n)
	return s.repeat(func() error {
		for filter := (holdfast.LockFilter{Limit: 1000}); ; {
			page, err := f.ListLocks(s.ctx, filter)
			if filter.After = page.Next; err != nil || page.Next == "" {
				return err
			}
		}
	}).per(n)
}

func subscribe(s *scene, clients int, names ...string) {
	for range clients {
		if sub, err := s.open().Subscribe(s.ctx, names...); s.ok(err) {
			s.background.Go(func() {
				for event := range sub.Events() {
					if event.Kind == holdfast.Gap {
						s.fail(errors.New("a subscriber has missed events"))
					}
				}
			})
		}
	}
}
