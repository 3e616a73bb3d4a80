package main

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/holdfast/holdfast"
)

// scene is the clients of one measurement. The first error ends its context, and so all its calls.
type scene struct {
	ctx        context.Context
	fail       context.CancelCauseFunc
	url        string
	factories  []*holdfast.Factory
	background sync.WaitGroup
}

func newScene(ctx context.Context, url string) *scene {
	s := &scene{url: url}
	s.ctx, s.fail = context.WithCancelCause(ctx)
	return s
}

func (s *scene) close() {
	s.fail(nil)
	for _, f := range s.factories {
		s.background.Go(func() { _ = f.Close() }) // the server goes too
	}
	s.background.Wait()
}

// ok reports whether the measurement can go on.
func (s *scene) ok(err error) bool {
	if err != nil {
		s.fail(err)
	}
	return s.ctx.Err() == nil
}

// open returns a new client. Without one there is nothing to measure.
func (s *scene) open() *holdfast.Factory {
	f, err := holdfast.Open(context.WithoutCancel(s.ctx), s.url)
	if err != nil {
		panic(err)
	}
	s.factories = append(s.factories, f)
	return f
}

// each calls do for 0 to n-1, from many goroutines.
func (s *scene) each(n int, do func(i int) error) {
	const goroutines = 256
	var group sync.WaitGroup
	for first := range goroutines {
		group.Go(func() {
			for i := first; i < n && s.ok(do(i)); {
				i += goroutines
			}
		})
	}
	group.Wait()
}

// loop times a call that so many goroutines repeat, each with a name of its own.
func (s *scene) loop(goroutines int, do func(name string) error) timer {
	return func() time.Duration {
		var group sync.WaitGroup
		var calls atomic.Int64
		began := time.Now()
		for i := range goroutines {
			group.Go(func() {
				own := int64(1)
				for name := fmt.Sprint("own:", i); s.ok(do(name)) && time.Since(began) < flags.Length; {
					own++
				}
				calls.Add(own)
			})
		}
		group.Wait()
		return time.Since(began) / time.Duration(calls.Load())
	}
}

// repeat is loop for a lone caller.
func (s *scene) repeat(do func() error) timer {
	return s.loop(1, func(string) error { return do() })
}

// per shares the time among n units of work.
func (t timer) per(n int) timer {
	return func() time.Duration { return t() / time.Duration(n) }
}
