package test_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/objectlock"
)

// desk takes object locks that are written as "owner mode field...", with - for no owner.
type desk struct {
	env
	*objectlock.Table
	f *holdfast.Factory
}

func (e env) desk() desk {
	f := e.open()
	return desk{e, f.Objects("product"), f}
}

func parseClaim(text string, options []holdfast.Option) (objectlock.Mode, []string, []holdfast.Option) {
	words := strings.Fields(text)
	return objectlock.Mode(words[1]), words[2:], append(options, holdfast.WithOwner(strings.Trim(words[0], "-")))
}

func (d desk) try(text string, options ...holdfast.Option) (*holdfast.Lease, error) {
	mode, argument, options := parseClaim(text, options)
	return d.TryLock(d.ctx, mode, argument, options...)
}

func (d desk) take(text string, options ...holdfast.Option) *holdfast.Lease {
	d.Helper()
	return d.held(d.try(text, options...))
}

func (d desk) refused(text, by string) {
	d.Helper()
	_, err := d.try(text)
	busy, ok := errors.AsType[*holdfast.BusyError](err)
	require.True(d, ok, "%s: %v", text, err)
	assert.Equal(d, holdfast.BusyError{Name: "product", Owner: by}, *busy)
}

// wait starts a Lock and returns once it is in the queue.
func (d desk) wait(text string, options ...holdfast.Option) <-chan outcome {
	d.Helper()
	mode, argument, options := parseClaim(text, options)
	before := d.status(d.Object(argument...)).Waiting
	done := d.start(func() (*holdfast.Lease, error) { return d.Lock(d.ctx, mode, argument, options...) })
	d.untilWaiting(d.Object(argument...), before+1)
	return done
}

func (d desk) waiting(argument ...string) int { return d.status(d.Object(argument...)).Waiting }

func atDesk(t *testing.T, test func(desk)) { each(t, func(e env) { test(e.desk()) }) }

func TestTheConflictTable(t *testing.T) {
	atDesk(t, func(d desk) {
		const modes = "SEXO"
		for held, row := range []string{"a s - a", "s s - s", "- - - -", "a s - a"} { // anyone, same owner, nobody
			for asked, rule := range strings.Fields(row) {
				for owners, want := range map[string]bool{"a a": rule != "-", "a b": rule == "a", "- -": rule == "a"} {
					first := d.take(fmt.Sprintf("%c %c 1 x", owners[0], modes[held]))
					second, err := d.try(fmt.Sprintf("%c %c 1 @", owners[2], modes[asked]))
					if assert.Equal(d, want, err == nil, "%c then %c by %s: %v", modes[held], modes[asked], owners, err); err == nil {
						assert.Greater(d, second.Token(), first.Token())
						d.release(second)
					}
					d.release(first)
				}
			}
		}
		assert.Empty(d, d.traces())
	})
}

func TestObjectLocksThatWentWrongElsewhere(t *testing.T) {
	for name, test := range map[string]func(desk){
		"a release spares another object": func(d desk) {
			a := d.take("a X 1")
			d.take("b X 2")
			d.release(a)
			d.refused("c X 2", "b")
		},
		"a wildcard meets every lock": func(d desk) { d.take("a S 1"); d.take("b E 2"); d.refused("c S @", "b") },
		"an owner widens its lock":    func(d desk) { d.take("a E 1"); d.take("a E @"); d.refused("b E 2", "a") },
		"other lengths are apart":     func(d desk) { d.take("a X @"); d.take("b X 1 1"); d.take("c X"); d.refused("d S", "c") },
		"each re-entry is released on its own": func(d desk) {
			first, second, b := d.take("a E 1"), d.take("a E 1"), d.wait("b E 1")
			d.release(first)
			assert.Equal(d, 1, d.waiting("1"))
			d.release(second)
			d.granted(b)
		},
		"readers are granted together": func(d desk) {
			a, b, c := d.take("a E 1"), d.wait("b S 1"), d.wait("c S 1")
			d.release(a)
			d.granted(b)
			d.granted(c)
		},
		"a reader does not overtake a writer": func(d desk) {
			d.take("a S 1")
			d.wait("b E 1")
			d.refused("c S 1", "b")
			d.take("c S 2")
			d.take("c S 3", holdfast.WithPriority(holdfast.Low))
			d.take("d S 1", holdfast.WithPriority(holdfast.High))
		},
		"a waiter lets its blocker re-enter": func(d desk) {
			d.take("a S 1")
			d.wait("b E 1")
			d.wait("c S 1")
			d.take("a E 1")
		},
		"so does one behind it": func(d desk) {
			d.take("a E 1")
			d.take("d S 3")
			d.wait("e E 3")
			d.refused("a S 3", "e") // which has nothing to do with a
			d.wait("b E @")
			d.wait("c E 2")
			d.take("a E 2")
		},
		"a waiter becomes a re-entry": func(d desk) {
			x, first, _, second := d.take("x E 1"), d.wait("a E 1"), d.wait("b E 1"), d.wait("a E 1")
			d.release(x)
			d.granted(first)
			d.granted(second)
		},
		"also among many of its owner's": func(d desk) {
			d.take("y X @ @")
			for i := range 40 {
				d.wait(fmt.Sprint("a E 0 ", i))
			}
			x, first, _, second := d.take("x E 1"), d.wait("a E 1"), d.wait("b E 1"), d.wait("a E 1")
			d.release(x)
			d.granted(first)
			d.granted(second)
		},
		"or through a higher priority": func(d desk) {
			_, h, _, a := d.take("a E 1"), d.take("h E 2"), d.wait("c E 2"), d.wait("a E 2")
			d.wait("b E @", holdfast.WithPriority(holdfast.High))
			d.release(h)
			d.granted(a)
		},
		"many other locks are no reason to pass": func(d desk) {
			d.crowd(100, "a E other%d")
			d.take("h S 1")
			d.wait("w E 1")
			d.refused("a S 1", "w")
		},
		"an inherited owner is only a label": func(d desk) {
			labelled := d.f.Objects("product", holdfast.WithOwner("a"))
			d.held(labelled.TryLock(d.ctx, objectlock.Exclusive, []string{"1"}))
			_, err := labelled.TryLock(d.ctx, objectlock.Exclusive, []string{"1"})
			assert.ErrorIs(d, err, holdfast.ErrBusy)
			d.refused("a E 1", "a")
		},
	} {
		t.Run(name, func(t *testing.T) { atDesk(t, test) })
	}
}

