package shard

// When a batch leaves. All that is here needs Shard.mu.

const (
	// steadySlots is how many batches keep a nearby Redis busy: one for it to work on
	// while the client prepares the other. More would only be smaller.
	steadySlots = 2
	// mostSlots is for the full batches of a client's only shard, so that a long way does not limit its rate.
	mostSlots = 8
	// worthwhile is about how many operations cost as much as the call that carries them.
	worthwhile = 16
)

// nudge wakes a sender if there is a batch for it.
func (s *Shard) nudge() {
	if s.nextSlot() != nil {
		s.work.Signal()
	}
}

// nextSlot returns the slot for a batch that should leave now, or nil.
func (s *Shard) nextSlot() *slot {
	if (s.ripe() || s.overdue) && (s.inFlight < steadySlots || (len(s.pending) >= MaxBatch && s.outage.Load() == nil)) {
		return s.slotIn(free)
	}
	return nil
}

// ripe reports whether the line should be sent now. Callers that have just been
// answered tend to call again at once, so it waits for them to wake, unless it
// has enough calls to keep Redis busy while they do.
func (s *Shard) ripe() bool {
	inLine, elsewhere := len(s.pending), int(s.waking.Load())
	if elsewhere == 0 {
		return inLine > 0
	}
	for _, sl := range s.slots {
		elsewhere += len(sl.calls)
	}
	return inLine >= min(max(elsewhere, worthwhile), MaxBatch)
}
