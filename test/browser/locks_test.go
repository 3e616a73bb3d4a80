package browser_test

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/dashboard"
)

func TestFindingALockAndReadingItsQueue(t *testing.T) {
	t.Parallel()
	f := newFactory(t)
	for i := range 60 {
		hold(t, f, fmt.Sprint("cart:", i))
	}
	lease := hold(t, f, "ledger", holdfast.WithOwner("ana"))
	queue(t, f, "ledger", "ben", holdfast.Normal)
	queue(t, f, "ledger", "cy", holdfast.High)
	p := open(t, dashboard.New(dashboard.WithLocks(f)), "/#locks")

	p.count("tbody tr", 50)
	p.press(".pager a", "Next")
	p.count("tbody tr", 11)
	p.press(".pager a", "Previous")
	p.count("tbody tr", 50)
	p.search(" CART:3")
	p.count("tbody tr", 11)
	p.do(chromedp.Reload())
	p.count("tbody tr", 11)
	assert.Equal(t, " CART:3", evaluate[string](p, "document.querySelector('[name=search]').value"))

	p.press("header a", "Locks")
	p.count("tbody tr", 50)
	p.run("document.querySelector('[type=checkbox]').click()")
	p.count("tbody tr", 1)
	p.press("tbody a", "ledger")
	p.see("[data-panel=holders]", fmt.Sprint("ana", lease.Token()))
	assert.Regexp(t, `^(59 min|1 h)$`, p.texts(".left")[0])
	assert.Equal(t, []string{"cy", "ben"}, p.texts("[data-panel=queue] bdi"))
	assert.Empty(t, p.texts("main button"), "it is read-only")

	for range 60 {
		_, err := f.Semaphore("pool", 60).Acquire(t.Context(), 1)
		require.NoError(t, err)
	}
	p.press("header a", "Events")
	p.see("main", "Listening")
	require.NoError(t, lease.Release(t.Context()))
	p.count("tbody tr", 2)
	assert.Equal(t, []string{"granted", "released"}, p.texts("tbody .tag"))
	require.NoError(t, f.Reset(t.Context(), "pool"))
	p.see("td", "Skipped")
	p.press("main a", "Stop")
	p.see("h2", "Stopped")
	p.see("td", "pool")
}

func TestAnOddNameShowsAsTextAndCanBeReset(t *testing.T) {
	t.Parallel()
	const (
		name  = "<img src=x>&a=%41+#\u202eé📦\x00\n\xff\xed\xa0\x80\xc3"
		shown = `<img src=x>&a=%41+#\u{202E}é📦\x00\n\xFF\xED\xA0\x80\xC3`
	)
	f := newFactory(t)
	lease := hold(t, f, name, holdfast.WithOwner("<b>\x1b[31m"))
	p := open(t, dashboard.New(dashboard.WithLocks(f), dashboard.WithActions()), "/#locks")

	p.press("tbody a", shown)
	p.do(chromedp.Reload())
	p.see("h1", shown)
	p.see("[data-panel=holders]", `<b>\x1B[31m`)
	p.count("main img, main b", 0)

	p.press("main button", "Reset")
	p.see("dialog[open]", shown)
	p.do(chromedp.KeyEvent("\r"))
	p.count("dialog[open]", 0)
	_, status, err := f.Status(t.Context(), name)
	require.NoError(t, err)
	assert.Equal(t, 1, status.Holding, "a second Enter goes back")

	p.see("[data-panel=events]", "Listening")
	p.confirm("Reset", "The lock was reset")
	<-lease.Context().Done()
	p.see("[data-panel=holders]", "Nobody holds")
	p.see("[data-panel=events] .tag", "reset")
}

func TestARefreshLeavesFocusSelectionAndScrollingAlone(t *testing.T) {
	t.Parallel()
	f := newFactory(t)
	leases := map[int]*holdfast.Lease{}
	for i := 10; i < 55; i++ {
		leases[i] = hold(t, f, fmt.Sprint("m", i))
	}
	p := open(t, dashboard.New(dashboard.WithLocks(f)), "/#locks")
	p.count("tbody tr", 45)
	const place = "Math.round(chosen.getBoundingClientRect().top)"
	p.run("window.chosen = document.querySelector('[title=m30]'); scrollTo(0, 500); chosen.focus()")
	before := evaluate[float64](p, place)

	hold(t, f, "a")
	p.count("tbody tr", 46)
	require.NoError(t, leases[30].Release(t.Context()))
	p.see("tr.gone", "m30")
	assert.True(t, evaluate[bool](p, "document.activeElement === chosen"))
	assert.InDelta(t, before, evaluate[float64](p, place), 2)

	p.run("chosen.blur(); getSelection().selectAllChildren(document.querySelector('[title=m31]'))")
	require.NoError(t, leases[31].Release(t.Context()))
	p.count(".body.held", 1)
	for reads := p.reads.Load(); p.reads.Load() < reads+2; {
		assert.Equal(t, "m31", evaluate[string](p, "new Promise(r => setTimeout(r, 100)).then(() => getSelection().toString())"))
	}
	p.run("getSelection().removeAllRanges()")
	p.count("tbody tr", 44)
}
