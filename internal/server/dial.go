// Package server connects to Redis and decides whether it can keep locks safely.
package server

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// Dial returns a client for a Redis URL, or a bare host:port. It does no I/O,
// and its errors never show the password.
func Dial(url string) (*redis.Client, error) {
	options, err := parse(strings.TrimSpace(url))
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

func parse(url string) (*redis.Options, error) {
	if url == "" {
		return nil, errors.New("it is empty; expected the form redis://host:6379/0")
	}
	scheme, rest, hasScheme := strings.Cut(url, "://")
	if !hasScheme || strings.ContainsAny(scheme, ":@") {
		scheme, rest = "redis", url
	}
	at := strings.LastIndex(rest, "@")
	if at < 0 {
		return redis.ParseURL(scheme + "://" + rest)
	}

	// A parser's complaints quote the URL, so it sees the password only once the rest has passed.
	credentials, address := rest[:at], rest[at+1:]
	if _, err := redis.ParseURL(scheme + "://" + address); err != nil {
		return nil, err
	}
	options, err := redis.ParseURL(scheme + "://" + rest)
	if err != nil || strings.ContainsAny(credentials, "/?#") {
		return nil, errors.New("percent-encode the special characters in the user name and password, and any @ after them")
	}
	return options, nil
}
