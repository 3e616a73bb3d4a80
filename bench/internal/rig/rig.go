// Package rig has what the benchmark programs share.
package rig

import (
	"cmp"
	"errors"
	"os"
	"runtime/pprof"
	"slices"

	"github.com/holdfast/holdfast/internal/testserver"
)

// Redis is a server to measure on.
type Redis struct {
	URL, Name string
	Stop      func()
}

// StartRedis starts the first server on the PATH, unless it is given the URL of one.
func StartRedis(url string) (Redis, error) {
	if url != "" {
		return Redis{URL: url, Name: "the given server", Stop: func() {}}, nil
	}
	programs := testserver.Installed()
	if len(programs) == 0 {
		return Redis{}, errors.New("no redis-server on the PATH")
	}
	server, err := programs[0].Start()
	if err != nil {
		return Redis{}, err
	}
	return Redis{URL: server.URL(), Name: programs[0].Name, Stop: server.Stop}, nil
}

// Profile writes a CPU profile to the file, if one is named, until stop is called.
func Profile(name string) (stop func(), err error) {
	if name == "" {
		return func() {}, nil
	}
	file, err := os.Create(name) //nolint:gosec // the user's own flag
	if err != nil {
		return nil, err
	}
	return func() { pprof.StopCPUProfile(); _ = file.Close() }, pprof.StartCPUProfile(file)
}

// Median returns the middle value.
func Median[T cmp.Ordered](values []T) T { return slices.Sorted(slices.Values(values))[len(values)/2] }
