package plugins

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/guest"
)

const (
	// anyObject is the schema of a tool that gives none.
	anyObject        = `{"type":"object"}`
	schemaURL        = "unstitch:///input_schema"
	maxCachedSchemas = 4096
	maxProblems      = 5
	// maxNumber and maxExponent bound numbers, which the validator turns into
	// exact fractions: 1e999999 is short to write and slow to expand.
	maxNumber   = 1000
	maxExponent = 3
)

// CheckArgs checks a tool's arguments: one JSON object, within the limits on size
// and nesting, that fits the tool's schema. The error tells a model what to change.
func (r *Runtime) CheckArgs(tool guest.Tool, args []byte) error {
	if len(args) > maxInput {
		return fault.New(fault.TooLarge, "the arguments of %s are larger than the limit of %s", tool.Name, formatSize(maxInput))
	}
	if nestedTooDeep(args) {
		return fault.New(fault.TooLarge, "the arguments of %s are nested deeper than the limit of %d levels", tool.Name, maxNesting)
	}
	value, err := decodeJSON(args)
	if err != nil {
		return fault.New(fault.InvalidJSON, "the arguments of %s are not valid JSON: %v", tool.Name, err)
	}
	if _, ok := value.(map[string]any); !ok {
		return fault.New(fault.InvalidField, "the arguments of %s must be a JSON object", tool.Name)
	}
	if len(tool.InputSchema) == 0 {
		return nil
	}
	schema, err := r.schemas.get(tool.InputSchema)
	if err != nil {
		return fault.New(fault.InvalidPlugin, "the input schema of %s is not usable: %v", tool.Name, err)
	}
	if err := schema.validate(value); err != nil {
		return fault.New(fault.InvalidField, "the arguments of %s do not fit its schema: %s", tool.Name, problems(err))
	}
	return nil
}

// decodeJSON refuses text that two parsers could read differently: with a
// repeated key, the host would check one value and the guest might use the other.
func decodeJSON(text []byte) (any, error) {
	if !utf8.Valid(text) {
		return nil, errors.New("the text is not UTF-8")
	}
	if !json.Valid(text) {
		return nil, json.Unmarshal(text, new(json.RawMessage))
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decodeValue(decoder)
}

func decodeValue(decoder *json.Decoder) (any, error) {
	token, err := decoder.Token()
	if err != nil {
		return nil, err
	}
	switch token {
	case json.Delim('{'):
		return decodeObject(decoder)
	case json.Delim('['):
		items := []any{}
		for decoder.More() {
			item, err := decodeValue(decoder)
			if err != nil {
				return nil, err
			}
			items = append(items, item)
		}
		_, err := decoder.Token()
		return items, err
	}
	if number, ok := token.(json.Number); ok {
		_, exponent, _ := strings.Cut(strings.ToLower(string(number)), "e")
		if len(number) > maxNumber || len(strings.TrimLeft(exponent, "+-0")) > maxExponent {
			return nil, fmt.Errorf("the number %.40s is out of range", number)
		}
	}
	return token, nil
}

func decodeObject(decoder *json.Decoder) (any, error) {
	object := map[string]any{}
	for decoder.More() {
		token, err := decoder.Token()
		if err != nil {
			return nil, err
		}
		key, _ := token.(string)
		if _, repeated := object[key]; repeated {
			return nil, fmt.Errorf("the key %.80q appears twice", key)
		}
		if object[key], err = decodeValue(decoder); err != nil {
			return nil, err
		}
	}
	_, err := decoder.Token()
	return object, err
}

// problems lists the innermost causes of a validation error on one line.
func problems(err error) string {
	root, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return firstLine(err.Error())
	}
	leaves := innermost(root)
	// The validator walks maps, and a retried step must give the same text.
	slices.SortStableFunc(leaves, func(a, b *jsonschema.ValidationError) int {
		return slices.Compare(a.InstanceLocation, b.InstanceLocation)
	})
	var lines []string
	for _, leaf := range leaves[:min(len(leaves), maxProblems)] {
		line := fmt.Sprintf("%.300s", leaf.BasicOutput().Error)
		if len(leaf.InstanceLocation) > 0 {
			line = fmt.Sprintf("%.100s: %s", strings.Join(leaf.InstanceLocation, "."), line)
		}
		lines = append(lines, line)
	}
	if more := len(leaves) - maxProblems; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(lines, "; ")
}

func innermost(err *jsonschema.ValidationError) []*jsonschema.ValidationError {
	if len(err.Causes) == 0 {
		return []*jsonschema.ValidationError{err}
	}
	var leaves []*jsonschema.ValidationError
	for _, cause := range err.Causes {
		leaves = append(leaves, innermost(cause)...)
	}
	return leaves
}

// schemaCache holds compiled schemas by their text.
type schemaCache struct {
	mu      sync.Mutex
	schemas map[string]*compiledSchema
}

func (c *schemaCache) get(text json.RawMessage) (*compiledSchema, error) {
	c.mu.Lock()
	schema, ok := c.schemas[string(text)]
	c.mu.Unlock()
	if ok {
		return schema, nil
	}
	schema, err := compileSchema(text)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.schemas == nil || len(c.schemas) >= maxCachedSchemas {
		c.schemas = map[string]*compiledSchema{}
	}
	c.schemas[string(text)] = schema
	return schema, nil
}

func compileSchema(text json.RawMessage) (*compiledSchema, error) {
	if len(text) > maxSchema {
		return nil, fmt.Errorf("it is larger than the limit of %s", formatSize(maxSchema))
	}
	if nestedTooDeep(text) {
		return nil, fmt.Errorf("it is nested deeper than the limit of %d levels", maxNesting)
	}
	document, err := decodeJSON(text)
	if err != nil {
		return nil, err
	}
	object, ok := document.(map[string]any)
	if kind, typed := object["type"]; !ok || typed && kind != "object" {
		return nil, errors.New(`it must describe an object, as in {"type": "object"}`)
	}
	compiled := &compiledSchema{}
	compiler := jsonschema.NewCompiler()
	compiler.UseRegexpEngine(compiled.compilePattern)
	// The default loader reads files. One with no schemes reads nothing.
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	if err := compiler.AddResource(schemaURL, document); err != nil {
		return nil, err
	}
	compiled.schema, err = compiler.Compile(schemaURL)
	if remote, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return nil, fmt.Errorf("it refers to %.200q, but a $ref must stay inside the schema", remote.URL)
	}
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		return nil, errors.New(problems(invalid.Err))
	}
	return compiled, err
}
