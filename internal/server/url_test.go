package server

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestURLsAsPeopleWriteThem(t *testing.T) {
	type parsed struct {
		address, user, password string
		db                      int
		tls                     bool
	}
	for url, want := range map[string]parsed{
		"redis://localhost":                                {address: "localhost:6379"},
		"localhost:7000":                                   {address: "localhost:7000"},
		"REDIS://localhost:7000/2":                         {address: "localhost:7000", db: 2},
		"rediss://app:p%2Fw@localhost:7000/":               {address: "localhost:7000", user: "app", password: "p/w", tls: true},
		"redis://:p@w@[::1]:7000":                          {address: "[::1]:7000", password: "p@w"},
		"redis://[fe80::1%25lo]?db=1&db=2&read_only=false": {address: "[fe80::1%lo]:6379", db: 2},
		"redis://:p,w@:7000":                               {address: "localhost:7000", password: "p,w"},
		":pw@localhost":                                    {address: "localhost:6379", password: "pw"},
		"unix://:pw@/run/redis.sock?db=3":                  {address: "/run/redis.sock", password: "pw", db: 3},
	} {
		target, err := parse(" "+url+"\r\n", single)
		require.NoError(t, err, url)
		options := target.single
		assert.Equal(t, want, parsed{options.Addr, options.Username, options.Password, options.DB, options.TLSConfig != nil})
	}
}

func TestURLsOfGoRedisKeepTheirMeaning(t *testing.T) {
	const ours = "&context_timeout_enabled=true&max_retries=-1&dialer_retries=1&read_timeout=2s"
	const sentinels = "rediss://watcher:wp@s1:26379/2?master_name=m&addr=s2:26380&username=app&password=p@w"
	const nodes = "rediss://app:pw@n1:7000?addr=n2:6379&addr=[::1]:7002"
	for theirs, spellings := range map[string][]string{
		sentinels: {
			"rediss://watcher:wp@s1:26379,s2:26380/2?master_name=m&username=app&password=p%40w",
			"rediss+sentinel://app:p@w@s1,s2:26380/m/2?sentinel_username=watcher&sentinel_password=wp",
			"Rediss-Sentinel://app:p%40w@s1, s2:26380/2?master_name=m&sentinel_username=watcher&sentinel_password=wp",
		},
		"redis://s1?master_name=m": {"s1?master_name=m", "redis+sentinel://s1:6379/m/"},
		nodes: {
			"rediss://app:pw@n1:7000,n2,[::1]:7002/0",
			"rediss+cluster://app:pw@n1:7000,n2?addr=[::1]:7002",
			"rediss-cluster://app:pw@n1:7000?addr=n2,[::1]:7002&db=0",
		},
		"redis://n1?max_redirects=0": {"redis+cluster://n1", "redis-cluster://n1/?max_retries=0"},
	} {
		var want target
		var err error
		if strings.Contains(theirs, "master_name") {
			want.sentinel, err = redis.ParseFailoverURL(theirs + ours + "&dial_timeout=3s")
		} else {
			want.cluster, err = redis.ParseClusterURL(theirs + ours + "&dial_timeout=2s")
		}
		require.NoError(t, err)
		for _, url := range append(spellings, theirs) {
			got, err := parse(url, single)
			require.NoError(t, err, url)
			assert.Equal(t, want, got, url)
		}
	}
}

func TestOptionsOverrideTheDefaults(t *testing.T) {
	got, err := parse("rediss+sentinel://s1/m?read_timeout=7&dial_timeout=9s&max_retries=2&tls_verify_node_host=true", single)
	require.NoError(t, err)
	assert.Equal(t, 7*time.Second, got.sentinel.ReadTimeout)
	assert.Equal(t, 9*time.Second, got.sentinel.DialTimeout)
	assert.Equal(t, 2, got.sentinel.MaxRetries)
	assert.Empty(t, got.sentinel.TLSConfig.ServerName)
}

