package enqueue

import (
	"hash/maphash"
	"sync/atomic"
	"time"
)

// recent remembers some of the bindings that this server has made, which saves most unlocks
// a round trip. It is only a guess: Redis confirms one by releasing the lock with that
// id, and is asked for the real binding if there is no such lock.
type recent struct {
	seed    maphash.Seed
	guesses [4096]atomic.Pointer[guess] // a newer one replaces whatever has its place
}

type guess struct {
	binding
	until time.Time // after which the uuid may be another lock's, even if this one was extended
}

func newRecent() *recent { return &recent{seed: maphash.MakeSeed()} }

func (r *recent) place(uuid string) *atomic.Pointer[guess] {
	return &r.guesses[maphash.String(r.seed, uuid)%uint64(len(r.guesses))]
}

func (r *recent) put(b binding, until time.Time) { r.place(b.uuid).Store(&guess{b, until}) }

// take returns the guess for uuid, once.
func (r *recent) take(uuid string) (binding, bool) {
	place := r.place(uuid)
	g := place.Load()
	if g == nil || g.uuid != uuid || !place.CompareAndSwap(g, nil) || time.Now().After(g.until) {
		return binding{}, false
	}
	return g.binding, true
}
