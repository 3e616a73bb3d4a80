// Critical-section keeps concurrent withdrawals from overdrawing an account.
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

	var balance atomic.Int64 // stands for a row in a database
	balance.Store(100)
	withdraw := func(amount int64) error {
		// Every process that uses this name on this Redis takes its turn.
		return f.Mutex("account:42").Do(ctx, func(ctx context.Context) error {
			before := balance.Load()
			if before < amount {
				fmt.Println("declined")
				return nil
			}
			time.Sleep(10 * time.Millisecond) // asks the payment provider
			if err := ctx.Err(); err != nil {
				return err // the lock may be somebody else's by now
			}
			balance.Store(before - amount)
			fmt.Println("paid, leaving", before-amount)
			return nil
		})
	}

	var group sync.WaitGroup
	errs := make([]error, 5)
	for i := range errs {
		group.Go(func() { errs[i] = withdraw(30) })
	}
	group.Wait()
	return errors.Join(errs...)
}
