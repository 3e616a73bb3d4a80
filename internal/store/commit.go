package store

import (
	"context"
	"sync"
)

// commitWatch is what is to happen after a transaction's commit.
type commitWatch struct {
	mu    sync.Mutex
	over  bool
	after []func()
}

type commitKey struct{}

// Committing runs fn, which begins and commits a transaction, and then what was
// given to AfterCommit meanwhile.
func Committing(ctx context.Context, fn func(context.Context) error) error {
	watch := new(commitWatch)
	err := fn(context.WithValue(ctx, commitKey{}, watch))
	watch.mu.Lock()
	watch.over = true
	watch.mu.Unlock()
	if err == nil {
		for _, do := range watch.after {
			do()
		}
	}
	return err
}

// AfterCommit arranges for do to run, and reports false if ctx is not inside Committing.
func AfterCommit(ctx context.Context, do func()) bool {
	watch, ok := ctx.Value(commitKey{}).(*commitWatch)
	if !ok {
		return false
	}
	watch.mu.Lock()
	defer watch.mu.Unlock()
	if !watch.over {
		watch.after = append(watch.after, do)
	}
	return !watch.over
}
