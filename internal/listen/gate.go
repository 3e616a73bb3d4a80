package listen

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// Gate stands before a handler that has no login of its own.
type Gate struct {
	// Hosts are the names that it answers to, beside localhost and bare addresses. Any
	// other may be one that a foreign web page has pointed at this machine.
	Hosts []string
	// Token, unless it is empty, must come as a bearer token, or as the password of any user.
	Token string
	Next  http.Handler
}

func (g Gate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case !g.answersTo(hostname(r.Host)):
		http.Error(w, "This is not a host name that the dashboard answers to. Start it with --allow-host NAME.", http.StatusForbidden)
	case g.Token != "" && !g.admits(r):
		w.Header().Set("WWW-Authenticate", `Basic realm="holdfast", charset="UTF-8"`)
		http.Error(w, "Give the dashboard's token as the password, with any user name.", http.StatusUnauthorized)
	default:
		g.Next.ServeHTTP(w, r)
	}
}

func hostname(host string) string {
	return strings.TrimSuffix((&url.URL{Host: bare(host)}).Hostname(), ".")
}

func (g Gate) answersTo(name string) bool {
	_, err := netip.ParseAddr(name)
	return err == nil || name == "localhost" || (name != "" && slices.ContainsFunc(g.Hosts, func(host string) bool { return hostname(host) == name }))
}

func (g Gate) admits(r *http.Request) bool {
	_, given, isBasic := r.BasicAuth()
	if !isBasic {
		given = strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	}
	theirs, ours := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(g.Token))
	return subtle.ConstantTimeCompare(theirs[:], ours[:]) == 1
}
