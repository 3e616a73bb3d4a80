// Package server connects to Redis and decides whether it can keep locks safely.
package server

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// Dial returns a client for a Redis URL, or a bare host:port. It does no I/O,
// and its errors never show the password.
func Dial(url string) (*redis.Client, error) {
	options, err := parse(url)
	if err != nil {
		return nil, fmt.Errorf("holdfast: bad Redis URL: %w", err)
	}
	// holdfast resends by itself, and does best when it hears of a failure early.
	options.ContextTimeoutEnabled = true
	options.MaxRetries = cmp.Or(options.MaxRetries, -1)
	options.DialerRetries = cmp.Or(options.DialerRetries, 1)
	options.ReadTimeout = cmp.Or(options.ReadTimeout, 2*time.Second)
	return redis.NewClient(options), nil
}

// quoted matches the pieces of a URL that parsers repeat in their complaints.
var quoted = regexp.MustCompile(`:? ?"(\\.|[^"\\])*"`)

func parse(url string) (*redis.Options, error) {
	url = strings.TrimSpace(url)
	if url == "" {
		return nil, errors.New("it is empty; expected the form redis://host:6379/0")
	}
	scheme, rest, hasScheme := strings.Cut(url, "://")
	if !hasScheme || strings.ContainsAny(scheme, ":@") {
		scheme, rest = "redis", url
	}

	// Try without the credentials first, to tell whose fault a failure is.
	at := strings.LastIndex(rest, "@")
	if _, err := redis.ParseURL(scheme + "://" + rest[at+1:]); err != nil {
		return nil, errors.New(quoted.ReplaceAllString(err.Error(), ""))
	}
	options, err := redis.ParseURL(scheme + "://" + rest)
	if err != nil || strings.ContainsAny(rest[:at+1], "/?#") {
		return nil, errors.New("percent-encode the special characters in the user name and password, and any @ after them")
	}
	return options, nil
}
