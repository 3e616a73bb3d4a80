package hint

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/holdfast/holdfast/internal/bell"
	"github.com/holdfast/holdfast/internal/store"
)

const (
	// patience bounds a probe or the sending of a hint.
	patience = 2 * time.Second
	// crowdPause spaces probes and hints while enqueues come in crowds, so that they share more.
	crowdPause  = 8 * time.Millisecond
	redialPause = 500 * time.Millisecond
)

// Config is what a Hub needs.
type Config struct {
	Store      *store.Store
	Transports []store.Hints // the store's own comes first
	Poll       time.Duration
	Log        *slog.Logger
	// Heard is told of each note, from this process or another. It must not block.
	Heard func(Note)
}

// Hub is one outbox's part in the hints. It has goroutines only while it has
// something to send or to watch, so a producer need not be closed.
type Hub struct {
	Config
	self, topic string
	senders     []*sender

	life    context.Context
	cancel  context.CancelFunc
	hearing context.Context
	deafen  context.CancelFunc
	busy    sync.WaitGroup

	mu      sync.Mutex // guards what follows
	closed  bool
	drafted time.Time // when a hint last went out with a commit
	watcher
}

// New returns a Hub.
func New(config Config) *Hub {
	h := &Hub{Config: config, self: rand.Text()[:12]}
	h.topic = fmt.Sprintf("holdfast_%.8x", sha256.Sum256([]byte(config.Store.Qualified())))
	h.life, h.cancel = context.WithCancel(context.Background())
	h.hearing, h.deafen = context.WithCancel(h.life)
	h.arrived = bell.New()
	for _, transport := range config.Transports {
		h.senders = append(h.senders, &sender{transport: transport})
	}
	return h
}

// Listen begins to pass on what other processes announce, until Close.
func (h *Hub) Listen() {
	for _, transport := range h.Transports {
		h.busy.Go(func() { h.listen(h.hearing, transport) })
	}
}

func (h *Hub) listen(ctx context.Context, transport store.Hints) {
	var reported time.Time
	for {
		err := transport.Listen(ctx, h.topic, func(text string) { decode(h.self, text, h.Heard) })
		if ctx.Err() == nil && time.Since(reported) > time.Minute {
			h.Log.Warn("outbox: cannot hear hints; jobs may wait for the poll", "error", err)
			reported = time.Now()
		}
		if errors.Is(err, errors.ErrUnsupported) {
			return
		}
		if bell.Sleep(ctx, redialPause); ctx.Err() != nil {
			return
		}
	}
}

// Close announces what it was still watching, and gives the hints a moment to go out.
func (h *Hub) Close() {
	h.deafen()
	h.mu.Lock()
	for _, w := range h.watched {
		h.post(w.note, h.senders)
	}
	h.watched, h.closed = nil, true
	h.wake()
	h.mu.Unlock()

	defer h.cancel()
	done := make(chan struct{})
	go func() { h.busy.Wait(); close(done) }()
	select {
	case <-done:
	case <-time.After(patience / 4): // a borrowed client may ignore its context
	}
}