func TestPromotion(t *testing.T) {
	atDesk(t, func(d desk) {
		other, events := d.desk(), d.subscribe(d.f, "product")
		a, again, b, c, reader := d.take("a O 1"), d.take("a O 1"), other.take("b O @"), d.take("c O 2"), d.take("r S 1")
		_, err := d.Promote(d.ctx, a.ID())
		assert.Equal(d, &holdfast.BusyError{Name: "product", Owner: "r"}, err)
		d.release(reader)
		d.take("a S 1")

		promoted := d.held(d.desk().Promote(d.ctx, a.ID()))
		assert.Equal(d, a.ID(), promoted.ID())
		assert.Greater(d, promoted.Token(), reader.Token())
		d.lost(b)
		assert.ErrorIs(d, context.Cause(b.Context()), objectlock.ErrSuperseded)
		_, err = d.Promote(d.ctx, b.ID())
		assert.ErrorIs(d, err, objectlock.ErrSuperseded)
		assert.ErrorIs(d, err, holdfast.ErrNotHeld)
		assert.NoError(d, errors.Join(a.Extend(d.ctx, time.Second), again.Extend(d.ctx, time.Second), c.Extend(d.ctx, time.Second)))
		d.refused("b O 1", "a")

		for range 7 {
			receive(d.env, events)
		}
		assert.Equal(d, holdfast.Event{
			Kind: holdfast.ObjectPromoted, Name: "product", LeaseID: a.ID(), Owner: "a", Token: promoted.Token(), Mode: objectlock.Exclusive, Argument: []string{"1"},
		}, receive(d.env, events))
		assert.Equal(d, holdfast.Event{
			Kind: holdfast.ObjectSuperseded, Name: "product", LeaseID: b.ID(), Owner: "b", Token: b.Token(), Mode: objectlock.Optimistic, Argument: []string{"@"},
		}, receive(d.env, events))

		d.wait("w O 1")
		_, err = d.Promote(d.ctx, d.status(d.Object("1")).Waiters[0].ID)
		assert.ErrorIs(d, err, holdfast.ErrNotHeld)
		_, err = d.Promote(d.ctx, a.ID())
		assert.ErrorContains(d, err, "has mode E, and only O can be promoted")
		assert.Equal(d, 1, d.waiting("1"))

		d.release(promoted)
		d.lost(a) // which was the same lock
	})
}

