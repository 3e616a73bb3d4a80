package waitqueue

import (
	"container/heap"
	"context"
	"errors"
	"time"

	"github.com/holdfast/holdfast/internal/mono"
	"github.com/holdfast/holdfast/internal/shard"
)

const (
	// A renewal also tells what a lost notice would have, so these bound that delay.
	longestLeaseInterval = 5 * time.Second
	longestPlaceInterval = time.Second

	// couriers is how many renewal calls a shard may have in flight. There is
	// more than one so that a call on a dead connection does not hold up the next.
	couriers = 4
)

// upkeep is the keeper's part of a ticket.
type upkeep struct {
	ttl        time.Duration // what a renewal asks for
	renewUntil mono.Instant  // later renewals only ask how the ticket stands
	renewAt    mono.Instant
	wakeAt     mono.Instant // renewAt, or a lease's deadline if that is earlier
	position   int          // in the agenda, from 1; 0 if absent
	listed     bool         // in a backlog
}

func (t *ticket) interval() time.Duration {
	if t.leased {
		return min(t.ttl/3, longestLeaseInterval)
	}
	return min(t.ttl/3, longestPlaceInterval)
}

// keeper renews all of an engine's tickets and ends its leases at their
// deadlines. Its own goroutine never touches the network, so an outage cannot
// make it late. Its state is guarded by engine.mu.
type keeper struct {
	engine  *Engine
	agenda  agenda
	alarm   *time.Timer
	alarmAt mono.Instant
}

func (k *keeper) init(e *Engine) {
	k.engine = e
	k.alarm, k.alarmAt = time.NewTimer(time.Duration(mono.Never)), mono.Never
}

func (k *keeper) run() {
	defer k.alarm.Stop()
	for {
		select {
		case <-k.alarm.C:
			k.attend()
		case <-k.engine.life.Done():
			return
		}
	}
}

// attend deals with every ticket whose time has come.
func (k *keeper) attend() {
	k.engine.mu.Lock()
	defer k.engine.mu.Unlock()
	now := mono.Now()
	for len(k.agenda) > 0 && k.agenda[0].wakeAt <= now {
		t := k.agenda[0]
		switch t.expire(now); {
		case t.ended != nil:
		case t.renewAt > now:
			k.place(t) // its deadline has moved
		default:
			// The next renewal is planned now, in case this one is never answered.
			k.plan(t, now, t.interval())
			k.dispatch(t)
		}
	}
	k.alarmAt = mono.Never
	if len(k.agenda) > 0 {
		k.setAlarm(k.agenda[0].wakeAt)
	}
}

// plan sets a ticket's next renewal within the given time. It rounds to a grid,
// on which tickets meet and share calls.
func (k *keeper) plan(t *ticket, now mono.Instant, within time.Duration) {
	t.renewAt = max(now.Add(within).Truncate(t.interval()/4), now+1)
	k.place(t)
}

// hasten moves a planned renewal forward to the given time.
func (k *keeper) hasten(t *ticket, at mono.Instant) {
	if t.position != 0 && at < t.renewAt {
		t.renewAt = at
		k.place(t)
	}
}

func (k *keeper) place(t *ticket) {
	if t.ended != nil {
		return
	}
	t.wakeAt = t.renewAt
	if t.leased {
		t.wakeAt = min(t.wakeAt, mono.Instant(t.deadline.Load()))
	}
	if t.position == 0 {
		heap.Push(&k.agenda, t)
	} else {
		heap.Fix(&k.agenda, t.position-1)
	}
	k.setAlarm(t.wakeAt)
}

func (k *keeper) forget(t *ticket) {
	if t.position != 0 {
		heap.Remove(&k.agenda, t.position-1)
	}
}

func (k *keeper) setAlarm(at mono.Instant) {
	if at < k.alarmAt {
		k.alarmAt = at
		k.alarm.Reset(at.Sub(mono.Now()))
	}
}

// dispatch lists a ticket for renewal. A courier starts for each list that was
// empty, rather than trust one that may be stuck.
func (k *keeper) dispatch(t *ticket) {
	l := t.lane
	if (len(l.backlog) == 0 || t.listed) && l.couriers < couriers {
		l.couriers++
		k.engine.workers.Go(func() {
			for k.renew(l) {
			}
		})
	}
	if !t.listed {
		t.listed, l.backlog = true, append(l.backlog, t)
	}
}

// renew makes one call for the front of the backlog, or reports that it is empty.
func (k *keeper) renew(l *lane) bool {
	tickets, ops := k.collect(l)
	if len(ops) == 0 {
		return false
	}
	ctx, cancel := context.WithTimeout(k.engine.life, longestLeaseInterval)
	defer cancel()
	answers, err := l.Send(ctx, ops)

	k.engine.mu.Lock()
	defer k.engine.mu.Unlock()
	now := mono.Now()
	for i, t := range tickets {
		switch {
		case err == nil && answers[i].Line == shard.Again:
			k.hasten(t, now)
		case err == nil:
			if t.update(answers[i], now) && answers[i].Unreplicated {
				k.hasten(t, now.Add(t.interval()/4))
			}
		case t.leased || errors.Is(err, ErrUnavailable):
			k.hasten(t, now.Add(t.interval()/4))
		default:
			t.end(err)
		}
	}
	return true
}

func (k *keeper) collect(l *lane) (tickets []*ticket, ops []shard.Op) {
	k.engine.mu.Lock()
	defer k.engine.mu.Unlock()
	now := mono.Now()
	for len(l.backlog) > 0 && len(ops) < shard.MaxBatch {
		t := l.backlog[0]
		l.backlog[0], l.backlog = nil, l.backlog[1:]
		if t.listed = false; t.ended == nil {
			tickets, ops = append(tickets, t), append(ops, *t.renewal(now))
		}
	}
	if len(ops) == 0 {
		l.couriers--
	}
	return tickets, ops
}
