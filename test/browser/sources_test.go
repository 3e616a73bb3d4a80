package browser_test

import (
	"context"
	"log/slog"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/internal/database"
	"github.com/holdfast/holdfast/internal/testserver"
	"github.com/holdfast/holdfast/outbox"
)

func newFactory(t *testing.T) *holdfast.Factory {
	return factoryAt(t, testserver.Use(t)(testserver.StartEmbedded()).Addr)
}

func factoryAt(t *testing.T, addr string) *holdfast.Factory {
	f, err := holdfast.Open(t.Context(), "redis://"+addr, holdfast.WithTTL(time.Hour))
	require.NoError(t, err)
	t.Cleanup(func() { f.Close() })
	return f
}

func hold(t *testing.T, f *holdfast.Factory, name string, options ...holdfast.Option) *holdfast.Lease {
	lease, err := f.Mutex(name).Lock(t.Context(), options...)
	require.NoError(t, err)
	return lease
}

// queue returns once the owner is waiting for the mutex.
func queue(t *testing.T, f *holdfast.Factory, name, owner string, priority holdfast.Priority) {
	waiting := func() int {
		_, status, _ := f.Status(t.Context(), name)
		return status.Waiting
	}
	before := waiting()
	go func() {
		_, _ = f.Mutex(name).Lock(t.Context(), holdfast.WithOwner(owner), holdfast.WithPriority(priority))
	}()
	require.Eventually(t, func() bool { return waiting() > before }, patience, 5*time.Millisecond)
}

func newBox(t *testing.T) (*outbox.Box, *database.Database) {
	return boxAt(t, filepath.Join(t.TempDir(), "jobs.db"))
}

func boxAt(t *testing.T, url string) (*outbox.Box, *database.Database) {
	db, err := database.Open(t.Context(), url)
	require.NoError(t, err)
	box := outbox.New(db.Store("holdfast_"), outbox.WithLogger(slog.New(slog.DiscardHandler)))
	t.Cleanup(func() {
		box.Close(context.Background())
		db.Close()
	})
	require.NoError(t, box.Migrate(t.Context()))
	return box, db
}
