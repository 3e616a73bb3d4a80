// Package toxic puts toxiproxy before a server, to drop, delay and stall its connections.
package toxic

import (
	"fmt"
	"strings"
	"testing"
	"time"

	toxiproxy "github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"
)

// Direction is the way that bytes travel.
type Direction int

// The directions, which can be joined with |.
const (
	ToServer Direction = 1 << iota
	ToClient
	BothWays = ToServer | ToClient
)

// Proxy forwards connections to one server. Its methods are safe for concurrent use.
type Proxy struct {
	Addr    string // where clients connect
	network *network
}

// Start starts a Proxy on loopback, and stops it when the test ends.
func Start(t *testing.T, server string) *Proxy {
	t.Helper()
	proxy := toxiproxy.NewProxy(toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop()), server, "127.0.0.1:0", server)
	p := &Proxy{network: newNetwork()}
	for direction, stream := range map[Direction]string{ToServer: "upstream", ToClient: "downstream"} {
		added, err := proxy.Toxics.AddToxicJson(strings.NewReader(fmt.Sprintf(`{"type": %q, "stream": %q}`, toxicType, stream)))
		if err != nil {
			t.Fatal(err)
		}
		added.Toxic = &wire{p.network, direction}
	}
	if err := proxy.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { p.Refuse(); proxy.Stop() })
	p.Addr = proxy.Listen
	return p
}

// Drop closes the open connections, and loses what they were carrying. New ones work.
func (p *Proxy) Drop() { p.network.change(func(c *conditions) { c.drops++ }) }

// Refuse is Drop, and also closes new connections until Heal.
func (p *Proxy) Refuse() { p.network.change(func(c *conditions) { c.drops++; c.refusing = true }) }

// Silence makes the open connections lose everything for good, without closing them. New ones work.
func (p *Proxy) Silence() { p.network.change(func(c *conditions) { c.silences++ }) }

// Delay makes bytes arrive late by d, each way, until Heal.
func (p *Proxy) Delay(d time.Duration) { p.network.change(func(c *conditions) { c.delay = d }) }

// Stall holds back what travels in a direction. As after a real partition, it arrives
// on Heal, even if its sender has given up. To lose it, call Drop first.
func (p *Proxy) Stall(d Direction) { p.network.change(func(c *conditions) { c.stalled = d }) }

// Heal ends Refuse, Delay and Stall.
func (p *Proxy) Heal() {
	p.network.change(func(c *conditions) { c.refusing, c.delay, c.stalled = false, 0, 0 })
}
