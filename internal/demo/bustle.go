package demo

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/objectlock"
	"github.com/holdfast/holdfast/outbox"
)

// Bustle keeps a small shop busy while show runs.
func (d Demo) Bustle(ctx context.Context, show func(context.Context, *holdfast.Factory, *outbox.Box) error) error {
	return d.onStage(ctx, func(s *stage) error {
		f, err := s.client(ctx, "")
		if err != nil {
			return err
		}
		box := outbox.New(s.shop.db.Store(s.shop.prefix), outbox.WithLogger(slog.New(slog.DiscardHandler)))
		ctx, stop := context.WithCancel(ctx)
		b := &bustle{ctx: ctx}
		defer box.Close(ctx)
		defer b.actors.Wait()
		defer stop()
		if err := errors.Join(b.work(box), box.Start(ctx)); err != nil {
			return err
		}
		b.lock(f)
		return show(ctx, f, box)
	})
}

// bustle is the shop's customers and staff. They shrug off errors, since the visitor may reset and cancel at will.
type bustle struct {
	ctx    context.Context
	actors sync.WaitGroup
}

// every has an actor do something again and again, with about the given pause.
func (b *bustle) every(pause time.Duration, act func(context.Context) error) {
	b.actors.Go(func() {
		for b.ctx.Err() == nil {
			_, _ = act(b.ctx), linger(pause)(b.ctx)
		}
	})
}

// linger returns work that takes about the given time.
func linger(about time.Duration) func(context.Context) error {
	return func(ctx context.Context) error {
		select {
		case <-time.After(about/2 + time.Duration(dice(int(about/time.Millisecond)))*time.Millisecond):
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func dice(sides int) int { return rand.IntN(sides) } //nolint:gosec // for show

func (b *bustle) lock(f *holdfast.Factory) {
	for i := range 6 {
		as := func(role string) []holdfast.Option {
			return []holdfast.Option{holdfast.WithOwner(fmt.Sprint(role, "-", i+1)), holdfast.WithPriority(holdfast.High * holdfast.Priority(i%3/2)), holdfast.WithWait(0)}
		}
		b.every(time.Second, func(ctx context.Context) error {
			return f.Mutex(fmt.Sprint("invoice:", 1040+dice(4))).Do(ctx, linger(3*time.Second), as("billing")...)
		})
		b.every(2*time.Second, func(ctx context.Context) error {
			return f.Semaphore("exports", 4).Do(ctx, 1+i%2, linger(6*time.Second), as("reports")...)
		})
		b.every(2*time.Second, func(ctx context.Context) error {
			if catalog := f.RWMutex("catalog"); i > 0 {
				return catalog.RDo(ctx, linger(4*time.Second), as("web")...)
			}
			return f.RWMutex("catalog").Do(ctx, linger(time.Second), as("importer")...)
		})
		b.every(3*time.Second, func(ctx context.Context) error {
			product := []string{[]string{"Computer", "Printer", "Desk"}[dice(3)], []string{"EU", "US"}[dice(2)]}
			return f.Objects("product").Do(ctx, objectlock.Exclusive, product, linger(12*time.Second), as("editor")...)
		})
		if i < 2 {
			b.every(time.Second, func(ctx context.Context) error {
				return f.Mutex("leader").Do(ctx, linger(time.Hour), as("scheduler")...)
			})
		}
	}
}

type order struct {
	Number   int    `json:"number"`
	Customer string `json:"customer"`
	Cents    int    `json:"cents"`
}

func (b *bustle) work(box *outbox.Box) error {
	define := func(spec outbox.Spec[order], takes time.Duration, oneIn int, failure error) *outbox.Definition[order] {
		spec.MaxAttempts, spec.Backoff, spec.Timeout = 3, outbox.Fixed(5*time.Second), time.Minute
		jobs := outbox.Define(box, spec)
		jobs.Handle(func(ctx context.Context, job *outbox.Job[order]) error {
			if err := linger(takes)(ctx); err != nil || job.Payload.Number%oneIn != 0 || dice(4) == 0 {
				return err
			}
			return failure
		})
		return jobs
	}
	charge := define(outbox.Spec[order]{Name: "charge_card", Priority: outbox.High, JobID: func(o order) string { return fmt.Sprint("order-", o.Number) }},
		400*time.Millisecond, 40, outbox.Permanent(errors.New("the card was declined: insufficient funds")))
	ship := define(outbox.Spec[order]{Name: "ship_order", MutexKeys: func(o order) []string { return []string{o.Customer} }},
		2*time.Second, 25, errors.New("the carrier answered 503 Service Unavailable"))
	mail := define(outbox.Spec[order]{Name: "send_email", ClusterRate: outbox.Rate{Jobs: 6, Per: time.Second}},
		100*time.Millisecond, 90, errors.New("the mailbox is full"))
	report := define(outbox.Spec[order]{Name: "sales_report"}, 8*time.Second, math.MaxInt, nil)

	number, began := 1000, time.Now()
	b.every(400*time.Millisecond, func(ctx context.Context) error {
		orders := make([]order, dice(3+int(2*math.Sin(time.Since(began).Minutes()*math.Pi)+1))) // trade comes in waves
		for i := range orders {
			number++
			orders[i] = order{Number: number, Customer: fmt.Sprint("customer-", 1+dice(20)), Cents: 500 + dice(20000)}
		}
		_, chargeErr := charge.EnqueueMany(ctx, outbox.NoTx, orders)
		_, shipErr := ship.EnqueueMany(ctx, outbox.NoTx, orders)
		_, mailErr := mail.EnqueueMany(ctx, outbox.NoTx, orders, outbox.WithDelay(10*time.Second))
		return errors.Join(chargeErr, shipErr, mailErr)
	})
	return errors.Join(report.Schedule("running total", "@every 30s", order{Number: 1}),
		report.Schedule("nightly", "30 2 * * *", order{Number: 1}))
}
