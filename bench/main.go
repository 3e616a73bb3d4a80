// Bench runs holdfast and its peers in turn on one real Redis, and prints
// medians and ratios as Markdown.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"time"

	"github.com/holdfast/holdfast/bench/internal/rig"
)

var (
	flags     = rig.NewFlags(11)
	peerNames = flag.String("peers", "", "run only the peers whose name matches this `regexp`; with -profile, none run")
	verbose   = flag.Bool("v", false, "print every measurement to standard error")
)

func main() { rig.Main(run) }

func run(ctx context.Context) error {
	wanted, err := regexp.Compile(*peerNames)
	if err != nil {
		return err
	}
	peers = slices.DeleteFunc(peers, func(c contender) bool { return flags.Profile != "" || !wanted.MatchString(c.name) })
	stop, err := flags.Begin()
	if err != nil {
		return err
	}
	defer stop()

	printHeader()
	for _, w := range workloads {
		if !flags.Selects(w.name) {
			continue
		}
		results, err := measure(ctx, w)
		if err != nil {
			return err
		}
		printRows(w, results)
	}
	return nil
}

// measure returns the medians of holdfast and then of each peer. The libraries
// take turns within each round, so that a slow spell of the machine hits all alike.
func measure(ctx context.Context, w workload) ([]result, error) {
	server, err := flags.Start(ctx, w.setup)
	if err != nil {
		return nil, err
	}
	defer server.Stop()
	contenders := append([]contender{w.subject}, peers...)
	rates, p99s := make([][]float64, len(contenders)), make([][]time.Duration, len(contenders))
	for range flags.Rounds {
		for i, c := range contenders {
			runtime.GC()
			r, err := w.run(ctx, c, server.URL, flags.Length)
			if err != nil {
				return nil, fmt.Errorf("%s on %q: %w", c.name, w.name, err)
			}
			rates[i], p99s[i] = append(rates[i], r.rate), append(p99s[i], r.p99)
		}
	}
	results := make([]result, len(contenders))
	for i := range results {
		if *verbose {
			fmt.Fprintf(os.Stderr, "%s, %s: %.0f\n", w.name, contenders[i].name, rates[i])
		}
		results[i] = result{rate: rig.Median(rates[i]), p99: rig.Median(p99s[i])}
	}
	return results, nil
}
