// Package lua holds the lock engine's server side: one script that runs a batch
// of operations on one shard. Start reading at batch.lua.
package lua

import (
	"embed"
	"io/fs"
	"strings"
)

//go:embed *.lua */*.lua
var files embed.FS

// Probe is the source of the script that checks a shard at start-up.
//
//go:embed probe.lua
var Probe string

// Batch returns the source of the script that runs a batch.
//
// Redis builds a script's functions anew on each call, and to build them all would
// take longer than most operations do. So batch.lua builds the engine's core only
// when it needs that, and the core builds each further part on its first use.
//
// The core is a function within the one that holds its state, since Lua has to search
// for each variable that a new function shares with its parent, but not for any further out.
func Batch() string {
	return join("token.lua") +
		"local function load_engine(shard, stored, writes, now, micros)\n" +
		join("core/state.lua") +
		"return (function()\n" +
		join("core/record.lua", "core/store.lua", "core/lookup.lua", "core/rules.lua", "core/notices.lua",
			"core/settle.lua", "core/take.lua", "core/drop.lua") +
		"function build(name)\n" +
		part("events", "events.lua") +
		part("evictions", "evictions.lua") +
		part("sweep", "sweep.lua") +
		part("review", "review/epochs.lua", "review/replicas.lua", "review/charter.lua") +
		part("ops", "leases.lua", "ops/*.lua") +
		part("objects", "leases.lua", "objects/index.lua", "objects/shortcut.lua", "objects/walk.lua",
			"objects/conflict.lua", "objects/chores.lua", "objects/ops.lua") +
		"end\n" +
		join("core/engine.lua") +
		"end)()\nend\n" +
		join("batch.lua")
}

// part returns the branch of build that fills in the named table.
func part(name string, patterns ...string) string {
	return "if name == '" + name + "' then\nlocal " + name + " = {}\n" + join(patterns...) + "return " + name + "\nend\n"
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
