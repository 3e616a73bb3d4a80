package outbox

import (
	"errors"
	"fmt"
	"sync"

	"github.com/holdfast/holdfast/internal/store"
	"github.com/holdfast/holdfast/outbox/internal/worker"
)

// maker is a Definition's fromJSON.
type maker func([]byte) (*store.Batch, error)

// registry is a Box's definitions, handlers and schedules.
type registry struct {
	mu        sync.Mutex
	defined   map[string]maker
	handled   []handler
	names     map[string]bool // of handled
	lanes     map[string]int
	schedules []store.Schedule
	mistakes  []error
}

func newRegistry() *registry {
	return &registry{defined: map[string]maker{}, names: map[string]bool{}, lanes: map[string]int{}}
}

type handler struct {
	worker.Handler
	onFailure string
}

func (b *Box) define(name string, fromJSON maker, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err != nil {
		b.reject(err)
		return
	}
	b.defined[name] = fromJSON
}

func (b *Box) register(h handler, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch size, known := b.lanes[h.Lane]; {
	case err != nil:
		b.reject(err)
	case b.names[h.Name]:
		b.reject(fmt.Errorf("outbox: job %q has two handlers", h.Name))
	case known && size != h.LaneSize:
		b.reject(fmt.Errorf("outbox: job %q gives lane %q the size %d, but another gave it %d", h.Name, h.Lane, h.LaneSize, size))
	default:
		b.handled, b.names[h.Name], b.lanes[h.Lane] = append(b.handled, h), true, h.LaneSize
		b.employ(h)
	}
}

// reject keeps a mistake for Start to return. Once that is too late, it logs it.
func (b *Box) reject(err error) {
	b.mistakes = append(b.mistakes, err)
	if b.worker.Load() != nil {
		b.log.Error("outbox: these jobs will not run here", "error", err)
	}
}

// employ gives a handler to the worker, if there is one.
func (b *Box) employ(h handler) {
	w := b.worker.Load()
	if w == nil {
		return
	}
	if err := b.checkFailureJob(h); err != nil {
		b.reject(err)
		return
	}
	w.Add(h.Handler)
}

// duties returns what a new worker starts with, or all mistakes so far.
func (r *registry) duties() ([]worker.Handler, []store.Schedule, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	handlers, err := make([]worker.Handler, len(r.handled)), errors.Join(r.mistakes...)
	for i, h := range r.handled {
		handlers[i], err = h.Handler, errors.Join(err, r.checkFailureJob(h))
	}
	return handlers, r.schedules, err
}

func (r *registry) checkFailureJob(h handler) error {
	if h.onFailure != "" && r.defined[h.onFailure] == nil {
		return fmt.Errorf("outbox: job %q has OnFailure %q, which is not defined on this Box", h.Name, h.onFailure)
	}
	return nil
}

func (r *registry) handles(name string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.names[name]
}

func (r *registry) definition(name string) maker {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.defined[name]
}
