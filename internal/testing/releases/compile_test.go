package releases_test

import (
	"errors"
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/testing/releases"
)

const module = "github.com/unstitch-dev/unstitch/"

// A program that follows a release's examples or docs must compile against today's packages.
func TestWhatEachReleaseShowsStillCompiles(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs nothing concurrent")
	}
	releases.Each(t, func(t *testing.T, commit string) {
		source := os.DirFS(releases.Source(t, commit))
		c := newCompiler(t)
		for _, dir := range exampleDirs(t, source) {
			var files []*ast.File
			for _, name := range glob(t, source, dir+"/*.go") {
				if !strings.HasSuffix(name, "_test.go") {
					files = append(files, c.parse(name, read(t, source, name)))
				}
			}
			if err := c.check(dir, files); err != nil {
				t.Error(err)
			}
		}

		const example = "host/example_test.go"
		if err := c.check(example, []*ast.File{c.parse(example, read(t, source, example))}); err != nil {
			t.Error(err)
		}

		blocks := 0
		for _, page := range glob(t, source, "docs/*.md") {
			files := c.snippets(page, read(t, source, page))
			blocks += len(files)
			if err := c.checkSnippets(page, files); err != nil {
				t.Error(err)
			}
		}
		if blocks == 0 {
			t.Error("the docs have no Go to check")
		}
	})
}

func TestASnippetThatNoLongerCompilesIsFound(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs nothing concurrent")
	}
	c := newCompiler(t)
	for code, want := range map[string]string{
		`id, err := h.Gone(ctx)`:                       "h.Gone undefined",
		`run, err := h.Ask(ctx, "triage")`:             "not enough arguments",
		`func f() { _ = host.Options{Gone: "value"} }`: "unknown field Gone",
	} {
		err := c.checkSnippets("page.md", c.snippets("page.md", "# Title\n\n```go\n"+code+"\n```\n"))
		if err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "page.md:4") {
			t.Errorf("%s gave %v, and not %s on line 4", code, err, want)
		}
	}
}

// compiler checks types as the compiler does, against the packages of today's module.
type compiler struct {
	t     *testing.T
	files *token.FileSet
	today types.Importer
	// exports holds the file of each compiled package, and checked the examples so far.
	exports map[string]string
	checked map[string]*types.Package
}

func newCompiler(t *testing.T) *compiler {
	c := &compiler{t: t, files: token.NewFileSet(), exports: map[string]string{}, checked: map[string]*types.Package{}}
	c.today = importer.ForCompiler(c.files, "gc", c.openExport)
	return c
}

func (c *compiler) openExport(pkg string) (io.ReadCloser, error) {
	if c.exports[pkg] == "" {
		list := exec.CommandContext(c.t.Context(), "go", "list", "-deps", "-export", "-f", "{{.ImportPath}} {{.Export}}", pkg)
		list.Stderr = c.t.Output()
		out, err := list.Output()
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(string(out)) {
			name, file, _ := strings.Cut(strings.TrimSpace(line), " ")
			c.exports[name] = file
		}
	}
	return os.Open(c.exports[pkg])
}

// Import lets one of a release's examples import another of the same release.
func (c *compiler) Import(pkg string) (*types.Package, error) {
	if example := c.checked[pkg]; example != nil {
		return example, nil
	}
	return c.today.Import(pkg)
}

func (c *compiler) parse(name, code string) *ast.File {
	file, err := parser.ParseFile(c.files, name, code, 0)
	if err != nil {
		c.t.Fatal(err)
	}
	return file
}

// check returns the errors of a package, but for names that are not used: a snippet has many.
func (c *compiler) check(name string, files []*ast.File) (all error) {
	config := types.Config{Importer: c, Error: func(err error) {
		if !strings.Contains(err.Error(), "and not used") {
			all = errors.Join(all, err)
		}
	}}
	// The function above has been given every error.
	c.checked[module+name], _ = config.Check(module+name, c.files, files, nil)
	return all
}

// header has the imports that a snippet leaves out, and context the names that it takes as given.
const (
	header = `package snippet

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/workflow"

	"` + module + `host"
	"` + module + `host/hosttest"
	"` + module + `plugins/sdk"
)
`
	context = `
var (
	ctx     context.Context
	t       *testing.T
	h       *host.Host
	ticket  string
	lastSeq int64
	draw    func(string) error
	index   func(host.Entry) error
)
`
)

var goBlock = regexp.MustCompile("(?ms)^```go\n(.*?)^```")

// snippets returns each Go block of a page as a file. Statements are put in a function.
func (c *compiler) snippets(page, text string) (files []*ast.File) {
	for _, at := range goBlock.FindAllStringSubmatchIndex(text, -1) {
		line := 1 + strings.Count(text[:at[2]], "\n")
		code := fmt.Sprintf("\n//line %s:%d\n%s", page, line, text[at[2]:at[3]])
		file, err := parser.ParseFile(c.files, "snippet.go", header+code, 0)
		if err != nil {
			file = c.parse("snippet.go", header+"func _() {"+code+"}")
		}
		files = append(files, file)
	}
	return files
}

// checkSnippets takes a page as one package, since a block may use what an earlier one declares.
func (c *compiler) checkSnippets(page string, files []*ast.File) error {
	return c.check(page, append(files, c.parse("context.go", header+context)))
}

// exampleDirs returns the directories under examples that hold Go, each before those within it.
func exampleDirs(t *testing.T, source fs.FS) (dirs []string) {
	err := fs.WalkDir(source, "examples", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && len(glob(t, source, path.Join(name, "*.go"))) > 0 {
			dirs = append(dirs, name)
		}
		return err
	})
	if err != nil || len(dirs) == 0 {
		t.Fatalf("found no examples: %v", err)
	}
	return dirs
}

func glob(t *testing.T, source fs.FS, pattern string) []string {
	names, err := fs.Glob(source, pattern)
	if err != nil {
		t.Fatal(err)
	}
	return names
}

func read(t *testing.T, source fs.FS, name string) string {
	content, err := fs.ReadFile(source, name)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}
