// Package shard carries operations to the Lua script, many to a call, and sees
// to it that each takes effect at most once however often it is sent.
package shard

import (
	"hash/crc32"
	"strconv"
	"strings"
)

// formatVersion names the layout of the stored records.
const formatVersion = 1

// Layout says where a family of locks lives in Redis.
type Layout struct {
	Prefix string
	Shards int
}

// A brace in the prefix would take the place of the shard's hash tag.
var escapeBraces = strings.NewReplacer("%", "%25", "{", "%7B", "}", "%7D")

// Index returns the shard that keeps the lock with the given field.
func (l Layout) Index(field string) int {
	if l.Shards == 1 {
		return 0
	}
	return int(crc32.ChecksumIEEE([]byte(field))>>1) % l.Shards
}

// Channels returns the private channels of a client, one for each shard.
func (l Layout) Channels(client string) []string {
	channels := make([]string, l.Shards)
	for i := range channels {
		channels[i] = l.channel(i, client)
	}
	return channels
}

func (l Layout) channel(shard int, client string) string {
	return l.Keys(shard)[0] + ":" + client
}

// Keys returns all the keys of a shard, in the order that the script expects.
func (l Layout) Keys(shard int) []string {
	base := escapeBraces.Replace(l.Prefix) + ":{" + strconv.Itoa(shard) + "}:"
	return []string{base + "state", base + "due", base + "index"}
}

// format is stored in each shard. The script refuses a client with another.
func (l Layout) format() string {
	return strconv.Itoa(formatVersion) + "/" + strconv.Itoa(l.Shards)
}

const noSlot = "#"

func slotField(client string, slot int) string {
	return "#S" + client + strconv.Itoa(slot)
}
