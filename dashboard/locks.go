package dashboard

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/internal/slice"
	"github.com/holdfast/holdfast/objectlock"
)

// pageSize is how many locks or jobs a page lists.
const pageSize = 50

// locks reads from Redis.
type locks struct {
	factory *holdfast.Factory
	cache   *cache
}

func (h *handler) addLocks() {
	l := locks{h.factory, newCache()}
	h.reads["locks"] = l.list
	h.reads["lock"] = l.one
	h.reads["events"] = newFeeds(h.factory).read
	h.actions["reset"] = action{l.cache, byName(h.factory.Reset)}
}

type listing[T any] struct {
	Rows []T    `json:"rows"`
	Next string `json:"next"`
}

type lockRow struct {
	Name      text              `json:"name"`
	Kind      holdfast.LockKind `json:"kind"`
	Size      int               `json:"size"`
	Holding   int               `json:"holding"`
	Waiting   int               `json:"waiting"`
	Observing int               `json:"observing"`
	Owner     text              `json:"owner"`
	Left      int64             `json:"left"`
}

func lockRowOf(s holdfast.LockSummary) lockRow {
	return lockRow{text(s.Name), s.Kind, s.Size, s.Holding, s.Waiting, s.Observing, text(s.Owner), s.TimeLeft.Milliseconds()}
}

func (l locks) list(r *http.Request, query url.Values) (reading, error) {
	filter := holdfast.LockFilter{Search: query.Get("search"), Contended: query.Get("contended") != "", After: query.Get("after"), Limit: pageSize}
	effort := lookup
	if filter.Search != "" || filter.Contended {
		effort = scan
	}
	return share(r.Context(), l.cache, fmt.Sprintf("%#v", filter), effort, func(ctx context.Context) (listing[lockRow], error) {
		page, err := l.factory.ListLocks(ctx, filter)
		return listing[lockRow]{slice.Map(page.Locks, lockRowOf), page.Next}, err
	}), nil
}

type lockDetail struct {
	Kind      holdfast.LockKind `json:"kind"`
	Size      int               `json:"size"`
	Available int               `json:"available"`
	Holding   int               `json:"holding"`
	Waiting   int               `json:"waiting"`
	Observing int               `json:"observing"`
	Holders   []holder          `json:"holders"`
	Waiters   []waiter          `json:"waiters"`
}

// stake is what holders, waiters and events have in common.
type stake struct {
	ID       string          `json:"id"`
	Owner    text            `json:"owner"`
	Permits  int             `json:"permits"`
	Mode     objectlock.Mode `json:"mode"`
	Argument []*text         `json:"argument"` // with null for objectlock.Any
}

func stakeOf(id, owner string, permits int, mode objectlock.Mode, argument []string) stake {
	return stake{id, text(owner), permits, mode, slice.Map(argument, func(field string) *text {
		if field == objectlock.Any {
			return nil
		}
		return new(text(field))
	})}
}

type holder struct {
	stake
	Token int64 `json:"token,string"`
	Left  int64 `json:"left"`
	Note  text  `json:"note"`
}

type waiter struct {
	stake
	Priority holdfast.Priority `json:"priority,string"`
}

func (l locks) one(r *http.Request, query url.Values) (reading, error) {
	name, err := nameIn(query)
	if err != nil {
		return reading{}, err
	}
	return share(r.Context(), l.cache, "lock "+name, lookup, func(ctx context.Context) (lockDetail, error) { return l.detail(ctx, name) }), nil
}

func (l locks) detail(ctx context.Context, name string) (lockDetail, error) {
	kind, s, err := l.factory.Status(ctx, name)
	var objects []objectlock.Lock
	if err == nil && kind == "object" && len(s.Holders) == s.Holding { // a listing has no limit, so a crowd goes without notes
		objects, err = l.factory.ListObjects(ctx, objectlock.Filter{Name: name})
	}
	notes := map[string]text{}
	for _, o := range objects {
		notes[o.ID] = text(o.Note)
	}
	return lockDetail{
		Kind: kind, Size: s.Size, Available: s.Available, Holding: s.Holding, Waiting: s.Waiting, Observing: s.Observing,
		Holders: slice.Map(s.Holders, func(h holdfast.Holder) holder {
			return holder{stakeOf(h.ID, h.Owner, h.Permits, h.Mode, h.Argument), h.Token, h.TimeLeft.Milliseconds(), notes[h.ID]}
		}),
		Waiters: slice.Map(s.Waiters, func(w holdfast.Waiter) waiter {
			return waiter{stakeOf(w.ID, w.Owner, w.Permits, w.Mode, w.Argument), w.Priority}
		}),
	}, err
}
