package api

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/unstitch-dev/unstitch/internal/wire"
)

var update = flag.Bool("update", false, "write openapi.json from the route table")

type object = map[string]any

// describer turns the route table into OpenAPI.
type describer struct{ schemas object }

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
	if d.schemas[name] == nil {
		d.schemas[name] = "being described"
		d.schemas[name] = d.members(t)
	}
	return object{"$ref": "#/components/schemas/" + name}
}

func (d describer) members(t reflect.Type) object {
	properties, required := object{}, []string{}
	for _, f := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		notOverHTTP := t == reflect.TypeFor[wire.Request]() && slices.Contains([]string{"ticket", "effects", "note"}, name)
		if name == "" || name == "-" || notOverHTTP {
			continue
		}
		if properties[name] = d.schema(f.Type); options == "" {
			if required = append(required, name); f.Type.Kind() == reflect.Pointer {
				properties[name] = object{"oneOf": []any{properties[name], object{"type": "null"}}}
			}
		}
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
	types := map[kind]any{text: "", number: 0, boolean: false, instant: time.Time{}}
	for _, name := range slices.Sorted(maps.Keys(rt.query)) {
		parameters = append(parameters, object{"name": name, "in": "query", "schema": d.schema(reflect.TypeOf(types[rt.query[name]]))})
	}
	responses := object{"default": object{"description": "An error", "content": d.content(errorReply{})}}
	for status, values := range rt.replies {
		responses[strconv.Itoa(status)] = object{"description": http.StatusText(status), "content": d.content(values...)}
	}
	op := object{"summary": rt.summary, "parameters": parameters, "responses": responses}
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
	d, paths := describer{object{}}, object{}
	for _, rt := range routes {
		if paths[rt.path] == nil {
			paths[rt.path] = object{}
		}
		paths[rt.path].(object)[strings.ToLower(rt.method)] = d.operation(rt)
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
	if *update {
		if err := os.WriteFile("openapi.json", want, 0o644); err != nil {
			t.Fatal(err)
		}
	} else if !bytes.Equal(description, want) {
		t.Error("openapi.json is stale. Write it again with: go test ./internal/api -run OpenAPIFollows -update")
	}
}
