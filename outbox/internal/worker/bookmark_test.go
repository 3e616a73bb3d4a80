package worker

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast/holdfast/internal/mono"
)

func TestOnlyAFrontThatStaysSlowIsLeftAlone(t *testing.T) {
	const place, poll = int64(7), time.Hour
	after := func(placeTook time.Duration, fronts ...time.Duration) *bookmark {
		b := &bookmark{place: place}
		b.timed(place, placeTook, poll)
		for _, took := range fronts {
			b.timed(front, took, poll)
		}
		return b
	}
	assert.EqualValues(t, front, after(0, time.Millisecond, time.Minute).from(mono.Now()), "one stall")
	assert.EqualValues(t, front, after(time.Minute, time.Minute, time.Minute).from(mono.Now()), "a slow network")

	slow := after(0, time.Minute, time.Minute)
	assert.Equal(t, place, slow.from(mono.Now().Add(3*time.Minute)))
	assert.EqualValues(t, front, slow.from(mono.Now().Add(4*time.Minute)))
	assert.EqualValues(t, front, after(0, poll, poll).from(mono.Now().Add(poll)))
}
