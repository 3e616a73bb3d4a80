// Events follows the life of a mutex through a subscription.
package main

import (
	"context"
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

	sub, err := f.Subscribe(ctx, "deploy")
	if err != nil {
		return err
	}
	defer sub.Close()

	// These could as well happen in other processes. The second never releases.
	deploy := f.Mutex("deploy")
	if err := deploy.Do(ctx, func(context.Context) error { return nil }, holdfast.WithOwner("release-1")); err != nil {
		return err
	}
	if _, err := deploy.Lock(ctx, holdfast.WithOwner("release-2"), holdfast.WithFixedTTL(500*time.Millisecond)); err != nil {
		return err
	}

	for ev := range sub.Events() {
		if ev.Kind == holdfast.Gap {
			fmt.Println("missed some events; Status tells how things stand")
			continue
		}
		fmt.Println(ev.Kind, ev.Owner)
		if ev.Kind == holdfast.MutexExpired {
			return nil
		}
	}
	return sub.Err()
}
