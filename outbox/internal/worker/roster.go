package worker

import (
	"slices"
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

// kind is the worker's side of a name.
type kind struct {
	run     func(*Turn)
	limits  []*limit
	cluster store.Limits

	paused bool
	// shutTill is when the name's limit over all workers may have room again. Never means when a job ends.
	shutTill mono.Instant
}

// queue is the worker's side of a store.Queue.
type queue struct {
	store.Queue
	*kind

	due   bool // it is in roster.due
	reach int
	bookmark

	waiting []*Turn // claimed, in order
	held    int     // waiting or running
	aside   int     // started, but waiting outside a slot
	pace
}

// roster decides which queues to claim from, and how much.
type roster struct {
	process  *limit
	lanes    map[string]*limit
	kinds    map[string]*kind
	queues   map[store.Queue]*queue
	due      []*queue        // those that may have due jobs, by priority and then the longest unserved first
	yielding map[*queue]bool // those that sit the next claim out
	level    []*queue        // topLevel's buffer
	busy     map[*queue]bool // those that hold jobs
	held     int             // in all
	most     int             // for the next claim; it shrinks while claims fail, in case they are too slow
}

func newRoster(concurrency int) roster {
	return roster{
		most: mostJobs, process: &limit{size: concurrency}, lanes: map[string]*limit{}, kinds: map[string]*kind{},
		queues: map[store.Queue]*queue{}, busy: map[*queue]bool{}, yielding: map[*queue]bool{},
	}
}

func (r *roster) enrol(h Handler) {
	limits := []*limit{r.process}
	for _, size := range [...]int{h.Concurrency, h.Limits.Name.Running} {
		if size > 0 {
			limits = append(limits, &limit{size: size})
		}
	}
	if h.Lane != "" {
		if r.lanes[h.Lane] == nil {
			r.lanes[h.Lane] = &limit{size: h.LaneSize}
		}
		limits = append(limits, r.lanes[h.Lane])
	}
	r.kinds[h.Name] = &kind{run: h.Run, limits: limits, cluster: h.Limits}
}

// queue returns a queue, or nil if its name has no handler here.
func (r *roster) queue(id store.Queue) *queue {
	q := r.queues[id]
	if q == nil && r.kinds[id.Name] != nil {
		q = &queue{Queue: id, kind: r.kinds[id.Name], bookmark: bookmark{place: front}}
		r.queues[id] = q
	}
	return q
}

// inRounds reports whether the queue's jobs need the say of other workers, which a store.KeyRound gets.
func (q *queue) inRounds() bool { return q.Keyed || q.cluster.Name != store.Limit{} }

// stir notes that a queue may have jobs that can start. One without a handler here is left alone.
func (r *roster) stir(id store.Queue) {
	if q := r.queue(id); q != nil {
		if q.shutTill == mono.Never {
			q.shutTill = 0
		}
		r.list(q)
	}
}

// list puts a queue among the due.
func (r *roster) list(q *queue) {
	if !q.due && !q.paused {
		q.due, r.due = true, joinRank(r.due, q)
	}
}

// joinRank adds a queue behind the last of its priority or a higher one.
func joinRank(queues []*queue, q *queue) []*queue {
	i := len(queues)
	for i > 0 && queues[i-1].Priority < q.Priority {
		i--
	}
	return slices.Insert(queues, i, q)
}

// reopensAt returns the earliest time at which a limit lets a due queue be claimed from.
func (r *roster) reopensAt() mono.Instant {
	at := mono.Never
	for _, q := range r.due {
		at = min(at, q.shutTill)
	}
	return at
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

// plan shares the free slots among the due queues: by priority, and within one in turn. A queue whose jobs
// are quick also gets what it will work off within the horizon, and that takes no slot from others.
func (r *roster) plan(now mono.Instant) (shares []share, total int) {
	r.speak(now)
	room := min(r.most, r.process.size+2*mostJobs-r.held)
	for rest, sated := r.due, true; len(rest) > 0 && sated; {
		var level []*queue
		level, rest = r.topLevel(rest, now)
		for i, q := range level {
			rivals := min(len(level)-i, mostQueues-len(shares))
			if rivals == 0 || total >= room {
				return shares, total
			}
			fair := func(n int) int { return (n + rivals - 1) / rivals }
			offered := fair(r.process.size - r.process.spoken)
			slots := offered
			for _, l := range q.limits {
				slots = max(0, min(slots, l.size-l.spoken))
			}
			if count := min(slots+max(0, r.ahead(q, now)-q.held), fair(room-total), mostAside-q.aside); count > 0 {
				q.speak(min(slots, count))
				shares, total = append(shares, share{q, count}), total+count
				sated = sated && slots < offered // or else it might use what its rivals leave
			}
		}
	}
	if total == 0 && len(r.yielding) > 0 {
		clear(r.yielding)
		return r.plan(now)
	}
	return shares, total
}

// topLevel splits off the queues of the highest priority, and returns those of them that may be claimed from.
func (r *roster) topLevel(due []*queue, now mono.Instant) (level, rest []*queue) {
	level = r.level[:0]
	for rest = due; len(rest) > 0 && rest[0].Priority == due[0].Priority; rest = rest[1:] {
		if q := rest[0]; now >= q.shutTill && !r.yielding[q] {
			level = append(level, q)
		}
	}
	r.level = level
	return level, rest
}

// yield follows a claim. The queues that it has emptied leave the slots that they could not use to those
// below them, even if hints say that they have more, until a claim finds all that it asks for or reaches the bottom.
func (r *roster) yield(emptied []*queue) {
	before := len(r.yielding)
	for _, q := range emptied {
		if len(r.due) > 0 && q.Priority > r.due[len(r.due)-1].Priority {
			r.yielding[q] = true
		}
	}
	if len(r.yielding) == before {
		clear(r.yielding)
	}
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
// slots works off within the horizon. Jobs with keys or limits get none, as they would keep those from other workers.
func (r *roster) ahead(q *queue, now mono.Instant) int {
	if q.inRounds() || q.took >= horizon {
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
