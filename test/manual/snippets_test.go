package manual_test

import (
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// given has the imports and the names that snippets use without declaring them.
const given = "testdata/given.go"

func TestEveryGoSnippetCompiles(t *testing.T) {
	t.Parallel()
	c := newChecker(t)
	for _, pattern := range []string{"*.md", "docs/*.md"} {
		pages, err := fs.Glob(os.DirFS(root), pattern)
		require.NoError(t, err)
		require.NotEmpty(t, pages)
		for _, page := range pages {
			for _, snippet := range blocks(t, page, "go") {
				for _, mistake := range c.check(page, snippet) {
					t.Errorf("%s (snippets may use what test/manual/%s declares)", mistake, given)
				}
			}
		}
	}

	t.Run("and a mistake is found at its line", func(t *testing.T) {
		snippet := blocks(t, "README.md", "go")[0]
		for _, wrong := range []string{`f.Mutx("a")`, `f.Mutex("a", 5)`, `f.Semaphore("a")`, `box.Start(ctx))`, `ship.Enqueue(ctx, tx, order)`} {
			mistakes := c.check("README.md", block{snippet.line, snippet.code + wrong + "\n"})
			require.Len(t, mistakes, 1, wrong)
			assert.Contains(t, mistakes[0], fmt.Sprintf("README.md:%d:", snippet.line+strings.Count(snippet.code, "\n")))
		}
	})
}

type checker struct {
	given    string
	files    *token.FileSet
	packages types.Importer
}

var (
	imported = regexp.MustCompile(`(?m)^\t"(\S+)"$`)
	// peer matches the packages that only the module in bench requires.
	peer = regexp.MustCompile(`redsync|riverqueue`)
)

func newChecker(t *testing.T) checker {
	c := checker{given: read(t, given), files: token.NewFileSet()}
	byModule := map[string][]string{}
	for _, match := range imported.FindAllStringSubmatch(c.given, -1) {
		module := root
		if peer.MatchString(match[1]) {
			module = filepath.Join(root, "bench")
		}
		byModule[module] = append(byModule[module], match[1])
	}
	compiled := map[string]string{}
	for module, paths := range byModule {
		listed := shell{dir: module}.run(t, "go", append([]string{"list", "-export", "-f", "{{.ImportPath}} {{.Export}}"}, paths...)...)
		for line := range strings.SplitSeq(listed, "\n") {
			path, file, _ := strings.Cut(line, " ")
			compiled[path] = file
		}
	}
	c.packages = importer.ForCompiler(c.files, "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })
	return c
}

// check takes a snippet for the body of a function that returns an error. Unlike the compiler, it lets names go unused.
func (c checker) check(page string, snippet block) (mistakes []string) {
	source := fmt.Sprintf("%s\nfunc _() error {\n//line /%s:%d:1\n%s\nreturn nil\n}", c.given, page, snippet.line, snippet.code)
	report := func(err error) {
		if text := err.Error(); !strings.Contains(text, "and not used") {
			mistakes = append(mistakes, strings.TrimPrefix(text, "/"))
		}
	}
	file, err := parser.ParseFile(c.files, given, source, parser.SkipObjectResolution)
	if err != nil {
		report(err)
		return mistakes
	}
	_, _ = (&types.Config{Importer: c.packages, Error: report}).Check("given", c.files, []*ast.File{file}, nil)
	return mistakes
}
