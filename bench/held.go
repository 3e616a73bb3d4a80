package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"

	"github.com/holdfast/holdfast"
)

const heldLeases = 100_000

// measureHeld holds many leases on holdfast's defaults for two TTLs, and prints what that costs.
func measureHeld(ctx context.Context, url string) error {
	f, err := holdfast.Open(ctx, url)
	if err != nil {
		return err
	}
	defer f.Close()

	leases := make([]*holdfast.Lease, heldLeases)
	memory, goroutines := heapSize(), runtime.NumGoroutine()
	err = forEachLease(heldLeases, func(i int) (err error) {
		if leases[i], err = f.Mutex(fmt.Sprint("bench:held:", i)).Lock(ctx); err == nil {
			leases[i].Context().Done()
		}
		return err
	})
	if err != nil {
		return err
	}
	time.Sleep(2 * peerTTL)
	memory, goroutines = heapSize()-memory, runtime.NumGoroutine()-goroutines

	// A release fails if its lease was lost.
	if err := forEachLease(heldLeases, func(i int) error { return leases[i].Release(ctx) }); err != nil {
		return err
	}
	fmt.Printf("\n%d leases stayed renewed for %v, with %d bytes each and %d more goroutines in all.\n",
		heldLeases, 2*peerTTL, memory/heldLeases, max(goroutines, 0))
	return nil
}

func forEachLease(n int, do func(i int) error) error {
	var group sync.WaitGroup
	errs := make([]error, 256)
	for worker := range errs {
		group.Go(func() {
			for i := worker; i < n && errs[worker] == nil; i += len(errs) {
				errs[worker] = do(i)
			}
		})
	}
	group.Wait()
	return errors.Join(errs...)
}

func heapSize() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}
