//go:build unix

package jobs_test

import (
	"context"
	"errors"
	"time"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/bridge"
	"github.com/holdfast/holdfast/outbox"
	"github.com/holdfast/holdfast/test/faults/internal/soak"
)

func (a *actor) work(ctx context.Context) error {
	locks, err := holdfast.New(ctx, a.rdb)
	if err != nil {
		return err
	}
	defer locks.Close()
	holding := a.spec(locked)
	holding.Lock = func(t task) outbox.Lock { return bridge.Mutex(locks.Mutex(t.Lock), holdfast.WithTTL(ttl)) }
	for _, spec := range []outbox.Spec[task]{a.spec(plain), a.spec(keyed), holding} {
		outbox.Define(a.box, spec).Handle(a.handle)
	}
	// On a busy machine the first heartbeat may take longer than so short a TTL allows.
	for err = a.box.Start(ctx); errors.Is(err, context.DeadlineExceeded); {
		err = a.box.Start(ctx)
	}
	if err != nil {
		return err
	}
	<-ctx.Done()
	return a.box.Close(context.WithoutCancel(ctx))
}

var errPlanned = errors.New("it fails once, as planned")

// handle records each instant at which it is sure to have been live, as a kill may come at any other.
func (a *actor) handle(ctx context.Context, job *outbox.Job[task]) error {
	t := job.Payload
	r := run{N: t.N, Born: t.Born, Keys: t.Keys, Start: soak.Now()}
	end := max(r.Start.Add(t.Takes), t.Born.Add(t.Lingers))
	for r.Until = r.Start; ; r.Until = soak.Now() {
		if err := ctx.Err(); err != nil {
			return err
		}
		r.Over = r.Until >= end
		r.Failed = r.Over && t.FailsOnce && job.Attempt == 1
		a.history.Write(record{Process: a.Name, Run: &r})
		switch {
		case r.Failed:
			return errPlanned
		case r.Over:
			return nil
		}
		time.Sleep(min(end.Sub(r.Until), 100*time.Millisecond))
	}
}
