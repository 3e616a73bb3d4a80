// Package lua holds the lock engine's server side: one script that runs a batch
// of operations on one shard. Start reading at batch.lua.
package lua

import (
	"embed"
	"io/fs"
	"strings"
)

//go:embed *.lua ops/*.lua objects/*.lua
var files embed.FS

// Probe is the source of the script that checks a shard at start-up.
//
//go:embed probe.lua
var Probe string

// Batch returns the source of the script that runs a batch.
//
// Redis builds a script's functions anew on each call, which would cost a lone
// caller more than its operation does. So the engine's files form the body of
// one function, which batch.lua calls only when it needs them. Within that, so do
// the files for object locks, and those that review the shard.
func Batch() string {
	return join("common.lua") +
		"local function load_engine(shard, stored, writes, now, micros)\n" +
		join("store.lua", "lookup.lua", "rules.lua", "notices.lua", "settle.lua", "sweep.lua", "ops.lua", "ops/*.lua") +
		"local function review_shard(...)\n" +
		join("epochs.lua", "replicas.lua", "charter.lua") +
		"return review(...)\nend\n" +
		"function load_objects()\n" +
		join("objects/index.lua", "objects/walk.lua", "objects/conflict.lua", "objects/chores.lua", "objects/ops.lua") +
		"end\n" +
		join("engine.lua") +
		"end\n" +
		join("batch.lua")
}

func join(patterns ...string) string {
	var source strings.Builder
	for _, pattern := range patterns {
		for _, name := range must(fs.Glob(files, pattern)) {
			source.Write(must(files.ReadFile(name)))
		}
	}
	return source.String()
}

// must is for reads of the embedded files, which cannot fail.
func must[T []string | []byte](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
