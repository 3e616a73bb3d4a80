package dashboard

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/internal/slice"
)

// torrent always has another event, after a fixed time.
type torrent struct {
	ctx      context.Context
	interval time.Duration
	sent     int
}

func (s *torrent) Events() <-chan holdfast.Event {
	time.Sleep(s.interval)
	events := make(chan holdfast.Event, 1)
	if s.ctx.Err() == nil {
		s.sent++
		events <- holdfast.Event{Kind: holdfast.MutexLocked}
	}
	close(events)
	return events
}

func (s *torrent) Err() error { return s.ctx.Err() }
func (*torrent) Close()       {}

// follow returns a feed that has followed so many events a second for a minute, and how many were sent to it.
func follow(t *testing.T, rate time.Duration) (f *feed, sent int) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		s := &torrent{ctx: ctx, interval: time.Second / rate}
		f = &feed{}
		f.run(ctx, func() (subscription, error) { return s, nil })
		sent = s.sent
	})
	return f, sent
}

func TestAFloodMakesTheFeedUnsubscribeAndSaySo(t *testing.T) {
	f, sent := follow(t, 100_000)
	assert.Equal(t, 2*floodRate, sent, "of six million")
	last := f.lines[len(f.lines)-2:]
	assert.Equal(t, []holdfast.EventKind{skipped, resting}, slice.Map(last, func(l line) holdfast.EventKind { return l.Kind }))
	assert.Equal(t, []int{floodRate - feedRate, 30}, slice.Map(last, func(l line) int { return l.Count }))
}

func TestABusyFeedGoesOnListeningAndStaysSmall(t *testing.T) {
	f, sent := follow(t, 500)
	assert.InDelta(t, 60*500, sent, 1)
	assert.InDelta(t, 60*(feedRate+1), f.total, feedRate)
	assert.Len(t, f.lines, feedDepth)
}
