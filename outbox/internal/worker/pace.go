package worker

import (
	"math"
	"time"

	"github.com/holdfast/holdfast/internal/mono"
)

// memory is about how long a finished job counts as recent.
const memory = 200 * time.Millisecond

// pace measures a queue's jobs. Claiming no more ahead than have just finished keeps one
// quick job from drawing in a thousand slow ones.
type pace struct {
	took   time.Duration // on average
	recent float64       // how many have finished, as of at
	at     mono.Instant
}

func (p *pace) finished(now mono.Instant, took time.Duration) {
	if now.Sub(p.at) > memory/50 {
		p.lately(now)
	}
	p.recent++
	p.took += time.Duration(float64(took-p.took) / min(p.recent, 100))
}

// lately returns how many jobs have finished recently.
func (p *pace) lately(now mono.Instant) float64 {
	p.recent, p.at = p.recent*math.Exp(-float64(now.Sub(p.at))/float64(memory)), now
	return p.recent
}
