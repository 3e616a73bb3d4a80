// Package rig has what the benchmark programs share.
package rig

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"runtime/pprof"
	"slices"
	"strings"
)

// Main parses the flags and runs a program.
func Main(run func(context.Context) error) {
	flag.Parse()
	if err := run(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// PrintRow prints a row of a Markdown table.
func PrintRow(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

// PrintHeader begins a Markdown table.
func PrintHeader(cells ...string) {
	PrintRow(cells...)
	PrintRow(slices.Repeat([]string{"---"}, len(cells))...)
}

// Profile writes a CPU profile to the file, if one is named, until stop is called.
func Profile(name string) (stop func(), err error) {
	if name == "" {
		return func() {}, nil
	}
	file, err := os.Create(name) //nolint:gosec // the user's own flag
	if err != nil {
		return nil, err
	}
	return func() { pprof.StopCPUProfile(); _ = file.Close() }, pprof.StartCPUProfile(file)
}

// Median returns the middle value.
func Median[T cmp.Ordered](values []T) T { return slices.Sorted(slices.Values(values))[len(values)/2] }
