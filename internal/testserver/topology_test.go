package testserver

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestNodeRestartsWithOrWithoutItsData(t *testing.T) {
	t.Parallel()
	EachProgram(t, func(t *testing.T, p Program) {
		ctx := t.Context()
		g, err := p.StartGroup(ctx, 1, Config{AOF: true})
		require.NoError(t, err)
		defer g.Stop()
		n := g.Nodes[0]
		require.NoError(t, n.Client.Set(ctx, "k", "v", 0).Err())
		require.NoError(t, n.Restart())
		require.Equal(t, "v", n.Client.Get(ctx, "k").Val())
		require.NoError(t, n.RestartEmpty())
		require.NoError(t, g.AwaitHealthy(ctx))
		for _, n := range g.Nodes {
			keys, err := n.Client.DBSize(ctx).Result()
			require.NoError(t, err)
			require.Zero(t, keys)
		}
	})
}
