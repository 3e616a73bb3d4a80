// Package manual_test holds the manual to its word: its Go compiles, and the README works from outside.
package manual_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/testdb"
)

func TestMain(m *testing.M) { os.Exit(testdb.Run(m)) }

const root = "../.."

// block is the fenced code that begins at a line of a page.
type block struct {
	line int
	code string
}

var fenced = regexp.MustCompile("(?ms)^ *``` *(\\w*)[^\n]*\n(.*?)^ *```")

// blocks returns a page's code in one language.
func blocks(t *testing.T, page, language string) (found []block) {
	text := read(t, filepath.Join(root, page))
	for _, at := range fenced.FindAllStringSubmatchIndex(text, -1) {
		if strings.EqualFold(text[at[2]:at[3]], language) {
			found = append(found, block{1 + strings.Count(text[:at[4]], "\n"), text[at[4]:at[5]]})
		}
	}
	return found
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Clean(path))
	require.NoError(t, err)
	return string(text)
}

// shell runs programs in a directory, with additions to the environment.
type shell struct {
	dir string
	env []string
}

// run returns the standard output of a program that must succeed.
func (s shell) run(t *testing.T, program string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Stderr = s.dir, &stderr
	cmd.Env = append(cmd.Environ(), s.env...)
	stdout, err := cmd.Output()
	require.NoError(t, err, "%s\n%s%s", cmd, stdout, &stderr)
	return strings.TrimSpace(string(stdout))
}
