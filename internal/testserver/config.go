package testserver

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net/url"
	"time"
)

// Config says how the nodes of a topology run. The zero value is good.
type Config struct {
	// AOF makes data nodes keep their data through Restart.
	AOF bool
	// DownAfter is how long a node may be silent before Sentinels or its Cluster give it up. The default is 2 s.
	DownAfter time.Duration
	// Password is that of the default user on every node, which the nodes also use among themselves.
	Password string
	// TLS, if set, is all that the nodes speak.
	TLS *Certificate
	// Settings are more lines of redis.conf for data nodes, such as "user app on >pw ~* +@all".
	Settings []string
	// SentinelSettings are more lines of sentinel.conf.
	SentinelSettings []string
	// Via gives the address, such as a Proxy's, at which replicas and Sentinels reach the first primary.
	Via func(addr string) string
}

func (c Config) downAfter() int64 { return cmp.Or(c.DownAfter, 2*time.Second).Milliseconds() }

// listening returns the settings by which any kind of node takes connections.
func (c Config) listening(port int) []string {
	lines := []string{"bind 127.0.0.1"}
	if c.Password != "" {
		lines = append(lines, fmt.Sprintf("requirepass %q", c.Password))
	}
	if c.TLS == nil {
		return append(lines, fmt.Sprint("port ", port))
	}
	return append(lines, "port 0", fmt.Sprint("tls-port ", port), "tls-auth-clients no", "tls-replication yes", "tls-cluster yes",
		fmt.Sprintf("tls-cert-file %q", c.TLS.File), fmt.Sprintf("tls-ca-cert-file %q", c.TLS.File), fmt.Sprintf("tls-key-file %q", c.TLS.KeyFile))
}

// storing returns the settings of a data node.
func (c Config) storing() []string {
	lines := []string{`save ""`, "repl-diskless-sync-delay 0", "repl-ping-replica-period 1", fmt.Sprintf("masterauth %q", c.Password)}
	if c.AOF {
		lines = append(lines, "appendonly yes", "appendfsync no") // what is written outlives a killed process
	}
	return append(lines, c.Settings...)
}

func (c Config) tls() *tls.Config {
	if c.TLS == nil {
		return nil
	}
	return c.TLS.Client()
}

// url returns the URL of the first node, which names the others in its query.
func (c Config) url(nodes []*Node, query url.Values) string {
	u := url.URL{Scheme: "redis", Host: nodes[0].Addr}
	if c.TLS != nil {
		u.Scheme = "rediss"
	}
	if c.Password != "" {
		u.User = url.UserPassword("", c.Password)
	}
	for _, n := range nodes[1:] {
		query.Add("addr", n.Addr)
	}
	u.RawQuery = query.Encode()
	return u.String()
}