func TestAnEditOutlivesItsProcessAndIsRefreshedByID(t *testing.T) {
	atDesk(t, func(d desk) {
		first := d.desk()
		lease, err := first.try("bob E 1", holdfast.WithFixedTTL(time.Hour), objectlock.WithNote("tab 7"))
		require.NoError(d, errors.Join(err, first.f.Shutdown(d.ctx)))
		id, left := lease.ID(), func() time.Duration { return d.status(d.Object("1")).Holders[0].TimeLeft }

		require.NoError(d, d.Extend(d.ctx, id, time.Hour))
		assert.InDelta(d, 2*time.Hour, left(), float64(patience))
		resumed, detached := d.held(d.Resume(d.ctx, id)), d.held(d.Resume(d.ctx, " "+id+"\n"))
		assert.Equal(d, lease.Token(), resumed.Token())
		detached.Detach()
		require.Error(d, detached.Context().Err())
		require.NoError(d, errors.Join(detached.Release(d.ctx), resumed.Context().Err()))

		next := d.wait("eve E 1")
		require.NoError(d, d.desk().Refresh(d.ctx, id, ttl))
		assert.LessOrEqual(d, left(), ttl)
		d.granted(next)
		assert.ErrorIs(d, context.Cause(resumed.Context()), holdfast.ErrLost)
		_, err = d.Resume(d.ctx, id)
		for _, err := range []error{err, d.Refresh(d.ctx, id, time.Hour), d.Extend(d.ctx, id, time.Hour), d.Release(d.ctx, id), d.Release(d.ctx, "7")} {
			assert.ErrorIs(d, err, holdfast.ErrNotHeld)
		}
	})
}

func TestEveryProcessThatResumedALockHearsOfItsEnd(t *testing.T) {
	atDesk(t, func(d desk) {
		original := d.take("a E 1", holdfast.WithFixedTTL(time.Hour))
		twin := d.held(d.Resume(d.ctx, original.ID()))
		var resumed []*holdfast.Lease
		for range 9 {
			resumed = append(resumed, d.held(d.desk().Resume(d.ctx, original.ID())))
		}
		d.lost(resumed[0])
		require.NoError(d, errors.Join(resumed[1].Context().Err(), twin.Context().Err()))

		d.release(original)
		released := time.Now()
		assert.Error(d, twin.Context().Err())
		for _, lease := range resumed[1:] {
			assert.Less(d, d.lost(lease).Sub(released), slack)
		}
	})
}

func TestAShortenedLeaseEndsByItsOwnClock(t *testing.T) {
	atDesk(t, func(d desk) {
		lease := d.take("a E 1", holdfast.WithFixedTTL(time.Hour))
		require.NoError(d, d.desk().Refresh(d.ctx, lease.ID(), ttl))
		refreshed := time.Now()
		assert.Less(d, d.lost(lease).Sub(refreshed), ttl+slack) // although nobody calls Redis
	})
}

func TestARenewedObjectLockLivesOnAlsoWhenPromoted(t *testing.T) {
	atDesk(t, func(d desk) {
		lease := d.take("a O 1", holdfast.WithTTL(ttl))
		promoted := d.held(d.Promote(d.ctx, lease.ID()))
		time.Sleep(2 * ttl)
		require.NoError(d, errors.Join(lease.Context().Err(), promoted.Context().Err()))
		require.NoError(d, d.Release(d.ctx, lease.ID()))
		d.lost(lease)
		d.lost(promoted)
		assert.Empty(d, d.traces())
	})
}

func TestStatusObserveWatchAndResetSeeOnlyWhatOverlaps(t *testing.T) {
	atDesk(t, func(d desk) {
		object := d.Object("1", "x")
		require.NoError(d, object.Observe(d.ctx))
		a, b, apart := d.take("a S 1 x"), d.take("b S 1 @"), d.take("c E 2 x")
		low, high := d.wait("low E 1 x"), d.desk().wait("high X 1 x", holdfast.WithPriority(holdfast.High))
		observed := background(func() error { return object.Observe(d.ctx) })
		d.until("it observes", func() bool { return d.status(object).Observing == 1 })

		s := d.status(object)
		assert.Equal(d, []int{0, 2, 2, 1, 1}, []int{s.Available, s.Holding, s.Waiting, s.WaitingLocal, s.ObservingLocal})
		assert.Equal(d, holdfast.Holder{ID: b.ID(), Owner: "b", Token: b.Token(), TimeLeft: s.Holders[1].TimeLeft, Mode: objectlock.Shared, Argument: []string{"1", "@"}}, s.Holders[1])
		assert.Equal(d, holdfast.Waiter{ID: s.Waiters[0].ID, Owner: "high", Priority: holdfast.High, Mode: objectlock.ExclusiveOnce, Argument: []string{"1", "x"}}, s.Waiters[0])

		d.release(d.take("d E 3 x"))
		assert.Equal(d, 1, d.status(object).Observing)
		var holding []int
		for s, err := range object.WatchStatus(d.ctx) {
			require.NoError(d, err)
			if holding = append(holding, s.Holding); len(holding) > 1 {
				break
			}
			d.release(d.take("d E 3 x"))
			time.Sleep(50 * time.Millisecond)
			d.release(a)
		}
		assert.Equal(d, []int{2, 1}, holding)
		assert.NoError(d, receive(d.env, observed))

		require.NoError(d, object.Reset(d.ctx))
		d.lost(b)
		d.release(d.granted(high))
		d.release(d.granted(low))
		d.release(apart)
		d.untilClean()
	})
}

