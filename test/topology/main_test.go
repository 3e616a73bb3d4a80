//go:debug x509usefallbackroots=1

// Package topology_test tests locks on real Sentinel groups and Clusters, through failover and resharding.
package topology_test

import (
	"crypto/x509"
	"flag"
	"fmt"
	"os"
	"testing"

	"github.com/redis/go-redis/v9/logging"
	"go.uber.org/goleak"

	"github.com/holdfast/holdfast/internal/testserver"
)

// certificate is the only one that this process trusts, so that rediss:// URLs verify it.
var certificate *testserver.Certificate

func TestMain(m *testing.M) {
	logging.Disable()
	dir, err := os.MkdirTemp("", "holdfast-tls-")
	if err == nil {
		certificate, err = testserver.NewCertificate(dir)
	}
	if err == nil {
		err = flag.Set("test.parallel", "4") // a default: the tests spend their time waiting for servers
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	x509.SetFallbackRoots(certificate.Roots)
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction(testserver.Redialler), goleak.Cleanup(func(code int) {
		_ = os.RemoveAll(dir)
		os.Exit(code)
	}))
}
