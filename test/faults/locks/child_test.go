//go:build unix

package locks_test

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"runtime/debug"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/holdfast/holdfast"
	"github.com/holdfast/holdfast/test/faults/internal/soak"
)

// role is what a child process is told.
type role struct {
	Client   int
	Plan     soak.Plan
	History  string // a directory
	Database string // a URL, if there is a bank
	Sabotage sabotage

	URL string // to open. Without one, the child borrows a client with what follows.

	Addrs           []string
	MasterName      string
	HeedDeadlines   bool
	Via, ListensVia map[string]string // the proxy for each address, for commands and for subscribers
}

// sabotage breaks a promise on purpose, to show that the suite notices.
type sabotage string

const (
	ownPrefix sabotage = "uses another prefix"
	heedless  sabotage = "ignores the end of its leases"
	unfenced  sabotage = "does without the fence"
)

// child is one process's share of the work.
type child struct {
	role
	locks   *holdfast.Factory
	bank    *bank
	history *soak.Writer[record]
	stop    context.Context // ends when workers should finish the calls that they are in
}

// play works until a line comes in, and then until every call has been served.
func play(text string) (err error) {
	var c child
	if err := json.Unmarshal([]byte(text), &c.role); err != nil {
		return err
	}
	if c.history, err = soak.NewWriter[record](c.History); err != nil {
		return err
	}
	if c.locks, err = c.connect(); err != nil {
		return err
	}
	if c.Database != "" {
		if c.bank, err = openBank(c.Database); err != nil {
			return err
		}
	}

	var stop context.CancelFunc
	c.stop, stop = context.WithCancel(context.Background())
	var working sync.WaitGroup
	for name, work := range c.workers() {
		w := &worker{child: &c, name: name, Rand: c.Plan.Rand(fmt.Sprint(c.Client, name))}
		working.Go(func() {
			for c.stop.Err() == nil {
				work(w)
				time.Sleep(w.upTo(longestRest))
			}
		})
	}
	fmt.Println("working")
	bufio.NewScanner(os.Stdin).Scan()
	stop()
	working.Wait()
	fmt.Println("served")
	return c.locks.Close()
}

func (r role) connect() (*holdfast.Factory, error) {
	options := []holdfast.FactoryOption{holdfast.WithTTL(ttl), holdfast.WithFailoverTime(failoverTime)}
	if r.Sabotage == ownPrefix {
		options = append(options, holdfast.WithPrefix("elsewhere"))
	}
	if r.URL != "" {
		return holdfast.Open(context.Background(), r.URL, options...)
	}
	return holdfast.New(context.Background(), redis.NewUniversalClient(&redis.UniversalOptions{
		Addrs: r.Addrs, MasterName: r.MasterName, ContextTimeoutEnabled: r.HeedDeadlines, Dialer: r.dial,
	}), options...)
}

func (r role) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	proxy := r.Via[addr]
	if bytes.Contains(debug.Stack(), []byte("PubSubPool")) { // nothing else tells a dialler what a connection is for
		proxy = cmp.Or(r.ListensVia[addr], proxy)
	}
	server, err := net.ResolveTCPAddr(network, addr)
	if err != nil {
		return nil, err
	}
	conn, err := new(net.Dialer).DialContext(ctx, network, proxy)
	if tcp, ok := conn.(*net.TCPConn); ok {
		return proxied{tcp, server}, nil
	}
	return nil, err
}

// proxied names the server as its peer, since go-redis picks the connections to close after a failover by that.
type proxied struct {
	*net.TCPConn
	server net.Addr
}

func (p proxied) RemoteAddr() net.Addr { return p.server }
