package enqueue

import (
	"cmp"
	"context"
	"errors"
	"net"
	"strconv"
	"strings"
)

// Listen listens on host:port, or on loopback if the address has only a port.
func Listen(ctx context.Context, address string) (net.Listener, error) {
	address, err := completeAddress(address)
	if err != nil {
		return nil, err
	}
	// Keep-alive costs four system calls a connection, so only those that wait get it.
	return (&net.ListenConfig{KeepAlive: -1}).Listen(ctx, "tcp", address)
}

func completeAddress(address string) (string, error) {
	if address = strings.TrimSpace(address); !strings.Contains(address, ":") {
		address = ":" + address
	}
	host, port, splitErr := net.SplitHostPort(address)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil || splitErr != nil || strings.ContainsAny(host, "@/") {
		// Not quoted, as it may be a misplaced URL with a password.
		return "", errors.New("the address to listen on must be a port or host:port, such as 3721 or 127.0.0.1:3721")
	}
	return net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port), nil
}
