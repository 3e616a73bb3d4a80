package worker

import (
	"time"

	"github.com/holdfast/holdfast/internal/mono"
	"github.com/holdfast/holdfast/internal/store"
)

const (
	// horizon is how much measured work a worker claims ahead of its free slots.
	horizon = 30 * time.Millisecond
	// mostJobs and mostQueues bound one claim.
	mostJobs   = 1000
	mostQueues = 32
)

// limit bounds the running jobs of a process, a lane or a name.
type limit struct {
	size, running int
	spoken        int // for the length of one plan: slots that are, or are about to be, taken
}

// queue is the worker's side of a store.Queue.
type queue struct {
	store.Queue
	run    func(*Turn)
	limits []*limit

	due      bool // it is in roster.due
	from     int64
	fromTill mono.Instant // when to look at the queue's very front again
	reach    int

	waiting []*Turn // claimed, in order
	held    int     // waiting or running
	aside   int     // started, but waiting outside a slot
	pace
}

// roster decides which queues to claim from, and how much.
type roster struct {
	process *limit
	lanes   map[string]*limit
	queues  map[store.Queue]*queue
	due     []*queue        // those that may have due jobs, the longest unserved first
	busy    map[*queue]bool // those that hold jobs
	held    int             // in all
	most    int             // for the next claim; it shrinks while claims fail, in case they are too slow
}

func newRoster(concurrency int) roster {
	return roster{most: mostJobs, process: &limit{size: concurrency}, lanes: map[string]*limit{}, queues: map[store.Queue]*queue{}, busy: map[*queue]bool{}}
}

func (r *roster) enrol(h Handler) {
	limits := []*limit{r.process}
	if h.Concurrency > 0 {
		limits = append(limits, &limit{size: h.Concurrency})
	}
	if h.Lane != "" {
		if r.lanes[h.Lane] == nil {
			r.lanes[h.Lane] = &limit{size: h.LaneSize}
		}
		limits = append(limits, r.lanes[h.Lane])
	}
	for _, id := range []store.Queue{{Name: h.Name}, {Name: h.Name, Keyed: true}} {
		r.queues[id] = &queue{Queue: id, run: h.Run, limits: limits}
	}
}

func (r *roster) names() (names []string) {
	for id := range r.queues {
		if !id.Keyed {
			names = append(names, id.Name)
		}
	}
	return names
}

// stir notes that a queue may have due jobs. One without a handler here is left alone.
func (r *roster) stir(id store.Queue) {
	if q := r.queues[id]; q != nil && !q.due {
		q.due, r.due = true, append(r.due, q)
	}
}

func (r *roster) hold(q *queue, change int) {
	r.held += change
	switch q.held += change; q.held {
	case 0:
		delete(r.busy, q)
	case change:
		r.busy[q] = true
	}
}

// share is a queue's part in a claim.
type share struct {
	*queue
	count int
}

// plan shares the free slots among the due queues, in turn. A queue whose jobs are
// quick also gets what it will work off within the horizon, and that takes no slot from others.
func (r *roster) plan(now mono.Instant) (shares []share, total int) {
	r.speak(now)
	room := min(r.most, r.process.size+2*mostJobs-r.held)
	for i, q := range r.due {
		rivals := min(len(r.due)-i, mostQueues-len(shares))
		if rivals == 0 || total >= room {
			break
		}
		fair := func(n int) int { return (n + rivals - 1) / rivals }
		slots := fair(r.process.size - r.process.spoken)
		for _, l := range q.limits {
			slots = max(0, min(slots, l.size-l.spoken))
		}
		if count := min(slots+max(0, r.ahead(q, now)-q.held), fair(room-total), mostAside-q.aside); count > 0 {
			q.speak(min(slots, count))
			shares, total = append(shares, share{q, count}), total+count
		}
	}
	return shares, total
}

// speak sets the limits up for a plan.
func (r *roster) speak(now mono.Instant) {
	for _, q := range r.due {
		q.hush()
	}
	for q := range r.busy {
		q.hush()
	}
	for q := range r.busy {
		q.speak(max(0, q.held-r.ahead(q, now)))
	}
}

func (q *queue) hush() {
	for _, l := range q.limits {
		l.spoken = 0
	}
}

func (q *queue) speak(slots int) {
	for _, l := range q.limits {
		l.spoken += slots
	}
}

// ahead returns how many jobs a queue may hold beyond its slots: what its part of the
// slots works off within the horizon. Jobs with keys get none, as they would keep their keys from other workers.
func (r *roster) ahead(q *queue, now mono.Instant) int {
	if q.Keyed || q.took >= horizon {
		return 0
	}
	slots := float64(r.process.size) / float64(max(1, len(r.busy)))
	for _, l := range q.limits {
		slots = min(slots, float64(l.size))
	}
	return int(min(q.lately(now), slots*float64(horizon)/float64(q.took+1)))
}

// hasSlot reports whether one more of the queue's jobs may run.
func (q *queue) hasSlot() bool {
	for _, l := range q.limits {
		if l.running >= l.size {
			return false
		}
	}
	return true
}

func (q *queue) occupy(change int) {
	for _, l := range q.limits {
		l.running += change
	}
}
