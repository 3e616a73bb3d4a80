package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/internal/enqueue"
	"github.com/holdfast/holdfast/internal/listen"
	"github.com/holdfast/holdfast/outbox"
)

// server is the serve command, which runs until its context ends.
type server struct {
	*app
	site
	enqueueAddress string
}

func (a *app) serveCommand() *cobra.Command {
	s := &server{app: a}
	command := &cobra.Command{
		Use:     "serve [--http ADDRESS] [--enqueue ADDRESS]",
		Short:   "Serve the dashboard, or object locks to clients of the Node enqueue server",
		Example: "  holdfast serve --http 127.0.0.1:8080 --redis redis://localhost --database postgres://localhost/shop",
		Args:    arguments(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			return s.serve(command.Context(), command.Flags().Changed("http"), command.Flags().Changed("enqueue"))
		},
	}
	s.site.addFlags(command.Flags())
	command.Flags().BoolVar(&s.actions, "actions", false, "let the dashboard reset locks, and retry, cancel and pause jobs")
	command.Flags().StringVar(&s.enqueueAddress, "enqueue", "", "`ADDRESS` for the enqueue protocol: host:port, or a port on loopback, such as 3721")
	return command
}

func (s *server) serve(ctx context.Context, web, protocol bool) (err error) {
	_, hasRedis := s.redis.lookUp()
	_, hasDatabase := s.database.lookUp()
	switch {
	case !web && !protocol:
		return errors.New("serve listens only when asked: give --http ADDRESS or --enqueue ADDRESS, such as --http 127.0.0.1:8080")
	case protocol && !hasRedis:
		stop, err := s.embedRedis()
		if err != nil {
			return err
		}
		defer stop()
	case !hasRedis && !hasDatabase:
		return errors.New("there is nothing to show: give --redis URL, --database URL or both, or try holdfast demo --http 8080")
	}

	var f *holdfast.Factory
	if hasRedis || protocol {
		if f, err = s.openLocks(ctx); err != nil {
			return err
		}
		defer f.Close()
	}
	var box *outbox.Box
	if hasDatabase && web {
		var closeBox func()
		if box, closeBox, err = s.openJobs(ctx); err != nil {
			return err
		}
		defer closeBox()
	}

	servers, ctx := errgroup.WithContext(ctx)
	if web {
		servers.Go(func() error { return s.site.serve(ctx, s.app, f, box) })
	}
	if protocol {
		servers.Go(func() error { return s.serveEnqueue(ctx, f) })
	}
	return servers.Wait()
}

func (s *server) serveEnqueue(ctx context.Context, f *holdfast.Factory) error {
	listener, err := enqueue.Listen(ctx, s.enqueueAddress)
	if err != nil {
		return err
	}
	if !listen.OnLoopback(listener) {
		s.note("The protocol has no authentication: whoever can reach this address can take and release locks.")
	}
	fmt.Fprintln(s.stdout, "Serving the enqueue protocol on", listener.Addr())
	enqueue.NewServer(f, s.logger()).Serve(ctx, listener)
	return nil
}
