package worker

import (
	"math"
	"time"

	"github.com/holdfast/holdfast/internal/mono"
)

const (
	// frontGap is how often a claim from a long queue goes back to its very front.
	frontGap = 100 * time.Millisecond
	// slowFront is how much longer than others a claim from the front must take to be slow.
	slowFront = 5 * time.Millisecond
	// front is before every job.
	front = math.MinInt64
)

// bookmark is where claims go on in a queue. Jobs can turn up before it, so some claims begin at the front.
// Those pass the index entries of finished jobs, which pile up for as long as any old transaction is open.
type bookmark struct {
	place    int64        // a time at which jobs became due
	frontAt  mono.Instant // when to begin at the front again
	restTill mono.Instant // but not before this
	// How long the last claim took that began at the front, and the last that did not.
	frontTook, placeTook time.Duration
}

// from returns where a claim begins.
func (b *bookmark) from(now mono.Instant) int64 {
	if now < max(b.frontAt, b.restTill) {
		return b.place
	}
	b.frontAt = now.Add(frontGap)
	return front
}

// timed takes in a claim. While those from the front are slow, they get a fifth of the time, but at least one for each poll.
func (b *bookmark) timed(from int64, took, poll time.Duration) {
	if from != front {
		b.placeTook = took
		return
	}
	if extra := min(took, b.frontTook) - b.placeTook; extra > slowFront {
		b.restTill = mono.Now().Add(min(4*extra, poll))
	}
	b.frontTook = took
}

// ranDry follows up a claim that got less than it asked for. Only one from the very front shows that the queue is empty.
func (w *Worker) ranDry(q *queue, from int64) {
	q.frontAt = 0
	switch now := mono.Now(); {
	case from != front && now < q.restTill:
		w.surveyBy(q.restTill)
	case from != front:
		w.list(q)
	case w.Store.Overreaches: // it may have skipped a job that nobody took
		w.surveyBy(now.Add(2 * surveyGap))
	}
}
