// Package openapi owns the conversion of an API's description into a manifest: a tool for each
// operation, and a reverse where the shape of the API suggests one. It sends nothing.
package openapi

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/manifest/strictyaml"
	"github.com/unstitch-dev/unstitch/internal/printable"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxDescription = 64 << 20
	// maxOffered is how many tools providers take. Each needs at most one more for its reverse.
	maxOffered = 128
)

// Convert reads OpenAPI 3.0 or 3.1, as JSON or YAML. Only names the operations to offer, if not all.
func Convert(path, agent string, only []string) (manifest.Draft, error) {
	doc, err := load(path)
	if err != nil {
		return manifest.Draft{}, err
	}
	// Nested arguments are described less deeply until the manifest fits.
	for depth := 3; ; depth-- {
		c := conversion{doc: doc, agent: agent, depth: depth}
		out, err := c.run(only)
		if err != nil || len(out.Manifest) <= strictyaml.MaxBytes/2 || depth == 0 {
			return out, err
		}
	}
}

func load(path string) (*openapi3.T, error) {
	const hint = "Give the path of an OpenAPI 3.0 or 3.1 description, as JSON or YAML."
	abs, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	loader := openapi3.NewLoader()
	loader.IsExternalRefsAllowed = true
	loader.ReadFromURIFunc = func(_ *openapi3.Loader, at *url.URL) ([]byte, error) { return readBeside(filepath.Dir(abs), at) }
	doc, err := loader.LoadFromFile(abs)
	switch {
	case err != nil:
		return nil, fault.New(fault.InvalidManifest, "cannot read %s: %s", path, printable.Line(err.Error(), 500)).WithHint(hint)
	case doc.Extensions["swagger"] != nil:
		return nil, fault.New(fault.InvalidManifest, "%s is Swagger 2.0", path).WithHint("Convert it to OpenAPI 3 first, as swagger2openapi does.")
	case !strings.HasPrefix(doc.OpenAPI, "3.") || doc.Paths == nil:
		return nil, fault.New(fault.InvalidManifest, "%s is not an OpenAPI 3 description with paths", path).WithHint(hint)
	}
	return doc, nil
}

// readBeside reads the description, or a file that it refers to under its own directory.
func readBeside(dir string, at *url.URL) ([]byte, error) {
	name, err := filepath.Rel(dir, filepath.FromSlash(at.Path))
	if err != nil || at.Host != "" || !filepath.IsLocal(name) {
		return nil, fmt.Errorf("it refers to %s, and only files beside it are read; bundle it into one file first", at)
	}
	file, err := os.Open(filepath.Join(dir, name))
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	content, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(unicode.UTF8.NewDecoder())), maxDescription+1))
	if len(content) > maxDescription {
		return nil, fmt.Errorf("it is over %d MiB", maxDescription>>20)
	}
	return content, err
}

// conversion is one attempt at a manifest.
type conversion struct {
	manifest.Draft
	doc   *openapi3.T
	agent string
	// depth is how many levels of an argument's own members are described.
	depth int
	tools []*tool
}

func (c *conversion) run(only []string) (manifest.Draft, error) {
	c.Drills = map[string]string{}
	c.readOperations()
	if err := c.choose(only); err != nil {
		return manifest.Draft{}, err
	}
	for _, t := range c.tools {
		if t.offered && t.writes() {
			c.proposeReverse(t)
		}
	}
	if err := c.write(); err != nil {
		return manifest.Draft{}, err
	}
	return c.Draft, nil
}

func (c *conversion) readOperations() {
	taken := map[string]bool{}
	paths := c.doc.Paths.Map()
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		for _, method := range []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"} {
			if op := paths[path].Operations()[method]; op != nil {
				t := &tool{name: freeName(cmp.Or(op.OperationID, strings.ToLower(method)+path), taken), method: method, path: path, op: op}
				t.unusable = t.readArguments(paths[path].Parameters)
				c.tools = append(c.tools, t)
			}
		}
	}
}

// choose marks the tools to offer, and says why each of the others that was wanted is not.
func (c *conversion) choose(only []string) error {
	var names []string
	for _, t := range c.tools {
		names = append(names, t.name, t.op.OperationID)
	}
	for _, name := range only {
		if !slices.Contains(names, name) {
			nearest, _ := fault.Nearest(name, names)
			return fault.New(fault.NotFound, "the description has no operation %.80q", name).WithHint("Give operationIds, such as %s.", nearest)
		}
	}
	for _, t := range c.tools {
		if len(only) > 0 && !slices.Contains(only, t.name) && !slices.Contains(only, t.op.OperationID) {
			continue
		}
		why := t.unusable
		if why == "" && c.Tools == maxOffered {
			why = fmt.Sprintf("a model takes %d tools, so choose with --only", maxOffered)
		}
		if why != "" {
			c.Skipped = append(c.Skipped, fmt.Sprintf("%s (%s %s): %s", t.name, t.method, t.path, why))
			continue
		}
		t.offered = true
		c.Tools++
	}
	if c.Tools == 0 {
		return fault.New(fault.InvalidManifest, "no operation can be converted").WithHint("%s", printable.Line(strings.Join(c.Skipped, "; "), 500))
	}
	return nil
}

var notInName = regexp.MustCompile(`[^a-zA-Z0-9_-]+`)

// freeName returns a name that every model and template takes, and that is not taken yet.
func freeName(wanted string, taken map[string]bool) string {
	const longest = 60
	base := cmp.Or(strings.Trim(notInName.ReplaceAllString(wanted, "_"), "_"), "value")
	base = base[:min(len(base), longest)]
	name := base
	for n := 2; taken[name]; n++ {
		name = fmt.Sprint(base, "_", n)
	}
	taken[name] = true
	return name
}
