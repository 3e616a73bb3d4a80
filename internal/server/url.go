package server

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// mode is a kind of server, by the name that it gives itself.
type mode string

const (
	single   mode = "standalone"
	sentinel mode = "sentinel"
	cluster  mode = "cluster"
)

// target is what a URL means. Exactly one field is set.
type target struct {
	single   *redis.Options
	sentinel *redis.FailoverOptions
	cluster  *redis.ClusterOptions
}

// link is a URL on its way to the form that go-redis reads.
type link struct {
	*url.URL
	query url.Values
	named mode // by its scheme, if at all
}

// maxSize bounds the sizes of pools and buffers, which go-redis allocates or panics over.
const maxSize = 1 << 24

var (
	errEncoding = errors.New("percent-encode the special characters in user names and passwords, and any other @ or #")

	namingScheme = regexp.MustCompile(`^(rediss?)[+-](sentinel|cluster)$`)
	hostAndPort  = regexp.MustCompile(`^([\pL\pN_.-]*|\[[\w:.%]+\])(?::(\d*))?$`)
	sizeOption   = regexp.MustCompile(`_(size|conns|dials)$`)
	fromPassword = regexp.MustCompile(`(?is)password=.*`)
	// echoed matches the pieces of a URL that parsers repeat in their complaints.
	echoed = regexp.MustCompile(`(?s):? ?"(\\.|[^"\\])*"|: /.*`)

	clusterOptions = []string{"addr", "max_redirects", "failing_timeout_seconds", "tls_verify_node_host"}
	replicaOptions = []string{"replica_only", "use_disconnected_replicas", "read_only", "route_randomly", "route_by_latency"}
)

// parse reads a URL. One that does not say what kind of server it is for is read in the mode plain.
func parse(text string, plain mode) (t target, err error) {
	text = strings.TrimSpace(text)
	l, err := split(text)
	if err == nil {
		t, err = l.target(plain)
	}
	if err != nil {
		return t, fmt.Errorf("holdfast: bad Redis URL: %w", discreet(text, err))
	}
	return t, nil
}

// discreet returns err without anything that may be a piece of a password in the URL.
func discreet(text string, err error) error {
	names, unknown := strings.CutPrefix(err.Error(), "redis: unexpected option: ")
	if _, query, _ := strings.Cut(text, "?"); strings.Contains(query, "@") && (unknown || !fromPassword.MatchString(query)) {
		return errEncoding // a ? in the password may have made options of the rest
	}
	_, tail, _ := strings.Cut(fromPassword.FindString(text), "&")
	later, _ := url.ParseQuery(tail)
	for name := range later {
		if unknown && strings.Contains(", "+names+", ", ", "+name+", ") {
			return errors.New("there is an unknown option after the password; if that has an &, percent-encode it")
		}
	}
	return errors.New(echoed.ReplaceAllString(err.Error(), ""))
}

// split takes a URL apart, and moves all hosts but the first to addr options.
func split(text string) (*link, error) {
	if text == "" {
		return nil, errors.New("it is empty; expected the form redis://host:6379/0")
	}
	scheme, rest, hasScheme := strings.Cut(text, "://")
	if !hasScheme || strings.ContainsAny(scheme, ":@?") {
		scheme, rest = "redis", text
	}
	l := new(link)
	if match := namingScheme.FindStringSubmatch(strings.ToLower(scheme)); match != nil {
		scheme, l.named = match[1], mode(match[2])
	}

	// net/url cannot read a list of hosts.
	end := strings.IndexAny(rest+"/", "/?#")
	start := strings.LastIndex(rest[:end], "@") + 1
	var err error
	if l.URL, err = url.Parse("//" + rest[:start] + "host" + rest[end:]); err == nil {
		l.query, err = url.ParseQuery(l.RawQuery)
	}
	if err != nil || strings.Contains(l.EscapedPath(), "@") || strings.Contains(rest, "#") {
		return nil, errEncoding
	}
	for name, values := range l.query {
		if name != "addr" {
			l.query.Set(name, values[len(values)-1]) // as go-redis reads it
		}
	}
	l.Scheme = strings.ToLower(scheme)
	return l, l.setHosts(strings.Join(append([]string{strings.ReplaceAll(rest[start:end], "%25", "%")}, l.query["addr"]...), ","))
}