func TestAWaitForAnObjectEndsNamingTheHolderAndLetsOthersPass(t *testing.T) {
	atDesk(t, func(d desk) {
		a := d.take("a S 1")
		impatient, behind := d.wait("b E 1", holdfast.WithWait(ttl)), d.wait("c S 1")
		err := receive(d.env, impatient).err
		assert.ErrorIs(d, err, context.DeadlineExceeded)
		assert.ErrorContains(d, err, `held by "a"`)
		d.release(d.granted(behind))
		d.release(a)

		d.take("dead X @", holdfast.WithFixedTTL(ttl)).Detach()
		require.NoError(d, d.Do(d.ctx, objectlock.Exclusive, []string{"1"}, func(context.Context) error { return nil }))
		assert.Empty(d, d.traces())
	})
}

func TestListing(t *testing.T) {
	atDesk(t, func(d desk) {
		d.held(d.f.Mutex("no object").Lock(d.ctx))
		order := d.held(d.f.Objects("an order").Lock(d.ctx, objectlock.Shared, []string{"7", ""}, holdfast.WithOwner("b b"), objectlock.WithNote("=ü \n")))
		d.take("a E 2")
		d.take("b E 1")
		d.wait("a E 1")
		list := func(name, owner string) (found []string) {
			locks, err := d.f.ListObjects(d.ctx, objectlock.Filter{Name: name, Owner: owner})
			require.NoError(d, err)
			for _, l := range locks {
				found = append(found, l.Owner)
			}
			return found
		}
		assert.Equal(d, []string{"b b", "a", "b"}, list("", ""))
		assert.Equal(d, []string{"a", "b"}, list("product", ""))
		assert.Equal(d, []string{"b b"}, list("", "b b"))
		assert.Equal(d, []string{"a"}, list("product", "a"))
		assert.Empty(d, slices.Concat(list("none", ""), list("product", "b b"), list("no object", "")))

		locks, err := d.f.ListObjects(d.ctx, objectlock.Filter{Name: "an order"})
		require.NoError(d, err)
		assert.Equal(d, []objectlock.Lock{{
			ID: order.ID(), Name: "an order", Argument: []string{"7", ""}, Mode: objectlock.Shared, Owner: "b b", Note: "=ü \n", Token: order.Token(), TimeLeft: locks[0].TimeLeft,
		}}, locks)

		for i := range 300 {
			d.held(d.f.Objects(fmt.Sprint("name ", i)).TryLock(d.ctx, objectlock.Shared, nil, holdfast.WithOwner("many"), holdfast.WithFixedTTL(time.Hour))).Detach()
		}
		assert.Len(d, list("", "many"), 300)
	})
}

func TestAnyTextIsAFieldAndBadInputIsNamed(t *testing.T) {
	atDesk(t, func(d desk) {
		arguments := [][]string{
			{"a,b"}, {"a", "b"}, {"a,", "b"}, {"a", ",b"}, {""}, {"", ""}, {" "}, {"a b"}, {"A B"}, {"a\nb"}, {"\x00\xff"}, {"@@"}, {"%40"}, {"0"}, {"~"}, {"{x}"},
			slices.Repeat([]string{strings.Repeat("é", 512)}, 32),
		}
		for _, argument := range arguments {
			d.held(d.TryLock(d.ctx, objectlock.ExclusiveOnce, argument))
			assert.Equal(d, argument, d.status(d.Object(argument...)).Holders[0].Argument)
		}

		try := func(mode objectlock.Mode, argument []string, options ...holdfast.Option) error {
			_, err := d.TryLock(d.ctx, mode, argument, options...)
			return err
		}
		d.held(d.f.Mutex("m").Lock(d.ctx))
		_, asMutex := d.f.Mutex("product").TryLock(d.ctx)
		_, asObject := d.f.Objects("m").TryLock(d.ctx, objectlock.Shared, nil)
		for want, err := range map[string]error{
			`"Q" is not a lock mode`:                           try("Q", nil),
			`"" is not a lock mode`:                            try("", nil),
			"33 fields, over the limit of 32":                  try("S", make([]string, 33)),
			`field 2 of the argument "xxx`:                     d.Object("", strings.Repeat("x", 1025)).Reset(d.ctx),
			`the note "xxx`:                                    try("S", nil, objectlock.WithNote(strings.Repeat("x", 1025))),
			"a TTL of 0s is too short":                         d.Refresh(d.ctx, "id", 0),
			"as an object lock, and cannot be used as a mutex": asMutex,
			"as a mutex, and cannot be used as an object lock": asObject,
		} {
			assert.ErrorContains(d, err, want)
		}
		locks, err := d.f.ListObjects(d.ctx, objectlock.Filter{})
		require.NoError(d, err)
		assert.Len(d, locks, len(arguments))
	})
}
