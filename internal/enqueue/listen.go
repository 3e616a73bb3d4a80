package enqueue

import (
	"context"
	"net"

	"github.com/holdfast/holdfast/internal/listen"
)

// Listen listens on host:port, or on loopback if the address has only a port.
func Listen(ctx context.Context, address string) (net.Listener, error) {
	address, err := listen.Address(address)
	if err != nil {
		return nil, err
	}
	// Keep-alive costs four system calls a connection, so only those that wait get it.
	return (&net.ListenConfig{KeepAlive: -1}).Listen(ctx, "tcp", address)
}
