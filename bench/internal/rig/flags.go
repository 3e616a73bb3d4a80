package rig

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"regexp"
	"runtime"
	"time"

	"github.com/holdfast/holdfast/internal/testserver"
)

// Flags are those of the programs that measure on Redis.
type Flags struct {
	Rounds  int
	Length  time.Duration
	Profile string

	url  string
	only *regexp.Regexp
}

// NewFlags declares the flags, with the given default for the rounds.
func NewFlags(rounds int) *Flags {
	f := new(Flags)
	flag.StringVar(&f.url, "redis", "", "`URL` of a server to use in place of a private single one")
	flag.Func("only", "run only the workloads whose name matches this `regexp`", func(text string) (err error) {
		f.only, err = regexp.Compile(text)
		return err
	})
	flag.IntVar(&f.Rounds, "rounds", rounds, "measurements of each kind")
	flag.DurationVar(&f.Length, "time", 500*time.Millisecond, "length of one measurement")
	flag.StringVar(&f.Profile, "profile", "", "write a CPU profile to this `file`")
	return f
}

// Begin checks f, prints the heading, and profiles until stop is called.
func (f *Flags) Begin() (stop func(), err error) {
	if f.Rounds < 1 || f.Length <= 0 {
		return nil, errors.New("-rounds and -time must be above 0")
	}
	server := "the given server"
	if programs := testserver.Installed(); f.url == "" && len(programs) > 0 {
		server = programs[0].Name
	}
	fmt.Printf("%s, %s, %d cores; medians of %d rounds of %v\n\n", server, runtime.Version(), runtime.NumCPU(), f.Rounds, f.Length)
	return Profile(f.Profile)
}

// Start is Setup.Start, unless the flags name a server to use for Single.
func (f *Flags) Start(ctx context.Context, s Setup) (Redis, error) {
	if s == Single && f.url != "" {
		return Redis{URL: f.url, Stop: func() {}}, nil
	}
	return s.Start(ctx)
}

// Selects reports whether the named workload is to run.
func (f *Flags) Selects(name string) bool { return f.only == nil || f.only.MatchString(name) }
