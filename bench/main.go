// Bench runs holdfast and its peers in turn on one real Redis, and prints
// medians and ratios as Markdown.
package main

import (
	"context"
	"errors"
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
	redisURL  = flag.String("redis", "", "`URL` of the server (default: start the first one on the PATH)")
	rounds    = flag.Int("rounds", 15, "measurements of each library on each workload")
	length    = flag.Duration("time", 500*time.Millisecond, "length of one measurement")
	only      = flag.String("only", "", "run only the workloads whose name matches this `regexp`")
	peerNames = flag.String("peers", "", "run only the peers whose name matches this `regexp`")
	verbose   = flag.Bool("v", false, "print every measurement to standard error")
	profile   = flag.String("profile", "", "run holdfast alone, and write a CPU profile to this `file`")
)

func main() {
	flag.Parse()
	if err := run(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	if *rounds < 1 || *length <= 0 {
		return errors.New("-rounds and -time must be above 0")
	}
	wanted, err := regexp.Compile(*peerNames)
	if err != nil {
		return err
	}
	peers = slices.DeleteFunc(peers, func(c contender) bool { return !wanted.MatchString(c.name) })

	server, err := rig.StartRedis(*redisURL)
	if err != nil {
		return err
	}
	defer server.Stop()
	url := server.URL
	stopProfile, err := rig.Profile(*profile)
	if err != nil {
		return err
	}
	defer stopProfile()
	if *profile != "" {
		peers = nil
	}

	fmt.Printf("%s, %s, %d cores; medians of %d rounds of %v\n\n", server.Name, runtime.Version(), runtime.NumCPU(), *rounds, *length)
	printHeader()
	for _, w := range workloads {
		if !selected(w.name) {
			continue
		}
		results, err := measure(ctx, w, url)
		if err != nil {
			return err
		}
		printRows(w, results)
	}
	if selected("big table") {
		if err := measureTable(ctx, url); err != nil {
			return err
		}
	}
	if selected("held leases") {
		return measureHeld(ctx, url)
	}
	return nil
}

func selected(name string) bool { return regexp.MustCompile(*only).MatchString(name) }

// measure returns the medians of holdfast and then of each peer. The libraries
// take turns within each round, so that a slow spell of the machine hits all alike.
func measure(ctx context.Context, w workload, url string) ([]result, error) {
	contenders := append([]contender{w.subject}, peers...)
	rates, p99s := make([][]float64, len(contenders)), make([][]time.Duration, len(contenders))
	for range *rounds {
		for i, c := range contenders {
			runtime.GC()
			r, err := w.run(ctx, c, url, *length)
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
