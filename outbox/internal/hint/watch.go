package hint

import (
	"context"
	"slices"
	"time"

	"github.com/holdfast/holdfast/internal/bell"
)

const (
	// firstProbe is about how long a transaction takes to commit.
	firstProbe = time.Millisecond
	// mostWatched bounds a probe. With more enqueues than that, hints go out all the time.
	mostWatched = 256
)

// watcher finds out when transactions that the outbox cannot see have committed.
type watcher struct {
	watched  []watch // oldest first
	watching bool
	napping  bool // for longer than a new watch should wait
	arrived  bell.Bell
}

type watch struct {
	job         int64
	note        Note
	since, next time.Time
}

// Watch announces note once the job can be seen. It looks at growing intervals, and
// leaves the job to the poll when they reach the poll's.
func (h *Hub) Watch(job int64, note Note) {
	now := time.Now()
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed {
		return
	}
	h.watched = append(h.watched[max(0, len(h.watched)-mostWatched+1):], watch{job, note, now, now.Add(firstProbe)})
	if !h.watching {
		h.watching = true
		h.busy.Go(h.watch)
	} else if h.napping {
		h.wake()
	}
}

func (w *watcher) wake() {
	w.napping = false
	w.arrived.Ring()
}

func (h *Hub) watch() {
	for {
		due, wait, more := h.agenda(time.Now())
		switch {
		case !more:
			return
		case len(due) > 0:
			if h.probe(due) > 1 {
				time.Sleep(crowdPause)
			}
		default:
			h.arrived.Wait(h.life, wait)
		}
	}
}

// agenda returns the jobs to look for now, or else how long it is until there is one.
func (h *Hub) agenda(now time.Time) (due []int64, wait time.Duration, more bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.watched = slices.DeleteFunc(h.watched, func(w watch) bool { return w.next.Sub(w.since)/2 > max(h.Poll, time.Second) })
	wait = time.Hour
	for i := range h.watched {
		w := &h.watched[i]
		if !w.next.After(now) {
			due, w.next = append(due, w.job), now.Add(max(firstProbe, now.Sub(w.since)/2))
		}
		wait = min(wait, w.next.Sub(now))
	}
	h.watching, h.napping = len(h.watched) > 0, wait > firstProbe
	return due, wait, h.watching
}

// probe announces those of the jobs that have committed, and returns how many they are.
func (h *Hub) probe(jobs []int64) int {
	ctx, cancel := context.WithTimeout(h.life, patience)
	defer cancel()
	visible, _ := h.Store.Visible(ctx, jobs) // after a failure the next probe may do better
	slices.Sort(visible)

	notes := map[Note]struct{}{}
	h.mu.Lock()
	h.watched = slices.DeleteFunc(h.watched, func(w watch) bool {
		_, seen := slices.BinarySearch(visible, w.job)
		if seen {
			notes[w.note] = struct{}{}
		}
		return seen
	})
	h.mu.Unlock()
	for note := range notes {
		h.Announce(note)
	}
	return len(visible)
}
