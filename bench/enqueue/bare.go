package main

import (
	"context"
	"net"
	"sync"
)

const success = `{"RC":"0"}`

// serveBare reads once from each connection and reports success, until ctx ends.
func serveBare(ctx context.Context, listener net.Listener) {
	var handlers sync.WaitGroup
	defer handlers.Wait()
	handlers.Go(func() { <-ctx.Done(); _ = listener.Close() })
	for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
		handlers.Go(func() {
			defer conn.Close()
			if _, err := conn.Read(make([]byte, 512)); err == nil {
				_, _ = conn.Write([]byte(success))
			}
		})
	}
}
