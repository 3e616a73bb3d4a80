package store

import (
	"cmp"
	"slices"
)

// waiter is a due job that has keys.
type waiter struct {
	id, dueAt int64
	name      string
	keys      []string
	parked    bool
}

func (w *waiter) compare(other *waiter) int {
	return cmp.Or(cmp.Compare(w.dueAt, other.dueAt), cmp.Compare(w.id, other.id))
}

// line is a key that the transaction has locked.
type line struct {
	found, holder Claim   // before the round, and now
	first         *waiter // of those that some worker can run
	occupied      bool    // by any due job
	left          bool    // by its first job, so that the next is unknown
}

// verdict is what a round does with jobs.
type verdict struct {
	taken, woken, parked []int64
	moved                map[string][]int64 // jobs with several keys, by the line that they are parked in
}

// judge decides a round, in the order in which the jobs became due. A job starts if
// each of its keys is free and has no earlier job in line. Otherwise it is parked
// in the line of the first key that is in its way.
func judge(round KeyRound, candidates []*waiter, lines map[string]*line, result *KeyResult) verdict {
	for _, w := range candidates {
		result.Looked[w.name]++
	}
	room := map[string]int{}
	for _, want := range round.Wants {
		room[want.Name] = want.Count
	}
	candidates = append(candidates, release(round.Releases, lines)...)
	slices.SortFunc(candidates, (*waiter).compare)

	v := verdict{moved: map[string][]int64{}}
	for _, w := range candidates {
		switch key, blocked := obstacle(w, lines); {
		case blocked && !w.parked:
			v.park(w, key, lines)
			result.Parked[w.name]++
		case !blocked && room[w.name] > 0:
			room[w.name]--
			v.taken = append(v.taken, w.id)
			for _, key := range w.keys {
				lines[key].holder = round.Claim
			}
		case !blocked:
			result.Ready[w.name] = true
		}
	}

	for key, l := range lines {
		switch {
		case l.holder != Claim{}:
		case l.left:
			result.Again = append(result.Again, Release{Key: key})
		case l.first != nil && l.first.parked:
			v.woken = append(v.woken, l.first.id)
			result.Ready[l.first.name] = true
		}
	}
	return v
}

// release frees keys. It returns the parked jobs that need nothing but a free key,
// which can be handed it without being woken first.
func release(releases []Release, lines map[string]*line) (heirs []*waiter) {
	for _, r := range releases {
		if l := lines[r.Key]; l.holder == r.Claim {
			l.holder = Claim{}
		}
	}
	for _, l := range lines {
		if l.holder == (Claim{}) && l.first != nil && l.first.parked && len(l.first.keys) == 1 {
			heirs = append(heirs, l.first)
		}
	}
	return heirs
}

// obstacle returns a key that keeps w from starting. It prefers one that is held,
// so that a job does not wait in the line of a key that others could use.
func obstacle(w *waiter, lines map[string]*line) (key string, blocked bool) {
	for _, k := range w.keys {
		switch l := lines[k]; {
		case l.holder != Claim{}:
			return k, true
		case l.first != nil && l.first.compare(w) < 0:
			key, blocked = k, true
		}
	}
	return key, blocked
}

func (v *verdict) park(w *waiter, key string, lines map[string]*line) {
	lines[key].occupied = true
	if len(w.keys) == 1 {
		v.parked = append(v.parked, w.id)
		return
	}
	v.moved[key] = append(v.moved[key], w.id)
	for _, other := range w.keys {
		if l := lines[other]; other != key && l.first != nil && l.first.id == w.id {
			l.left = true
		}
	}
}
