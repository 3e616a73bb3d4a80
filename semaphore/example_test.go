package semaphore_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/alicebob/miniredis/v2"

	"github.com/holdfast/holdfast"
)

var ctx = context.Background()

// open connects to an embedded server, which stands in for yours.
func open() *holdfast.Factory {
	server, err := miniredis.Run()
	check(err)
	f, err := holdfast.Open(ctx, server.Addr())
	check(err)
	return f
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func ExampleSemaphore_Acquire() {
	f := open()
	defer f.Close()
	s := f.Semaphore("exports", 3)

	lease, err := s.Acquire(ctx, 2)
	check(err)
	defer lease.Release(ctx)

	_, err = s.TryAcquire(ctx, 2)
	fmt.Println(errors.Is(err, holdfast.ErrBusy))
	// Output: true
}

func ExampleSemaphore_Status() {
	f := open()
	defer f.Close()
	s := f.Semaphore("exports", 3)

	check(s.Do(ctx, 2, func(ctx context.Context) error {
		status, err := s.Status(ctx)
		for _, holder := range status.Holders {
			fmt.Println(holder.Owner, "has", holder.Permits, "and leaves", status.Available)
		}
		return err
	}, holdfast.WithOwner("nightly")))
	// Output: nightly has 2 and leaves 1
}

func ExampleSemaphore_Release() {
	f := open()
	defer f.Close()
	s := f.Semaphore("exports", 3)
	lease, err := s.Acquire(ctx, 2)
	check(err)

	fmt.Println(s.Release(ctx, lease.ID()))
	// Output: 3 <nil>
}

func ExampleSemaphore_Resize() {
	f := open()
	defer f.Close()
	s := f.Semaphore("exports", 3)
	printSize := func() {
		status, err := s.Status(ctx)
		check(err)
		fmt.Println(status.Size)
	}

	check(s.Resize(ctx, 5)) // for every process, whatever size its handle gives
	printSize()
	check(s.ClearResize(ctx))
	printSize()
	// Output:
	// 5
	// 3
}
