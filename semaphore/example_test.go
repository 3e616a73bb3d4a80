package semaphore_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/internal/example"
)

var ctx = context.Background()

func ExampleSemaphore_Acquire() {
	f := example.Open()
	defer f.Close()
	s := f.Semaphore("exports", 3)

	lease, err := s.Acquire(ctx, 2)
	example.Check(err)
	defer lease.Release(ctx)

	_, err = s.TryAcquire(ctx, 2)
	fmt.Println(errors.Is(err, holdfast.ErrBusy))
	// Output: true
}

func ExampleSemaphore_Status() {
	f := example.Open()
	defer f.Close()
	s := f.Semaphore("exports", 3)

	example.Check(s.Do(ctx, 2, func(ctx context.Context) error {
		status, err := s.Status(ctx)
		for _, holder := range status.Holders {
			fmt.Println(holder.Owner, "has", holder.Permits, "and leaves", status.Available)
		}
		return err
	}, holdfast.WithOwner("nightly")))
	// Output: nightly has 2 and leaves 1
}

func ExampleSemaphore_Release() {
	f := example.Open()
	defer f.Close()
	s := f.Semaphore("exports", 3)
	lease, err := s.Acquire(ctx, 2)
	example.Check(err)

	fmt.Println(s.Release(ctx, lease.ID()))
	// Output: 3 <nil>
}

func ExampleSemaphore_Resize() {
	f := example.Open()
	defer f.Close()
	s := f.Semaphore("exports", 3)
	printSize := func() {
		status, err := s.Status(ctx)
		example.Check(err)
		fmt.Println(status.Size)
	}

	example.Check(s.Resize(ctx, 5)) // for every process, whatever size its handle gives
	printSize()
	example.Check(s.ClearResize(ctx))
	printSize()
	// Output:
	// 5
	// 3
}
