package store

import (
	"context"
	"sync"
)

// News is what workers are to hear once a transaction has committed.
type News interface {
	// Draft returns it as a message for the given store's own Hints, if it may go out with the commit.
	Draft(s *Store) (topic, message string, ok bool)
	// Tell follows the commit. sent says that the draft has gone out.
	Tell(sent bool)
}

// commitWatch is the news of one transaction.
type commitWatch struct {
	mu   sync.Mutex
	over bool
	news []News
	sent bool // the first of them
}

type commitKey struct{}

// Committing runs fn, which begins and commits a transaction, and then tells what was
// given to AfterCommit meanwhile.
func Committing(ctx context.Context, fn func(context.Context) error) error {
	watch := new(commitWatch)
	err := fn(context.WithValue(ctx, commitKey{}, watch))
	if all := watch.end(); err == nil {
		for i, news := range all {
			news.Tell(i == 0 && watch.sent)
		}
	}
	return err
}

func (w *commitWatch) end() []News {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.over = true
	return w.news
}

// AfterCommit arranges for news to be told, and reports false if ctx is not inside Committing.
func AfterCommit(ctx context.Context, news News) bool {
	watch, ok := ctx.Value(commitKey{}).(*commitWatch)
	if !ok {
		return false
	}
	watch.mu.Lock()
	defer watch.mu.Unlock()
	if !watch.over {
		watch.news = append(watch.news, news)
	}
	return !watch.over
}

// Rider is a hint that a Driver's InTx sends right behind its commit. It then calls Sent.
type Rider struct {
	Topic, Message string
	Sent           func()
}

// Rider returns the hint for the transaction that is about to commit, or nil.
func (s *Store) Rider(ctx context.Context) *Rider {
	if watch, ok := ctx.Value(commitKey{}).(*commitWatch); ok {
		if news := watch.end(); len(news) > 0 {
			if topic, message, ok := news[0].Draft(s); ok {
				return &Rider{topic, message, func() { watch.sent = true }}
			}
		}
	}
	return nil
}
