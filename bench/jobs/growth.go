package main

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/holdfast/holdfast/internal/testdb"
)

// series is a workload that is taken at a small size, and at 10 and 100 times that.
type series struct {
	name  string
	small int
	at    func(jobs int) measure
}

func (b backlog) sized(jobs int) measure {
	b.jobs, b.handlers = jobs, 50
	return b.holdfast
}

func allSeries(kind testdb.Kind) []series {
	all := []series{
		{"Backlog", 10_000, backlog{}.sized},
		{"10 KiB payloads", 100, backlog{padding: 10 << 10}.sized},
		{"Handlers of mixed speed", 500, backlog{mixed: true}.sized},
		{"3 retries each", 200, backlog{failures: 3}.sized},
		{"3 retries each, all errors distinct", 200, backlog{failures: 3, ownErrors: true}.sized},
		{"One key", 20, backlog{keys: 1}.sized},
		{"4 worker processes", 1000, crew},
	}
	if kind != pg {
		return all
	}
	return slices.Concat(all, []series{
		{"Open transaction: backlog", 10_000, backlog{snapshot: true}.sized},
		{"Open transaction: 1,000 keys", 1000, backlog{snapshot: true, keys: 1000}.sized},
	})
}

// printGrowth prints the jobs per second of each series. They fall where a cost grows faster than its work.
func printGrowth(ctx context.Context, current *site, wanted *regexp.Regexp) error {
	fmt.Println("| Workload | Server | Small size | Small | 10× | 100× |\n| --- | --- | --- | --- | --- | --- |")
	for _, kind := range []testdb.Kind{pg, testdb.MySQL, testdb.MariaDB, testdb.SQLite} {
		for _, s := range allSeries(kind) {
			if !wanted.MatchString(s.name + " " + string(kind)) {
				continue
			}
			rates, err := s.run(ctx, current, kind)
			if err != nil {
				return err
			}
			fmt.Printf("| %s | %s | %d | %.0f/s | %.0f/s | %.0f/s |\n", s.name, current.name(), scaled(s.small), rates[0], rates[1], rates[2])
		}
	}
	return nil
}

func (s series) run(ctx context.Context, current *site, kind testdb.Kind) (rates []float64, err error) {
	for _, times := range []int{1, 10, 100} {
		figures, err := race{name: s.name, on: kind, ours: s.at(times * s.small)}.run(ctx, current)
		if err != nil {
			return nil, err
		}
		rates = append(rates, figures[0])
	}
	return rates, nil
}
