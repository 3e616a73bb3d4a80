package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// source is a URL from a flag, or else from the environment. As a pflag.Value it has no default that help could show.
type source struct {
	variable string
	url      string
	flagged  bool
}

func (s *source) Set(url string) error { s.url, s.flagged = url, true; return nil }

func (*source) String() string { return "" }

func (*source) Type() string { return "string" }

func (s *source) lookUp() (url string, given bool) {
	if s.flagged {
		return s.url, true
	}
	url = os.Getenv(s.variable)
	return url, strings.TrimSpace(url) != ""
}

// timeFlag is a duration that may also be a bare number of seconds, as for flock and timeout.
type timeFlag struct{ *time.Duration }

func (timeFlag) Type() string { return "duration" }

func (f timeFlag) Set(text string) (err error) {
	text = strings.ReplaceAll(text, " ", "")
	if *f.Duration, err = time.ParseDuration(text); err != nil {
		*f.Duration, err = time.ParseDuration(text + "s")
	}
	if err != nil {
		return errors.New("expected a time such as 500ms, 30s, 5m or 24h")
	}
	return nil
}

// arguments accepts from least to most arguments. It quotes none, as one may well be a URL with a password.
func arguments(least, most int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		switch {
		case len(args) > 0 && most == 0:
			return fmt.Errorf("%s takes no arguments; give servers with --redis URL and --database URL", command.Name())
		case len(args) < least || len(args) > most:
			return fmt.Errorf("the number of arguments is %d, but the usage is: %s", len(args), command.UseLine())
		}
		return nil
	}
}
