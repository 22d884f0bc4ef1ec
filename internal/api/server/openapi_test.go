package server

import (
	"bytes"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/unstitch-dev/unstitch/internal/api"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/testing/manual"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/internal/wire"
)

type object = map[string]any

// describer turns the route table into OpenAPI.
type describer struct {
	types   map[string]reflect.Type
	t       *testing.T
	schemas object
	// comments holds the doc comments of fields by package, and then by "Type.Field".
	comments map[string]map[string]string
}

var enums = map[string][]string{
	"Request.Mode":      rewind.Modes,
	"Request.Conflicts": {"refuse", "keep", "overwrite"},
	"Request.Threads":   {wire.AllThreads},
	"Run.Status":        {"running", "completed", "failed"},
	"Effect.Status":     record.Statuses,
	"Effect.Outcome":    {record.Pending, record.Done, record.Refused, record.InDoubt, record.Held, record.Cancelled},
	"Entry.Type":        record.TypeNames,
	"Message.Role":      {"user", "assistant", "system"},
	"Status.State":      {record.Created, record.Starting, record.Running, record.Suspended, record.Stopping, record.Stopped, record.Failed},
}

// describe returns the comment that speaks of a field, with JSON's names in place of Go's.
func (d describer) describe(t reflect.Type, f reflect.StructField) string {
	if len(f.Index) > 1 {
		t = t.FieldByIndex(f.Index[:len(f.Index)-1]).Type
	}
	if d.comments[t.PkgPath()] == nil {
		d.comments[t.PkgPath()] = d.readComments(filepath.Join("../../..", strings.TrimPrefix(t.PkgPath(), "github.com/unstitch-dev/unstitch/")))
	}
	return regexp.MustCompile(`\b[A-Z]\w+`).ReplaceAllStringFunc(d.comments[t.PkgPath()][t.Name()+"."+f.Name], func(word string) string {
		if named, ok := t.FieldByName(word); ok {
			name, _, _ := strings.Cut(named.Tag.Get("json"), ",")
			return "`" + name + "`"
		}
		return word
	})
}

func (d describer) readComments(dir string) map[string]string {
	comments := map[string]string{}
	files, _ := filepath.Glob(filepath.Join(dir, "*.go"))
	for _, path := range files {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		if err != nil {
			d.t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			spec, ok := node.(*ast.TypeSpec)
			if !ok {
				continue
			}
			if fields, ok := spec.Type.(*ast.StructType); ok {
				addComments(comments, spec.Name.Name, fields)
			}
		}
	}
	return comments
}

// addComments gives a field the comment above it, or an earlier one that names it.
func addComments(comments map[string]string, typeName string, fields *ast.StructType) {
	var text string
	for _, field := range fields.Fields.List {
		if field.Doc != nil {
			text = strings.Join(strings.Fields(field.Doc.Text()), " ")
		}
		for _, name := range field.Names {
			if field.Doc != nil || regexp.MustCompile(`\b`+name.Name+`\b`).MatchString(text) {
				comments[typeName+"."+name.Name] = text
			}
		}
	}
}

// operationID names a route by its method and the fixed words of its path, as in
// postThreadEffectRelease.
func operationID(method, path string) string {
	rest, versioned := strings.CutPrefix(path, api.Prefix)
	rest = strings.NewReplacer("/processes/{name}/threads/{key}", "/thread", "/processes/{name}", "/process", "s/{id}", "", "/{id}", "", "/{n}", "/one", ".", "/").Replace(rest)
	id := strings.ToLower(method)
	if !versioned {
		id += "Root"
	}
	for word := range strings.FieldsFuncSeq(rest, func(r rune) bool { return r == '/' }) {
		id += strings.ToUpper(word[:1]) + word[1:]
	}
	return id
}

func (d describer) schema(t reflect.Type) object {
	switch {
	case t == reflect.TypeFor[json.RawMessage]():
		return object{}
	case t == reflect.TypeFor[time.Time]():
		return object{"type": "string", "format": "date-time"}
	}
	switch t.Kind() {
	case reflect.String:
		return object{"type": "string"}
	case reflect.Bool:
		return object{"type": "boolean"}
	case reflect.Float64:
		return object{"type": "number"}
	case reflect.Int, reflect.Int64:
		return object{"type": "integer"}
	case reflect.Array:
		return object{"type": "string", "format": "uuid"}
	case reflect.Pointer:
		return d.schema(t.Elem())
	case reflect.Slice:
		return object{"type": "array", "items": d.schema(t.Elem())}
	case reflect.Map:
		return object{"type": "object", "additionalProperties": d.schema(t.Elem())}
	}
	if t.Name() == "" {
		return d.members(t)
	}
	name := string(unicode.ToUpper(rune(t.Name()[0]))) + t.Name()[1:]
	switch first := d.types[name]; {
	case first == nil:
		d.types[name] = t
		d.schemas[name] = d.members(t)
	case !first.ConvertibleTo(t):
		d.t.Errorf("%v and %v differ, and would both be described as %s", first, t, name)
	}
	return object{"$ref": "#/components/schemas/" + name}
}

