package dashboard

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// source counts its reads, and the time that they take.
type source struct {
	mu            sync.Mutex
	takes         time.Duration
	err           error
	reads         int
	running, most int
	busy          time.Duration
}

func (s *source) set(takes time.Duration, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.takes, s.err = takes, err
}

func (s *source) load(ctx context.Context) (json.RawMessage, error) {
	s.mu.Lock()
	s.reads++
	s.running++
	s.most = max(s.most, s.running)
	number, takes, err, began := s.reads, s.takes, s.err, time.Now()
	s.mu.Unlock()
	select {
	case <-time.After(takes):
	case <-ctx.Done():
		err = ctx.Err()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running--
	s.busy += time.Since(began)
	return json.RawMessage(strconv.Itoa(number)), err
}

// watch polls as a page does, and returns the last reading.
func watch(c *cache, key string, effort effort, s *source, d time.Duration) (last reading) {
	for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(time.Second) {
		last = c.get(context.Background(), key, effort, s.load)
	}
	return last
}

func inBubble(t *testing.T, test func(*testing.T, *cache, *source)) {
	synctest.Test(t, func(t *testing.T) {
		test(t, newCache(), &source{})
		time.Sleep(linger + time.Millisecond) // after which synctest fails the test if a goroutine is left
	})
}

func TestSlowReadsTakeASmallShareOfTimeHoweverManyWatch(t *testing.T) {
	for name, err := range map[string]error{"succeeding": nil, "failing": errors.New("statement timeout")} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T, c *cache, s *source) {
				s.set(700*time.Millisecond, err)
				var viewers sync.WaitGroup
				for i := range 20 {
					viewers.Go(func() { watch(c, fmt.Sprint(i%4), scan, s, time.Hour) })
				}
				viewers.Wait()
				time.Sleep(linger)
				assert.InDelta(t, 0.05, s.busy.Hours(), 0.005)
				assert.Equal(t, 1, s.most)
			})
		})
	}
}

func TestTheLastValueComesAtOnceWhileASlowReadRuns(t *testing.T) {
	inBubble(t, func(t *testing.T, c *cache, s *source) {
		s.set(5*time.Second, nil)
		pending := watch(c, "k", scan, s, 4*time.Second)
		assert.Empty(t, pending.Data)
		assert.Empty(t, pending.Error, "a slow scan is no outage")
		require.Equal(t, "1", string(watch(c, "k", scan, s, 4*time.Second).Data))

		time.Sleep(5 * time.Minute)
		began := time.Now()
		old := c.get(t.Context(), "k", scan, s.load)
		assert.Zero(t, time.Since(began))
		assert.Equal(t, "1", string(old.Data))
		assert.Greater(t, old.Age, (5 * time.Minute).Milliseconds())
		assert.Equal(t, "2", string(watch(c, "k", scan, s, 7*time.Second).Data))
	})
}

func TestQuickReadsAreFreshAndShared(t *testing.T) {
	inBubble(t, func(t *testing.T, c *cache, s *source) {
		s.set(time.Millisecond, nil)
		for _, want := range []string{"1", "2", "3"} {
			for range 10 {
				assert.Equal(t, want, string(c.get(t.Context(), "k", lookup, s.load).Data))
			}
			time.Sleep(minRest)
		}
	})
}

func TestOneStallDoesNotFreezeAReading(t *testing.T) {
	for _, effort := range []effort{lookup, scan} {
		inBubble(t, func(t *testing.T, c *cache, s *source) {
			watch(c, "k", effort, s, time.Second)
			s.set(8*time.Second, nil)
			watch(c, "k", effort, s, 2*time.Second)
			s.set(0, nil)
			assert.Less(t, watch(c, "k", effort, s, 10*time.Second).Age, int64(1000))
		})
	}
}

func TestASilentSourceIsReportedAndThenRecovers(t *testing.T) {
	inBubble(t, func(t *testing.T, c *cache, s *source) {
		both := func(d time.Duration) (looked, scanned reading) {
			var scanner sync.WaitGroup
			scanner.Go(func() { scanned = watch(c, "scan", scan, s, d) })
			looked = watch(c, "lookup", lookup, s, d)
			scanner.Wait()
			return looked, scanned
		}
		both(time.Second)
		s.set(time.Hour, nil)
		looked, _ := both(6 * time.Second)
		assert.Contains(t, looked.Error, "no answer for")
		assert.NotEmpty(t, looked.Data)
		both(30 * time.Second)

		s.set(0, nil) // for new reads; those under way stay stuck
		looked, scanned := both(lookupTimeout + 3*time.Second)
		assert.Empty(t, looked.Error+scanned.Error)
		assert.NotEmpty(t, scanned.Data)
		assert.Less(t, scanned.Age, int64(2000))
	})
}

func TestAReadThatNobodyWantsIsStopped(t *testing.T) {
	inBubble(t, func(t *testing.T, c *cache, s *source) {
		s.set(time.Minute, nil)
		c.get(t.Context(), "left", scan, s.load)
		time.Sleep(linger)
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		c.get(ctx, "typed over", scan, s.load)
		synctest.Wait()
		assert.Zero(t, s.running)
		assert.Equal(t, linger+100*time.Millisecond, s.busy)
	})
}

func TestAPanicInAReadIsAnError(t *testing.T) {
	inBubble(t, func(t *testing.T, c *cache, _ *source) {
		r := c.get(t.Context(), "k", scan, func(context.Context) (json.RawMessage, error) { panic("a driver's bug") })
		assert.Contains(t, r.Error, "a driver's bug")
	})
}

func TestAnActionRenewsQuickReadsButNotSlowOnes(t *testing.T) {
	inBubble(t, func(t *testing.T, c *cache, s *source) {
		slow := &source{takes: 500 * time.Millisecond}
		c.get(t.Context(), "slow", scan, slow.load)
		c.get(t.Context(), "quick", scan, s.load)
		c.changed()
		assert.Equal(t, "2", string(c.get(t.Context(), "quick", scan, s.load).Data))
		assert.Equal(t, "1", string(c.get(t.Context(), "slow", scan, slow.load).Data))
	})
}

func TestTheCacheIsBoundedAndKeepsWhatIsInUse(t *testing.T) {
	inBubble(t, func(t *testing.T, c *cache, s *source) {
		for i := range 3 * maxEntries {
			assert.Equal(t, "1", string(c.get(t.Context(), "in use", lookup, s.load).Data))
			c.get(t.Context(), fmt.Sprint(i), lookup, s.load)
			time.Sleep(time.Millisecond)
		}
		assert.Len(t, c.entries, maxEntries)
	})
}
