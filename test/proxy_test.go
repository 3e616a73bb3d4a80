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
)

// proxy stands between one client and the test's server, and injects faults.
type proxy struct {
	env
	listener net.Listener
	workers  sync.WaitGroup

	mu      sync.Mutex
	links   []*link
	state   proxyState
	deaf    bool // subscriber connections get nothing
	traps   map[string]chan trapped
	scripts int // calls of a script so far
}

type proxyState int

const (
	passing  proxyState = iota
	silent              // swallows everything
	refusing            // hangs up on everything
)

type link struct {
	client, server net.Conn
	subscriber     bool
}

// trapped is a request that the proxy has kept from the server.
type trapped struct {
	proxy   *proxy
	request []byte
	client  net.Conn
}

func (e env) proxy() *proxy {
	listener, err := new(net.ListenConfig).Listen(e.ctx, "tcp", "127.0.0.1:0")
	require.NoError(e, err)
	p := &proxy{env: e, listener: listener, traps: map[string]chan trapped{}}
	p.workers.Go(p.accept)
	e.Cleanup(func() {
		_ = listener.Close()
		p.set(refusing)
		p.workers.Wait()
	})
	return p
}

// open returns a factory with its own connection through the proxy.
func (p *proxy) open(options ...holdfast.FactoryOption) *holdfast.Factory {
	p.Helper()
	return p.use(holdfast.Open(p.ctx, p.listener.Addr().String(), options...))
}

// borrow returns a factory on a default go-redis client, which ignores deadlines.
func (p *proxy) borrow(options ...holdfast.FactoryOption) *holdfast.Factory {
	p.Helper()
	rdb := redis.NewClient(&redis.Options{Addr: p.listener.Addr().String()})
	p.Cleanup(func() { _ = rdb.Close() })
	return p.use(holdfast.New(p.ctx, rdb, options...))
}

func (p *proxy) accept() {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		server, err := new(net.Dialer).DialContext(p.ctx, "tcp", p.server.Addr)
		if err != nil {
			_ = client.Close()
			continue
		}
		l := &link{client: client, server: server}
		p.mu.Lock()
		if p.links = append(p.links, l); p.state == refusing {
			l.close()
		}
		p.mu.Unlock()
		p.workers.Go(func() { l.pump(client, server, func(chunk []byte) bool { return p.admit(l, chunk) }) })
		p.workers.Go(func() { l.pump(server, client, func([]byte) bool { return p.audible(l) }) })
	}
}

func (l *link) pump(from, to net.Conn, pass func([]byte) bool) {
	defer l.close()
	buffer := make([]byte, 1<<16)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		if pass(buffer[:n]) {
			_, _ = to.Write(buffer[:n])
		}
	}
}

func (l *link) close() { _, _ = l.client.Close(), l.server.Close() }

func (p *proxy) admit(l *link, request []byte) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	has := func(word string) bool { return bytes.Contains(request, []byte("\r\n"+word+"\r\n")) }
	l.subscriber = l.subscriber || has("subscribe")
	if has("evalsha") {
		p.scripts++
	}
	for verb, trap := range p.traps {
		if has(verb) {
			delete(p.traps, verb)
			trap <- trapped{proxy: p, request: bytes.Clone(request), client: l.client}
			return false
		}
	}
	return p.state == passing
}

func (p *proxy) audible(l *link) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.state == passing && (!p.deaf || !l.subscriber)
}

// set changes the proxy's state. Any but silence breaks the open connections.
func (p *proxy) set(state proxyState) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.state = state; state != silent {
		for _, l := range p.links {
			l.close()
		}
	}
}

// deafen silently drops what subscribers are sent, or stops doing so.
func (p *proxy) deafen(deaf bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.deaf = deaf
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
