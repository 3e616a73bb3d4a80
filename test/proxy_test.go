package test_test

import (
	"bufio"
	"bytes"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/internal/testserver"
)

// proxy is a testserver.Proxy that knows Redis.
type proxy struct {
	env
	*testserver.Proxy

	mu          sync.Mutex
	subscribers map[*testserver.Link]bool
	deaf        bool   // subscriber connections get nothing
	unwanted    []byte // the next message with this in it is lost
	swallowed   chan struct{}
	traps       map[string]chan trapped
	scripts     int // calls of a script so far
}

// trapped is a request that the proxy has kept from the server.
type trapped struct {
	proxy   *proxy
	request []byte
	client  net.Conn
}

func (e env) proxy() *proxy {
	p := &proxy{env: e, traps: map[string]chan trapped{}, subscribers: map[*testserver.Link]bool{}}
	p.Proxy = testserver.NewProxy(e.T, e.server.Addr, p.admit, p.audible)
	return p
}

// open returns a factory with its own connection through the proxy.
func (p *proxy) open(options ...holdfast.FactoryOption) *holdfast.Factory {
	p.Helper()
	return p.use(holdfast.Open(p.ctx, p.Addr, options...))
}

// borrow returns a factory on a default go-redis client, which ignores deadlines.
func (p *proxy) borrow(options ...holdfast.FactoryOption) *holdfast.Factory {
	p.Helper()
	rdb := redis.NewClient(&redis.Options{Addr: p.Addr})
	p.Cleanup(func() { _ = rdb.Close() })
	return p.use(holdfast.New(p.ctx, rdb, options...))
}

func (p *proxy) admit(l *testserver.Link, request []byte) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	has := func(word string) bool { return bytes.Contains(request, []byte("\r\n"+word+"\r\n")) }
	p.subscribers[l] = p.subscribers[l] || has("subscribe")
	if has("evalsha") {
		p.scripts++
	}
	for verb, trap := range p.traps {
		if has(verb) {
			delete(p.traps, verb)
			trap <- trapped{proxy: p, request: bytes.Clone(request), client: l.Client}
			return false
		}
	}
	return true
}

func (p *proxy) audible(l *testserver.Link, reply []byte) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.subscribers[l] && p.unwanted != nil && bytes.Contains(reply, p.unwanted) {
		p.unwanted = nil
		close(p.swallowed)
		return false
	}
	return !p.deaf || !p.subscribers[l]
}

// deafen silently drops what subscribers are sent, or stops doing so.
func (p *proxy) deafen(deaf bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.deaf = deaf
}

// swallow loses the next message for a subscriber that has the given word.
func (p *proxy) swallow(word string) <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unwanted, p.swallowed = []byte(word), make(chan struct{})
	return p.swallowed
}

func (p *proxy) calls() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.scripts
}

// trap catches the next request with the given verb.
func (p *proxy) trap(verb string) <-chan trapped {
	p.mu.Lock()
	defer p.mu.Unlock()
	trap := make(chan trapped, 1)
	p.traps[verb] = trap
	return trap
}

// deliver hands the request to the server, on a connection of its own, and returns the reply.
func (t trapped) deliver() string {
	p := t.proxy
	p.Helper()
	conn, err := new(net.Dialer).DialContext(p.ctx, "tcp", p.server.Addr)
	require.NoError(p, err)
	defer conn.Close()
	require.NoError(p, conn.SetDeadline(time.Now().Add(patience)))
	_, err = conn.Write(append(t.request, "*1\r\n$4\r\nQUIT\r\n"...))
	require.NoError(p, err)
	reply, _ := bufio.NewReader(conn).ReadString(0) // up to the end of the stream
	require.True(p, strings.HasPrefix(reply, "$"), reply)
	return strings.TrimSuffix(reply, "+OK\r\n")
}

func (t trapped) answer(reply string) { _, _ = t.client.Write([]byte(reply)) }

func (t trapped) hangUp() { _ = t.client.Close() }
