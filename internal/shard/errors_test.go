package shard

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
)

type replyError string

func (e replyError) Error() string { return string(e) }

func (replyError) RedisError() {}

func TestRepliesOfAServerInTransitionAreAnOutage(t *testing.T) {
	for reply, passing := range map[replyError]bool{
		"ERR Attempted to access a non local key in a cluster node script: on @user_script:9": true,
		"ERR Script attempted to execute a command while the cluster is down":                 true,
		"ERR Script attempted to access a slot not served":                                    true,
		"ERR WAIT cannot be used with replica instances.":                                     true,
		"UNBLOCKED force unblock from blocking operation, instance state changed":             true,
		"NOPERM this user has no permissions to run the 'wait' command":                       false,
		"ERR Script attempted to access keys that do not hash to the same slot":               false,
	} {
		assert.Equal(t, passing, errors.Is(Classify(reply), ErrUnavailable), reply)
	}
}
