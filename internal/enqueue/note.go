package enqueue

import (
	"fmt"
	"strconv"
	"strings"
)

const (
	noteTag = "enqueue"
	// maxUUIDBytes leaves room for the rest of a note, and for bindingPrefix in a name.
	maxUUIDBytes = 960
)

// note is what a lock carries for listings, beyond what every object lock has.
type note struct {
	uuid                     string
	wait, timeout, timestamp int64 // in milliseconds
}

func (n note) String() string {
	return fmt.Sprintf("%s/%d/%d/%d/%s", noteTag, n.wait, n.timeout, n.timestamp, n.uuid)
}

// parseNote reports false for the note of a lock that a Go caller took.
func parseNote(text string) (n note, ok bool) {
	parts := strings.SplitN(text, "/", 5)
	if len(parts) != 5 || parts[0] != noteTag {
		return note{}, false
	}
	for i, number := range []*int64{&n.wait, &n.timeout, &n.timestamp} {
		var err error
		if *number, err = strconv.ParseInt(parts[i+1], 10, 64); err != nil {
			return note{}, false
		}
	}
	n.uuid = parts[4]
	return n, true
}
