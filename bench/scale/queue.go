package main

import (
	"context"
	"sync"
	"time"

	"github.com/holdfast/holdfast"
)

// queue is a held mutex, and callers behind it that release at once when granted.
type queue struct {
	*scene
	mutex   *holdfast.Mutex
	lease   *holdfast.Lease
	waiters sync.WaitGroup
	cancel  context.CancelFunc
}

func (q *queue) fill(n int) {
	var err error
	if q.lease, err = q.mutex.Lock(context.WithoutCancel(q.ctx)); !q.ok(err) {
		return
	}
	var ctx context.Context
	ctx, q.cancel = context.WithCancel(q.ctx)
	for range n {
		q.waiters.Go(func() {
			if err := q.mutex.Do(ctx, nothing); ctx.Err() == nil {
				q.ok(err)
			}
		})
	}
	q.await(n)
}

func (q *queue) await(waiting int) {
	for status, err := range q.mutex.WatchStatus(q.ctx) {
		if !q.ok(err) || status.Waiting == waiting {
			return
		}
	}
}

type phase int

const (
	join phase = iota
	cancelAll
	serve
)

// queueing times one phase in the life of a queue.
func queueing(timed phase) func(*scene, int) timer {
	return func(s *scene, n int) timer {
		q := &queue{scene: s, mutex: s.open().Mutex("m")}
		steps := []func(){
			join: func() { q.fill(n) },
			cancelAll: func() {
				if timed != serve {
					q.cancel()
					q.await(0)
				}
			},
			serve: func() { q.ok(q.lease.Release(q.ctx)); q.waiters.Wait() },
		}
		return timer(func() (took time.Duration) {
			for i, step := range steps {
				began := time.Now()
				if !s.ok(nil) {
					break
				} else if step(); phase(i) == timed {
					took = time.Since(began)
				}
			}
			return took
		}).per(n)
	}
}

func besideQueue(do func(context.Context, *queue) error) func(*scene, int) timer {
	return func(s *scene, n int) timer {
		q := &queue{scene: s, mutex: s.open().Mutex("m")}
		q.fill(n)
		return s.repeat(func() error { return do(s.ctx, q) })
	}
}
