package holdfast_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/internal/example"
)

var ctx = context.Background()

func Example() {
	f, err := holdfast.Open(ctx, "redis://"+example.Redis())
	example.Check(err)
	defer f.Close()

	example.Check(f.Mutex("invoice:42").Do(ctx, func(ctx context.Context) error {
		fmt.Println("charging, with nobody else inside")
		return ctx.Err() // not nil once the lock is lost
	}))
	// Output: charging, with nobody else inside
}

func ExampleNew() {
	// With ContextTimeoutEnabled, a lone caller's round trip is a little quicker.
	rdb := redis.NewClient(&redis.Options{Addr: example.Redis(), ContextTimeoutEnabled: true})
	defer rdb.Close()

	f, err := holdfast.New(ctx, rdb, holdfast.WithPrefix("billing"), holdfast.WithTTL(10*time.Second))
	example.Check(err)
	example.Check(f.Close())
	fmt.Println(rdb.Ping(ctx).Val())
	// Output: PONG
}

func ExampleFactory_Shutdown() {
	f := example.Open()
	lease, err := f.Mutex("batch").Lock(ctx)
	example.Check(err)
	time.AfterFunc(50*time.Millisecond, func() {
		fmt.Println("the holder finishes")
		example.Check(lease.Release(ctx))
	})

	example.Check(f.Shutdown(ctx))
	_, err = f.Mutex("batch").Lock(ctx)
	fmt.Println(err)
	// Output:
	// the holder finishes
	// holdfast: the factory is closed
}

func ExampleFactory_Subscribe() {
	f := example.Open()
	defer f.Close()
	sub, err := f.Subscribe(ctx, "exports")
	example.Check(err)
	defer sub.Close()

	example.Check(f.Semaphore("exports", 3).Do(ctx, 2, func(context.Context) error { return nil }))
	for range 2 {
		ev := <-sub.Events()
		fmt.Println(ev.Kind, ev.Permits, ev.Remaining)
	}
	// Output:
	// semaphore.granted 2 1
	// semaphore.released 2 3
}

func ExampleLeaseFrom() {
	f := example.Open()
	defer f.Close()

	var highest int64 // kept by the storage, which refuses anything lower
	for range 2 {
		example.Check(f.Mutex("ledger").Do(ctx, func(ctx context.Context) error {
			token := holdfast.LeaseFrom(ctx).Token()
			fmt.Println("accepted:", token > highest)
			highest = token
			return nil
		}))
	}
	// Output:
	// accepted: true
	// accepted: true
}

func ExampleWithWait() {
	f := example.Open()
	defer f.Close()
	lease, err := f.Mutex("report").Lock(ctx, holdfast.WithOwner("nightly"))
	example.Check(err)
	defer lease.Release(ctx)

	_, err = f.Mutex("report").Lock(ctx, holdfast.WithWait(500*time.Millisecond))
	fmt.Println(errors.Is(err, context.DeadlineExceeded))
	fmt.Println(err)
	// Output:
	// true
	// holdfast: "report" is held by "nightly": context deadline exceeded
}

func ExampleWithPriority() {
	f := example.Open()
	defer f.Close()
	m := f.Mutex("printer")
	lease, err := m.Lock(ctx)
	example.Check(err)

	turns := make(chan string)
	for name, priority := range map[string]holdfast.Priority{"low": holdfast.Low, "high": holdfast.High} {
		go func() {
			example.Check(m.Do(ctx, func(context.Context) error { turns <- name; return nil }, holdfast.WithPriority(priority)))
		}()
	}
	for status := range m.WatchStatus(ctx) {
		if status.Waiting == 2 {
			break
		}
	}
	example.Check(lease.Release(ctx))
	fmt.Println(<-turns, <-turns)
	example.Check(f.Shutdown(ctx))
	// Output: high low
}

func ExampleWithTTL() {
	f := example.Open()
	defer f.Close()
	lease, err := f.Mutex("import").Lock(ctx, holdfast.WithTTL(time.Second))
	example.Check(err)
	defer lease.Release(ctx)

	time.Sleep(1200 * time.Millisecond) // the TTL only matters if this process dies
	fmt.Println(lease.Context().Err())
	// Output: <nil>
}

func ExampleWithFixedTTL() {
	f := example.Open()
	defer f.Close()
	lease, err := f.Mutex("reminder").TryLock(ctx, holdfast.WithFixedTTL(300*time.Millisecond))
	example.Check(err)

	<-lease.Context().Done()
	fmt.Println(context.Cause(lease.Context()))
	// Output: holdfast: the lease was lost: "reminder": its time ran out
}

func ExampleWithMaxHold() {
	f := example.Open()
	defer f.Close()

	err := f.Mutex("import").Do(ctx, func(ctx context.Context) error {
		<-ctx.Done() // stuck
		return ctx.Err()
	}, holdfast.WithTTL(300*time.Millisecond), holdfast.WithMaxHold(200*time.Millisecond))
	fmt.Println(errors.Is(err, holdfast.ErrLost))
	// Output: true
}

func ExampleFactory_DoAll() {
	ctx, f := context.Background(), example.Open()
	defer f.Close()

	// A transfer the other way round lists the names in the other order, and cannot deadlock with this one.
	example.Check(f.DoAll(ctx, []string{"account:2", "account:1"}, func(ctx context.Context) error {
		fmt.Println("holding", len(holdfast.LeaseFrom(ctx).Tokens()), "accounts")
		return nil
	}))
	// Output: holding 2 accounts
}
