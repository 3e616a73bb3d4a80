package waitqueue

import (
	"context"
	"sync"

	"github.com/holdfast/holdfast/internal/bell"
	"github.com/holdfast/holdfast/internal/shard"
)

// audience connects an engine's listeners to Redis. The script reports on a lock
// only to clients that have a watcher's ticket in it, and all listeners to one
// lock share such a ticket.
type audience struct {
	engine   *Engine
	watchers sync.WaitGroup

	mu      sync.Mutex
	watches map[string]*watch // by field
	closed  bool
}

type watch struct {
	listeners map[*listener]struct{}
	starting  int           // tickets not yet filed
	live      chan struct{} // closed when that is 0
	stop      context.CancelFunc
}

// listener is a Subscription or a WatchStatus loop. It is guarded by audience.mu.
type listener struct {
	fields  []string
	object  *object    // that a loop watches
	events  chan Event // for a subscription
	changes bell.Bell  // for a loop
	lastGap bool       // the last thing put in events was a Gap

	left chan struct{} // closed once err is set
	err  error
}

func (a *audience) init(e *Engine) { a.engine, a.watches = e, map[string]*watch{} }

// join returns once l is live. Whatever it returns, l must leave.
func (a *audience) join(ctx context.Context, l *listener) error {
	for _, w := range a.enlist(l) {
		select {
		case <-w.live:
		case <-l.left:
		case <-ctx.Done():
			return a.engine.laneOf(l.fields[0]).Explain(ctx.Err())
		}
	}
	if isClosed(l.left) {
		return l.err
	}
	return ctx.Err()
}

func (a *audience) enlist(l *listener) []*watch {
	a.mu.Lock()
	defer a.mu.Unlock()
	l.left = make(chan struct{})
	if a.closed {
		a.remove(l, ErrClosed)
		return nil
	}
	watches := make([]*watch, len(l.fields))
	for i, field := range l.fields {
		if a.watches[field] == nil {
			a.watches[field] = a.start(field)
		}
		watches[i] = a.watches[field]
		watches[i].listeners[l] = struct{}{}
	}
	return watches
}

func (a *audience) start(field string) *watch {
	shards := a.engine.lanes
	if field != everyLock {
		shards = []*lane{a.engine.laneOf(field)}
	}
	ctx, stop := context.WithCancel(a.engine.life)
	w := &watch{listeners: map[*listener]struct{}{}, starting: len(shards), live: make(chan struct{}), stop: stop}
	for _, s := range shards {
		a.watchers.Go(func() {
			err := a.keep(ctx, w, s, field)
			a.mu.Lock()
			defer a.mu.Unlock()
			for l := range w.listeners {
				a.remove(l, err)
			}
		})
	}
	return w
}

// keep keeps a watcher's ticket in one shard. Once the watch is live, it replaces
// the ticket whenever it lapses, and rides out outages.
func (a *audience) keep(ctx context.Context, w *watch, s *lane, field string) error {
	op := shard.Op{Field: field, Action: shard.Action{Verb: "watch", Request: shard.Request{Kind: "-", Place: longestPlace}}}
	for live := false; ; {
		t := &ticket{}
		answer, err := s.file(ctx, t, &op, shard.Plain)
		switch {
		case live && startsOver(ctx, err):
			continue
		case err != nil:
			return err
		case !t.hear(answer):
			return t.abandon(ctx, failure(shard.Unescape(field), answer.Line))
		case !live:
			a.started(w)
			live, op.Number = true, 1 // from now on, the script marks a gap
		}
		if err := t.abandon(ctx, t.wait(ctx, nil)); !isEnding(err) {
			return err
		}
	}
}

func (a *audience) started(w *watch) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if w.starting--; w.starting == 0 {
		close(w.live)
	}
}

func (a *audience) leave(l *listener, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.remove(l, err)
}

func (a *audience) close() {
	a.mu.Lock()
	a.closed = true
	for _, w := range a.watches {
		for l := range w.listeners {
			a.remove(l, ErrClosed)
		}
	}
	a.mu.Unlock()
	a.watchers.Wait()
}

// remove needs a.mu.
func (a *audience) remove(l *listener, err error) {
	if isClosed(l.left) {
		return
	}
	l.err = err
	close(l.left)
	if l.events != nil {
		close(l.events)
	}
	for _, field := range l.fields {
		if w := a.watches[field]; w != nil {
			if delete(w.listeners, l); len(w.listeners) == 0 {
				w.stop()
				delete(a.watches, field)
			}
		}
	}
}

// tell calls deliver for each listener to a field.
func (a *audience) tell(field string, deliver func(*listener)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if w := a.watches[field]; w != nil {
		for l := range w.listeners {
			deliver(l)
		}
	}
}

// tellGap tells every listener, once, that it may have missed something.
func (a *audience) tellGap() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for field, w := range a.watches {
		for l := range w.listeners {
			if l.fields[0] == field {
				l.gap()
			}
		}
	}
}

func (l *listener) gap() {
	l.event(Event{Kind: Gap})
	l.change()
}

func (l *listener) change() { l.changes.Ring() }

// event never blocks. The buffer's last place is kept for a Gap, and a Gap that
// is still unread covers whatever is dropped behind it.
func (l *listener) event(ev Event) {
	if l.events == nil {
		return
	}
	unread := len(l.events)
	if unread >= cap(l.events)-1 {
		ev = Event{Kind: Gap}
	}
	if ev.Kind == Gap && l.lastGap && unread > 0 {
		return
	}
	l.lastGap = ev.Kind == Gap
	l.events <- ev
}
