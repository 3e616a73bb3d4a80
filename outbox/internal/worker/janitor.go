package worker

import (
	"context"
	"time"

	"github.com/holdfast/holdfast/internal/bell"
)

const purgeBatch = 500

// purgeHistory deletes expired jobs in small batches, and rests as long as it works.
func (w *Worker) purgeHistory() {
	for w.life.Err() == nil {
		ctx, cancel := context.WithTimeout(w.life, time.Minute)
		began := time.Now()
		deleted, err := w.Store.Purge(ctx, purgeBatch, w.patience())
		cancel()
		if err != nil && w.life.Err() == nil {
			w.Log.Warn("outbox: cannot delete expired jobs; trying again later", "error", err)
		}
		rest := w.TTL / beats
		if deleted == purgeBatch && err == nil {
			rest = time.Since(began)
		}
		bell.Sleep(w.life, rest)
	}
}
