package test_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast"
)

// keeper is a hook that keeps each command, as a logger that writes later does.
type keeper struct{ sync.Map }

func (*keeper) DialHook(next redis.DialHook) redis.DialHook { return next }

func (*keeper) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (k *keeper) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, command redis.Cmder) error {
		k.Store(command, fmt.Sprint(command.Args()))
		return next(ctx, command)
	}
}

func TestAHookMayKeepItsCommands(t *testing.T) {
	each(t, func(e env) {
		rdb, kept := e.redis(), new(keeper)
		rdb.AddHook(kept)
		f := e.use(holdfast.New(e.ctx, rdb))
		for _, name := range []string{"first", "second"} {
			e.release(e.held(f.Mutex(name).Lock(e.ctx)))
		}
		require.NoError(e, f.Close())

		var all strings.Builder
		for key, then := range kept.Range {
			command, _ := key.(redis.Cmder)
			assert.Equal(e, then, fmt.Sprint(command.Args()))
			fmt.Fprint(&all, then)
		}
		assert.Contains(e, all.String(), "first take")
	})
}
