//go:build unix

package soak

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Gauge collects series of samples that must stay flat. The zero Gauge is ready, and safe for concurrent use.
type Gauge struct {
	mu     sync.Mutex
	series map[string]series
}

type series struct {
	samples []int64
	slack   int64
}

// fewest is the number of samples below which a series is shown but not judged.
const fewest = 12

// Sample adds a value to a series. Growth by up to a quarter, plus slack, is noise.
func (g *Gauge) Sample(name string, value, slack int64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.series == nil {
		g.series = map[string]series{}
	}
	g.series[name] = series{append(g.series[name].samples, value), slack}
}

// Usage is what a process uses.
type Usage struct{ Goroutines, HeapKiB int64 }

// Measure collects this process's garbage and returns its Usage.
func Measure() Usage {
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return Usage{int64(runtime.NumGoroutine()), int64(memory.HeapAlloc >> 10)}
}

// SampleUsage adds to the two series of a process.
func (g *Gauge) SampleUsage(process string, u Usage) {
	g.Sample(process+": goroutines", u.Goroutines, 10)
	g.Sample(process+": heap, KiB", u.HeapKiB, 512)
}

// Check logs the early and late value of every series, and fails the test for each that grew.
func (g *Gauge) Check(t *testing.T) {
	t.Helper()
	table, grown := g.judge()
	t.Log("\n" + table)
	for _, name := range grown {
		t.Errorf("%s grows: %v", name, g.series[name].samples)
	}
}

func (g *Gauge) judge() (table string, grown []string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	rows := []string{"| Series | Samples | Early | Late | Most |", "| --- | ---: | ---: | ---: | ---: |"}
	for _, name := range slices.Sorted(maps.Keys(g.series)) {
		s := g.series[name]
		// The first quarter is for warming up. Medians ignore the peak that a fault causes.
		n := len(s.samples)
		quarter := max(n/4, 1)
		early, late := Median(s.samples[n/4:][:quarter]), Median(s.samples[n-quarter:])
		rows = append(rows, fmt.Sprintf("| %s | %d | %d | %d | %d |", name, n, early, late, slices.Max(s.samples)))
		if n >= fewest && late > early+early/4+s.slack {
			grown = append(grown, name)
		}
	}
	return strings.Join(rows, "\n"), grown
}

// Median returns the middle value, or the upper of the two, or 0 if there are none.
func Median[T ~int64](values []T) T {
	if len(values) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(values))[len(values)/2]
}
