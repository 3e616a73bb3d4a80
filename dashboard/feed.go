package dashboard

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/holdfast/holdfast"
)

const (
	feedRate  = 20 // grants and releases shown in a second, and as many of the rarer kinds
	feedDepth = 200
	maxFeeds  = 64

	// Redis pays for each event that it sends. So after floodRate in a second, a feed unsubscribes for floodRest.
	// That is long, since subscribing to all locks again has Redis look at each of them.
	floodRate = 2000
	floodRest = 30 * time.Second
)

// Besides holdfast.Gap, two kinds of line say what a feed has left out.
const (
	skipped holdfast.EventKind = "skipped" // Count events
	resting holdfast.EventKind = "resting" // for Count seconds
)

// line is an event, or a note in place of some.
type line struct {
	stake
	At    int64              `json:"at"`
	Kind  holdfast.EventKind `json:"kind"`
	Name  text               `json:"name"`
	Token int64              `json:"token,string"`
	Count int                `json:"count"`
}

// feeds shares one subscription among all who follow a lock, or all locks. Pages poll it,
// since a stream would have to get through the user's middleware, proxies and timeouts.
type feeds struct {
	factory *holdfast.Factory

	mu   sync.Mutex
	open map[string]*feed // by the lock's name, which is empty for all
}

type feed struct {
	id   string
	idle *time.Timer // which ends it

	mu    sync.Mutex
	lines []line
	total int // of lines, with those that have made way
	live  bool
	err   error
}

func newFeeds(factory *holdfast.Factory) *feeds {
	return &feeds{factory: factory, open: map[string]*feed{}}
}

func (fs *feeds) read(_ *http.Request, query url.Values) (reading, error) {
	f, err := fs.join(query.Get("name"))
	if err != nil {
		return reading{}, err
	}
	return f.since(query.Get("after"))
}

// join finds or starts a feed, and keeps it going for a while.
func (fs *feeds) join(name string) (*feed, error) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if f := fs.open[name]; f != nil {
		f.idle.Reset(linger)
		return f, nil
	}
	if len(fs.open) >= maxFeeds {
		return nil, fmt.Errorf("the events of %d locks are being followed, which is the limit", maxFeeds)
	}
	ctx, cancel := context.WithCancel(context.Background())
	f := &feed{id: rand.Text(), idle: time.AfterFunc(linger, cancel)}
	fs.open[name] = f
	go func() {
		f.run(ctx, func() (subscription, error) {
			if name == "" {
				return fs.factory.Subscribe(ctx)
			}
			return fs.factory.Subscribe(ctx, name)
		})
		fs.mu.Lock()
		defer fs.mu.Unlock()
		delete(fs.open, name)
	}()
	return f, nil
}

type feedPage struct {
	listing[line]
	Live bool `json:"live"`
}

// since returns the lines after a cursor, oldest first.
func (f *feed) since(cursor string) (r reading, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	page := feedPage{listing[line]{[]line{}, fmt.Sprintf("%s.%d", f.id, f.total)}, f.live}
	id, number, _ := strings.Cut(cursor, ".")
	fresh := len(f.lines)
	if seen, err := strconv.Atoi(number); err == nil && id == f.id && seen <= f.total && seen >= f.total-fresh {
		fresh = f.total - seen
	} else if cursor != "" {
		page.Rows = append(page.Rows, line{Kind: holdfast.Gap, At: moment(time.Now())})
	}
	page.Rows = append(page.Rows, f.lines[len(f.lines)-fresh:]...)

	if r.Now = moment(time.Now()); f.err != nil {
		r.Error = text(f.err.Error())
	}
	r.Data, err = json.Marshal(page)
	return r, err
}

type subscription interface {
	Events() <-chan holdfast.Event
	Err() error
	Close()
}

func (f *feed) run(ctx context.Context, subscribe func() (subscription, error)) {
	for ctx.Err() == nil {
		sub, err := subscribe()
		if err == nil {
			f.set(true, nil)
			err = f.relay(sub)
			sub.Close()
		}
		if ctx.Err() != nil {
			return
		}
		f.set(false, err)
		rest := minRest
		if err == nil {
			rest = floodRest
			f.add(line{Kind: resting, Count: int(floodRest.Seconds())})
		}
		select {
		case <-ctx.Done():
		case <-time.After(rest):
		}
	}
}

// second counts the events of one second.
type second struct{ heard, routine, rare, skipped int }

// admit gives expiries and resets an allowance of their own, so that routine does not hide them.
func (s *second) admit(kind holdfast.EventKind) bool {
	count := &s.rare
	if _, what, _ := strings.Cut(string(kind), "."); what == "granted" || what == "released" {
		count = &s.routine
	}
	s.heard++
	if *count++; *count > feedRate {
		s.skipped++
	}
	return *count <= feedRate
}

// relay adds events until the subscription fails, or until there is a flood, for which it returns nil.
func (f *feed) relay(sub subscription) error {
	var s second
	account := func() {
		if s.skipped > 0 {
			f.add(line{Kind: skipped, Count: s.skipped})
		}
		s = second{}
	}
	defer account()
	for tick := time.Tick(time.Second); s.heard < floodRate; {
		select {
		case <-tick:
			account()
		case e, ok := <-sub.Events():
			if !ok {
				return sub.Err()
			}
			if s.admit(e.Kind) {
				f.add(line{stake: stakeOf(e.LeaseID, e.Owner, e.Permits, e.Mode, e.Argument), Kind: e.Kind, Name: text(e.Name), Token: e.Token})
			}
		}
	}
	return nil
}

func (f *feed) set(live bool, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.live, f.err = live, err
}

func (f *feed) add(l line) {
	f.mu.Lock()
	defer f.mu.Unlock()
	l.At = moment(time.Now())
	f.lines = append(f.lines[max(0, len(f.lines)+1-feedDepth):], l)
	f.total++
}
