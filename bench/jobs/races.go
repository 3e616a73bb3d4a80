package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/holdfast/holdfast/internal/testdb"
	"github.com/holdfast/holdfast/outbox"
)

// measure takes one figure on an empty database.
type measure func(context.Context, *arena) (float64, error)

// race is a workload, with the peer that holdfast is compared with.
type race struct {
	name       string
	on         testdb.Kind
	unit       string
	ours, peer measure
	peerName   string
	target     target // of the ratio, or of the figure where there is no peer
}

type target struct {
	text string
	met  func(float64) bool
}

func atLeast(ratio float64) target {
	return target{fmt.Sprintf("≥ %g×", ratio), func(x float64) bool { return x >= ratio }}
}

func atMost(limit float64, unit string) target {
	return target{fmt.Sprintf("≤ %g%s", limit, unit), func(x float64) bool { return x <= limit }}
}

const (
	perSecond = "%.0f/s"
	millis    = "%.2f ms"
	pg        = testdb.Postgres
)

var (
	fifty = backlog{jobs: 100_000, handlers: 50}
	many  = backlog{jobs: 100_000, handlers: 2000}
	keyed = backlog{jobs: 50_000, handlers: 50, keys: 1000}
	small = backlog{jobs: 50_000, handlers: 50}

	singly  = producers{transactions: 12_000, each: 1}
	hundred = producers{transactions: 2400, each: 100}
)

var races = slices.Concat([]race{
	{"50 handlers", pg, perSecond, fifty.holdfast, fifty.river, "River", atLeast(7)},
	{"2,000 handlers", pg, perSecond, many.holdfast, many.river, "River", atLeast(4)},
	{"50 handlers, 1,000 keys", pg, perSecond, keyed.holdfast, keyed.river, "River without keys", atLeast(1)},
	{"Enqueue, 1 per transaction", pg, perSecond, singly.holdfast, singly.river, "`InsertTx`", atLeast(1.5)},
	{"Enqueue, 100 per transaction", pg, perSecond, hundred.holdfast, hundred.river, "`InsertManyFastTx`", atLeast(2)},
	{"Commit to start, `InTx`", pg, millis, wakeUp{helper: true}.holdfast, wakeUp{}.river, "River", atMost(1, "×")},
	{"Commit to start, bare transaction", pg, millis, wakeUp{}.holdfast, nil, "", atMost(10, " ms")},
	{"Statements when idle, 1,000 names", pg, "%.1f/s", idle(1000, false), idle(1, false), "1 name", atMost(1, "×")},
	{"Statements when idle, 1,000 schedules", pg, "%.1f/s", idle(1000, true), idle(1, true), "1 schedule", atMost(1, "×")},
}, onMySQL(testdb.MySQL), onMySQL(testdb.MariaDB),
	crowded(pg), crowded(testdb.MySQL), crowded(testdb.MariaDB), crowded(testdb.SQLite),
	beyond(pg), beyond(testdb.MySQL), beyond(testdb.MariaDB), beyond(testdb.SQLite))

func onMySQL(kind testdb.Kind) []race {
	return []race{
		{"50 handlers", kind, perSecond, small.holdfast, backlog{jobs: 4000}.skipLocked, "`SKIP LOCKED` loop", atLeast(8)},
		{"Commit to start through Redis, `InTx`", kind, millis, wakeUp{helper: true, redis: true}.holdfast, nil, "", atMost(10, " ms")},
		{"Commit to start through Redis, bare transaction", kind, millis, wakeUp{redis: true}.holdfast, nil, "", atMost(10, " ms")},
	}
}

// crowded has the workloads that compare a table of a million jobs with a small one.
func crowded(kind testdb.Kind) (list []race) {
	beside := func(name string, b backlog, load ballast) {
		empty := b.holdfast
		b.ballast = load
		list = append(list, race{"Million: " + name, kind, perSecond, b.holdfast, empty, "empty table", atLeast(0.8)})
	}
	beside("delayed", fifty, delayed)
	beside("paused", fifty, paused)
	beside("over a name's limit", fifty, overName)
	beside("over a tenant's limit", backlog{jobs: 30_000, handlers: 50, tenants: 1000}, overTenant)
	list = append(list, race{
		name: "Million: over a tenant's limit, parking included", on: kind, unit: perSecond,
		ours: backlog{jobs: 30_000, handlers: 50, tenants: 1000, ballast: unparked}.holdfast,
	})
	for _, state := range []outbox.State{outbox.StateDelayed, outbox.StateCompleted} {
		list = append(list, race{
			fmt.Sprint("Million: a page of ", state, " jobs"), kind, millis,
			listing{state: state}.holdfast, listing{state, 1000}.holdfast, "1,000 jobs", atMost(1.2, "×"),
		})
	}
	return list
}

// beyond has the workloads that no target is set for.
func beyond(kind testdb.Kind) (list []race) {
	add := func(name string, m measure) {
		list = append(list, race{name: "Other: " + name, on: kind, unit: perSecond, ours: m})
	}
	add("100 names", backlog{jobs: 50_000, handlers: 50, names: 100}.holdfast)
	add("1,000 keys", backlog{jobs: 10_000, handlers: 50, keys: 1000}.holdfast)
	add("10 priorities", backlog{jobs: 50_000, handlers: 50, priorities: 10}.holdfast)
	add("cluster concurrency 50", backlog{jobs: 10_000, handlers: 50, capped: true}.holdfast)
	add("1,000 tenants", backlog{jobs: 10_000, handlers: 50, tenants: 1000}.holdfast)
	add("one tenant", backlog{jobs: 1000, handlers: 50, tenants: 1}.holdfast)
	add("enqueue, 1 per transaction, job ids", producers{transactions: 4000, each: 1, jobIDs: true}.holdfast)
	add("enqueue, 100 per transaction, job ids", producers{transactions: 400, each: 100, jobIDs: true}.holdfast)
	return list
}

func scaled(n int) int { return max(1, int(float64(n)**scale)) }
