// Priority lets an urgent caller pass a patient one, while a third gives up waiting.
package main

import (
	"context"
	"errors"
	"fmt"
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

	printer := f.Mutex("printer")
	lease, err := printer.Lock(ctx, holdfast.WithOwner("maintenance"))
	if err != nil {
		return err
	}
	defer lease.Release(ctx)

	_, err = printer.Lock(ctx, holdfast.WithWait(300*time.Millisecond))
	if busy, ok := errors.AsType[*holdfast.BusyError](err); ok {
		fmt.Println("gave up waiting for", busy.Owner)
	}

	results := make(chan error, 2)
	queue := func(job string, priority holdfast.Priority) {
		results <- printer.Do(ctx, func(context.Context) error {
			fmt.Println("printing the", job)
			return nil
		}, holdfast.WithPriority(priority))
	}
	go queue("newsletter", holdfast.Low)
	go queue("contract", holdfast.High)

	for status, err := range printer.WatchStatus(ctx) {
		if err != nil {
			return err
		}
		if status.Waiting == 2 {
			break
		}
	}
	return errors.Join(lease.Release(ctx), <-results, <-results)
}
