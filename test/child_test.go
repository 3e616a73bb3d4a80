package test_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/internal/testserver"
)

// spawn starts a child process with the description "role address number".
func (e env) spawn(role string, number int) *testserver.Child {
	return testserver.Spawn(e.T, fmt.Sprintf("%s %s %d", role, e.server.Addr, number))
}

// actor is the child's side.
type actor struct {
	*holdfast.Factory
	rdb    *redis.Client
	number int
}

func playRole(description string) {
	words := strings.Fields(description)
	ctx := context.Background()
	a := actor{rdb: redis.NewClient(&redis.Options{Addr: words[1]})}
	a.number, _ = strconv.Atoi(words[2])
	var err error
	if a.Factory, err = holdfast.Open(ctx, words[1]); err == nil {
		err = map[string]func(context.Context) error{
			"count": a.count, "occupy": a.occupy, "queue": a.queue, "hold": a.hold, "crowd": a.crowd,
		}[words[0]](ctx)
	}
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("done")
}

const goroutinesPerChild = 4

func (a actor) repeat(step func(i int) error) error {
	errs := make([]error, goroutinesPerChild)
	var group sync.WaitGroup
	for g := range errs {
		group.Go(func() {
			for i := 0; i < a.number && errs[g] == nil; i++ {
				errs[g] = step(g + i)
			}
		})
	}
	group.Wait()
	return errors.Join(errs...)
}

// count adds to a counter with a read and a write, which only the mutex keeps together.
func (a actor) count(ctx context.Context) error {
	return a.repeat(func(int) error {
		return a.Mutex("m").Do(ctx, func(ctx context.Context) error {
			n, _ := a.rdb.Get(ctx, "counter").Int()
			last, _ := a.rdb.Get(ctx, "token").Int64()
			token := holdfast.LeaseFrom(ctx).Token()
			if token <= last {
				return fmt.Errorf("token %d came after %d", token, last)
			}
			return a.rdb.MSet(ctx, "counter", n+1, "token", token).Err()
		})
	})
}

const capacity = 5

// occupy records each level of use that it sees while it has permits.
func (a actor) occupy(ctx context.Context) error {
	return a.repeat(func(i int) error {
		permits := i%3 + 1
		return a.Semaphore("s", capacity).Do(ctx, permits, func(ctx context.Context) error {
			level, err := a.rdb.IncrBy(ctx, "inside", int64(permits)).Result()
			time.Sleep(time.Millisecond)
			return errors.Join(err, a.rdb.SAdd(ctx, "levels", level).Err(), a.rdb.DecrBy(ctx, "inside", int64(permits)).Err())
		})
	})
}

// queue waits with its number for priority, and records its turn.
func (a actor) queue(ctx context.Context) error {
	return a.Mutex("m").Do(ctx, func(ctx context.Context) error {
		return a.rdb.RPush(ctx, "turns", a.number).Err()
	}, holdfast.WithPriority(holdfast.Priority(a.number)))
}

// crashTTL is the TTL of leases and places that children are killed with.
const crashTTL = 2 * time.Second

// hold keeps a permit until it is told to go on, and reports how its lease stands.
func (a actor) hold(ctx context.Context) error {
	lease, err := a.Semaphore("s", a.number).Acquire(ctx, 1, holdfast.WithTTL(crashTTL))
	if err != nil {
		return err
	}
	leaseCtx := lease.Context()
	fmt.Println("held")
	_, _ = fmt.Scanln()
	fmt.Println("ended:", leaseCtx.Err() != nil, "lost:", errors.Is(lease.Release(ctx), holdfast.ErrLost))
	return nil
}

// crowd puts five waiters in the queue, which never release.
func (a actor) crowd(ctx context.Context) error {
	for range 5 {
		go a.Semaphore("s", a.number).Acquire(ctx, 1, holdfast.WithTTL(crashTTL)) //nolint:errcheck // it is killed
	}
	_, err := fmt.Scanln()
	return err
}
