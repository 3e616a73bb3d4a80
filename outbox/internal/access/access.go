// Package access lets outboxtest into a Box or a Definition, and adds nothing to their public methods.
package access

import "github.com/holdfast/holdfast/internal/store"

// Inside is what outboxtest needs.
type Inside struct {
	Store *store.Store
	Name  string // of a Definition
	Err   error  // in the options or the Spec
	// Handles reports whether the Box has a handler for a name.
	Handles func(name string) bool
	// Wake has all workers look at everything.
	Wake func()
}

// Door is embedded by what has an Inside.
type Door struct{ inside *Inside }

// NewDoor returns a Door.
func NewDoor(inside Inside) Door { return Door{&inside} }

func (d Door) open() *Inside { return d.inside }

// Open returns what is behind an embedded Door.
func Open(d interface{ open() *Inside }) *Inside { return d.open() }
