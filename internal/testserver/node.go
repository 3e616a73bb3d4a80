package testserver

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// patience is how long an administrator waits for an answer.
const patience = 10 * time.Second

// Node is a server process that can be killed, paused, and restarted on its port. It is safe for concurrent use.
type Node struct {
	Addr string
	// Client is the node's administrator.
	Client *redis.Client

	config  Config
	port    int
	dir     string
	command []string
	ready   string // what its log says when it is
	ports   []func()

	mu      sync.Mutex
	process *os.Process // nil while it is dead
	kill    func()
	paused  bool
}

// StartNode runs a data node, with more lines of redis.conf than those of the Config.
func (p Program) StartNode(c Config, settings ...string) (*Node, error) {
	return p.startNode(c, append(c.storing(), settings...), "Ready to accept connections")
}

func (p Program) startNode(c Config, settings []string, ready string, flags ...string) (*Node, error) {
	port, release, err := reservePort()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "holdfast-redis-")
	if err != nil {
		release()
		return nil, err
	}
	// Settings go in a file, since Sentinels rewrite it with the roles that a restart must keep.
	file := filepath.Join(dir, "redis.conf")
	n := &Node{
		Addr:   net.JoinHostPort("127.0.0.1", strconv.Itoa(port)),
		config: c, port: port, dir: dir, ready: ready, ports: []func(){release},
		command: append([]string{p.Path, file}, flags...),
	}
	n.Client = redis.NewClient(&redis.Options{
		Addr: n.Addr, Password: c.Password, TLSConfig: c.tls(), Protocol: 2,
		MaxRetries: -1, DialerRetries: 1, ReadTimeout: patience, ContextTimeoutEnabled: true, PoolSize: 100,
	})
	if err = os.WriteFile(file, []byte(strings.Join(append(c.listening(port), settings...), "\n")+"\n"), 0o600); err == nil {
		err = n.Restart()
	}
	if err != nil {
		n.Stop()
		return nil, err
	}
	return n, nil
}

// URL returns the URL of this node alone.
func (n *Node) URL() string { return n.config.url([]*Node{n}, url.Values{}) }

// Kill is kill -9. It does nothing to a node that is dead.
func (n *Node) Kill() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.end()
}

func (n *Node) end() {
	if n.process != nil {
		n.kill()
	}
	n.process, n.paused = nil, false
}

// Restart kills the node if it runs, and starts it with what it has on disk: all its data only with Config.AOF.
func (n *Node) Restart() error { return n.restart() }

// RestartEmpty is Restart without any data. The node still knows its role and its Cluster.
func (n *Node) RestartEmpty() error { return n.restart("appendonlydir", "dump.rdb") }

func (n *Node) restart(lose ...string) (err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.end()
	for _, name := range lose {
		if err := os.RemoveAll(filepath.Join(n.dir, name)); err != nil {
			return err
		}
	}
	cmd := exec.CommandContext(context.Background(), n.command[0], n.command[1:]...)
	cmd.Dir = n.dir
	if n.kill, err = Launch(cmd, n.ready, os.Kill); err == nil {
		n.process = cmd.Process
	}
	return err
}

// Pause is SIGSTOP: the node keeps its connections and answers nothing.
func (n *Node) Pause() error { return n.signal(pauseSignal, true) }

// Resume is SIGCONT.
func (n *Node) Resume() error { return n.signal(resumeSignal, false) }

func (n *Node) signal(signal os.Signal, paused bool) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.process == nil {
		return fmt.Errorf("%s is dead", n.Addr)
	}
	n.paused = paused
	return n.process.Signal(signal)
}

// Running reports whether the node is neither dead nor paused.
func (n *Node) Running() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.process != nil && !n.paused
}

// Stop ends the node for good.
func (n *Node) Stop() {
	n.Kill()
	_, _ = n.Client.Close(), os.RemoveAll(n.dir)
	for _, release := range n.ports {
		release()
	}
}

// Info returns a field of the node's INFO, or "" if it does not answer.
func (n *Node) Info(ctx context.Context, field string) string {
	if !n.Running() {
		return ""
	}
	_, rest, _ := strings.Cut(n.Client.Info(ctx).Val(), "\n"+field+":")
	value, _, _ := strings.Cut(rest, "\r")
	return value
}

// IsPrimary reports whether the node runs, and takes itself for a primary.
func (n *Node) IsPrimary(ctx context.Context) bool { return n.Info(ctx, "role") == "master" }

// reservePort returns a free port that the system gives to nobody else, even while the server
// on it is dead. A connection to the port holds it, and does not keep a server from listening there.
func reservePort() (port int, release func(), err error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return 0, nil, err
	}
	defer listener.Close()
	address, _ := listener.Addr().(*net.TCPAddr)
	client, err := net.DialTCP("tcp", nil, address)
	if err != nil {
		return 0, nil, err
	}
	server, err := listener.Accept()
	if err != nil {
		return 0, nil, errors.Join(err, client.Close())
	}
	return address.Port, (&Link{Client: client, Server: server}).Close, nil
}