func (d describer) members(t reflect.Type) object {
	properties, required := object{}, []string{}
	for _, f := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		notOverHTTP := t == reflect.TypeFor[wire.Request]() && slices.Contains([]string{"ticket", "effects", "tool"}, name)
		if name == "" || name == "-" || notOverHTTP {
			continue
		}
		property := d.schema(f.Type)
		if strings.HasSuffix(options, ",string") {
			property = object{"type": "string"}
		}
		if options == "" {
			required = append(required, name)
		}
		if options == "" && f.Type.Kind() == reflect.Pointer {
			property = object{"oneOf": []any{property, object{"type": "null"}}}
		}
		if values := enums[t.Name()+"."+f.Name]; values != nil {
			property["enum"] = values
		}
		if text := d.describe(t, f); text != "" {
			property["description"] = text
		}
		properties[name] = property
	}
	return object{"type": "object", "properties": properties, "required": required, "additionalProperties": false}
}

func (d describer) content(values ...any) object {
	content := object{}
	var schemas []any
	for _, value := range values {
		if m, ok := value.(media); ok {
			content[string(m)] = object{}
		} else {
			schemas = append(schemas, d.schema(reflect.TypeOf(value)))
		}
	}
	if len(schemas) == 1 {
		content["application/json"] = object{"schema": schemas[0]}
	} else if len(schemas) > 1 {
		content["application/json"] = object{"schema": object{"oneOf": schemas}}
	}
	return content
}

func (d describer) operation(rt route) object {
	parameters := []object{}
	for _, m := range regexp.MustCompile(`\{(\w+)}`).FindAllStringSubmatch(rt.path, -1) {
		parameters = append(parameters, object{"name": m[1], "in": "path", "required": true, "schema": object{"type": "string"}})
	}
	types := map[kind]any{text: "", texts: []string{}, number: 0, boolean: false, instant: time.Time{}}
	for _, name := range slices.Sorted(maps.Keys(rt.query)) {
		parameters = append(parameters, object{"name": name, "in": "query", "schema": d.schema(reflect.TypeOf(types[rt.query[name]]))})
	}
	responses := object{"default": object{"description": "An error", "content": d.content(api.ErrorReply{})}}
	for status, values := range rt.replies {
		responses[strconv.Itoa(status)] = object{"description": http.StatusText(status), "content": d.content(values...)}
	}
	op := object{"operationId": operationID(rt.method, rt.path), "summary": rt.summary, "parameters": parameters, "responses": responses}
	if rt.body != nil {
		op["requestBody"] = object{"content": d.content(rt.body)}
	}
	if rt.public {
		op["security"] = []any{}
	}
	return op
}

// rows writes a member to a line, which keeps a change to the file readable.
func rows(t *testing.T, members object) string {
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(members)) {
		value, err := json.Marshal(members[name])
		if err != nil {
			t.Fatal(err)
		}
		lines = append(lines, fmt.Sprintf("    %q: %s", name, value))
	}
	return strings.Join(lines, ",\n")
}

func TestOpenAPIFollowsTheRouteTable(t *testing.T) {
	d, paths := describer{map[string]reflect.Type{}, t, object{}, map[string]map[string]string{}}, object{}
	ids := map[string]bool{}
	for _, rt := range routes {
		for _, rt.path = range rt.paths() {
			if paths[rt.path] == nil {
				paths[rt.path] = object{}
			}
			paths[rt.path].(object)[strings.ToLower(rt.method)] = d.operation(rt)
			id := operationID(rt.method, rt.path)
			if ids[id] {
				t.Errorf("two routes have the id %s", id)
			}
			ids[id] = true
		}
	}
	want := fmt.Appendf(nil, `{
  "openapi": "3.1.0",
  "info": {"title": "Unstitch", "version": "1"},
  "security": [{"token": []}],
  "paths": {
%s
  },
  "components": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}, "schemas": {
%s
  }}
}
`, rows(t, paths), rows(t, d.schemas))
	if *manual.Update {
		if err := os.WriteFile("openapi.json", want, 0o644); err != nil {
			t.Fatal(err)
		}
	} else if !bytes.Equal(description, want) {
		t.Error("openapi.json is stale. Write it again with: go test ./internal/api/server -run OpenAPIFollows -update")
	}
}
