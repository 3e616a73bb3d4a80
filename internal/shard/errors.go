package shard

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/redis/go-redis/v9"
)

var (
	// ErrUnavailable marks a failure that may pass.
	ErrUnavailable = errors.New("holdfast: Redis is unavailable")
	// ErrClosed is the answer to operations on a closed shard.
	ErrClosed = errors.New("holdfast: the factory is closed")

	// ErrRecovering is for a caller who cannot wait for a closed shard.
	ErrRecovering = fmt.Errorf("%w: it has lost data, and grants nothing while old leases run out", ErrUnavailable)

	errUnreplicated = fmt.Errorf("%w: its replicas have not acknowledged the change", ErrUnavailable)
	errCutOff       = fmt.Errorf("%w, and most of its Sentinels are silent; if they are gone for good, call AcceptTopology", errUnreplicated)
	errLate         = fmt.Errorf("%w: the request reached it too late to run", ErrUnavailable)
	errSilent       = fmt.Errorf("%w: no answer in %v", ErrUnavailable, patience)
	errOvertaken    = fmt.Errorf("%w: the answer came from a server that has been replaced", ErrUnavailable)
)

// Replies of a server that is starting, failing over, overloaded or unable to save.
var passingReplies = []string{
	"LOADING", "READONLY", "MASTERDOWN", "CLUSTERDOWN", "TRYAGAIN", "MOVED", "ASK",
	"NOREPLICAS", "BUSY", "OOM", "MISCONF", "max number of clients",
	"UNBLOCKED", "WAIT cannot be used with replica",
}

// What a script is told, in words that differ between servers, on a Cluster node that no longer serves its keys.
var misroutedScript = regexp.MustCompile(`non local key|cluster is down|access a slot|hash slot`)

// Classify wraps an error from go-redis, in ErrUnavailable if trying again may work.
func Classify(err error) error {
	_, isReply := errors.AsType[redis.Error](err)
	passing := slices.ContainsFunc(passingReplies, func(prefix string) bool { return redis.HasErrorPrefix(err, prefix) }) ||
		misroutedScript.MatchString(err.Error())
	switch {
	case errors.Is(err, redis.ErrClosed):
		return fmt.Errorf("holdfast: %w", err)
	case isReply && !passing:
		return fmt.Errorf("holdfast: Redis refused: %w", err)
	}
	// Only the text is kept: a dial that timed out matches context.DeadlineExceeded,
	// which callers would mistake for the end of their own wait.
	return fmt.Errorf("%w: %s", ErrUnavailable, err.Error())
}
