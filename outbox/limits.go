package outbox

import (
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/holdfast/holdfast/internal/store"
)

// Limits on what callers pass in. Past one, a call fails before any SQL runs.
const (
	// MaxNameBytes bounds job names, job ids and mutex keys.
	MaxNameBytes = 255
	// MaxMutexKeys bounds the distinct keys of one job.
	MaxMutexKeys = 10
	// MaxErrorBytes is where an error's text is cut before it is stored.
	MaxErrorBytes = 16 << 10
	// MaxMetadataBytes bounds a job's metadata, as JSON.
	MaxMetadataBytes = 8 << 10
	// MaxClusterConcurrency bounds a Spec's ClusterConcurrency and TenantConcurrency.
	MaxClusterConcurrency = 10_000
	// MaxPage bounds the jobs in one page of a listing, and the steps of Throughput.
	MaxPage = 1000
)

const (
	mostHandlers = 1_000_000
	century      = store.Century
)

// clamp keeps a delay where adding it to a time cannot overflow.
func clamp(d time.Duration) time.Duration { return max(0, min(d, century)) }

func checkRange[T ~int | time.Duration](what string, value, least, most T) error {
	if value < least || value > most {
		return fmt.Errorf("%s is %v, but must be from %v to %v", what, value, least, most)
	}
	return nil
}

func checkText(what, text string) error {
	switch {
	case text == "":
		return fmt.Errorf("%s is empty", what)
	case len(text) > MaxNameBytes:
		return fmt.Errorf("%s %.32q... has %d bytes, over the limit of %d", what, text, len(text), MaxNameBytes)
	}
	return nil
}

// checkName is stricter than checkText, since a name is stored as text.
func checkName(what, name string) error {
	if !utf8.ValidString(name) || strings.ContainsRune(name, 0) {
		return fmt.Errorf("%s %.32q must be UTF-8 without NUL", what, name)
	}
	return checkText(what, name)
}

// storable returns text as every database takes it, and never empty.
func storable(text string) string {
	const cut = " [cut]"
	long := len(text) > MaxErrorBytes
	text = strings.ReplaceAll(strings.ToValidUTF8(text[:min(len(text), MaxErrorBytes)], "\uFFFD"), "\x00", "\uFFFD")
	switch {
	case long || len(text) > MaxErrorBytes:
		return strings.ToValidUTF8(text[:min(len(text), MaxErrorBytes-len(cut))], "") + cut
	case text == "":
		return "an error without a message"
	}
	return strings.Clone(text)
}
