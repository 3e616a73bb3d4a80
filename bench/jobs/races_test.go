package main

import (
	"cmp"
	"context"
	"log"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/internal/testdb"
	"github.com/holdfast/holdfast/internal/testserver"
)

func TestMain(m *testing.M) {
	if os.Getenv(roleVariable) != "" {
		log.Fatal(playWorker(context.Background()))
	}
	os.Exit(m.Run())
}

// TestEveryRaceRuns takes each measure once, on a small scale and on one server that it works on.
func TestEveryRaceRuns(t *testing.T) {
	*rounds, *scale = 1, 0.002
	var current site
	defer current.close()
	all := slices.Clone(races)
	for _, s := range allSeries(pg) {
		all = append(all, race{name: s.name, on: pg, ours: s.at(10 * s.small)})
	}
	slices.SortStableFunc(all, func(a, b race) int { return cmp.Compare(a.on, b.on) })
	for _, r := range all {
		other := strings.HasPrefix(r.name, "Other") || strings.HasPrefix(r.name, "Million")
		if r.on == testdb.MySQL || (other && r.on != testdb.SQLite) {
			continue
		}
		t.Run(r.name, func(t *testing.T) {
			if _, found := testdb.Find(r.on); (!found && r.on != testdb.SQLite) || len(testserver.Installed()) == 0 {
				testserver.Missing(t, string(r.on)+" or Redis server")
			}
			if figures, err := r.run(t.Context(), &current); err != nil || figures[0] <= 0 {
				t.Errorf("figures %v, error %v", figures, err)
			}
		})
	}
}
