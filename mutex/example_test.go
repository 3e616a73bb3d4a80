package mutex_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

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

func ExampleMutex_Lock() {
	f := open()
	defer f.Close()

	lease, err := f.Mutex("invoice:42").Lock(ctx)
	check(err)
	defer lease.Release(ctx)

	// Do the work under lease.Context(), which ends if the lock is lost.
	fmt.Println(lease.Name(), lease.Context().Err())
	// Output: invoice:42 <nil>
}

func ExampleMutex_TryLock() {
	f := open()
	defer f.Close()
	m := f.Mutex("invoice:42")
	lease, err := m.TryLock(ctx, holdfast.WithOwner("billing"))
	check(err)
	defer lease.Release(ctx)

	_, err = m.TryLock(ctx)
	if busy, ok := errors.AsType[*holdfast.BusyError](err); ok {
		fmt.Println("held by", busy.Owner)
	}
	// Output: held by billing
}

func ExampleMutex_Do() {
	f := open()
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
	f := open()
	defer f.Close()
	m := f.Mutex("scheduler")

	term := 0
	check(m.Lead(ctx, func(leading context.Context) error {
		term++
		fmt.Println("leading, term", term)
		if term == 1 {
			check(m.Reset(ctx)) // as an operator might
			<-leading.Done()
		}
		return leading.Err()
	}))
	// Output:
	// leading, term 1
	// leading, term 2
}

func ExampleMutex_Release() {
	f := open()
	defer f.Close()
	m := f.Mutex("upload:7")
	lease, err := m.TryLock(ctx, holdfast.WithFixedTTL(time.Minute))
	check(err)
	id := lease.ID() // store it, or send it to another process

	fmt.Println(m.Release(ctx, id))
	fmt.Println(errors.Is(m.Release(ctx, id), holdfast.ErrNotHeld))
	// Output:
	// <nil>
	// true
}

func ExampleMutex_Extend() {
	f := open()
	defer f.Close()
	m := f.Mutex("upload:7")
	lease, err := m.TryLock(ctx, holdfast.WithFixedTTL(time.Minute))
	check(err)

	check(lease.Extend(ctx, time.Minute))
	check(m.Extend(ctx, lease.ID(), time.Minute)) // from any process
	status, err := m.Status(ctx)
	check(err)
	fmt.Println(status.Holders[0].TimeLeft.Round(time.Minute))
	// Output: 3m0s
}

func ExampleMutex_Observe() {
	f := open()
	defer f.Close()
	m := f.Mutex("cache:rebuild")
	lease, err := m.Lock(ctx)
	check(err)
	time.AfterFunc(50*time.Millisecond, func() {
		fmt.Println("rebuilt")
		_ = lease.Release(ctx)
	})

	check(m.Observe(ctx))
	fmt.Println("reading")
	// Output:
	// rebuilt
	// reading
}

func ExampleMutex_WatchStatus() {
	f := open()
	defer f.Close()
	m := f.Mutex("deploy")
	lease, err := m.Lock(ctx)
	check(err)

	for status, err := range m.WatchStatus(ctx) {
		check(err)
		fmt.Println("available:", status.Available)
		if status.Available == 1 {
			break
		}
		check(lease.Release(ctx))
	}
	// Output:
	// available: 0
	// available: 1
}

func ExampleMutex_Reset() {
	f := open()
	defer f.Close()
	m := f.Mutex("deploy")
	lease, err := m.Lock(ctx)
	check(err)

	check(m.Reset(ctx))
	<-lease.Context().Done()
	fmt.Println(context.Cause(lease.Context()))
	// Output: holdfast: the lease was lost: "deploy": the lock was reset
}
