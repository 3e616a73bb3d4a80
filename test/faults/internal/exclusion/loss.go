//go:build unix

package exclusion

import (
	"slices"

	"github.com/holdfast/holdfast/test/faults/internal/soak"
)

// Loss is a loss of Redis's data. It excuses one thing: a lease from before it
// against one that was granted after it to a client that had not seen what was lost.
type Loss struct {
	Since       soak.Instant // what was written after this is lost; 0 for everything
	From, Until soak.Instant // it happened between these
	LastToken   int64        // the server's clock at Until, which no lost token is above
}

func (loss Loss) precededBy(l *Lease) bool { return l.Asked < loss.Until && l.Token <= loss.LastToken }

// blind reports whether l may have been granted after the loss, to a client that could not know of it.
func (h History) blind(loss Loss, l *Lease) bool {
	return l.From > loss.From && !slices.ContainsFunc(h.Leases, func(seen *Lease) bool {
		return seen.Client == l.Client && seen.Asked > loss.Since && seen.From < loss.From && (!h.Sharded || seen.Lock == l.Lock)
	})
}

// excusesOverlap reports whether the leases would fit without those from before one loss, and also without the blind ones.
func (h History) excusesOverlap(leases []*Lease) bool {
	return slices.ContainsFunc(h.Losses, func(loss Loss) bool {
		return fit(without(leases, loss.precededBy)) && fit(without(leases, func(l *Lease) bool { return h.blind(loss, l) }))
	})
}

// excusesOrder takes the leases in either order, as a grant from before the loss may reach its client late.
func (h History) excusesOrder(a, b *Lease) bool {
	return slices.ContainsFunc(h.Losses, func(loss Loss) bool {
		return loss.precededBy(a) && h.blind(loss, b) || loss.precededBy(b) && h.blind(loss, a)
	})
}
