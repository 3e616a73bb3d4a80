package outbox

import (
	"cmp"
	"errors"
	"time"
)

// Spec describes the jobs of one name, whose payloads are T encoded as JSON. It is a
// plain value, which producers and workers can share. Only Name is required.
type Spec[T any] struct {
	Name string

	// MaxAttempts is how often the handler may fail before the job does. The default is 20.
	MaxAttempts int
	// Backoff spaces the attempts. The default is Exponential(time.Second, time.Hour).
	Backoff Backoff
	// Timeout ends the handler's context. There is none by default, but jobs with mutex keys need one.
	Timeout time.Duration

	// Priority is that of the jobs, unless WithPriority gives another.
	Priority Priority

	// ClusterConcurrency is how many of the jobs may run at once in all processes together,
	// and ClusterRate how many may start. There is no limit by default.
	ClusterConcurrency int
	ClusterRate        Rate
	// Tenant returns whose job it is: any text, the empty one included. TenantConcurrency and TenantRate
	// limit each tenant's jobs of this name in the same way. A tenant at its limit holds up no other.
	Tenant            func(T) string
	TenantConcurrency int
	TenantRate        Rate

	// JobID returns a job's id, or "" for none. See WithJobID.
	JobID func(T) string
	// MutexKeys returns up to 10 keys. Jobs that share one never overlap, whatever their names.
	MutexKeys func(T) []string
	// Lock returns a lock to hold while the handler runs, or nil. The bridge package makes them.
	Lock func(T) Lock

	// OnFailure names the job to add when one of these fails for good. Its payload is a
	// Failure[T], and each process that handles this name must Define that one too.
	OnFailure string

	// KeepCompleted and KeepFailed are how long finished jobs, and with them their job
	// ids, are kept. The defaults are an hour and 30 days.
	KeepCompleted, KeepFailed time.Duration
}

func (s Spec[T]) withDefaults() Spec[T] {
	s.MaxAttempts = cmp.Or(s.MaxAttempts, 20)
	s.Backoff = cmp.Or(s.Backoff, Exponential(time.Second, time.Hour))
	s.KeepCompleted = cmp.Or(s.KeepCompleted, time.Hour)
	s.KeepFailed = cmp.Or(s.KeepFailed, 30*24*time.Hour)
	return s
}

func (s Spec[T]) check() error {
	const forever = time.Duration(1<<63 - 1)
	err := cmp.Or(
		checkName("the Spec's Name", s.Name),
		checkRange("MaxAttempts", s.MaxAttempts, 1, 1<<31-1),
		s.Backoff.check(),
		s.Priority.check(),
		s.checkLimits(),
		checkRange("Timeout", s.Timeout, 0, forever),
		checkRange("KeepCompleted", s.KeepCompleted, 0, forever),
		checkRange("KeepFailed", s.KeepFailed, 0, forever))
	switch {
	case err != nil || s.OnFailure == "":
		return err
	case s.OnFailure == s.Name:
		return errors.New("OnFailure must be another name")
	}
	return checkName("OnFailure", s.OnFailure)
}

var errNoTimeout = errors.New("jobs with MutexKeys need a Timeout, so that none keeps its keys for ever")
