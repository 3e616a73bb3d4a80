package browser_test

import (
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/dashboard"
	"github.com/holdfast/holdfast/internal/testdb"
	"github.com/holdfast/holdfast/internal/testserver"
)

func TestItWorksWhereverItIsMounted(t *testing.T) {
	t.Parallel()
	f := newFactory(t)
	hold(t, f, "ledger")
	h, mux := dashboard.New(dashboard.WithLocks(f)), http.NewServeMux()
	mux.Handle("/exact/ops", h)
	mux.Handle("/tree/", h)
	mux.Handle("/stripped", http.StripPrefix("/stripped", h))
	mux.Handle("/stripped/tree/", http.StripPrefix("/stripped/tree/", h))
	p := open(t, mux, "/exact/ops?from=menu#locks")
	p.see("td", "ledger")
	for _, path := range []string{"/tree", "/stripped", "/stripped/tree/"} {
		p.do(chromedp.Navigate(p.origin + path + "#locks"))
		p.see("td", "ledger")
	}
}

func TestEachSourceFailsAndRecoversOnItsOwn(t *testing.T) {
	t.Parallel()
	pass := func(*testserver.Link, []byte) bool { return true }
	proxy := testserver.NewProxy(t, testserver.Use(t)(testserver.StartEmbedded()).Addr, pass, pass)
	f := factoryAt(t, proxy.Addr)
	db := testdb.Private(t, testdb.Postgres)
	box, _ := boxAt(t, db.URL)
	hold(t, f, "ledger")
	p := open(t, dashboard.New(dashboard.WithLocks(f), dashboard.WithJobs(box)), "/")
	p.see("main", "There are no jobs")

	db.Server.Crash()
	p.see(".trouble", "Cannot read jobs")
	queue(t, f, "ledger", "ben", 0)
	p.see("[data-panel=contended] .body:not(.stale)", "ledger")
	require.NoError(t, db.Server.Restart())
	p.count(".trouble", 0)

	proxy.Set(testserver.Refusing)
	p.see(".trouble", "Cannot read locks")
	require.NoError(t, box.Pause(t.Context(), "mail"))
	p.see("[data-panel=names] .body:not(.stale)", "mail")
	p.see("[data-panel=contended] .stale", "ledger")
	p.count(".tile.stale", 1)
	proxy.Set(testserver.Passing)
	p.count(".trouble, .stale", 0)
}

func TestALoginThatHasEndedIsNamed(t *testing.T) {
	t.Parallel()
	f := newFactory(t)
	hold(t, f, "ledger")
	h := dashboard.New(dashboard.WithLocks(f), dashboard.WithActions())
	var signedOut atomic.Bool
	p := open(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if signedOut.Load() && !r.URL.Query().Has("asset") {
			http.Redirect(w, r, "/login", http.StatusFound)
		} else {
			h.ServeHTTP(w, r)
		}
	}), "/#lock?name=ledger")
	p.count("[data-panel=holders] tbody tr", 1)

	signedOut.Store(true)
	p.see(".trouble", "sign in again")
	p.press("main button", "Reset")
	p.press("dialog .confirm", "Reset")
	p.see("dialog[open] .problem", "Reset failed")
	signedOut.Store(false)
	p.count(".trouble", 0)
}

func TestAHiddenTabAsksForNothing(t *testing.T) {
	t.Parallel()
	f := newFactory(t)
	p := open(t, dashboard.New(dashboard.WithLocks(f)), "/#locks")
	p.see("main", "No lock is in use")
	setHidden := func(hidden string) {
		p.run("Object.defineProperty(document, 'hidden', {configurable: true, value: " + hidden + "}); document.dispatchEvent(new Event('visibilitychange'))")
	}
	setHidden("true")
	hold(t, f, "ledger")
	before := p.reads.Load()
	time.Sleep(3500 * time.Millisecond) // three polls' time
	assert.LessOrEqual(t, p.reads.Load(), before+1, "one may have been on its way")
	assert.Empty(t, p.texts("td"))
	setHidden("false")
	p.see("td", "ledger")
}
