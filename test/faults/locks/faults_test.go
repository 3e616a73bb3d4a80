//go:build unix

package locks_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/testdb"
	"github.com/holdfast/holdfast/internal/testserver"
	"github.com/holdfast/holdfast/test/faults/internal/exclusion"
	"github.com/holdfast/holdfast/test/faults/internal/soak"
)

var databases = []testdb.Kind{testdb.MySQL, testdb.Postgres, testdb.MariaDB}

func program(t *testing.T, n int) testserver.Program {
	installed := testserver.Installed()
	if len(installed) == 0 {
		testserver.Missing(t, "redis-server or valkey-server")
	}
	return installed[n%len(installed)]
}

// TestFaults runs the topologies side by side, each with another program and database.
// The long version also goes through the other pairings, one after another.
func TestFaults(t *testing.T) {
	t.Parallel()
	plan, rep := soak.Load(t), &report{byFault: table{}, byRun: table{}}
	pairing := func(topology, shift int, schedule func(*run)) {
		p, db := program(t, topology+shift), databases[(topology+shift)%len(databases)]
		name := fmt.Sprint(topologies[topology].name, ",", p.Name, ",", db)
		t.Run(name, func(t *testing.T) {
			r := newRun(t, plan, topologies[topology].start(t, p))
			r.openVault(db)
			r.start("")
			r.site.settle()
			defer func() { rep.add(r, name, r.judge()) }()
			schedule(r)
			r.finish()
			r.audit()
			r.gauge.Check(t)
		})
	}

	program(t, 0)
	var runs sync.WaitGroup
	start := time.Now()
	for topology := range topologies {
		schedule := func(r *run) { r.once(topology) }
		if plan.Long() {
			schedule = func(r *run) { r.gauged(start.Add(plan.Length/2), start.Add(plan.Length)) }
		}
		runs.Go(func() { pairing(topology, 0, schedule) })
	}
	turns := len(topologies) * (len(databases) - 1)
	for turn := 0; turn < turns && time.Since(start) < plan.Length; turn++ {
		end := start.Add(plan.Length * time.Duration(turn+1) / time.Duration(turns))
		pairing(turn%len(topologies), 1+turn/len(topologies), func(r *run) { r.until(end, r.step) })
	}
	runs.Wait()
	t.Log(rep)
}

// once injects each fault once. Failovers take long, so the sites that have
// them get only a few of the clients' faults, and their Sentinels hurry.
func (r *run) once(topology int) {
	for _, n := range r.site.sentinels {
		require.NoError(r, n.Client.Do(r.Context(), "sentinel", "debug", "info-period", 1000, "publish-period", 500).Err())
	}
	faults := slices.Concat(r.site.faults, bankFaults)
	for i, f := range clientFaults {
		if topology == 0 || i%5 == topology {
			faults = append(faults, f)
		}
	}
	each(r.shuffled(faults), r.step)
	r.sampleClients() // shown, and too few to judge
	r.sampleRedis()
}

// until takes all faults in turn, again and again.
func (r *run) until(end time.Time, step func(fault)) {
	for {
		for _, f := range r.shuffled(slices.Concat(r.site.faults, bankFaults, clientFaults)) {
			if time.Now().After(end) {
				return
			}
			step(f)
		}
	}
}

// gauged is until with samples. A loss of data would hide a leak in Redis, so that is gauged once those have stopped.
func (r *run) gauged(lastLoss, end time.Time) {
	r.until(end, func(f fault) {
		lossless := time.Now().After(lastLoss)
		if lossless && f.losesData {
			return
		}
		r.step(f)
		r.sampleClients()
		if lossless {
			r.sampleRedis()
		}
	})
}

func (r *run) shuffled(faults []fault) []fault {
	r.random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	return faults
}

func (r *run) step(f fault) {
	r.suffer(f)
	require.Zero(r, r.surplus(), "the bank's total")
}

// judge fails the test for what the history shows, and returns its breaches.
func (r *run) judge() []exclusion.Breach {
	const most = 10 // of each sort to print
	breaches := r.Check()
	unexcused := slices.DeleteFunc(slices.Clone(breaches), func(b exclusion.Breach) bool { return b.Excused })
	for _, b := range unexcused[:min(len(unexcused), most)] {
		r.Errorf("%s: %v", r.when(b.At()), b)
	}
	for _, c := range r.complaints[:min(len(r.complaints), most)] {
		r.Errorf("%s: client %d's %s met %s", r.when(c.At), c.Client, c.Worker, c.Complaint)
	}
	if r.Failed() {
		for i, e := range r.episodes {
			r.Logf("fault %d: %s, for %v", i+1, e.name, e.closed.Sub(e.start).Round(time.Millisecond))
		}
	}
	return breaches
}

func (r *run) when(at soak.Instant) string {
	for i, e := range slices.Backward(r.episodes) {
		if e.start <= at {
			return fmt.Sprintf("%v into fault %d (%s)", at.Sub(e.start).Round(time.Millisecond), i+1, e.name)
		}
	}
	return "before any fault"
}

func TestABrokenLockIsCaught(t *testing.T) {
	t.Parallel()
	plan := soak.Load(t)
	overlapping := func(r *run) (locks []string) {
		for _, b := range r.Check() {
			if b.Kind == exclusion.Overlap && !b.Excused {
				locks = append(locks, b.Leases[0].Lock)
			}
		}
		return locks
	}

	t.Run(string(ownPrefix), func(t *testing.T) {
		r := newRun(t, plan, startSingle(t, program(t, 0)))
		r.start(ownPrefix)
		for _, lock := range busyLocks {
			r.await(func() string { return unless(slices.Contains(overlapping(r), lock), "overlap on "+lock) })
		}
	})
	t.Run(string(heedless), func(t *testing.T) {
		r := newRun(t, plan, startSingle(t, program(t, 0)))
		r.start(heedless)
		r.await(func() string { // it may hold nothing when it is paused
			r.suffer(fault{inject: func(e *episode) { e.pause(r.clients[0]) }})
			return unless(overlapping(r) != nil, "overlap")
		})
	})
}

// TestFaults has the same fault, with the fence.
func TestWithoutTheFenceTheTotalBreaks(t *testing.T) {
	t.Parallel()
	plan := soak.Load(t)
	for _, db := range databases {
		t.Run(string(db), func(t *testing.T) {
			r := newRun(t, plan, startSingle(t, program(t, 0)))
			r.openVault(db)
			r.start(unfenced)
			r.suffer(frozenAfterRead)
			r.finish()
			assert.Empty(t, r.judge(), "the locks themselves are sound")
			assert.NotZero(t, r.surplus())
			assert.NotEmpty(t, r.unexplained())
			t.Logf("the total is off by %d", r.surplus())
		})
	}
}
