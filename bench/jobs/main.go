// Jobs runs the outbox and its peers in turn on real databases, and prints medians and ratios as Markdown.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime"

	"github.com/holdfast/holdfast/bench/internal/rig"
)

var (
	rounds  = flag.Int("rounds", 5, "measurements of each library on each workload")
	scale   = flag.Float64("scale", 1, "multiplies the number of jobs in each measurement")
	only    = flag.String("only", "", "run only the workloads whose name matches this `regexp`")
	growth  = flag.Bool("growth", false, "in place of the races, take each workload at a small size and at 10 and 100 times that")
	alone   = flag.Bool("alone", false, "leave the peers out")
	verbose = flag.Bool("v", false, "print every measurement to standard error")
	profile = flag.String("profile", "", "write a CPU profile to this `file`")
)

func main() {
	flag.Parse()
	act := run
	if os.Getenv(roleVariable) != "" {
		act = playWorker
	}
	if err := act(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	if *rounds < 1 || *scale <= 0 {
		return errors.New("-rounds and -scale must be above 0")
	}
	wanted, err := regexp.Compile(*only)
	if err != nil {
		return err
	}
	stopProfile, err := rig.Profile(*profile)
	if err != nil {
		return err
	}
	defer stopProfile()

	var current site
	defer current.close()
	fmt.Printf("%s, %d cores; medians of %d rounds\n\n", runtime.Version(), runtime.NumCPU(), *rounds)
	if *growth {
		return printGrowth(ctx, &current, wanted)
	}
	return printRaces(ctx, &current, wanted)
}

func printRaces(ctx context.Context, current *site, wanted *regexp.Regexp) error {
	fmt.Println("| Workload | Server | holdfast | Peer | Ratio | Target |\n| --- | --- | --- | --- | --- | --- |")
	for _, r := range races {
		if !wanted.MatchString(r.name + " " + string(r.on)) {
			continue
		}
		figures, err := r.run(ctx, current)
		if err != nil {
			return err
		}
		r.print(current.name(), figures)
	}
	return nil
}

// run returns the median of holdfast, and then of the peer if there is one. They take
// turns, so that a slow spell of the machine hits both, and each gets a new database every time.
func (r race) run(ctx context.Context, s *site) (medians []float64, err error) {
	if err := s.moveTo(r.on); err != nil {
		return nil, err
	}
	entrants := []measure{r.ours}
	if r.peer != nil && !*alone {
		entrants = append(entrants, r.peer)
	}
	figures := make([][]float64, len(entrants))
	for range *rounds {
		for i, m := range entrants {
			figure, err := s.measure(ctx, m)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", r.name, err)
			}
			figures[i] = append(figures[i], figure)
		}
	}
	for _, all := range figures {
		if *verbose {
			fmt.Fprintf(os.Stderr, "%s: %.2f\n", r.name, all)
		}
		medians = append(medians, rig.Median(all))
	}
	return medians, nil
}

func (r race) print(server string, figures []float64) {
	ours, peer, ratio, target := fmt.Sprintf(r.unit, figures[0]), "", "", "none"
	judged := figures[0]
	if len(figures) > 1 {
		judged /= figures[1]
		peer, ratio = r.peerName+" "+fmt.Sprintf(r.unit, figures[1]), fmt.Sprintf("%.2f×", judged)
	}
	if r.target.text != "" && (r.peer == nil || !*alone) {
		if target = r.target.text; !r.target.met(judged) {
			target += ", missed"
		}
	}
	fmt.Printf("| %s | %s | %s | %s | %s | %s |\n", r.name, server, ours, peer, ratio, target)
}
