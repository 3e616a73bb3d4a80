package server

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestURLsAsPeopleWriteThem(t *testing.T) {
	type parsed struct {
		address, user, password string
		db                      int
		tls                     bool
	}
	for url, want := range map[string]parsed{
		"redis://localhost":                  {address: "localhost:6379"},
		"localhost:7000":                     {address: "localhost:7000"},
		"REDIS://localhost:7000/2":           {address: "localhost:7000", db: 2},
		"rediss://app:p%2Fw@localhost:7000/": {address: "localhost:7000", user: "app", password: "p/w", tls: true},
		"redis://:p@w@[::1]:7000":            {address: "[::1]:7000", password: "p@w"},
		":pw@localhost":                      {address: "localhost:6379", password: "pw"},
		"unix://:pw@/run/redis.sock?db=3":    {address: "/run/redis.sock", password: "pw", db: 3},
	} {
		options, err := parse(" " + url + "\r\n")
		require.NoError(t, err, url)
		assert.Equal(t, want, parsed{options.Addr, options.Username, options.Password, options.DB, options.TLSConfig != nil})
	}
}

func TestBadURLsNameTheCauseButNotThePassword(t *testing.T) {
	for url, want := range map[string]string{
		" ":                                   "empty",
		"http://:secret@localhost":            "scheme: http",
		"redis://:secret@localhost:port":      "invalid port",
		"redis://:secret@localhost/db":        "invalid database number",
		"redis://:secret@localhost?colour=1":  "colour",
		"redis://:secret/1@localhost":         "percent-encode",
		"redis://:123#secret@localhost":       "percent-encode",
		"redis://:123?secret@localhost":       "percent-encode",
		"redis://:secret%zz@localhost":        "percent-encode",
		"redis://: secret@localhost":          "percent-encode",
		"app:secret://@localhost":             "percent-encode",
		"redis://app:secret":                  "invalid port",
		"localhost:6379,password=secret":      "invalid port",
		"redis://localhost/0,password=secret": "invalid database number",
	} {
		_, err := Dial(url)
		require.ErrorContains(t, err, want, url)
		assert.NotContains(t, err.Error(), "secret")
	}
}
