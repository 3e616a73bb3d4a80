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

// pace is how hard a version drives each database.
type pace struct {
	rate   int           // jobs a second, for each producer
	rest   time.Duration // between faults
	fewest int64         // jobs to commit, however long that takes
}

func paceOf(plan soak.Plan) pace {
	if !plan.Long() {
		return pace{rate: 400, rest: time.Second, fewest: 34_000} // over 100,000 on the three together
	}
	// The rests give autovacuum, which forgets everything in a crash, its turn between two.
	return pace{rate: 60, rest: 8 * time.Second, fewest: int64(100_000 * min(1, plan.Length.Minutes()/30))}
}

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
	pace, end := paceOf(plan), soak.Now().Add(plan.Length)
	s, random := newSite(t, kind, workload{Plan: plan, Rate: pace.rate}), plan.Rand(string(kind))
	var episodes []episode
	var round []int
	for len(episodes) < len(faults) || soak.Now() < end || s.ledger.acknowledged < pace.fewest {
		if len(round) == 0 {
			round = random.Perm(len(faults))
		}
		time.Sleep(pace.rest)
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
