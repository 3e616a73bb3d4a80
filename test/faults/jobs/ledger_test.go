//go:build unix

package jobs_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/holdfast/holdfast/test/faults/internal/soak"
)

// record is one line of the history. It has one of its pointers.
type record struct {
	Process string
	Offer   *offer      `json:",omitempty"` // has enqueued its jobs
	Commit  *offer      `json:",omitempty"` // has committed. Others may have too, without their producer's hearing of it.
	Run     *run        `json:",omitempty"`
	Usage   *soak.Usage `json:",omitempty"`
}

// offer is a producer's transaction.
type offer struct {
	First, Jobs int64
	Began       soak.Instant
}

// run is one call of a handler, as far as it has got. It was live from Start to Until.
type run struct {
	N                  int64
	Born, Start, Until soak.Instant
	Keys               []string `json:",omitempty"`
	Over, Failed       bool     `json:",omitempty"`
}

// ledger is what the history has said so far.
type ledger struct {
	offered, acknowledged int64
	runs                  map[int64][]run // of each job, by their start
	unfinished            map[int64]run   // the latest run of each job, unless it is over
	// newest is when the newest job was born that each process has committed or run.
	newest map[string]soak.Instant
}

func newLedger() *ledger {
	return &ledger{runs: map[int64][]run{}, unfinished: map[int64]run{}, newest: map[string]soak.Instant{}}
}

func (l *ledger) add(r record) {
	switch {
	case r.Offer != nil:
		l.offered += r.Offer.Jobs
	case r.Commit != nil:
		l.acknowledged += r.Commit.Jobs
		l.newest[r.Process] = r.Commit.Began
	case r.Run != nil:
		l.addRun(*r.Run)
		l.newest[r.Process] = max(l.newest[r.Process], r.Run.Born)
	}
}

func (l *ledger) addRun(r run) {
	runs := l.runs[r.N]
	if i, known := slices.BinarySearchFunc(runs, r, byStart); known {
		runs[i] = r
	} else {
		runs = slices.Insert(runs, i, r)
	}
	l.runs[r.N] = runs
	if latest := runs[len(runs)-1]; latest.Over {
		delete(l.unfinished, r.N)
	} else {
		l.unfinished[r.N] = latest
	}
}

func byStart(a, b run) int { return cmp.Compare(a.Start, b.Start) }

// stranded counts the jobs whose handler has neither finished nor been live since the given time.
func (l *ledger) stranded(since soak.Instant) (jobs int) {
	for _, r := range l.unfinished {
		if r.Until < since {
			jobs++
		}
	}
	return jobs
}

// verdict has the totals of a run, and its violations.
type verdict struct {
	committed, rolledBack, ran int
	runs, planned              int // of which planned are the ones that were meant to fail
	repeated                   int // jobs with a run beyond those

	lost     []int64 // committed, and never ran to a good end
	ghosts   []int64 // ran without having been committed
	overlaps []string
}

func (v verdict) violations() (lost, ghosts, overlaps int) {
	return len(v.lost), len(v.ghosts), len(v.overlaps)
}

// judge holds the history against the jobs that were committed.
func (l *ledger) judge(committed map[int64]bool) verdict {
	v := verdict{committed: len(committed), rolledBack: int(l.offered) - len(committed), ran: len(l.runs)}
	for n := range committed {
		if !slices.ContainsFunc(l.runs[n], func(r run) bool { return r.Over && !r.Failed }) {
			v.lost = append(v.lost, n)
		}
	}
	byKey := map[string][]run{}
	for n, runs := range l.runs {
		if !committed[n] {
			v.ghosts = append(v.ghosts, n)
		}
		v.runs += len(runs)
		if len(repeats(runs)) > 0 {
			v.repeated++
		}
		for _, r := range runs {
			if r.Failed {
				v.planned++
			}
			for _, key := range slices.Compact(slices.Sorted(slices.Values(r.Keys))) {
				byKey[key] = append(byKey[key], r)
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		v.overlaps = append(v.overlaps, overlaps(key, byKey[key])...)
	}
	return v
}

// repeats returns those of a job's runs that no planned failure explains.
func repeats(runs []run) (again []run) {
	for i, r := range runs[1:] {
		if !runs[i].Failed {
			again = append(again, r)
		}
	}
	return again
}

func overlaps(key string, runs []run) (found []string) {
	slices.SortFunc(runs, byStart)
	holder := runs[0] // of those so far, the one that was live last
	for _, r := range runs[1:] {
		if r.Start < holder.Until {
			found = append(found, fmt.Sprintf("key %s: job %d began %v after job %d, which was live for %v more",
				key, r.N, r.Start.Sub(holder.Start), holder.N, holder.Until.Sub(r.Start)))
		}
		if r.Until > holder.Until {
			holder = r
		}
	}
	return found
}
