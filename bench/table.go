package main

import (
	"fmt"
	"slices"

	"github.com/holdfast/holdfast/bench/internal/rig"
)

func printHeader() {
	cells := []string{"Acquire + release per second", "holdfast"}
	for _, peer := range peers {
		cells = append(cells, peer.name)
	}
	rig.PrintHeader(append(cells, "Against the best peer", "Target")...)
}

func printRows(w workload, results []result) {
	var rates, p99s []float64
	for _, r := range results {
		rates, p99s = append(rates, r.rate), append(p99s, r.p99.Seconds()*1000)
	}
	target := "none"
	if w.wantRate > 0 {
		target = fmt.Sprintf("≥ %g×", w.wantRate)
	}
	printRow(w.name, "%.0f", rates, slices.Max, target, func(ratio float64) bool { return ratio >= w.wantRate })
	if w.wantP99 > 0 {
		printRow("… its p99 wait", "%.1f ms", p99s, slices.Min, fmt.Sprintf("≤ %g×", w.wantP99), func(ratio float64) bool { return ratio <= w.wantP99 })
	}
}

// printRow prints holdfast's figure, then the peers', then how it compares with the best of them.
func printRow(title, format string, figures []float64, best func([]float64) float64, target string, met func(ratio float64) bool) {
	cells := []string{title}
	for _, figure := range figures {
		cells = append(cells, fmt.Sprintf(format, figure))
	}
	if len(figures) > 1 {
		ratio := figures[0] / best(figures[1:])
		if !met(ratio) {
			target += ", missed"
		}
		cells = append(cells, fmt.Sprintf("%.2f×", ratio), target)
	}
	rig.PrintRow(cells...)
}
