package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/dashboard"
	"github.com/holdfast/holdfast/internal/listen"
	"github.com/holdfast/holdfast/outbox"
)

const (
	tokenVariable = "HOLDFAST_DASHBOARD_TOKEN" //nolint:gosec // only its name
	shortestToken = 16
)

// site is the dashboard, as serve and demo offer it.
type site struct {
	address, token string
	hosts          []string
	actions        bool
}

func (s *site) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&s.address, "http", "", "`ADDRESS` for the dashboard: host:port, or a port on loopback, such as 8080")
	flags.StringVar(&s.token, "token", "", "the dashboard's `PASSWORD`, which it needs off loopback (default $"+tokenVariable+")")
	flags.StringSliceVar(&s.hosts, "allow-host", nil, "another host `NAME` that the dashboard answers to")
}

// serve runs until ctx ends. One of f and box may be nil.
func (s *site) serve(ctx context.Context, a *app, f *holdfast.Factory, box *outbox.Box) error {
	address, err := listen.Address(s.address)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}
	defer listener.Close()

	gate := listen.Gate{Hosts: append(s.hosts, address), Token: strings.TrimSpace(cmp.Or(s.token, os.Getenv(tokenVariable)))}
	if !listen.OnLoopback(listener) {
		if len(gate.Token) < shortestToken {
			return fmt.Errorf("off loopback the dashboard needs a token of at least %d characters: set %s, or give --token", shortestToken, tokenVariable)
		}
		a.note("The dashboard speaks plain HTTP. Put TLS in front of it unless you trust the network.")
		if machine, err := os.Hostname(); err == nil {
			gate.Hosts = append(gate.Hosts, machine)
		}
	}
	options, access := []dashboard.Option{dashboard.WithLocks(f), dashboard.WithJobs(box)}, "read-only; --actions changes that"
	if s.actions {
		options, access = append(options, dashboard.WithActions()), "with actions"
	}
	gate.Next = dashboard.New(options...)

	web := &http.Server{
		Handler: gate, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute,
		ErrorLog: slog.NewLogLogger(a.logger().Handler(), slog.LevelWarn),
	}
	defer context.AfterFunc(ctx, func() { _ = web.Close() })()
	fmt.Fprintf(a.stdout, "Serving the dashboard on http://%s/ (%s)\n", listener.Addr(), access)
	if err := web.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
