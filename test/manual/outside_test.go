package manual_test

import (
	"debug/buildinfo"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/testdb"
	"github.com/holdfast/holdfast/internal/testserver"
)

func TestTheREADMEWorksInANewModule(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("git"); err != nil || runtime.GOOS == "windows" {
		testserver.Missing(t, "git and Unix shell")
	}
	user := newUser(t)
	commit := user.publish(t)
	redis := testserver.Use(t)(startRedis())

	snippets := blocks(t, "README.md", "go")
	require.Len(t, snippets, 2, "each needs a program in testdata")
	const address = "redis://localhost:6379"
	require.Contains(t, snippets[0].code, address)
	user.paste(t, "locks", strings.ReplaceAll(snippets[0].code, address, redis.URL()))
	user.paste(t, "jobs", snippets[1].code)

	steps := blocks(t, "README.md", "sh")
	install := slices.IndexFunc(steps, func(b block) bool { return strings.Contains(b.code, "go get") })
	require.NotEqual(t, -1, install)
	user.run(t, "go", "mod", "init", "example.com/shop")
	user.run(t, "sh", "-ec", steps[install].code)
	user.run(t, "go", "install", "./...")
	assert.NotContains(t, read(t, filepath.Join(user.dir, "go.mod")), "replace")
	command := filepath.Join(user.bin, "holdfast")

	t.Run("version", func(t *testing.T) {
		assert.Regexp(t, `^holdfast version v0\.0\.0-\d{14}-`+commit[:12]+`$`, user.run(t, command, "--version"))
	})
	t.Run("locks", func(t *testing.T) {
		program := filepath.Join(user.bin, "locks")
		assert.Equal(t, "charged 42 under invoice:42", user.run(t, program))
		assert.Regexp(t, `^\d+$`, user.run(t, command, "run", "--redis", redis.URL(), "--mutex", "invoice:42", "--try", "--", "printenv", "HOLDFAST_TOKEN"))

		linked, err := buildinfo.ReadFile(program)
		require.NoError(t, err)
		assert.Contains(t, linked.String(), "go-redis")
		assert.NotRegexp(t, "pgx|mysql|sqlite|miniredis|cobra|opentelemetry", linked.String())
	})
	t.Run("jobs", func(t *testing.T) {
		testdb.Each(t, func(t *testing.T, db testdb.Database) {
			assert.Equal(t, "committing\nbooked A-1", user.run(t, filepath.Join(user.bin, "jobs"), db.URL))
			assert.Contains(t, user.run(t, command, "jobs", "stats", "--database", db.URL), "ship")
		}, testdb.Postgres)
	})
}

func startRedis() (*testserver.Server, error) {
	if installed := testserver.Installed(); len(installed) > 0 {
		return installed[0].Start()
	}
	return testserver.StartEmbedded()
}

// user is somebody in a new module, with a git configuration, a module cache and a GOBIN of their own.
type user struct {
	shell
	repo, bin string
}

func newUser(t *testing.T) user {
	home := t.TempDir()
	u := user{shell: shell{dir: t.TempDir()}, repo: filepath.Join(home, "holdfast.git"), bin: filepath.Join(home, "bin")}
	cache, proxy, _ := strings.Cut(u.run(t, "go", "env", "GOMODCACHE", "GOPROXY"), "\n")
	u.env = []string{
		"REPO=file://" + u.repo, "GOBIN=" + u.bin, "GOWORK=off", "CGO_ENABLED=0",
		"GIT_CONFIG_GLOBAL=" + filepath.Join(home, "gitconfig"), "GIT_CONFIG_NOSYSTEM=1",
		"GIT_ALLOW_PROTOCOL=file", // so that a mistake cannot reach the real host
		// The usual cache stands in for the proxy, and is only read.
		"GOMODCACHE=" + filepath.Join(home, "modules"), "GOPROXY=file://" + cache + "/cache/download," + proxy,
		"GOSUMDB=off",
		// -trimpath lets later runs reuse what is compiled, and not optimising halves the first run's time.
		"GOFLAGS=-modcacherw -trimpath '-gcflags=all=-N -l -dwarf=false'",
	}
	return u
}

// publish commits the working tree, as it is now, to the user's REPO, and returns the commit.
func (u user) publish(t *testing.T) string {
	git := func(args ...string) string {
		return shell{root, u.env}.run(t, "git", append([]string{"--git-dir", u.repo, "--work-tree", "."}, args...)...)
	}
	u.run(t, "git", "init", "--bare", u.repo)
	git("add", "--all")
	git("-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--quiet", "--message", "The working tree")
	return git("rev-parse", "HEAD")
}

// paste adds a program from testdata to the module, with a snippet in the place that it has for one.
func (u user) paste(t *testing.T, program, snippet string) {
	before, after, found := strings.Cut(read(t, filepath.Join("testdata", program, "main.go")), "// The README's snippet.\n")
	require.True(t, found)
	require.NoError(t, os.Mkdir(filepath.Join(u.dir, program), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(u.dir, program, "main.go"), []byte(before+snippet+after), 0o600))
}
