package toxic

import (
	"sync"
	"time"

	"github.com/Shopify/toxiproxy/v2/stream"
	"github.com/Shopify/toxiproxy/v2/toxics"
)

const toxicType = "wire"

func init() { toxics.Register(toxicType, new(wire)) }

// conditions are what a proxy does to its connections at one time.
type conditions struct {
	drops, silences int // each affects the connections that are older than it
	refusing        bool
	delay           time.Duration
	stalled         Direction
	changed         chan struct{}
}

type network struct {
	mu  sync.Mutex
	now conditions
}

func newNetwork() *network { return &network{now: conditions{changed: make(chan struct{})}} }

func (n *network) conditions() conditions {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.now
}

func (n *network) change(edit func(*conditions)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	edit(&n.now)
	close(n.now.changed)
	n.now.changed = make(chan struct{})
}

// wire is a toxic that stays in place and follows the network's conditions. Toxiproxy's own
// would have to be added and removed under load, which is not free of data races.
type wire struct {
	network   *network
	direction Direction
}

// GetBufferSize lets bytes queue behind those that are delayed, so that delays do not add up.
func (*wire) GetBufferSize() int { return 1024 }

// Pipe carries one direction of one connection.
func (w *wire) Pipe(stub *toxics.ToxicStub) {
	w.carry(stub)
	stub.Close()
	for range stub.Input { //nolint:revive // the stage before this one must be able to finish
	}
}

func (w *wire) carry(stub *toxics.ToxicStub) {
	born := w.network.conditions()
	var chunk *stream.StreamChunk
	for now := born; now.drops == born.drops && !now.refusing; now = w.network.conditions() {
		var (
			input  <-chan *stream.StreamChunk
			output chan<- *stream.StreamChunk
			due    <-chan time.Time
			stuck  <-chan time.Time
		)
		switch {
		case chunk == nil || now.silences != born.silences:
			input = stub.Input
		case now.stalled&w.direction != 0:
		case time.Since(chunk.Timestamp) < now.delay:
			due = time.After(now.delay - time.Since(chunk.Timestamp))
		default:
			output, stuck = stub.Output, time.After(time.Minute) // nobody reads once the far end has closed
		}
		select {
		case chunk = <-input:
			if chunk == nil {
				return
			}
		case output <- chunk:
			chunk = nil
		case <-stuck:
			return
		case <-due:
		case <-now.changed:
		}
	}
}
