// Cap-concurrency keeps exports of different sizes within a shared memory budget.
package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/internal/example"
)

func main() { example.Run(run) }

func run(ctx context.Context, url string) error {
	f, err := holdfast.Open(ctx, url)
	if err != nil {
		return err
	}
	defer f.Close()

	const budget = 4 // GiB, over all machines
	memory := f.Semaphore("export-memory", budget)
	sizes := []int{1, 2, 1, 4, 2, 3, 1, 1}

	var group sync.WaitGroup
	var inUse, overruns atomic.Int64
	errs := make([]error, len(sizes))
	for i, size := range sizes {
		group.Go(func() {
			errs[i] = memory.Do(ctx, size, func(context.Context) error {
				if inUse.Add(int64(size)) > budget {
					overruns.Add(1)
				}
				defer inUse.Add(-int64(size))
				time.Sleep(20 * time.Millisecond) // exports
				return nil
			})
		})
	}
	group.Wait()
	fmt.Println(len(sizes), "exports,", overruns.Load(), "over the budget")
	return errors.Join(errs...)
}
