//go:build unix

package exclusion

import (
	"slices"

	"github.com/holdfast/holdfast/test/faults/internal/soak"
)

// Claim is what a lease holds. The rules here are written from the manual, and share no code with the library.
type Claim struct {
	Lock     string
	Mode     string   `json:",omitempty"` // S, E, X or O. A mutex's is X, a writer's E, a reader's S.
	Argument []string `json:",omitempty"` // of an object lock
	Owner    string   `json:",omitempty"` // of an object lock, if its call gave one
	Permits  int      `json:",omitempty"` // of a semaphore, which has no Mode
	Size     int      `json:",omitempty"`
}

// Lease is one grant, as its holder saw it.
type Lease struct {
	Claim
	Client int
	Token  int64
	Asked  soak.Instant // before the call
	From   soak.Instant // after it had returned
	Until  soak.Instant // before the last look that found its context alive, or 0 if none did
}

func (l *Lease) wasLive() bool { return l.Until >= l.From }

// conflicts reports whether two claims on one lock exclude each other, whatever else is held.
func (c Claim) conflicts(other Claim) bool {
	shares := func(mode string) bool { return mode == "S" || mode == "O" }
	overlap := slices.EqualFunc(c.Argument, other.Argument, func(a, b string) bool { return a == b || a == "@" || b == "@" })
	switch {
	case c.Size > 0:
		return c.Permits+other.Permits > c.Size
	case !overlap, shares(c.Mode) && shares(other.Mode):
		return false
	}
	return c.Mode == "X" || other.Mode == "X" || c.Owner == "" || c.Owner != other.Owner
}

// fit reports whether leases on one lock may all be live at once.
func fit(leases []*Lease) bool {
	permits := 0
	for i, l := range leases {
		permits += l.Permits
		if permits > l.Size || slices.ContainsFunc(leases[:i], func(other *Lease) bool { return l.conflicts(other.Claim) }) {
			return false
		}
	}
	return true
}

func without(leases []*Lease, leaveOut func(*Lease) bool) []*Lease {
	return slices.DeleteFunc(slices.Clone(leases), leaveOut)
}
