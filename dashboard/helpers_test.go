package dashboard_test

import (
	"database/sql"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	_ "modernc.org/sqlite"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/internal/testserver"
	"github.com/holdfast/holdfast/outbox"
	"github.com/holdfast/holdfast/outbox/sqlite"
)

const patience = 30 * time.Second

// TestMain gives a dashboard's goroutines the few seconds that they may outlive its requests.
func TestMain(m *testing.M) {
	goleak.VerifyTestMain(lingering{m}, goleak.IgnoreAnyFunction(testserver.Redialler))
}

type lingering struct{ *testing.M }

func (m lingering) Run() int {
	defer time.Sleep(3 * time.Second)
	return m.M.Run()
}

func newFactory(t *testing.T) *holdfast.Factory {
	f, err := holdfast.Open(t.Context(), testserver.Use(t)(testserver.StartEmbedded()).URL())
	require.NoError(t, err)
	t.Cleanup(func() { f.Close() })
	return f
}

func newBox(t *testing.T) *outbox.Box {
	db, err := sql.Open("sqlite", filepath.Join(t.TempDir(), "jobs.db"))
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	box := outbox.New(sqlite.New(db), outbox.WithLogger(slog.New(slog.DiscardHandler)))
	require.NoError(t, box.Migrate(t.Context()))
	return box
}

// ask takes headers as names and values in turn.
func ask(h http.Handler, method, target string, headers ...string) *httptest.ResponseRecorder {
	r, w := httptest.NewRequest(method, target, nil), httptest.NewRecorder()
	for header := range slices.Chunk(headers, 2) {
		r.Header.Set(header[0], header[1])
	}
	h.ServeHTTP(w, r)
	return w
}

// await polls a read, as the page does, until its data is as wanted.
func await[T any](t *testing.T, h http.Handler, query string, wanted func(T) bool) T {
	t.Helper()
	for began := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		w := ask(h, http.MethodGet, "/?read="+query)
		require.Equal(t, http.StatusOK, w.Code, w.Body)
		var reading struct{ Data *T }
		require.NoError(t, json.Unmarshal(w.Body.Bytes(), &reading))
		if reading.Data != nil && wanted(*reading.Data) {
			return *reading.Data
		}
		require.Less(t, time.Since(began), patience, w.Body)
	}
}

func read[T any](t *testing.T, h http.Handler, query string) T {
	t.Helper()
	return await(t, h, query, func(T) bool { return true })
}