func (l *link) setHosts(list string) error {
	l.query.Del("addr")
	port := "6379"
	if l.named == sentinel {
		port = "26379"
	}
	for i, host := range strings.Split(list, ",") {
		match := hostAndPort.FindStringSubmatch(strings.TrimSpace(host))
		if match == nil || (i > 0 && match[1] == "") {
			return fmt.Errorf("address %d has an invalid port or host; expected host:port, and options after a ?", i+1)
		}
		if addr := net.JoinHostPort(strings.Trim(match[1], "[]"), cmp.Or(match[2], port)); i == 0 {
			l.Host = addr
		} else {
			l.query.Add("addr", addr)
		}
	}
	return nil
}

func (l *link) target(plain mode) (t target, err error) {
	if err := l.vet(); err != nil {
		return t, err
	}
	// holdfast resends by itself, and does best when it hears of a failure early.
	l.query.Set("context_timeout_enabled", "true")
	l.query.Set("max_retries", cmp.Or(strings.TrimLeft(l.query.Get("max_retries"), "0"), "-1"))
	l.fallBack("dialer_retries", "1")
	l.fallBack("read_timeout", "2s")

	switch {
	case l.named == sentinel || (l.named == "" && l.query.Has("master_name")):
		t.sentinel, err = l.sentinel()
	case l.named == cluster || plain == cluster || slices.ContainsFunc(clusterOptions, l.query.Has):
		l.fallBack("dial_timeout", "2s")
		t.cluster, err = l.cluster()
	default:
		t.single, err = redis.ParseURL(l.text())
	}
	return t, err
}

// vet refuses the options that go-redis knows, but that cannot work.
func (l *link) vet() error {
	for _, name := range replicaOptions {
		if value := l.take(name); !slices.Contains([]string{"", "0", "false"}, value) {
			return fmt.Errorf("%s sends commands to replicas, but only a primary can keep locks; remove it", name)
		}
	}
	for name := range l.query {
		if size, _ := strconv.ParseInt(l.query.Get(name), 10, 64); sizeOption.MatchString(name) && (size > maxSize || size < -1) {
			return fmt.Errorf("the size of a pool or buffer is negative or over %d", maxSize)
		}
	}
	return nil
}

func (l *link) sentinel() (*redis.FailoverOptions, error) {
	if l.named == sentinel {
		// In go-redis's form the user info is for the Sentinels, and the path has only the database.
		password, _ := l.User.Password()
		l.fallBack("username", l.User.Username())
		l.fallBack("password", password)
		l.User = nil
		if !l.query.Has("master_name") {
			name, db, _ := strings.Cut(strings.TrimPrefix(l.Path, "/"), "/")
			l.query.Set("master_name", name)
			l.Path = "/" + db
		}
	}
	user, password, eachHost := l.take("sentinel_username"), l.take("sentinel_password"), l.take("tls_verify_node_host")
	options, err := redis.ParseFailoverURL(l.text())
	if err != nil {
		return nil, err
	}
	if options.MasterName == "" {
		return nil, errors.New("it has no master name; expected the form redis+sentinel://host1,host2/NAME")
	}
	// A dial begins by asking a Sentinel, and go-redis turns from a silent one only if the read times out first.
	options.DialTimeout = cmp.Or(options.DialTimeout, max(options.ReadTimeout, time.Second)+time.Second)
	options.SentinelUsername = cmp.Or(user, options.SentinelUsername)
	options.SentinelPassword = cmp.Or(password, options.SentinelPassword)
	if options.TLSConfig != nil && (eachHost == "true" || eachHost == "1") {
		options.TLSConfig.ServerName = "" // as go-redis does for a Cluster
	}
	return options, nil
}

func (l *link) cluster() (*redis.ClusterOptions, error) {
	if l.query.Has("master_name") {
		return nil, errors.New("master_name is for Sentinels, not for a Cluster")
	}
	if strings.Trim(l.Path+l.take("db"), "/0") != "" { // go-redis would ignore the path
		return nil, errors.New("a Cluster has only database 0; leave the number out, and keep locks apart with WithPrefix")
	}
	return redis.ParseClusterURL(l.text())
}

// take removes an option, and returns its value.
func (l *link) take(name string) string {
	defer l.query.Del(name)
	return l.query.Get(name)
}

// fallBack gives an option a value unless it has one.
func (l *link) fallBack(name, value string) { l.query.Set(name, cmp.Or(l.query.Get(name), value)) }

func (l *link) text() string {
	l.RawQuery = l.query.Encode()
	return l.String()
}
