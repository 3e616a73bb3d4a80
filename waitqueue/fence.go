package waitqueue

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"
)

// Fence is what storage must check for one lock: that it has seen no higher Token under Prefix and Key.
type Fence struct {
	Prefix string
	Key    string // a mutex's name, or a digest of an object's name and argument
	Token  int64
}

// Fences returns what package bridge checks, in the order in which to lock it. Only a
// lease that excludes all other owners from exactly one thing has any.
func (l *Lease) Fences() ([]Fence, error) {
	t := l.first()
	switch {
	case !l.exclusive:
		return nil, fmt.Errorf("holdfast: the lease on %q is shared, and only an exclusive one can fence", l.Name())
	case t.claim != nil && t.claim.object.wild:
		return nil, fmt.Errorf("holdfast: the lease on %q has a wildcard, and only one on an exact object can fence", l.Name())
	}
	var fences []Fence
	tokens := l.Tokens()
	for _, key := range slices.Sorted(maps.Keys(tokens)) {
		fence := Fence{Prefix: t.lane.engine.layout.Prefix, Key: key, Token: tokens[key]}
		if t.claim != nil {
			fence.Key = fmt.Sprintf("\x00object:%x", sha256.Sum256([]byte(t.field+" "+t.claim.object.key)))
		}
		fences = append(fences, fence)
	}
	return fences, nil
}

// TTL returns how long the lease was granted for, and is renewed for unless that is fixed.
func (l *Lease) TTL() time.Duration { return l.first().ttl }
