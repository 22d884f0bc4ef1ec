// Package sdk is for writing Unstitch plugins in Go. It imports only the
// standard library.
//
// A tool is a typed function and an export of the same name:
//
//	type greetArgs struct {
//		Name string `json:"name" description:"Who to greet."`
//	}
//
//	var greet = sdk.NewTool("greet", "Greets someone.", func(args greetArgs) (string, error) {
//		return "Hello, " + args.Name, nil
//	})
//
//	//go:wasmexport greet
//	func RunGreet() int32 { return greet.Run() }
//
//	func main() {}
//
// Build it with:
//
//	GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared -o greet.wasm
//
// Each call gets a fresh instance, so package variables do not last; use
// [SetVar] or [SetState]. A host call that the plugin has no grant for does not
// return: it ends the call with an error. Files are reached through package os.
//
// On any other platform the host calls go to a [Fake], for unit tests.
package sdk

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
)

// Tool is a function that a model can call.
type Tool struct {
	name, description string
	hidden            bool
	args              reflect.Type
	call              func(input []byte) ([]byte, error)
}

// tools is what the describe export lists.
var tools []*Tool

// NewTool declares a tool. Call it from a package variable's initializer.
//
// Args is a struct, and gives the tool's schema. A field is required unless it
// is a pointer or its json tag says omitempty or omitzero. The tag `description`
// explains a field to the model, and `enum` lists a string's values, separated
// by commas.
//
// A Result that is a string or a []byte is the output as it is; any other is
// encoded as JSON. After an error, the host keeps none of the call's writes.
func NewTool[Args, Result any](name, description string, run func(Args) (Result, error)) *Tool {
	tool := &Tool{name: name, description: description, args: reflect.TypeFor[Args]()}
	tool.call = func(input []byte) ([]byte, error) {
		var args Args
		if len(input) > 0 {
			if err := decode(input, &args); err != nil {
				return nil, fmt.Errorf("the arguments of %s are not usable: %w", name, err)
			}
		}
		result, err := run(args)
		if err != nil {
			return nil, err
		}
		switch result := any(result).(type) {
		case string:
			return []byte(result), nil
		case []byte:
			return result, nil
		default:
			return encode(result)
		}
	}
	tools = append(tools, tool)
	return tool
}

// Hide keeps the tool from the model, as suits one that only compensates another.
func (t *Tool) Hide() *Tool {
	t.hidden = true
	return t
}

// Schema returns the JSON Schema of the tool's arguments.
func (t *Tool) Schema() json.RawMessage { return schemaOf(t.args, nil).json() }

// Run serves one call, and returns the status that the tool's export must return.
func (t *Tool) Run() int32 { return finish(t.call(hostInput())) }

func finish(output []byte, err error) int32 {
	if err != nil {
		hostFail(err.Error())
		return 1
	}
	hostOutput(output)
	return 0
}

//go:wasmexport describe
func describe() int32 { //nolint:unused // The host calls it.
	type entry struct {
		Name        string          `json:"name"`
		Description string          `json:"description"`
		InputSchema json.RawMessage `json:"input_schema"`
		Hidden      bool            `json:"hidden,omitempty"`
	}
	entries := make([]entry, len(tools))
	for i, t := range tools {
		entries[i] = entry{t.name, t.description, t.Schema(), t.hidden}
	}
	return finish(encode(map[string][]entry{"tools": entries}))
}

// encode leaves <, > and & as they are: a model reads the result, not a browser.
func encode(value any) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), nil
}

// decode gives untyped numbers as json.Number, since a float64 would round them.
func decode(text []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(into)
}
