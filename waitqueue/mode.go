package waitqueue

import (
	"fmt"
	"slices"
	"strconv"
)

// Mode says who else may have a reader-writer or object lock.
type Mode string

// The modes; package objectlock documents them. A reader is Shared, and a writer Exclusive.
const (
	Shared        Mode = "S"
	Exclusive     Mode = "E"
	ExclusiveOnce Mode = "X"
	Optimistic    Mode = "O"
)

// modes is in the order in which the script numbers them.
var modes = []Mode{ExclusiveOnce, Exclusive, Shared, Optimistic}

func (m Mode) check() error {
	if !slices.Contains(modes, m) {
		return fmt.Errorf("holdfast: %.16q is not a lock mode; the modes are S, E, X and O", string(m))
	}
	return nil
}

func (m Mode) excludes() bool { return m == Exclusive || m == ExclusiveOnce }

func readMode(digit string) Mode {
	if n, err := strconv.Atoi(digit); err == nil && n >= 0 && n < len(modes) {
		return modes[n]
	}
	return ""
}

// modeOf tells a reader from a writer, which the script knows only by their permits.
func modeOf(kind Kind, permits int) Mode {
	switch {
	case kind != RWMutex:
		return ""
	case permits == 0:
		return Shared
	}
	return Exclusive
}
