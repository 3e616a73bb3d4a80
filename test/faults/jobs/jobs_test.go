//go:build unix

package jobs_test

import (
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast/holdfast/internal/testdb"
	"github.com/holdfast/holdfast/test/faults/internal/soak"
)

// fewestJobs is how many the short version commits on each database, which makes over 100,000 in
// all. The long one goes by the clock, and commits over 100,000 on each in half an hour.
const fewestJobs = 34_000

func TestCommittedJobsRunAndKeysHoldThroughFaults(t *testing.T) {
	plan := soak.Load(t)
	var databases sync.WaitGroup // t.Parallel would run only as many at once as there are cores
	for _, kind := range []testdb.Kind{testdb.Postgres, testdb.MySQL, testdb.MariaDB} {
		databases.Go(func() { t.Run(string(kind), func(t *testing.T) { endure(t, kind, plan) }) })
	}
	databases.Wait()
}

// endure injects every fault once in each round, in an order that the seed decides.
func endure(t *testing.T, kind testdb.Kind, plan soak.Plan) {
	rate, rest, end := 400, time.Second, soak.Now().Add(plan.Length)
	if plan.Long() {
		// The rests give autovacuum, which forgets everything in a crash, its turn between two.
		rate, rest = 60, 8*time.Second
	}
	s, random := newSite(t, kind, workload{Plan: plan, Rate: rate}), plan.Rand(string(kind))
	var episodes []episode
	var round []int
	for len(episodes) < len(faults) || soak.Now() < end || (!plan.Long() && s.ledger.acknowledged < fewestJobs) {
		if len(round) == 0 {
			round = random.Perm(len(faults))
		}
		time.Sleep(rest)
		if plan.Long() {
			s.gaugeTables()
		}
		episodes, round = append(episodes, s.suffer(faults[round[0]], random)), round[1:]
	}

	v := s.finish()
	t.Log("\n" + s.report(episodes, v))
	assert.Empty(t, few(v.lost), "committed jobs that did not run")
	assert.Empty(t, few(v.ghosts), "rolled-back jobs that ran")
	assert.Empty(t, few(v.overlaps), "runs that shared a key")
	assert.Positive(t, v.rolledBack)
	assert.Positive(t, v.repeated, "the faults must interrupt some jobs")
	if plan.Long() {
		s.gauge.Check(t)
	}
}

func few[T any](all []T) []T { return all[:min(len(all), 10)] }

func TestTheCheckerCatchesEachViolation(t *testing.T) {
	t.Parallel()
	var flaws sync.WaitGroup
	for flaw, want := range map[flaw][3]bool{
		forgetsJobs:      {true, false, false},
		enqueuesOutside:  {false, true, false},
		declaresFirstKey: {false, false, true},
	} {
		flaws.Go(func() {
			t.Run(string(flaw), func(t *testing.T) {
				s := newSite(t, testdb.Postgres, workload{Plan: soak.Plan{Seed: 1}, Rate: 800, Flaw: flaw})
				s.await(func() string {
					if s.ledger.acknowledged < 4000 {
						return "too few jobs are committed"
					}
					return ""
				})
				lost, ghosts, overlaps := s.finish().violations()
				t.Logf("%d lost, %d run though rolled back, %d overlaps", lost, ghosts, overlaps)
				assert.Equal(t, want, [3]bool{lost > 0, ghosts > 0, overlaps > 0})
			})
		})
	}
	flaws.Wait()
}
