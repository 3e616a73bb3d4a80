package store

import (
	"slices"
	"time"
)

// verdict is what a round does with jobs.
type verdict struct {
	KeyResult
	taken, woken, parked []int64
	admitted             []int64           // taken out of a gate's line
	moved                map[berth][]int64 // jobs that change their line

	lines     lines
	claim     Claim
	room      map[string]int // the worker's, by name
	nameGates map[string]string
}

// berth is a state, in a line or in none.
type berth struct {
	state int
	line  string
}

// judge decides a round, by priority and then in the order in which the jobs became due. A job
// starts if each of its keys is free and has no earlier job in line, and its gates have room. It is
// parked in the line of the first key that is in its way, or else in that of its tenant's gate.
// A name's gate is shut to the whole queue, so there nothing needs to be parked.
func judge(round KeyRound, candidates []*waiter, ls lines) *verdict {
	v := &verdict{
		KeyResult: KeyResult{
			Looked: map[Queue]Stretch{}, Parked: map[Queue]int{}, Ready: map[Queue]bool{},
			Full: map[string]time.Duration{}, Later: map[string]time.Duration{},
		},
		moved: map[berth][]int64{}, lines: ls, claim: round.Claim, room: round.room(), nameGates: round.nameGates(),
	}
	for _, w := range slices.Backward(candidates) {
		v.Looked[w.Queue] = Stretch{From: w.dueAt, Jobs: v.Looked[w.Queue].Jobs + 1}
	}
	for name, key := range v.nameGates {
		v.room[name] = min(v.room[name], ls.gate(key).room())
	}
	candidates = append(candidates, release(round.Releases, ls)...)
	slices.SortFunc(candidates, (*waiter).compare)
	for _, w := range candidates {
		v.decide(w)
	}
	for key, l := range ls {
		v.followUp(key, l)
	}
	for name, key := range v.nameGates {
		if g := ls.gate(key); g.room() == 0 {
			v.Full[name] = g.rest()
		}
	}
	return v
}

// release frees keys. It returns the parked jobs that need nothing but a free key, which can
// be handed it without being woken first, and those that a gate has room for.
func release(releases []Release, ls lines) (heirs []*waiter) {
	for _, r := range releases {
		l := ls[r.Key]
		if l.behind = r.behind; l.holder == r.Claim {
			l.holder = Claim{}
		}
	}
	for _, l := range ls {
		switch w := l.first; {
		case l.gate != nil:
			for _, heir := range l.gate.heirs {
				heir.atGate, heirs = true, append(heirs, heir)
			}
		case l.holder == Claim{} && w != nil && w.parked && !w.paused && len(w.keys) == 1 && w.gate == "":
			heirs = append(heirs, w)
		}
	}
	return heirs
}

func (v *verdict) decide(w *waiter) {
	g := v.lines.gate(w.gate)
	switch key, blocked := v.obstacle(w); {
	case blocked && !w.parked:
		v.park(w, key)
	case blocked:
	case v.room[w.Name] > 0 && (!w.atGate || len(w.keys) == 0):
		v.take(w)
	default:
		v.Ready[w.Queue] = true
		if g != nil {
			g.promised++
		}
		if w.atGate {
			v.wakeFromGate(w)
		}
	}
}

// obstacle returns a key that keeps w from starting. It prefers one that is held,
// so that a job does not wait in the line of a key that others could use.
func (v *verdict) obstacle(w *waiter) (key string, blocked bool) {
	for _, k := range w.keys {
		switch l := v.lines[k]; {
		case w.atGate: // its keys are not locked, and have their say once it is woken
		case l.holder != Claim{}:
			return k, true
		case l.first != nil && l.first.compare(w) < 0:
			key, blocked = k, true
		}
	}
	if g := v.lines.gate(w.gate); !blocked && g != nil && !g.admits(w) {
		return w.gate, true
	}
	return key, blocked
}

func (v *verdict) take(w *waiter) {
	v.room[w.Name]--
	if w.atGate {
		v.admitted = append(v.admitted, w.id)
	} else {
		v.taken = append(v.taken, w.id)
	}
	for _, key := range w.keys {
		v.lines[key].holder = v.claim
	}
	for _, key := range [...]string{w.gate, v.nameGates[w.Name]} {
		if g := v.lines.gate(key); g != nil {
			g.pass(w.id)
		}
	}
}

func (v *verdict) park(w *waiter, key string) {
	v.Parked[w.Queue]++
	v.lines[key].occupied = true
	if len(w.keys) == 1 && key != w.gate {
		v.parked = append(v.parked, w.id)
		return
	}
	v.move(w, berth{stateParked, key})
	for _, other := range w.keys {
		if l := v.lines[other]; other != key && l.first != nil && l.first.id == w.id {
			if l.left, l.behind = true, ""; key == w.gate {
				l.behind = key
			}
		}
	}
}

// wakeFromGate sends a job back to its queue, and to its place in its key's line.
func (v *verdict) wakeFromGate(w *waiter) {
	w.parked = false
	v.move(w, berth{stateKeyed, string(homeLine(w.keys))})
	for _, key := range w.keys {
		if l := v.lines[key]; l != nil && (l.first == nil || w.compare(l.first) < 0) {
			l.first = w
		}
	}
}

func (v *verdict) move(w *waiter, to berth) { v.moved[to] = append(v.moved[to], w.id) }

// followUp sees to it that the jobs in a line are not forgotten.
func (v *verdict) followUp(key string, l *line) {
	switch {
	case l.gate != nil:
		if l.first != nil && l.first.paused {
			v.Paused = append(v.Paused, l.first.Name)
		}
		if rest := l.gate.rest(); rest > 0 && l.occupied {
			v.Later[key] = rest
		}
	case l.holder != Claim{}:
	case l.left:
		v.Again = append(v.Again, Release{Key: key, behind: l.behind})
	case l.first == nil || !l.first.parked:
	case l.behind != "" && l.first.gate == l.behind && !l.mixed:
		// It would only follow the last job to the gate, and come back with it. That job will wake it.
	default:
		v.woken = append(v.woken, l.first.id)
		v.Ready[l.first.Queue] = true
	}
}
