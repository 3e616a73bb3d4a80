// Chart draws the headline ratios of the benchmarks page, so that its figures stand in one place.
package main

import (
	"context"
	_ "embed"
	"fmt"
	"html"
	"os"
	"regexp"
	"strconv"
	"strings"
	"text/template"

	"github.com/holdfast/holdfast/bench/internal/rig"
)

const pagePath, chartPath = "../../docs/benchmarks.md", "../../docs/benchmarks.svg"

// entry is a bar, or without a row a heading.
type entry struct {
	label string
	row   string // how its row on the page begins
	time  bool   // the ratio is of times, so less is better
}

var entries = []entry{
	{label: "Locks, against the best of redsync, redislock and rueidislock"},
	{label: "512 goroutines", row: "512 goroutines, own keys"},
	{label: "64 goroutines", row: "64 goroutines, own keys"},
	{label: "1 goroutine", row: "1 goroutine"},
	{label: "One hot lock", row: "One key, 8 clients × 8 goroutines"},
	{label: "One hot lock, p99 wait", row: "… its p99 wait", time: true},
	{label: "Cluster, 512 goroutines", row: "Cluster, 512 goroutines"},
	{label: "Cluster, 64 goroutines", row: "Cluster, 64 goroutines"},
	{label: "Object locks (peers: a mutex)", row: "Object locks, 64 goroutines, own keys"},
	{label: "Jobs on PostgreSQL, against River"},
	{label: "50 handlers", row: "50 handlers | PostgreSQL"},
	{label: "2,000 handlers", row: "2,000 handlers | PostgreSQL"},
	{label: "Enqueue, 100 per transaction", row: "Enqueue, 100 per transaction | PostgreSQL"},
	{label: "Enqueue, 1 per transaction", row: "Enqueue, 1 per transaction | PostgreSQL"},
	{label: "Commit to start", row: "Commit to start, `InTx` | PostgreSQL", time: true},
}

//go:embed chart.svg.tmpl
var layout string

// The chart's measures, in pixels.
const axis, longestBar, top, lineHeight = 220, 440, 52, 24

type line struct {
	Label    string
	Y        int
	Speed    float64 // 0 for a heading
	Width, X int     // of the bar, and of the figure after it
}

func main() {
	rig.Main(func(context.Context) error {
		page, err := os.ReadFile(pagePath)
		if err != nil {
			return err
		}
		chart, err := draw(string(page))
		if err != nil {
			return err
		}
		return os.WriteFile(chartPath, []byte(chart), 0o644) //nolint:gosec // part of the manual
	})
}

func draw(page string) (string, error) {
	lines, fastest := make([]line, len(entries)), 1.0
	for i, e := range entries {
		speed, err := e.speed(page)
		if err != nil {
			return "", err
		}
		lines[i], fastest = line{Label: html.EscapeString(e.label), Y: top + i*lineHeight, Speed: speed}, max(fastest, speed)
	}
	par := int(longestBar / fastest)
	for i := range lines {
		l := &lines[i]
		l.Width = int(l.Speed * longestBar / fastest)
		l.X = axis + max(l.Width, par) + 6
	}
	var chart strings.Builder
	err := template.Must(template.New("").Parse(layout)).Execute(&chart, struct {
		Lines             []line
		Axis, Par, Height int
	}{lines, axis, axis + par, top + len(lines)*lineHeight})
	return chart.String(), err
}

// speed returns how many times as fast as its peer holdfast is, by the row's first ratio.
func (e entry) speed(page string) (float64, error) {
	if e.row == "" {
		return 0, nil
	}
	found := regexp.MustCompile(`(?m)^\| ` + regexp.QuoteMeta(e.row) + ` \|.*?\| ([\d.]+)× \|`).FindStringSubmatch(page)
	if found == nil {
		return 0, fmt.Errorf("%s has no row %q with a ratio", pagePath, e.row)
	}
	ratio, err := strconv.ParseFloat(found[1], 64)
	if e.time {
		return 1 / ratio, err
	}
	return ratio, err
}
