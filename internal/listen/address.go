// Package listen decides where the command's servers listen, and whom its dashboard answers.
package listen

import (
	"cmp"
	"errors"
	"net"
	"strconv"
	"strings"
)

// Address returns host:port for what a user has typed, on loopback if that has only a port.
func Address(typed string) (string, error) {
	if typed = bare(typed); !strings.Contains(typed, ":") {
		typed = ":" + typed
	}
	host, port, splitErr := net.SplitHostPort(typed)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil || splitErr != nil || strings.ContainsAny(host, "@/") {
		// Not quoted, as it may be a misplaced URL with a password.
		return "", errors.New("the address to listen on must be a port or host:port, such as 8080 or 127.0.0.1:8080")
	}
	return net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port), nil
}

// bare returns the host and port of what may have been copied from a browser.
func bare(typed string) string {
	typed = strings.ToLower(strings.TrimSpace(typed))
	return strings.TrimSuffix(strings.TrimPrefix(strings.TrimPrefix(typed, "http://"), "https://"), "/")
}

// OnLoopback reports whether only this machine can reach a listener.
func OnLoopback(listener net.Listener) bool {
	address, ok := listener.Addr().(*net.TCPAddr)
	return ok && address.IP.IsLoopback()
}
