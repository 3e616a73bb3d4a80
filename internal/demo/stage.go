package demo

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/holdfast/holdfast"
)

// stage gives the scenes their clients and their output.
type stage struct {
	url, prefix string
	shop        shop
	clients     []*holdfast.Factory

	mu    sync.Mutex
	out   io.Writer
	start time.Time
}

// client returns a new client with connections of its own, as another process would have.
func (s *stage) client(ctx context.Context, name string) (*holdfast.Factory, error) {
	f, err := holdfast.Open(ctx, s.url, s.options(name)...)
	if err == nil {
		s.clients = append(s.clients, f)
	}
	return f, err
}

func (s *stage) options(name string) []holdfast.FactoryOption {
	return []holdfast.FactoryOption{holdfast.WithPrefix(s.prefix), holdfast.WithOwner(name), holdfast.WithWait(10 * time.Second)}
}

func (s *stage) close() {
	for _, f := range s.clients {
		_ = f.Close()
	}
}

// scene prints a title, runs play, and prints the events that a subscriber to the
// lock heard meanwhile, of which there must be so many.
func (s *stage) scene(ctx context.Context, title, lock string, events int, play func() error) error {
	listener, err := s.client(ctx, "listener")
	if err != nil {
		return err
	}
	listening, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	sub, err := listener.Subscribe(listening, lock)
	if err != nil {
		return err
	}

	s.begin(title)
	if err := play(); err != nil {
		return err
	}

	fmt.Fprintf(s.out, "  A subscriber to %q heard:\n", lock)
	for range events {
		ev, ok := <-sub.Events()
		if !ok {
			return sub.Err()
		}
		detail := fmt.Sprint(ev.Remaining, " free")
		if ev.Argument != nil {
			detail = fmt.Sprint(ev.Mode, " ", ev.Argument)
		}
		fmt.Fprintf(s.out, "    %-18s  %-8s  token %d  %s\n", ev.Kind, ev.Owner, ev.Token, detail)
	}
	return nil
}

func (s *stage) begin(title string) {
	fmt.Fprintf(s.out, "\n%s\n", title)
	s.start = time.Now()
}

func (s *stage) say(line string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fmt.Fprintf(s.out, "  %5d ms  %s\n", time.Since(s.start).Milliseconds(), line)
}
