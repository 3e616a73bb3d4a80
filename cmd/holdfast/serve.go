package main

import (
	"errors"
	"fmt"
	"log/slog"
	"net"

	"github.com/alicebob/miniredis/v2"
	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/internal/enqueue"
)

// serveCommand returns the serve command, which runs until its context ends.
func serveCommand() *cobra.Command {
	var address, url string
	command := &cobra.Command{
		Use:   "serve --enqueue ADDRESS",
		Short: "Serve object locks to clients of the Node enqueue server",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 { // not quoted, as it may well be a URL with a password
				return errors.New("serve takes no arguments; use --enqueue ADDRESS and --redis URL")
			}
			return nil
		},
		RunE: func(command *cobra.Command, _ []string) error {
			if !command.Flags().Changed("enqueue") {
				return errors.New("serve listens only when asked: give --enqueue ADDRESS, such as --enqueue 127.0.0.1:3721")
			}
			if !command.Flags().Changed("redis") {
				embedded, err := miniredis.Run()
				if err != nil {
					return err
				}
				defer embedded.Close()
				url = embedded.Addr()
				fmt.Fprintln(command.OutOrStdout(), "Using an embedded Redis, which is not durable: its locks end with this process. Give --redis URL to use your own.")
			}
			return serve(command, address, url)
		},
	}
	command.Flags().StringVar(&address, "enqueue", "", "`ADDRESS` for the enqueue protocol: host:port, or a port on loopback, such as 3721")
	command.Flags().StringVar(&url, "redis", "", "`URL` of a Redis, such as redis://localhost:6379 (default: an embedded one, not durable)")
	return command
}

func serve(command *cobra.Command, address, url string) error {
	ctx, out := command.Context(), command.OutOrStdout()
	f, err := holdfast.Open(ctx, url)
	if err != nil {
		return err
	}
	defer f.Close()
	listener, err := enqueue.Listen(ctx, address)
	if err != nil {
		return err
	}
	if tcp, ok := listener.Addr().(*net.TCPAddr); ok && !tcp.IP.IsLoopback() {
		fmt.Fprintln(out, "The protocol has no authentication: whoever can reach this address can take and release locks.")
	}
	fmt.Fprintln(out, "Serving the enqueue protocol on", listener.Addr())
	enqueue.NewServer(f, slog.New(slog.NewTextHandler(command.ErrOrStderr(), nil))).Serve(ctx, listener)
	return nil
}
