package mutex_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/internal/example"
)

var ctx = context.Background()

func ExampleMutex_Lock() {
	f := example.Open()
	defer f.Close()

	lease, err := f.Mutex("invoice:42").Lock(ctx)
	example.Check(err)
	defer lease.Release(ctx)

	// Do the work under lease.Context(), which ends if the lock is lost.
	fmt.Println(lease.Name(), lease.Context().Err())
	// Output: invoice:42 <nil>
}

func ExampleMutex_TryLock() {
	f := example.Open()
	defer f.Close()
	m := f.Mutex("invoice:42")
	lease, err := m.TryLock(ctx, holdfast.WithOwner("billing"))
	example.Check(err)
	defer lease.Release(ctx)

	_, err = m.TryLock(ctx)
	if busy, ok := errors.AsType[*holdfast.BusyError](err); ok {
		fmt.Println("held by", busy.Owner)
	}
	// Output: held by billing
}

func ExampleMutex_Do() {
	f := example.Open()
	defer f.Close()

	err := f.Mutex("invoice:42").Do(ctx, func(context.Context) error { return nil })
	switch {
	case errors.Is(err, holdfast.ErrLostAfterSuccess):
		fmt.Println("done, but perhaps not alone; do not redo it")
	case err != nil:
		fmt.Println("not done:", err)
	default:
		fmt.Println("done")
	}
	// Output: done
}

func ExampleMutex_Lead() {
	f := example.Open()
	defer f.Close()
	m := f.Mutex("scheduler")

	term := 0
	example.Check(m.Lead(ctx, func(leading context.Context) error {
		term++
		fmt.Println("leading, term", term)
		if term == 1 {
			example.Check(m.Reset(ctx)) // as an operator might
			<-leading.Done()
		}
		return leading.Err()
	}))
	// Output:
	// leading, term 1
	// leading, term 2
}

func ExampleMutex_Release() {
	f := example.Open()
	defer f.Close()
	m := f.Mutex("upload:7")
	lease, err := m.TryLock(ctx, holdfast.WithFixedTTL(time.Minute))
	example.Check(err)
	id := lease.ID() // store it, or send it to another process

	fmt.Println(m.Release(ctx, id))
	fmt.Println(errors.Is(m.Release(ctx, id), holdfast.ErrNotHeld))
	// Output:
	// <nil>
	// true
}

func ExampleMutex_Extend() {
	f := example.Open()
	defer f.Close()
	m := f.Mutex("upload:7")
	lease, err := m.TryLock(ctx, holdfast.WithFixedTTL(time.Minute))
	example.Check(err)

	example.Check(lease.Extend(ctx, time.Minute))
	example.Check(m.Extend(ctx, lease.ID(), time.Minute)) // from any process
	status, err := m.Status(ctx)
	example.Check(err)
	fmt.Println(status.Holders[0].TimeLeft.Round(time.Minute))
	// Output: 3m0s
}

func ExampleMutex_Observe() {
	f := example.Open()
	defer f.Close()
	m := f.Mutex("cache:rebuild")
	lease, err := m.Lock(ctx)
	example.Check(err)
	time.AfterFunc(50*time.Millisecond, func() {
		fmt.Println("rebuilt")
		_ = lease.Release(ctx)
	})

	example.Check(m.Observe(ctx))
	fmt.Println("reading")
	// Output:
	// rebuilt
	// reading
}

func ExampleMutex_WatchStatus() {
	f := example.Open()
	defer f.Close()
	m := f.Mutex("deploy")
	lease, err := m.Lock(ctx)
	example.Check(err)

	for status, err := range m.WatchStatus(ctx) {
		example.Check(err)
		fmt.Println("available:", status.Available)
		if status.Available == 1 {
			break
		}
		example.Check(lease.Release(ctx))
	}
	// Output:
	// available: 0
	// available: 1
}

func ExampleMutex_Reset() {
	f := example.Open()
	defer f.Close()
	m := f.Mutex("deploy")
	lease, err := m.Lock(ctx)
	example.Check(err)

	example.Check(m.Reset(ctx))
	<-lease.Context().Done()
	fmt.Println(context.Cause(lease.Context()))
	// Output: holdfast: the lease was lost: "deploy": the lock was reset
}

func ExampleRWMutex() {
	ctx, f := context.Background(), example.Open()
	defer f.Close()
	catalog := f.RWMutex("catalog")

	example.Check(catalog.RDo(ctx, func(ctx context.Context) error {
		_, err := catalog.TryLock(ctx)
		fmt.Println("a writer must wait:", errors.Is(err, holdfast.ErrBusy))
		second, err := catalog.TryRLock(ctx)
		if err != nil {
			return err
		}
		fmt.Println("another reader need not")
		return second.Release(ctx)
	}))
	// Output:
	// a writer must wait: true
	// another reader need not
}
