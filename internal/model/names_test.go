package model_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// sdkModels returns the string constants in a file of an SDK, each with whether the SDK
// marks it as deprecated. The model names are among them.
func sdkModels(t *testing.T, pkg, name string) map[string]bool {
	t.Helper()
	dir, err := exec.CommandContext(t.Context(), "go", "list", "-f", "{{.Dir}}", pkg).Output()
	if err != nil {
		t.Fatalf("cannot find %s: %v", pkg, err)
	}
	file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(strings.TrimSpace(string(dir)), name), nil, parser.ParseComments)
	if err != nil {
		t.Fatal(err)
	}
	retired := map[string]bool{}
	for node := range ast.Preorder(file) {
		spec, ok := node.(*ast.ValueSpec)
		if !ok || len(spec.Values) != 1 {
			continue
		}
		if literal, ok := spec.Values[0].(*ast.BasicLit); ok {
			retired[strings.Trim(literal.Value, `"`)] = strings.Contains(spec.Doc.Text(), "Deprecated:")
		}
	}
	return retired
}

func TestRecommendedModelsAreCurrent(t *testing.T) {
	retired := sdkModels(t, "github.com/openai/openai-go/v3/shared", "shared.go")
	maps.Copy(retired, sdkModels(t, "github.com/anthropics/anthropic-sdk-go/v2", "message.go"))
	for _, name := range []string{"gpt-5-mini", "claude-opus-4-5"} {
		if isRetired, listed := retired[name]; listed && !isRetired {
			t.Fatalf("%s is retired, so the SDKs' marks are being misread", name)
		}
	}

	recommendation := regexp.MustCompile(`(?:openai|anthropic):((?:gpt-|o\d|claude-)(?:[\w.-]*\w)?)`)
	source := regexp.MustCompile(`\.(go|md|agent|yaml|yml|html|js)$`)
	project, found := os.DirFS("../.."), 0
	err := fs.WalkDir(project, ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != "." && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "testdata" || entry.Name() == "node_modules"):
			return fs.SkipDir
		case entry.IsDir(), !source.MatchString(path), strings.HasSuffix(path, "_test.go"):
			return nil
		}
		text, err := fs.ReadFile(project, path)
		for _, match := range recommendation.FindAllStringSubmatch(string(text), -1) {
			found++
			if isRetired, listed := retired[match[1]]; isRetired || !listed {
				t.Errorf("%s names %s, which the provider's SDK has retired or does not list", path, match[0])
			}
		}
		return err
	})
	if err != nil || found == 0 {
		t.Fatalf("found %d names: %v", found, err)
	}
}
