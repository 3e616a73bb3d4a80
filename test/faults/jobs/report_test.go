//go:build unix

package jobs_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/holdfast/holdfast/test/faults/internal/soak"
)

const legend = `"Jobs flow" is from the fault's end until every producer has committed a new job and every worker has run one.
"Run again" is from the fault's start until the last job that it interrupted has started again. Both are median / worst, in seconds.`

// report returns the tables for the manual.
func (s *site) report(episodes []episode, v verdict) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s, with a worker TTL of %v and up to %d jobs a second.\n%s\n\n", s.Server.Name, ttl, s.Rate*len(s.producers), legend)
	text.WriteString("| Fault | Times | Jobs flow | Repeated runs | Run again |\n| --- | ---: | ---: | ---: | ---: |\n")
	repeated := s.ledger.repeatsAfter(episodes)
	for _, f := range faults {
		var flow, again []time.Duration
		runs := 0
		for i, e := range episodes {
			if e.fault != f.name {
				continue
			}
			flow, runs = append(flow, e.flowing.Sub(e.ended)), runs+len(repeated[i])
			if len(repeated[i]) > 0 {
				again = append(again, slices.Max(repeated[i]))
			}
		}
		fmt.Fprintf(&text, "| %s | %d | %s | %d | %s |\n", f.name, len(flow), spread(flow), runs, spread(again))
	}
	lost, ghosts, overlaps := v.violations()
	text.WriteString("\n| Committed | Rolled back | Jobs run | Runs | Planned failures | Jobs repeated | Lost | Run though rolled back | Overlaps |\n")
	fmt.Fprintf(&text, "%s|\n| %d | %d | %d | %d | %d | %d | %d | %d | %d |", strings.Repeat("| ---: ", 9),
		v.committed, v.rolledBack, v.ran, v.runs, v.planned, v.repeated, lost, ghosts, overlaps)
	return text.String()
}

// repeatsAfter returns, for each episode, how long after its start each repeated run began that came before the next.
func (l *ledger) repeatsAfter(episodes []episode) map[int][]time.Duration {
	delays := map[int][]time.Duration{}
	for _, runs := range l.runs {
		for _, r := range repeats(runs) {
			next, _ := slices.BinarySearchFunc(episodes, r.Start, func(e episode, at soak.Instant) int { return cmp.Compare(e.began, at) })
			if next > 0 {
				delays[next-1] = append(delays[next-1], r.Start.Sub(episodes[next-1].began))
			}
		}
	}
	return delays
}

func spread(times []time.Duration) string {
	if len(times) == 0 {
		return "-"
	}
	return fmt.Sprintf("%.1f / %.1f", soak.Median(times).Seconds(), slices.Max(times).Seconds())
}
