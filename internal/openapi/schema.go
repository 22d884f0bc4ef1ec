package openapi

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/unstitch-dev/unstitch/internal/printable"
)

// flatten returns a schema with the members of all that it is composed of. A choice between
// objects becomes one object, which requires nothing that only some of them do.
func flatten(ref *openapi3.SchemaRef) *openapi3.Schema {
	return flattenWithin(ref, map[*openapi3.Schema]bool{})
}

func flattenWithin(ref *openapi3.SchemaRef, seen map[*openapi3.Schema]bool) *openapi3.Schema {
	if ref == nil || ref.Value == nil || seen[ref.Value] {
		return &openapi3.Schema{}
	}
	seen[ref.Value] = true
	flat := *ref.Value
	flat.Properties = openapi3.Schemas{}
	maps.Copy(flat.Properties, ref.Value.Properties)
	for _, part := range flat.AllOf {
		own := flattenWithin(part, seen)
		maps.Copy(flat.Properties, own.Properties)
		flat.Required = slices.Concat(flat.Required, own.Required)
		flat.Type = cmp.Or(flat.Type, own.Type)
		flat.Items = cmp.Or(flat.Items, own.Items)
		flat.Description = cmp.Or(flat.Description, own.Description)
		flat.ReadOnly = flat.ReadOnly || own.ReadOnly
	}
	for _, choice := range slices.Concat(flat.OneOf, flat.AnyOf) {
		for name, member := range flattenWithin(choice, seen).Properties {
			if earlier := flat.Properties[name]; earlier != nil && earlier.Value != member.Value && ref.Value.Properties[name] == nil {
				// The choices disagree on it, so anything will do.
				member = openapi3.NewSchemaRef("", &openapi3.Schema{})
			}
			flat.Properties[name] = cmp.Or(ref.Value.Properties[name], member)
		}
	}
	return &flat
}

// describe returns as much of a schema as a model needs, down to a depth.
func describe(schema *openapi3.Schema, description string, depth int) (out mapping) {
	const longestEnum = 50
	types := slices.Clone(schema.Type.Slice())
	if schema.Nullable && len(types) == 1 {
		types = append(types, "null")
	}
	if len(types) == 1 {
		out.set("type", types[0])
	} else if len(types) > 1 {
		out.set("type", types)
	}
	out.set("description", brief(cmp.Or(description, schema.Description)))
	if n := len(schema.Enum); n > 0 && n <= longestEnum && !schema.Nullable {
		out.set("enum", schema.Enum)
	}
	if slices.Contains(types, "array") {
		items := mapping{}
		if depth > 0 {
			items = describe(flatten(schema.Items), "", depth-1)
		}
		out = append(out, entry{key: "items", value: items})
	}
	if depth == 0 {
		return out
	}
	var properties mapping
	var required []string
	for _, name := range slices.Sorted(maps.Keys(schema.Properties)) {
		if member := flatten(schema.Properties[name]); !member.ReadOnly {
			properties = append(properties, entry{key: name, value: describe(member, "", depth-1)})
			if slices.Contains(schema.Required, name) {
				required = append(required, name)
			}
		}
	}
	out.set("properties", properties)
	out.set("required", required)
	return out
}

func (t *tool) inputSchema(depth int) (schema mapping) {
	var properties mapping
	var required []string
	for _, a := range t.arguments {
		properties = append(properties, entry{key: a.name, value: describe(a.schema, a.description, depth)})
		if a.required {
			required = append(required, a.name)
		}
	}
	schema.set("type", "object")
	schema.set("properties", properties)
	schema.set("required", required)
	// A misspelt argument would otherwise be dropped from the request.
	schema.set("additionalProperties", false)
	return schema
}

func brief(text string) string { return printable.Line(text, 200) }

// example returns arguments for a drill, whose values a person has to replace.
func (t *tool) example() string {
	args := map[string]any{}
	changes := false
	for _, a := range t.arguments {
		if a.required || a.in == inBody && !changes {
			args[a.name] = exampleOf(a)
			changes = changes || a.in == inBody
		}
	}
	text, _ := json.Marshal(args) // The values came from JSON.
	return string(text)
}

func exampleOf(a argument) any {
	if len(a.schema.Enum) > 0 {
		return a.schema.Enum[0]
	}
	examples := map[string]any{"integer": 1, "number": 1, "boolean": true, "array": []any{}, "object": map[string]any{}}
	for _, kind := range a.schema.Type.Slice() {
		if example, ok := examples[kind]; ok {
			return example
		}
	}
	return "test"
}
