package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/bench/internal/rig"
	"github.com/holdfast/holdfast/objectlock"
)

// crowdedTable is object locks on the keys [n, EU] of one name.
type crowdedTable struct {
	*objectlock.Table
	size int
}

func (t crowdedTable) fill(ctx context.Context) error {
	return forEachLease(t.size, func(i int) error {
		lease, err := t.Lock(ctx, objectlock.Exclusive, []string{fmt.Sprint(i), "EU"}, holdfast.WithFixedTTL(10*time.Minute))
		if err == nil {
			lease.Detach()
		}
		return err
	})
}

func (t crowdedTable) cycle(ctx context.Context, argument ...string) error {
	lease, err := t.TryLock(ctx, objectlock.Exclusive, argument)
	if err != nil {
		return err
	}
	return lease.Release(ctx)
}

// measureTable prints what calls cost among 100 and among 100,000 object locks of one name.
func measureTable(ctx context.Context, url string) (err error) {
	f, err := holdfast.Open(ctx, url)
	if err != nil {
		return err
	}
	defer f.Close()
	rdb, err := dial(url)
	if err != nil {
		return err
	}
	defer rdb.Close()
	tables := []crowdedTable{{f.Objects("bench:small"), 100}, {f.Objects("bench:big"), heldLeases}}
	for _, t := range tables {
		defer func() { err = errors.Join(err, t.Object("@", "@").Reset(ctx), t.Object("@", "@").Observe(ctx)) }()
		if err := t.fill(ctx); err != nil {
			return err
		}
	}

	fmt.Println()
	printCells([]string{"Among object locks of one name", "100", "100,000", "Ratio", "Longest script"})
	printCells([]string{"---", "---", "---", "---", "---"})
	for _, c := range []tableCall{
		{"Exact key, lock and release", 1000, func(t crowdedTable, i int) error { return t.cycle(ctx, fmt.Sprint("new", i), "EU") }},
		{"5,000 of those, from 256 goroutines", 1, func(t crowdedTable, _ int) error {
			return forEachLease(5000, func(i int) error { return t.cycle(ctx, fmt.Sprint("new", i), "EU") })
		}},
		{"`[key, @]`, lock and release", 1000, func(t crowdedTable, i int) error { return t.cycle(ctx, fmt.Sprint("new", i), "@") }},
		{"`[@, key]`, lock and release", 1, func(t crowdedTable, _ int) error { return t.cycle(ctx, "@", "US") }},
		{"Listing all", 1, func(t crowdedTable, _ int) error {
			_, err := f.ListObjects(ctx, objectlock.Filter{Name: t.Name()})
			return err
		}},
	} {
		if err := c.measure(ctx, rdb, tables); err != nil {
			return err
		}
	}
	return nil
}

type tableCall struct {
	name  string
	times int // in each round
	do    func(t crowdedTable, i int) error
}

func (c tableCall) measure(ctx context.Context, rdb *redis.Client, tables []crowdedTable) error {
	if err := errors.Join(rdb.ConfigSet(ctx, "slowlog-log-slower-than", "500").Err(), rdb.ConfigSet(ctx, "slowlog-max-len", "10000").Err(), rdb.SlowLogReset(ctx).Err()); err != nil {
		return err
	}
	var took [2][]time.Duration
	for range min(*rounds, 9) {
		for n, t := range tables {
			began := time.Now()
			for i := range c.times {
				if err := c.do(t, i); err != nil {
					return err
				}
			}
			took[n] = append(took[n], time.Since(began)/time.Duration(c.times))
		}
	}
	slow, err := rdb.SlowLogGet(ctx, -1).Result()
	longest := 500 * time.Microsecond
	for _, entry := range slow {
		longest = max(longest, entry.Duration)
	}
	small, big := rig.Median(took[0]), rig.Median(took[1])
	printCells([]string{
		c.name, small.Round(time.Microsecond).String(), big.Round(time.Microsecond).String(),
		fmt.Sprintf("%.2f×", float64(big)/float64(small)), fmt.Sprint("≤ ", longest.Round(100*time.Microsecond)),
	})
	return err
}
