package enqueue

import (
	"context"
	"net"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/testserver"
)

func TestTheNodeClientWorksUnchanged(t *testing.T) {
	if _, err := exec.LookPath("node"); err != nil {
		testserver.Missing(t, "node")
	}
	if _, err := os.Stat("testdata/node_modules/enqueue-client"); err != nil {
		testserver.Missing(t, "enqueue-client (npm ci --prefix internal/enqueue/testdata)")
	}
	each(t, func(t *testing.T, s *site) {
		host, port, err := net.SplitHostPort(s.address)
		require.NoError(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
		defer cancel()
		out, err := exec.CommandContext(ctx, "node", "testdata/client.js", host, port).CombinedOutput()
		require.NoError(t, err, string(out))
		// Node exits with success if a callback is simply never called.
		require.Contains(t, string(out), "all calls passed")
	})
}
