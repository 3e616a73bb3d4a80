package main

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/internal/terminal"
	"github.com/holdfast/holdfast/outbox"
)

// exitError ends the program with a code of its own, and with a message if it has an error.
type exitError struct {
	code int
	err  error
}

func (e *exitError) Error() string { return fmt.Sprint("exit code ", e.code) }

// password matches the start of a server's URL or DSN that has one.
var password = regexp.MustCompile(`(?is)(redis|postgres|mysql|mariadb|unix)[\w+-]*://.*:.*@|:.*@(tcp|unix)\(|[\s?&]password=`)

// misplacedPassword refuses one that some message would otherwise quote.
func misplacedPassword(args []string) error {
	var previous string
	for i, arg := range args {
		flag, _, _ := strings.Cut(arg, "=")
		if arg == "--" {
			break
		} else if !takesURL(flag) && !takesURL(previous) && password.MatchString(arg) {
			return fmt.Errorf("argument %d looks like a URL with a password; give servers with --redis URL and --database URL, and a command to run after --", i+1)
		}
		previous = arg
	}
	return nil
}

func takesURL(flag string) bool { return flag == "--redis" || flag == "--database" }

// packagePrefix begins the library's errors, where it tells programmers whose they are.
var packagePrefix = regexp.MustCompile(`(^|: |\(|but )(holdfast|outbox): `)

// explain returns an error's text, fit for a terminal, with what to try.
func explain(err error) string {
	text := packagePrefix.ReplaceAllString(err.Error(), "$1")
	switch {
	case errors.Is(err, holdfast.ErrUnavailable):
		text += "\nCheck that Redis is running and well, and that --redis or REDIS_URL leads to it."
	case errors.Is(err, outbox.ErrSchema):
		text = strings.Replace(text, "call the outbox's Migrate", "run holdfast migrate", 1) + "\nIf that is unexpected, check --database, --table-prefix and --schema."
	}
	return terminal.Lines(text, "")
}
