// Package layout_test holds the rules on what may import what, and who writes a process.
package layout_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const (
	root = "../../.."
	ours = "github.com/unstitch-dev/unstitch/"
)

func TestImports(t *testing.T) {
	const temporal, models, sql = "go.temporal.io/", "github.com/openai/ github.com/anthropics/", "modernc.org/sqlite github.com/jackc/"
	for pkg, forbidden := range map[string]string{
		"internal/record":      temporal + " " + models + " " + sql + " internal/model internal/egress internal/manifest journal",
		"internal/wire":        temporal + " internal/record journal",
		"journal":              temporal + " " + models + " github.com/tetratelabs/ internal/undo",
		"internal/undo/rewind": temporal + " " + models + " internal/workspace",
		"internal/undo/turn":   temporal + " " + models + " github.com/modelcontextprotocol/ plugins internal/tools internal/agent internal/page internal/service",
		"internal/service":     temporal + " " + models + " github.com/modelcontextprotocol/ plugins internal/tools internal/agent",
		"internal/tools":       temporal + " internal/agent internal/page",
		"internal/agent":       temporal + " host activities workflows internal/page",
		"workflows":            sql + " " + models + " internal/undo journal",
		"host":                 "go.temporal.io/server internal/testing",
		"cmd/unstitch-host":    "internal/testing",
		"cmd/unstitch": temporal + " " + models + " github.com/modelcontextprotocol/ github.com/alecthomas/chroma charm.land/ github.com/charmbracelet/" +
			" github.com/prometheus/ go.opentelemetry.io/otel/sdk go.opentelemetry.io/otel/exporters google.golang.org/ github.com/tetratelabs/wazero/internal/wasm github.com/santhosh-tekuri/" +
			" host internal/testing",
	} {
		out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ours+pkg).Output()
		if err != nil {
			t.Fatalf("%s: %v", pkg, err)
		}
		for dep := range strings.FieldsSeq(string(out)) {
			for prefix := range strings.FieldsSeq(forbidden) {
				if strings.HasPrefix(strings.TrimPrefix(dep, ours), prefix) {
					t.Errorf("%s links %s", pkg, dep)
				}
			}
		}
	}
}

// A transaction's process is its field P. The journal keeps the counters of what it stores,
// and package process has every other change.
func TestOnlyTransitionsAssignToAProcess(t *testing.T) {
	owners := []string{"journal", "internal/undo/process", "internal/testing"}
	files := token.NewFileSet()
	err := fs.WalkDir(os.DirFS(root), ".", func(path string, _ fs.DirEntry, err error) error {
		if slices.Contains(owners, path) {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(files, filepath.Join(root, path), nil, 0)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			if slices.ContainsFunc(assigned(node), withinProcess) {
				t.Errorf("%s assigns to a process", files.Position(node.Pos()))
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func assigned(node ast.Node) []ast.Expr {
	switch statement := node.(type) {
	case *ast.AssignStmt:
		return statement.Lhs
	case *ast.IncDecStmt:
		return []ast.Expr{statement.X}
	}
	return nil
}

func withinProcess(expr ast.Expr) bool {
	selector, ok := expr.(*ast.SelectorExpr)
	return ok && (selector.Sel.Name == "P" || withinProcess(selector.X))
}