func TestNoErrorShowsAPieceOfAPassword(t *testing.T) {
	piece := rapid.SampledFrom(append(strings.Split(`@ : / ? # & = , ; % %zz " \ [ ] + 1 ://`, " "), " ", "\n", "secret", "secret", "secret"))
	rapid.Check(t, func(t *rapid.T) {
		password := strings.Join(rapid.SliceOfN(piece, 1, 8).Draw(t, "password"), "")
		for _, form := range []string{
			"redis://app:PW@a/0", ":PW@a,b", "unix://:PW@/run/redis.sock", "redis+sentinel://:PW@a,b/m", "redis+cluster://:PW@a",
			"redis://a?master_name=m&password=PW&db=1", "a?password=PW", "redis+sentinel://a/m?sentinel_password=PW",
			"redis://:PW@a?master_name=m&password=PW",
		} {
			// Addresses count, as the errors of the network show them.
			got, err := parse(strings.ReplaceAll(form, "PW", password), single)
			shown := fmt.Sprint(err)
			switch {
			case got.single != nil:
				shown = got.single.Addr
			case got.sentinel != nil:
				shown = fmt.Sprint(got.sentinel.SentinelAddrs)
			case got.cluster != nil:
				shown = fmt.Sprint(got.cluster.Addrs)
			}
			require.NotContains(t, shown, "secret", form)
		}
	})
}

func TestBadURLsNameTheCauseButNotThePassword(t *testing.T) {
	for url, want := range map[string]string{ //nolint:gosec // made-up passwords
		" ":                                        "empty",
		"http://:secret@localhost":                 "scheme: http",
		"redis://:secret@localhost:port":           "invalid port",
		"redis://:secret@localhost/db":             "invalid database number",
		"redis://:secret@localhost?colour=1":       "colour",
		"redis://:secret/1@localhost":              "percent-encode",
		"redis://:123#secret@localhost":            "percent-encode",
		"redis://:123?secret@localhost":            "percent-encode",
		"redis://:secret%zz@localhost":             "percent-encode",
		"redis://: secret@localhost":               "percent-encode",
		"app:secret://@localhost":                  "percent-encode",
		"redis://app:secret":                       "invalid port",
		"localhost:6379,password=secret":           "invalid port",
		"redis://localhost/0,password=secret":      "invalid database number",
		"redis://localhost/0/password=secret":      "invalid URL path",
		"redis://:123?secret=a@localhost":          "percent-encode",
		"redis://:123?secret&password=a@localhost": "percent-encode",
		"unix://:123/secret@/run/redis.sock":       "percent-encode",

		"redis://a?master_name=m&password=x&secret":                 "unknown option after the password",
		"redis://a?master_name=m&password=x&se%63ret=1,%20y":        "unknown option after the password",
		"redis://a?master_name=m&Password=x&secret":                 "unknown option after the password",
		"redis://a?colour=1&master_name=m&password=secret&db=1":     "colour",
		"redis://a?master_name=m&password=secret%":                  "percent-encode",
		"redis://a?master_name=m&password=secret;x":                 "percent-encode",
		"redis://a?master_name=m&password=x#secret":                 "percent-encode",
		"redis://a?master_name=m&password=x@secret:y&db=z":          "invalid database number",
		"a?master_name=m&password=secret://x&db=z":                  "invalid database number",
		"redis://a?addr=b:1,password=secret":                        "address 3",
		"redis://:secret@a,,b":                                      "address 2",
		"redis+sentinel://:secret@a":                                "no master name",
		"redis://a?master_name=&password=secret":                    "no master name",
		"redis+sentinel://:1/secret@a/m":                            "percent-encode",
		"redis+sentinel://a/m/x?sentinel_password=secret":           "invalid database number",
		"redis+sentinel://:secret@a/m?replica_only=true":            "replica_only sends commands to replicas",
		"redis://a?master_name=m&route_randomly=0&route_randomly=1": "route_randomly sends",
		"redis://a?master_name=m&route_by_latency=true":             "route_by_latency sends",
		"redis://a,b?read_only=true":                                "read_only sends",
		"redis+cluster://:secret@a/1":                               "only database 0",
		"redis://a/10?addr=b:1":                                     "only database 0",
		"redis://a,b?db=1":                                          "only database 0",
		"redis+cluster://a?master_name=m":                           "for Sentinels",
		"redis+ring://a":                                            "scheme: redis+ring",
		"redis://a?pool_size=9999999999":                            "size of a pool",
		"redis://a,b?min_idle_conns=-9999999999":                    "size of a pool",
	} {
		_, err := parse(url, single)
		require.ErrorContains(t, err, want, url)
		assert.NotContains(t, err.Error(), "secret")
	}
}
