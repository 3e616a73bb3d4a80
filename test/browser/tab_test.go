package browser_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const patience = 60 * time.Second

// tab is a page on a server of its own. It fails the test if it logs an error, or asks another origin for anything.
type tab struct {
	t      *testing.T
	ctx    context.Context
	origin string
	reads  atomic.Int64
}

func open(t *testing.T, h http.Handler, target string) *tab {
	ctx, cancel := chromedp.NewContext(chromium(t))
	p := &tab{t: t, ctx: ctx}
	server := httptest.NewServer(h)
	p.origin = server.URL
	t.Cleanup(server.Close)

	var watchers sync.WaitGroup
	var logged []string
	messages, requests := chromedp.Console(ctx), chromedp.Events(ctx, network.RequestWillBeSent)
	watchers.Go(func() {
		for m, err := range messages {
			if err == nil {
				logged = append(logged, m.Text)
			}
		}
	})
	watchers.Go(func() {
		for r, err := range requests {
			if err != nil {
				return
			}
			assert.True(t, strings.HasPrefix(r.Request.URL, p.origin+"/"), "a request to %s", r.Request.URL)
			if strings.Contains(r.Request.URL, "?read=") {
				p.reads.Add(1)
			}
		}
	})
	t.Cleanup(func() {
		cancel()
		watchers.Wait()
		assert.Empty(t, logged, "on the console")
	})
	p.do(chromedp.EmulateViewport(1280, 700), chromedp.Navigate(p.origin+target))
	return p
}

func (p *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	require.NoError(p.t, chromedp.Do(ctx, steps...))
}

func evaluate[T any](p *tab, script string) T {
	p.t.Helper()
	result, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	require.NoError(p.t, err, script)
	return result
}

func (p *tab) run(script string) {
	p.t.Helper()
	evaluate[chromedp.Void](p, script)
}

func (p *tab) visit(fragment string) { p.run(fmt.Sprintf("location.hash = %q", fragment)) }

func (p *tab) await(condition string) {
	p.t.Helper()
	for began := time.Now(); !evaluate[bool](p, "Boolean("+condition+")"); time.Sleep(40 * time.Millisecond) {
		if time.Since(began) > patience {
			p.t.Fatalf("never true: %s\nthe page says:\n%s", condition, evaluate[string](p, "document.body.innerText"))
		}
	}
}

func all(selector string) string { return fmt.Sprintf("[...document.querySelectorAll(%q)]", selector) }

// see waits for an element that has the text.
func (p *tab) see(selector, text string) {
	p.t.Helper()
	p.await(fmt.Sprintf("%s.some(e => e.textContent.includes(%q))", all(selector), text))
}

func (p *tab) count(selector string, n int) {
	p.t.Helper()
	p.await(fmt.Sprintf("%s.length === %d", all(selector), n))
}

func (p *tab) texts(selector string) []string {
	p.t.Helper()
	return evaluate[[]string](p, all(selector)+".map(e => e.textContent)")
}

// press gives the focus to an element that has the text, and presses Enter.
func (p *tab) press(selector, text string) {
	p.t.Helper()
	p.await(fmt.Sprintf("(e => (e?.focus(), e === document.activeElement))(%s.find(e => e.textContent.includes(%q)))", all(selector), text))
	p.do(chromedp.KeyEvent("\r"))
}

// search presses the slash key, and types.
func (p *tab) search(text string) {
	p.t.Helper()
	// KeyEvent sends a key's text in an event of its own, which the page cannot prevent.
	_, err := chromedp.Call(p.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: "/", Text: "/"})
	require.NoError(p.t, err)
	p.do(chromedp.KeyEvent(text))
}

// confirm presses an action's button, and then the one in its dialog.
func (p *tab) confirm(label, result string) {
	p.t.Helper()
	p.press("main button", label)
	p.press("dialog[open] .confirm", label)
	p.see("#toast", result)
}
