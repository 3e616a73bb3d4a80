package jobs_test

import (
	"bytes"
	"sync"
	"time"

	"github.com/holdfast/holdfast/internal/testdb"
	"github.com/holdfast/holdfast/internal/testserver"
)

// proxy is a testserver.Proxy that knows SQL.
type proxy struct {
	*testserver.Proxy

	mu       sync.Mutex
	text     string // of the transaction to trap
	victim   *testserver.Link
	spring   func(*testserver.Link)
	muted    map[*testserver.Link]bool
	listens  []*testserver.Link
	requests int
	lag      time.Duration // of each request
}

// proxied returns the env with a pool that goes through a new proxy.
func (e env) proxied() (env, *proxy) { return e.distant(0) }

// distant is proxied with a slow network.
func (e env) distant(lag time.Duration) (env, *proxy) {
	p := &proxy{lag: lag, muted: map[*testserver.Link]bool{}}
	p.Proxy = testserver.NewProxy(e.T, e.Addr, p.request, func(l *testserver.Link, _ []byte) bool {
		p.mu.Lock()
		muted := p.muted[l]
		p.mu.Unlock()
		if muted {
			<-e.Context().Done() // so that not even the server's hanging up gets through
		}
		return !muted
	})
	if e.URL = e.Through(p.Addr).URL; e.Kind == testdb.Postgres {
		return e.with("default_query_exec_mode=exec"), p // which sends each statement's text every time
	}
	return e.at(e.URL), p
}

func (p *proxy) request(l *testserver.Link, chunk []byte) bool {
	time.Sleep(p.lag)
	p.mu.Lock()
	p.requests++
	if bytes.Contains(chunk, []byte("LISTEN ")) {
		p.listens = append(p.listens, l)
	}
	if p.text != "" && bytes.Contains(chunk, []byte(p.text)) {
		p.text, p.victim = "", l
	}
	spring, muted := p.spring, p.muted[l]
	sprung := l == p.victim && (bytes.Contains(chunk, []byte("COMMIT\x00")) || bytes.HasSuffix(chunk, []byte("COMMIT")))
	if sprung {
		p.victim = nil
	}
	p.mu.Unlock()
	if sprung {
		spring(l)
	}
	return !muted
}

// trap hangs up on the client when it commits its next transaction with the given
// text in it. The server gets that request only when deliver is called.
func (p *proxy) trap(e env, text string) (sprung <-chan struct{}, deliver func()) {
	caught, released := make(chan struct{}), make(chan struct{})
	p.mu.Lock()
	defer p.mu.Unlock()
	p.text, p.spring = text, func(l *testserver.Link) {
		_ = l.Client.Close()
		close(caught)
		select {
		case <-released:
		case <-e.ctx.Done():
		}
	}
	return caught, func() { close(released) }
}

// muteAtCommit lets the commit of the next transaction with the given text in it be the last that its connection carries.
func (p *proxy) muteAtCommit(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.text, p.spring = text, func(l *testserver.Link) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.muted[l] = true
	}
}

// muteListener silently drops all that the latest listening connection carries.
func (p *proxy) muteListener() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.muted[p.listens[len(p.listens)-1]] = true
}

func (p *proxy) counts() (requests, listens int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.requests, len(p.listens)
}
