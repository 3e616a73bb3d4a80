package outbox

import (
	"cmp"

	"github.com/holdfast/holdfast/outbox/internal/access"
)

type door = access.Door

func (b *Box) doorFor(name string, err error) door {
	return access.NewDoor(access.Inside{Store: b.store, Name: name, Err: cmp.Or(b.err, err), Handles: b.handles, Wake: b.wakeAll})
}
