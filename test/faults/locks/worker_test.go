//go:build unix

package locks_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/test/faults/internal/exclusion"
	"github.com/holdfast/holdfast/test/faults/internal/soak"
)

// worker is a goroutine that has one lease at a time.
type worker struct {
	*child
	*rand.Rand
	name string
}

func (w *worker) upTo(d time.Duration) time.Duration { return 1 + time.Duration(w.Int64N(int64(d))) }

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func (w *worker) write(r record) {
	r.Client, r.Worker = w.Client, w.name
	if r.At == 0 {
		r.At = soak.Now()
	}
	w.history.Write(r)
}

// expect complains of an error that is none of those that the manual allows.
func (w *worker) expect(err error, allowed ...error) {
	if err != nil && !slices.ContainsFunc(allowed, func(target error) bool { return errors.Is(err, target) }) {
		w.write(record{Complaint: fmt.Sprint("an unexpected error: ", err)})
	}
}

type acquire func(context.Context, ...holdfast.Option) (*holdfast.Lease, error)

// contend asks for a lock in one of the ways that there are, and holds it for a while if it is granted.
func (w *worker) contend(claim exclusion.Claim, wait, try acquire, holdFor time.Duration) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	call, options := wait, []holdfast.Option{holdfast.WithPriority(pick(w.Rand, holdfast.Normal, holdfast.Normal, holdfast.High))}
	var allowed []error
	switch way := w.IntN(10); {
	case way == 0 && try != nil:
		call, allowed = try, []error{holdfast.ErrBusy, holdfast.ErrUnavailable}
	case way == 1:
		options, allowed = append(options, holdfast.WithWait(w.upTo(longestHold))), []error{context.DeadlineExceeded}
	case way == 2:
		defer time.AfterFunc(w.upTo(pick(w.Rand, time.Millisecond, longestHold)), cancel).Stop()
		allowed = []error{context.Canceled}
	case way == 3 && holdFor < longestHold:
		options = append(options, holdfast.WithFixedTTL(ttl))
	}

	asked := soak.Now()
	lease, err := call(ctx, options...)
	if err != nil {
		w.expect(err, allowed...)
		return
	}
	extends := w.IntN(3) == 0
	w.hold(claim, asked, lease, func() {
		select {
		case <-time.After(holdFor):
		case <-lease.Context().Done():
		case <-w.stop.Done():
		}
		if extends {
			w.extend(lease)
		}
	})
}

// extend tries until it works. So in an outage its lease is held to the very end, which is where an overlap would be.
func (w *worker) extend(lease *holdfast.Lease) {
	for {
		err := lease.Extend(lease.Context(), 10*time.Millisecond)
		w.expect(err, holdfast.ErrUnavailable, holdfast.ErrLost, context.Canceled)
		if !errors.Is(err, holdfast.ErrUnavailable) {
			return
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// hold records for how long a lease is live while work runs, and releases it.
func (w *worker) hold(claim exclusion.Claim, asked soak.Instant, lease *holdfast.Lease, work func()) {
	// The clock is read first, so a pause of the process can only make a lease look shorter.
	look := func() (soak.Instant, bool) {
		now := soak.Now()
		return now, lease.Context().Err() == nil || w.Sabotage == heedless
	}
	from, live := look()
	granted := record{At: from}
	for name, token := range lease.Tokens() {
		claim.Lock = name
		l := exclusion.Lease{Claim: claim, Client: w.Client, Token: token, Asked: asked, From: from}
		if live {
			l.Until = from
		}
		granted.Granted = append(granted.Granted, l)
	}
	w.write(granted)

	done := make(chan struct{})
	go func() { defer close(done); work() }()
	if !live || !w.watch(look, done) {
		w.write(record{Lost: true})
	}
	<-done
	w.expect(lease.Release(context.Background()), holdfast.ErrLost, holdfast.ErrUnavailable)
}

// watch looks at a lease until done, and reports whether it lasted. It writes as it goes, as the process may be killed.
func (w *worker) watch(look func() (soak.Instant, bool), done <-chan struct{}) bool {
	const lookEvery, writeEvery = 10 * time.Millisecond, 100 * time.Millisecond
	var last soak.Instant
	for written, working := soak.Now(), true; working; {
		select {
		case <-time.After(lookEvery):
		case <-done:
			working = false
		}
		now, live := look()
		if live {
			last = now
		}
		if last != 0 && (!live || !working || now.Sub(written) > writeEvery) {
			w.write(record{At: last, Live: true})
			written = now
		}
		if !live {
			return false
		}
	}
	return true
}
