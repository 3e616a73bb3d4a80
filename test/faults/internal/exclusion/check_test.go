//go:build unix

package exclusion

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast/holdfast/test/faults/internal/soak"
)

var mutex = Claim{Lock: "m", Mode: "X"}

func permits(n int) Claim { return Claim{Lock: "s", Permits: n, Size: 3} }

func object(mode, owner string, argument ...string) Claim {
	return Claim{Lock: "o", Mode: mode, Owner: owner, Argument: argument}
}

// held returns a lease that was granted at once, with the time for its token.
func held(client int, c Claim, from, until soak.Instant) *Lease {
	return &Lease{Claim: c, Client: client, Token: int64(from), Asked: from - 1, From: from, Until: until}
}

func (l *Lease) with(asked soak.Instant, token int64) *Lease {
	l.Asked, l.Token = asked, token
	return l
}

func verdict(h History) string {
	var words []string
	for _, b := range h.Check() {
		words = append(words, map[bool]string{true: "excused "}[b.Excused]+fmt.Sprint(b.Kind, " at ", int(b.At())))
	}
	return strings.Join(words, ", ")
}

func TestModes(t *testing.T) {
	// For each mode held, who may have S, E, X and O: anyone, the same owner, or nobody.
	for holder, row := range map[string]string{"S": "asna", "E": "ssns", "X": "nnnn", "O": "asna"} {
		for i, asker := range []string{"S", "E", "X", "O"} {
			fits := func(first, second string) bool {
				return verdict(History{Leases: []*Lease{held(1, object(holder, first, "k"), 10, 30), held(2, object(asker, second, "k"), 20, 40)}}) == ""
			}
			assert.Equal(t, row[i] != 'n', fits("ann", "ann"), "%s then %s, one owner", holder, asker)
			assert.Equal(t, row[i] == 'a', fits("ann", "bob"), "%s then %s, two owners", holder, asker)
			assert.Equal(t, row[i] == 'a', fits("", ""), "%s then %s, no owners", holder, asker)
		}
	}
}

func TestBreaches(t *testing.T) {
	for name, c := range map[string]struct {
		leases []*Lease
		want   string
	}{
		"in turn":                {[]*Lease{held(2, mutex, 21, 30), held(1, mutex, 10, 20)}, ""},
		"at once":                {[]*Lease{held(1, mutex, 10, 20), held(2, mutex, 20, 30)}, "overlap at 20"},
		"under a long lease":     {[]*Lease{held(1, mutex, 10, 90), held(2, mutex, 20, 30), held(2, mutex, 40, 50)}, "overlap at 20, overlap at 40"},
		"other locks":            {[]*Lease{held(1, mutex, 10, 30), held(2, permits(3), 20, 40)}, ""},
		"ended on arrival":       {[]*Lease{held(1, mutex, 10, 30), held(2, mutex, 20, 0).with(1, 2)}, ""},
		"all permits":            {[]*Lease{held(1, permits(2), 10, 40), held(2, permits(1), 20, 25), held(3, permits(1), 30, 40)}, ""},
		"a permit too many":      {[]*Lease{held(1, permits(2), 10, 40), held(2, permits(1), 20, 40), held(3, permits(1), 30, 40)}, "overlap at 30"},
		"other objects":          {[]*Lease{held(1, object("X", "", "a", "@"), 10, 30), held(2, object("X", "", "b", "x"), 20, 40)}, ""},
		"crossing wildcards":     {[]*Lease{held(1, object("X", "", "a", "@"), 10, 30), held(2, object("S", "", "@", "x"), 20, 40)}, "overlap at 20"},
		"a lower token":          {[]*Lease{held(1, permits(1), 10, 20), held(2, permits(1), 30, 40).with(25, 9)}, "token out of order at 30"},
		"a waiter's lower token": {[]*Lease{held(1, mutex, 10, 20), held(2, mutex, 30, 40).with(1, 9)}, "token out of order at 30"},
		"sharers that race":      {[]*Lease{held(1, permits(1), 10, 20), held(2, permits(1), 30, 40).with(1, 9)}, ""},
		"one token twice":        {[]*Lease{held(1, permits(1), 10, 20), held(2, permits(1), 30, 40).with(1, 10)}, "token out of order at 30"},
	} {
		assert.Equal(t, c.want, verdict(History{Leases: c.leases}), name)
	}
}

func TestALossExcusesLittle(t *testing.T) {
	const holder, witness, newcomer = 1, 2, 3
	for name, c := range map[string]struct {
		leases  []*Lease
		since   soak.Instant
		sharded bool
		want    string
	}{
		"a newcomer":             {leases: []*Lease{held(holder, mutex, 40, 70), held(newcomer, mutex, 60, 80)}, want: "excused overlap at 60"},
		"a witness":              {leases: []*Lease{held(holder, mutex, 40, 70), held(witness, mutex, 60, 80)}, want: "overlap at 60"},
		"of another shard":       {leases: []*Lease{held(holder, mutex, 40, 70), held(witness, mutex, 60, 80)}, sharded: true, want: "excused overlap at 60"},
		"of what was kept":       {leases: []*Lease{held(holder, mutex, 40, 70), held(witness, mutex, 60, 80)}, since: 30, want: "excused overlap at 60"},
		"both before":            {leases: []*Lease{held(holder, mutex, 40, 70), held(newcomer, mutex, 45, 80)}, want: "overlap at 45"},
		"both after":             {leases: []*Lease{held(holder, mutex, 55, 70), held(newcomer, mutex, 60, 80)}, want: "overlap at 60"},
		"only asked before":      {leases: []*Lease{held(holder, mutex, 55, 70).with(40, 55), held(newcomer, mutex, 60, 80)}, want: "overlap at 60"},
		"a newcomer's low token": {leases: []*Lease{held(holder, mutex, 40, 45), held(newcomer, mutex, 60, 80).with(59, 1)}, want: "excused token out of order at 60"},
		"a witness's low token":  {leases: []*Lease{held(holder, mutex, 40, 45), held(witness, mutex, 60, 80).with(59, 1)}, want: "token out of order at 60"},
		"an old grant, heard late": {
			leases: []*Lease{held(newcomer, mutex, 60, 65), held(witness, mutex, 70, 80).with(40, 45)},
			want:   "excused token out of order at 70",
		},
		"below a later token too": {
			leases: []*Lease{held(holder, mutex, 40, 45), held(holder, mutex, 55, 56), held(newcomer, mutex, 60, 80).with(59, 1)},
			want:   "token out of order at 60",
		},
		"too many new permits": {
			leases: []*Lease{held(holder, permits(2), 40, 90), held(newcomer, permits(2), 60, 90), held(newcomer, permits(2), 70, 90)},
			want:   "excused overlap at 60, overlap at 70",
		},
	} {
		assert.Equal(t, c.want, verdict(History{
			Leases:  append(c.leases, held(witness, object("S", ""), 10, 20)),
			Losses:  []Loss{{Since: c.since, From: 50, Until: 51, LastToken: 51}},
			Sharded: c.sharded,
		}), name)
	}
}

// Comparing all pairs would take hours.
func TestALongHistory(t *testing.T) {
	var h History
	for i := range soak.Instant(500_000) {
		h.Leases = append(h.Leases, held(1, mutex, 10*i+10, 10*i+15))
	}
	h.Leases[400_000].Until += 5
	assert.Equal(t, "overlap at 4000020", verdict(h))
}
