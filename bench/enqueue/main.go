// Enqueue compares the enqueue server, on a real Redis, with a server that only
// accepts, reads and replies. Both run in this process, under the same load.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"runtime"
	"runtime/pprof"
	"sync"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/bench/internal/rig"
	"github.com/holdfast/holdfast/internal/enqueue"
)

var (
	flags       = rig.NewFlags(15)
	connections = flag.Int("connections", 64, "clients at once")
)

func main() { rig.Main(run) }

// run's profile has the label server=holdfast or server=bare.
func run(ctx context.Context) error {
	if *connections < 1 {
		return errors.New("-connections must be above 0")
	}
	stop, err := flags.Begin()
	if err != nil {
		return err
	}
	defer stop()
	server, err := flags.Start(ctx, rig.Single)
	if err != nil {
		return err
	}
	defer server.Stop()
	return compare(ctx, os.Stdout, server.URL, flags.Rounds, load{clients: *connections, length: flags.Length})
}

// compare has the servers take turns within each round, so that a slow spell of the machine hits both alike.
func compare(ctx context.Context, out io.Writer, url string, rounds int, l load) error {
	f, err := holdfast.Open(ctx, url, holdfast.WithPrefix("holdfast-bench"))
	if err != nil {
		return err
	}
	defer f.Close()
	var serving sync.WaitGroup
	defer serving.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	servers := []struct {
		name    string
		serve   func(context.Context, net.Listener)
		address string
		rates   []float64
	}{{name: "holdfast", serve: enqueue.NewServer(f, slog.Default()).Serve}, {name: "bare", serve: serveBare}}
	for i, s := range servers {
		listener, err := enqueue.Listen(ctx, "0")
		if err != nil {
			return err
		}
		servers[i].address = listener.Addr().String()
		serving.Go(func() {
			pprof.Do(ctx, pprof.Labels("server", s.name), func(ctx context.Context) { s.serve(ctx, listener) })
		})
	}
	for range rounds {
		for i, s := range servers {
			runtime.GC()
			rate, err := l.measure(ctx, s.address)
			if err != nil {
				return fmt.Errorf("%s: %w", s.name, err)
			}
			servers[i].rates = append(servers[i].rates, rate)
		}
	}
	ours, bare := rig.Median(servers[0].rates), rig.Median(servers[1].rates)
	fmt.Fprintln(out, "| Connections | holdfast, requests/s | Bare server, requests/s | Ratio |\n| ---: | ---: | ---: | ---: |")
	fmt.Fprintf(out, "| %d | %.0f | %.0f | %.2f |\n", l.clients, ours, bare, ours/bare)
	return nil
}
