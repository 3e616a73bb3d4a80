// Scale times the calls on locks at a small size, and at ten and a hundred times
// that. It prints the time for each unit of work, which should not grow.
package main

import (
	"context"
	"fmt"
	"time"

	"github.com/holdfast/holdfast/bench/internal/rig"
)

var flags = rig.NewFlags(3)

// series is a table: calls that are timed at the same three sizes.
type series struct {
	of       string // what the size counts
	smallest int
	calls    []call
}

type call struct {
	name  string
	setup rig.Setup
	// prepare makes a scene of size n, and returns what to time in it.
	prepare func(s *scene, n int) timer
}

// timer makes one measurement, and returns the time for each unit of work.
type timer func() time.Duration

func main() { rig.Main(run) }

func run(ctx context.Context) error {
	stop, err := flags.Begin()
	if err != nil {
		return err
	}
	defer stop()
	for _, s := range allSeries {
		sizes := []int{s.smallest, 10 * s.smallest, 100 * s.smallest}
		rig.PrintHeader(fmt.Sprint("With ", sizes[0], " ", s.of, ", and more"), fmt.Sprint(sizes[0]), fmt.Sprint(sizes[1]), fmt.Sprint(sizes[2]), "Longest script")
		for _, c := range s.calls {
			if !flags.Selects(s.of + ": " + c.name) {
				continue
			}
			cells, longest := []string{c.name}, time.Duration(0)
			for _, n := range sizes {
				took, script, err := c.measure(ctx, n)
				if err != nil {
					return fmt.Errorf("%s with %d %s: %w", c.name, n, s.of, err)
				}
				cells, longest = append(cells, format(took)), max(longest, script)
			}
			rig.PrintRow(append(cells, "≤ "+format(longest))...)
		}
		fmt.Println()
	}
	return nil
}

// measure returns the median time on new servers, and the longest that a script held one of them.
func (c call) measure(ctx context.Context, n int) (took, script time.Duration, err error) {
	server, err := flags.Start(ctx, c.setup)
	if err != nil {
		return 0, 0, err
	}
	defer server.Stop()
	s := newScene(ctx, server.URL)
	defer s.close()

	once, times := c.prepare(s, n), make([]time.Duration, flags.Rounds)
	for i := range times {
		times[i] = once()
	}
	if err := context.Cause(s.ctx); err != nil {
		return 0, 0, err
	}
	script, err = server.LongestCommand(ctx)
	return rig.Median(times), script, err
}

func format(d time.Duration) string {
	switch micros := float64(d) / float64(time.Microsecond); {
	case micros < 20:
		return fmt.Sprintf("%.1f µs", micros)
	case micros < 500:
		return fmt.Sprintf("%.0f µs", micros)
	default:
		return fmt.Sprintf("%.1f ms", micros/1000)
	}
}
