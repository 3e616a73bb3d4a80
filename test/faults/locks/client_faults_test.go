//go:build unix

package locks_test

import (
	"slices"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/test/faults/internal/toxic"
)

var clientFaults = []fault{
	{name: "Client paused", inject: func(e *episode) { e.pause(pick(e.random, e.clients[:]...)) }},
	{name: "Client killed", inject: func(e *episode) {
		c := pick(e.random, e.clients[2:]...)
		c.Kill()
		e.spawn(c)
	}},
	{name: "Connections dropped, 10 times", inject: func(e *episode) {
		proxies := e.proxied().proxies()
		for range 10 {
			time.Sleep(200 * time.Millisecond)
			each(proxies, (*toxic.Proxy).Drop)
		}
	}},
	{name: "Connections die silently", inject: func(e *episode) { each(e.proxied().proxies(), (*toxic.Proxy).Silence) }},
	network("Connections refused", (*client).proxies, (*toxic.Proxy).Refuse),
	network("Connections delayed by 400 ms each way", (*client).proxies, func(p *toxic.Proxy) { p.Delay(400 * time.Millisecond) }),
	network("One way: requests held back", (*client).proxies, func(p *toxic.Proxy) { p.Stall(toxic.ToServer) }),
	network("One way: replies held back", (*client).proxies, func(p *toxic.Proxy) { p.Stall(toxic.ToClient) }),
	network("Subscriber delayed by 400 ms each way", (*client).subscribers, func(p *toxic.Proxy) { p.Delay(400 * time.Millisecond) }),
	network("Subscriber's messages held back", (*client).subscribers, func(p *toxic.Proxy) { p.Stall(toxic.ToClient) }),
	deafness("Subscriber dropped", (*toxic.Proxy).Drop),
	deafness("Subscriber dies silently", (*toxic.Proxy).Silence),
}

func (c *client) proxies() []*toxic.Proxy     { return slices.Concat(c.commands, c.subscriber) }
func (c *client) subscribers() []*toxic.Proxy { return c.subscriber }

func (e *episode) proxied() *client { return pick(e.random, e.clients[1:3]...) }

func each[T any](all []T, do func(T)) {
	for _, one := range all {
		do(one)
	}
}

func (e *episode) signal(s syscall.Signal, clients ...*client) {
	each(clients, func(c *client) { require.NoError(e, c.Signal(s)) })
}

func (e *episode) pause(c *client) {
	e.signal(syscall.SIGSTOP, c)
	e.outlastTTL()
	e.signal(syscall.SIGCONT, c)
}

// outlastTTL lets a fault go on until most leases have run out.
func (e *episode) outlastTTL() { time.Sleep(ttl + time.Duration(e.random.Int64N(int64(ttl)))) }

// network spoils some of one client's connections for a while.
func network(name string, which func(*client) []*toxic.Proxy, spoil func(*toxic.Proxy)) fault {
	return fault{name: name, inject: func(e *episode) {
		proxies := which(e.proxied())
		each(proxies, spoil)
		e.outlastTTL()
		each(proxies, (*toxic.Proxy).Heal)
	}}
}

// deafness breaks one client's subscriber connection, and ends with the Gap by which the client shows that it knows.
func deafness(name string, spoil func(*toxic.Proxy)) fault {
	return fault{name: name, inject: func(e *episode) {
		c := e.proxied()
		each(c.subscriber, spoil)
		e.await(func() string { return unless(e.gaps[c.Client] > e.start, "Gap") })
	}}
}

func unless(found bool, missing string) string {
	if found {
		return ""
	}
	return missing
}
