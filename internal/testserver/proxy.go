package testserver

import (
	"net"
	"sync"
	"testing"
)

// Proxy stands between a test's clients and its server, and injects faults.
type Proxy struct {
	Addr string

	mu    sync.Mutex
	links []*Link
	state ProxyState
}

// ProxyState says what a Proxy does with traffic.
type ProxyState int

// The states.
const (
	Passing  ProxyState = iota
	Silent              // swallows everything
	Refusing            // hangs up on everything
)

// Link is one client's connection through a Proxy.
type Link struct{ Client, Server net.Conn }

// Close hangs up on both sides.
func (l *Link) Close() { _, _ = l.Client.Close(), l.Server.Close() }

// Filter sees each chunk of one direction, and reports whether it may pass.
type Filter func(*Link, []byte) bool

// NewProxy starts a Proxy to target, for the length of the test.
func NewProxy(t *testing.T, target string, request, reply Filter) *Proxy {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &Proxy{Addr: listener.Addr().String()}
	var workers sync.WaitGroup
	workers.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			if l := p.link(client, target); l != nil {
				workers.Go(func() { p.pump(l, l.Client, l.Server, request) })
				workers.Go(func() { p.pump(l, l.Server, l.Client, reply) })
			}
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		p.Set(Refusing)
		workers.Wait()
	})
	return p
}

func (p *Proxy) link(client net.Conn, target string) *Link {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.state != Refusing {
		if server, err := net.Dial("tcp", target); err == nil {
			p.links = append(p.links, &Link{Client: client, Server: server})
			return p.links[len(p.links)-1]
		}
	}
	_ = client.Close()
	return nil
}

func (p *Proxy) pump(l *Link, from, to net.Conn, filter Filter) {
	defer l.Close()
	buffer := make([]byte, 1<<16)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		if filter(l, buffer[:n]) && p.passing() {
			_, _ = to.Write(buffer[:n])
		}
	}
}

func (p *Proxy) passing() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.state == Passing
}

// Set changes the state. Any but silence breaks the open connections.
func (p *Proxy) Set(state ProxyState) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.state = state; state != Silent {
		for _, l := range p.links {
			l.Close()
		}
		p.links = nil
	}
}
