package sdk

import (
	"bytes"
	"cmp"
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
)

// schema is the part of JSON Schema that Go's types map to. The zero value
// allows any value.
type schema struct {
	Type        string      `json:"type,omitempty"`
	Description string      `json:"description,omitempty"`
	Enum        []string    `json:"enum,omitempty"`
	Minimum     *int        `json:"minimum,omitempty"`
	Items       *schema     `json:"items,omitempty"`
	Properties  *properties `json:"properties,omitempty"`
	Required    []string    `json:"required,omitempty"`
	// Additional is false or a schema.
	Additional any `json:"additionalProperties,omitempty"`
}

func (s *schema) json() []byte {
	text, _ := encode(s) // It holds only strings, numbers and more of itself.
	return text
}

// properties keeps the order of a struct's fields, which a map would lose.
type properties []property

type property struct {
	name   string
	schema *schema
}

func (p properties) MarshalJSON() ([]byte, error) {
	members := make([][]byte, len(p))
	for i, member := range p {
		name, err := encode(member.name)
		if err != nil {
			return nil, err
		}
		members[i] = slices.Concat(name, []byte(":"), member.schema.json())
	}
	return slices.Concat([]byte("{"), bytes.Join(members, []byte(",")), []byte("}")), nil
}

// schemaOf describes what encoding/json decodes into t. A type inside itself
// allows any value at that point.
func schemaOf(t reflect.Type, within []reflect.Type) *schema {
	switch pointer := reflect.PointerTo(t); {
	case t == reflect.TypeFor[json.Number]():
		return &schema{Type: "number"}
	case pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return &schema{Type: "string"}
	case pointer.Implements(reflect.TypeFor[json.Unmarshaler]()), slices.Contains(within, t):
		return &schema{}
	}
	within = append(within, t)
	switch t.Kind() {
	case reflect.Pointer:
		return schemaOf(t.Elem(), within)
	case reflect.Bool:
		return &schema{Type: "boolean"}
	case reflect.String:
		return &schema{Type: "string"}
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		return &schema{Type: "integer"}
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		return &schema{Type: "integer", Minimum: new(int)}
	case reflect.Float32, reflect.Float64:
		return &schema{Type: "number"}
	case reflect.Slice, reflect.Array:
		if t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8 {
			return &schema{Type: "string", Description: "Base64."}
		}
		return &schema{Type: "array", Items: schemaOf(t.Elem(), within)}
	case reflect.Map:
		return &schema{Type: "object", Additional: schemaOf(t.Elem(), within)}
	case reflect.Struct:
		// encoding/json ignores case. Were other keys allowed, the host could check
		// "amount" for approval and the tool then use "Amount".
		object := &schema{Type: "object", Properties: &properties{}, Additional: false}
		object.addFields(t, within)
		return object
	default:
		return &schema{}
	}
}

// addFields adds a struct's own fields, and then those of the structs that it
// embeds, which yield to them.
func (s *schema) addFields(t reflect.Type, within []reflect.Type) {
	var embedded []reflect.Type
	for i := range t.NumField() {
		field := t.Field(i)
		tag := field.Tag.Get("json")
		name, options, _ := strings.Cut(tag, ",")
		inner := field.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		switch {
		case tag == "-":
		case field.Anonymous && name == "" && inner.Kind() == reflect.Struct:
			embedded = append(embedded, inner)
		case field.IsExported():
			s.addField(cmp.Or(name, field.Name), strings.Split(options, ","), field, within)
		}
	}
	for _, inner := range embedded {
		if !slices.Contains(within, inner) {
			s.addFields(inner, append(within, inner))
		}
	}
}

func (s *schema) addField(name string, options []string, field reflect.StructField, within []reflect.Type) {
	if slices.ContainsFunc(*s.Properties, func(p property) bool { return p.name == name }) {
		return
	}
	member := schemaOf(field.Type, within)
	if slices.Contains(options, "string") {
		member = &schema{Type: "string"}
	}
	member.Description = cmp.Or(field.Tag.Get("description"), member.Description)
	if values := field.Tag.Get("enum"); values != "" {
		cmp.Or(member.Items, member).Enum = strings.Split(values, ",")
	}
	*s.Properties = append(*s.Properties, property{name, member})
	optional := slices.Contains(options, "omitempty") || slices.Contains(options, "omitzero")
	if !optional && field.Type.Kind() != reflect.Pointer {
		s.Required = append(s.Required, name)
	}
}
