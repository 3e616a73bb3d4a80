package hint

import (
	"context"
	"time"

	"github.com/holdfast/holdfast/internal/store"
)

// sendPause spaces hints while enqueues come in crowds.
const sendPause = crowdPause / 2

// Announce tells all workers, without waiting for any.
func (h *Hub) Announce(note Note) { h.announce(note, h.senders) }

func (h *Hub) announce(note Note, senders []*sender) {
	h.Heard(note)
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.closed {
		h.post(note, senders)
	}
}

// AnnounceAtCommit is Announce for when the transaction commits. It reports false if ctx is not inside store.Committing.
func (h *Hub) AnnounceAtCommit(ctx context.Context, note Note) bool {
	return store.AfterCommit(ctx, news{h, note})
}

// news implements store.News.
type news struct {
	*Hub
	note Note
}

// Draft leaves the hints of a busy producer to the sender, where many share a message.
func (n news) Draft(s *store.Store) (topic, message string, ok bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if s != n.Store || s.Hints == nil || n.closed || n.senders[0].running || time.Since(n.drafted) < sendPause {
		return "", "", false
	}
	n.drafted = time.Now()
	return n.topic, encode(n.self, map[Note]struct{}{n.note: {}}), true
}

func (n news) Tell(sent bool) {
	if sent {
		n.announce(n.note, n.senders[1:])
	} else {
		n.Announce(n.note)
	}
}

// sender has the notes for one transport, so that a slow one holds up no other.
type sender struct {
	transport store.Hints
	notes     map[Note]struct{}
	posted    int // how often, since the last message
	running   bool
	failing   bool
}

func (h *Hub) post(note Note, senders []*sender) {
	for _, s := range senders {
		if s.notes == nil {
			s.notes = map[Note]struct{}{}
		}
		s.notes[note] = struct{}{}
		s.posted++
		if !s.running {
			s.running = true
			h.busy.Go(func() { h.send(s) })
		}
	}
}

func (h *Hub) send(s *sender) {
	for {
		h.mu.Lock()
		notes, crowded := s.notes, s.posted > 1
		s.notes, s.posted, s.running = nil, 0, notes != nil
		h.mu.Unlock()
		if notes == nil {
			return
		}

		ctx, cancel := context.WithTimeout(h.life, patience)
		err := s.transport.Send(ctx, h.topic, encode(h.self, notes))
		cancel()
		if err != nil && !s.failing && h.life.Err() == nil {
			h.Log.Warn("outbox: cannot send hints; jobs may wait for the poll", "error", err)
		}
		if s.failing = err != nil; crowded || s.failing {
			time.Sleep(sendPause)
		}
	}
}
