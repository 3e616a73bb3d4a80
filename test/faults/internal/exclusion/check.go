//go:build unix

// Package exclusion checks a history of leases: that none that conflict were live at once, and that tokens only grew.
package exclusion

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"

	"github.com/holdfast/holdfast/test/faults/internal/soak"
)

// History is all that the clients of one Redis were granted, in any order.
type History struct {
	Leases  []*Lease
	Losses  []Loss
	Sharded bool // a client that has seen one lock's state may not have seen another's
}

// Kind is a promise that can be broken.
type Kind string

// The kinds.
const (
	Overlap    Kind = "overlap"
	TokenOrder Kind = "token out of order" //nolint:gosec // no credential
)

// Breach is a broken promise.
type Breach struct {
	Kind    Kind
	Leases  []*Lease // the last is the one that should not have been granted so
	Excused bool     // by a Loss
}

// At returns when it happened.
func (b Breach) At() soak.Instant { return b.Leases[len(b.Leases)-1].From }

func (b Breach) String() string {
	var text strings.Builder
	fmt.Fprint(&text, b.Kind, ":")
	for _, l := range b.Leases {
		fmt.Fprintf(&text, "\n\tclient %d, %v, token %d, asked at %v, live from %v", l.Client, l.Claim, l.Token, l.Asked.Sub(b.At()), l.From.Sub(b.At()))
		if l.wasLive() {
			fmt.Fprint(&text, " until ", l.Until.Sub(b.At()))
		}
	}
	return text.String()
}

// Check returns the breaches, oldest first.
func (h History) Check() (breaches []Breach) {
	locks := map[string][]*Lease{}
	for _, l := range h.Leases {
		locks[l.Lock] = append(locks[l.Lock], l)
	}
	for leases := range maps.Values(locks) {
		slices.SortFunc(leases, func(a, b *Lease) int { return cmp.Compare(a.From, b.From) })
		breaches = slices.Concat(breaches, h.overlaps(leases), h.disorder(leases))
	}
	slices.SortStableFunc(breaches, func(a, b Breach) int { return cmp.Compare(a.At(), b.At()) })
	return breaches
}

// overlaps takes one lock's leases in order, and tests each against those that were live when it began.
func (h History) overlaps(leases []*Lease) (breaches []Breach) {
	var live []*Lease
	for _, l := range leases {
		if !l.wasLive() {
			continue
		}
		live = slices.DeleteFunc(live, func(other *Lease) bool { return other.Until < l.From })
		rivals := append(without(live, func(other *Lease) bool { return l.Size == 0 && !l.conflicts(other.Claim) }), l)
		if !fit(rivals) {
			breaches = append(breaches, Breach{Overlap, rivals, h.excusesOverlap(rivals)})
		}
		live = append(live, l)
	}
	return breaches
}

// disorder takes one lock's leases in order. A lease was certainly granted after those that
// had returned before it was asked for, and after those in its way that were live before it was.
func (h History) disorder(leases []*Lease) (breaches []Breach) {
	highest := make([]int64, len(leases)) // of the tokens up to each lease
	for i, l := range leases {
		highest[i] = max(l.Token, highest[max(i-1, 0)])
		first := sort.Search(i, func(j int) bool { return highest[j] >= l.Token })
		var found []Breach
		for _, earlier := range leases[first:i] {
			ordered := earlier.From < l.Asked || earlier.Until < l.From && earlier.wasLive() && l.wasLive() && l.conflicts(earlier.Claim)
			if earlier.Token == l.Token || earlier.Token > l.Token && ordered {
				if found = []Breach{{TokenOrder, []*Lease{earlier, l}, h.excusesOrder(earlier, l)}}; !found[0].Excused {
					break
				}
			}
		}
		breaches = append(breaches, found...)
	}
	return breaches
}
