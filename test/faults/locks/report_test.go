//go:build unix

package locks_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/holdfast/holdfast/test/faults/internal/exclusion"
	"github.com/holdfast/holdfast/test/faults/internal/soak"
)

// tally is what happened in some episodes.
type tally struct {
	granted, lost, breaches, excused, transfers, refused int
	// For each episode: the longest time for which a busy lock was not granted,
	// and the time from the fault's end until each of them had been.
	pauses, recoveries []time.Duration
}

// report adds up the runs. It is safe for concurrent use.
type report struct {
	mu             sync.Mutex
	byFault, byRun table
}

type table map[string]*tally

func (t table) row(name string) *tally {
	if t[name] == nil {
		t[name] = new(tally)
	}
	return t[name]
}

func (rep *report) add(r *run, name string, breaches []exclusion.Breach) {
	rep.mu.Lock()
	defer rep.mu.Unlock()
	for _, e := range r.episodes {
		each([]*tally{rep.byFault.row(e.name), rep.byRun.row(name), rep.byRun.row("total")}, func(t *tally) { t.add(e, breaches) })
	}
}

func (t *tally) add(e episode, breaches []exclusion.Breach) {
	count := func(n *int, at soak.Instant, counts bool) {
		if counts && e.covers(at) {
			*n++
		}
	}
	each(e.Leases, func(l *exclusion.Lease) { count(&t.granted, l.From, true) })
	each(e.lost, func(at soak.Instant) { count(&t.lost, at, true) })
	for _, b := range breaches {
		count(&t.breaches, b.At(), !b.Excused)
		count(&t.excused, b.At(), b.Excused)
	}
	for _, transfer := range e.transfers {
		count(&t.transfers, transfer.At, transfer.Outcome == committed)
		count(&t.refused, transfer.At, transfer.Outcome == refused)
	}
	pause, recovery := e.outage()
	t.pauses, t.recoveries = append(t.pauses, pause), append(t.recoveries, recovery)
}

func (e episode) covers(at soak.Instant) bool { return e.start <= at && at < e.closed }

func (e episode) outage() (pause, recovery time.Duration) {
	for _, lock := range busyLocks {
		grants, recovered := []soak.Instant{e.start}, e.closed
		for _, l := range e.Leases {
			if e.covers(l.From) && l.Lock == lock {
				grants = append(grants, l.From)
				if l.Token > e.lastToken { // not one that was already on its way
					recovered = min(recovered, l.From)
				}
			}
		}
		slices.Sort(grants)
		for i, at := range grants[1:] {
			pause = max(pause, at.Sub(grants[i]))
		}
		recovery = max(recovery, recovered.Sub(e.end))
	}
	return pause, recovery
}

func (t table) markdown(heading string) string {
	rows := []string{
		"| " + heading + " | Faults | Leases | Lost | Breaches | Excused | Longest pause, s | End to grants, s | Transfers | Stale |",
		"| --- |" + strings.Repeat(" ---: |", 9),
	}
	times := func(all []time.Duration) string {
		return fmt.Sprintf("%.1f / %.1f", soak.Median(all).Seconds(), slices.Max(all).Seconds())
	}
	for _, name := range slices.Sorted(maps.Keys(t)) {
		row := t[name]
		rows = append(rows, fmt.Sprintf("| %s | %d | %d | %d | %d | %d | %s | %s | %d | %d |", name, len(row.pauses),
			row.granted, row.lost, row.breaches, row.excused, times(row.pauses), times(row.recoveries), row.transfers, row.refused))
	}
	return strings.Join(rows, "\n")
}

func (rep *report) String() string {
	return fmt.Sprintf(`
%s

%s

The TTL is %v, or %v for one lock. The failover time is %v, and servers give a node up after 2s.
Breaches are overlaps and tokens out of order. Excused ones are those of a new client after a loss of data.
Times are median / worst. The longest pause is the longest time, from the fault's start, in which a busy lock was not granted.
End to grants is from the fault's end, or from when there is a new primary, until every busy lock has been granted.
Stale counts the transfers that the fence refused.`, rep.byFault.markdown("Fault"), rep.byRun.markdown("Run"), ttl, leaderTTL, failoverTime)
}
