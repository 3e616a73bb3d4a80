package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// load is a number of clients that each lock and unlock a key of their own, with a connection for each request.
type load struct {
	clients int
	length  time.Duration
}

// measure returns requests per second. Any reply but success is an error.
func (l load) measure(ctx context.Context, address string) (float64, error) {
	var requests atomic.Int64
	var clients errgroup.Group
	run, start := rand.Text()[:8], time.Now()
	for client := range l.clients {
		clients.Go(func() error {
			var request []byte
			reply := make([]byte, 512)
			for n := 0; n == 0 || time.Since(start) < l.length; n++ {
				request = fmt.Appendf(request[:0],
					`{"OP":"1","eleLock":{"name":"product","argument":["%[2]d"],"mode":"E","owner":"client%[2]d","uuid":"%[1]s%[2]d_%[3]d"}}`, run, client, n)
				if err := call(ctx, address, request, reply); err != nil {
					return err
				}
				request = fmt.Appendf(request[:0], `{"OP":"2","lockUUID":"%s%d_%d"}`, run, client, n)
				if err := call(ctx, address, request, reply); err != nil {
					return err
				}
				requests.Add(2)
			}
			return nil
		})
	}
	err := clients.Wait()
	return float64(requests.Load()) / time.Since(start).Seconds(), err
}

func call(ctx context.Context, address string, request, reply []byte) error {
	conn, err := (&net.Dialer{KeepAlive: -1}).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := conn.Write(request); err != nil {
		return err
	}
	n, err := conn.Read(reply)
	if err == nil && string(reply[:n]) != success {
		err = fmt.Errorf("the reply to %s is %s", request, reply[:n])
	}
	return err
}
