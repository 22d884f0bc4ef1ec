package model

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// object is a JSON object whose members are kept as they were written.
type object = map[string]json.RawMessage

// objectOf returns an empty object for any other value.
func objectOf(value json.RawMessage) object {
	var members object
	if json.Unmarshal(value, &members) != nil || members == nil {
		return object{}
	}
	return members
}

func listOf(value json.RawMessage) []json.RawMessage {
	var list []json.RawMessage
	if json.Unmarshal(value, &list) != nil {
		return nil
	}
	return list
}

// The keywords under which a schema holds others: one, a list, or several by name.
var (
	oneSchemaKeywords   = []string{"items", "additionalProperties", "not", "if", "then", "else", "contains"}
	schemaListKeywords  = []string{"allOf", "anyOf", "oneOf", "prefixItems"}
	namedSchemaKeywords = []string{"properties", "patternProperties", "$defs", "definitions"}
)

// offeredSchema returns a tool's schema as providers want it: an object with properties, with no
// alternatives at the top, and with items for each array. The host still checks arguments
// against the schema as it was written.
func offeredSchema(schema json.RawMessage) object {
	offered := objectOf(withItems(schema))
	// The model must still learn of the arguments that only a reference or an alternative names.
	var parts []json.RawMessage
	if offered["$ref"] != nil {
		parts = append(parts, encode(object{"$ref": offered["$ref"]}))
	}
	parts = slices.Concat(parts, listOf(offered["allOf"]), listOf(offered["anyOf"]), listOf(offered["oneOf"]))
	for _, part := range parts {
		addProperties(offered, resolve(offered, objectOf(part)))
	}
	for _, keyword := range []string{"$ref", "allOf", "anyOf", "oneOf", "not", "enum"} {
		delete(offered, keyword)
	}
	if isNull(offered["properties"]) {
		offered["properties"] = json.RawMessage("{}")
	}
	if isNull(offered["required"]) {
		delete(offered, "required")
	}
	offered["type"] = encode("object")
	return offered
}

// resolve returns the definition that a schema refers to, or else the schema.
func resolve(root, schema object) object {
	path, local := strings.CutPrefix(stringOf(schema["$ref"]), "#/")
	if !local {
		return schema
	}
	for name := range strings.SplitSeq(path, "/") {
		root = objectOf(root[name])
	}
	return root
}

// addProperties gives a schema those of a part's properties that it lacks. One that several
// parts define differently can be any of them.
func addProperties(schema, part object) {
	added := objectOf(part["properties"])
	if len(added) == 0 {
		return
	}
	properties := objectOf(schema["properties"])
	for name, definition := range added {
		if earlier, has := properties[name]; has && canonical(string(earlier)) != canonical(string(definition)) {
			definition = encode(object{"anyOf": encode([]json.RawMessage{earlier, definition})})
		}
		properties[name] = definition
	}
	schema["properties"] = encode(properties)
}

// withItems gives each array in a schema one schema for its items. What needs no change keeps
// its order, which is the order in which a model writes the arguments.
func withItems(schema json.RawMessage) json.RawMessage {
	if !bytes.Contains(schema, []byte(`"array"`)) {
		return schema
	}
	return editObject(schema, func(members object) {
		if tuple := listOf(members["items"]); len(tuple) > 0 {
			members["items"] = encode(object{"anyOf": members["items"]})
		}
		if bytes.Contains(members["type"], []byte(`"array"`)) && !bytes.HasPrefix(members["items"], []byte("{")) {
			members["items"] = json.RawMessage("{}")
		}
		for keyword, value := range members {
			switch {
			case slices.Contains(oneSchemaKeywords, keyword):
				members[keyword] = withItems(value)
			case slices.Contains(schemaListKeywords, keyword):
				members[keyword] = listWithItems(value)
			case slices.Contains(namedSchemaKeywords, keyword):
				members[keyword] = editObject(value, func(named object) {
					for name, inner := range named {
						named[name] = withItems(inner)
					}
				})
			}
		}
	})
}

func listWithItems(schemas json.RawMessage) json.RawMessage {
	list := listOf(schemas)
	for i, schema := range list {
		list[i] = withItems(schema)
		if !sameJSON(schema, list[i]) {
			schemas = encode(list)
		}
	}
	return schemas
}

// editObject returns a value as it was written, unless edit changes a member.
func editObject(value json.RawMessage, edit func(object)) json.RawMessage {
	members := objectOf(value)
	before := maps.Clone(members)
	edit(members)
	if maps.EqualFunc(before, members, sameJSON) {
		return value
	}
	return encode(members)
}

func sameJSON(a, b json.RawMessage) bool { return bytes.Equal(a, b) }
