//go:build unix

package locks_test

import (
	"maps"
	"slices"

	"github.com/holdfast/holdfast/test/faults/internal/exclusion"
	"github.com/holdfast/holdfast/test/faults/internal/soak"
)

// record is a line of the history. It has one of the fields after At.
type record struct {
	Client int
	Worker string
	At     soak.Instant

	Granted   []exclusion.Lease `json:",omitempty"` // one for each name
	Live      bool              `json:",omitempty"` // the worker's lease was, after At
	Lost      bool              `json:",omitempty"`
	Served    bool              `json:",omitempty"` // a worker that takes no lock has had what it wanted
	Gap       bool              `json:",omitempty"`
	Transfer  *transfer         `json:",omitempty"`
	Usage     *usage            `json:",omitempty"`
	Complaint string            `json:",omitempty"`
}

type usage struct {
	soak.Usage
	Files int64 // open ones, which are mostly connections
}

type workerID struct {
	client int
	name   string
}

// history is what the records say so far.
type history struct {
	exclusion.History
	lost       []soak.Instant
	transfers  []transfer
	complaints []record

	holding map[workerID][]exclusion.Lease
	served  map[workerID]soak.Instant
	gaps    map[int]soak.Instant
	usage   map[int]usage
}

func newHistory() *history {
	return &history{
		holding: map[workerID][]exclusion.Lease{}, served: map[workerID]soak.Instant{},
		gaps: map[int]soak.Instant{}, usage: map[int]usage{},
	}
}

func (h *history) add(r record) {
	worker := workerID{r.Client, r.Worker}
	switch {
	case r.Granted != nil:
		h.holding[worker] = r.Granted
		for i := range r.Granted {
			h.Leases = append(h.Leases, &r.Granted[i])
		}
		if r.Worker != teller {
			h.served[worker] = r.At
		}
	case r.Live:
		for i := range h.holding[worker] {
			h.holding[worker][i].Until = r.At
		}
	case r.Lost:
		h.lost = append(h.lost, r.At)
	case r.Served:
		h.served[worker] = r.At
	case r.Gap:
		h.gaps[r.Client] = r.At
	case r.Transfer != nil:
		h.transfers = append(h.transfers, *r.Transfer)
		if r.Transfer.Outcome == committed {
			h.served[worker] = r.At
		}
	case r.Usage != nil:
		h.usage[r.Client] = *r.Usage
	default:
		h.complaints = append(h.complaints, r)
	}
}

// unserved returns those of a client's workers that have had nothing since an instant.
func (h *history) unserved(client int, workers map[string]func(*worker), since soak.Instant) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(workers)), func(name string) bool {
		return slices.Contains(slowWorkers, name) || h.served[workerID{client, name}] > since
	})
}
