package manifest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest/template"
	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/record"
)

// This file checks the calls that a manifest makes on a tool's behalf, which no model sees and
// which are first tried when they are needed most.

// signature is what a tool's schema and its declared request say of its arguments.
type signature struct {
	// types holds the JSON types of each argument, or none if any will do.
	types    map[string][]string
	required []string
	// open says that it may take other arguments too.
	open bool
}

func signatureOf(b Binding) signature {
	var schema struct {
		Properties           map[string]json.RawMessage
		Required             []string
		AdditionalProperties json.RawMessage
		PatternProperties    json.RawMessage
		AllOf, AnyOf, OneOf  json.RawMessage
		Ref                  string `json:"$ref"`
	}
	// A schema that cannot be read is refused with its plugin.
	_ = json.Unmarshal(b.Tool.InputSchema, &schema)
	s := signature{types: map[string][]string{}, required: schema.Required}
	for name, property := range schema.Properties {
		kind, _ := template.Lookup(property, "type")
		s.types[name] = strings.FieldsFunc(string(kind), func(r rune) bool { return !unicode.IsLetter(r) })
	}
	closed := string(schema.AdditionalProperties) == "false"
	composed := schema.Ref != "" || len(schema.PatternProperties)+len(schema.AllOf)+len(schema.AnyOf)+len(schema.OneOf) > 0
	s.open = composed || !closed && (len(schema.AdditionalProperties) > 0 || len(s.types) == 0)
	if request := b.Rules.Request; request != nil {
		s.addRequest(*request)
	}
	return s
}

// addRequest takes in the arguments that a request uses. It drops all others, whatever its schema allows.
func (s *signature) addRequest(request Request) {
	whole, _ := record.Encode(request) // It holds only text and JSON.
	s.open = slices.Contains(template.Refs(whole), "args")
	for _, name := range argumentsIn(whole) {
		if _, known := s.types[name]; !known {
			s.types[name] = nil
		}
	}
	path, _, _ := strings.Cut(request.URL, "?")
	s.required = append(s.required, argumentsIn(record.Quote(path))...)
}

// argumentsIn returns the names of the arguments that a template refers to.
func argumentsIn(tmpl json.RawMessage) (names []string) {
	for _, ref := range template.Refs(tmpl) {
		if path, ok := strings.CutPrefix(ref, "args."); ok {
			names = append(names, rootOf(path))
		}
	}
	return names
}

func (s signature) lacks(name string) bool {
	_, known := s.types[name]
	return !known && !s.open
}

func (s signature) suggest(name string) string {
	names := slices.Sorted(maps.Keys(s.types))
	if nearest, likely := fault.Nearest(name, names); likely {
		return fmt.Sprintf("Did you mean %q?", nearest)
	}
	return "It takes: " + printable.Line(cmp.Or(strings.Join(names, ", "), "none"), 200) + "."
}

// refuses reports a value that is written out, and is of another type than its argument.
func (s signature) refuses(name string, value json.RawMessage) bool {
	if len(s.types[name]) == 0 || len(template.Refs(value)) > 0 {
		return false
	}
	kind := cmp.Or(map[byte]string{'"': "string", '{': "object", '[': "array", 't': "boolean", 'f': "boolean", 'n': "null"}[value[0]], "number")
	return !slices.Contains(s.types[name], kind) && (kind != "number" || !slices.Contains(s.types[name], "integer"))
}

// Bindings returns all the deployment's tools, hidden ones too.
func (d *Deployment) Bindings() (all []Binding) {
	for _, tool := range d.tools() {
		binding, _ := d.Find(tool.Name)
		all = append(all, binding)
	}
	return all
}

// CheckCalls returns an error for each before and compensate that does not fit the tool which it
// names, or that refers to an argument which its own tool cannot have.
func (d *Deployment) CheckCalls() (errs []error) {
	for _, b := range d.Bindings() {
		errs = append(errs, d.checkCall(b, "before", b.Rules.Before)...)
		errs = append(errs, d.checkCall(b, "compensate", b.Rules.Compensate)...)
	}
	return errs
}

func (d *Deployment) checkCall(owner Binding, key string, call *OtherCall) (errs []error) {
	if call == nil {
		return nil
	}
	fail := func(hint, format string, args ...any) {
		errs = append(errs, fault.New(fault.InvalidManifest, "the %s of %s %s", key, owner.Tool.Name, fmt.Sprintf(format, args...)).WithHint("%s", hint))
	}
	target, _ := d.Find(call.Tool)
	own := signatureOf(owner)
	takes := signatureOf(target)
	var given map[string]json.RawMessage
	_ = json.Unmarshal(call.Args, &given) // It was read as a mapping, or is absent.
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if takes.lacks(name) {
			fail(takes.suggest(name), "gives %s the argument %q, which it does not take", call.Tool, name)
		} else if takes.refuses(name, given[name]) {
			fail("It must be of the type "+strings.Join(takes.types[name], " or ")+".", "gives %s the value %.60s for %s", call.Tool, given[name], name)
		}
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(takes.required))) {
		if given[name] == nil {
			fail("Add it under args.", "does not give %s the argument %q, which it needs", call.Tool, name)
		}
	}
	for _, name := range argumentsIn(call.Args) {
		if own.lacks(name) {
			fail(own.suggest(name), "refers to {{args.%s}}, which %s does not take", name, owner.Tool.Name)
		}
	}
	return errs
}

// Unguarded returns the tools on offer that can change the world, and for which the manifest has
// no reverse, hold or approval.
func (d *Deployment) Unguarded() (names []string) {
	for _, b := range d.Bindings() {
		guarded := b.Rules.Compensate != nil || b.Rules.Hold > 0 || b.Rules.Approval != nil
		if !b.Tool.Hidden && !guarded && b.HasEffects() {
			names = append(names, b.Tool.Name)
		}
	}
	return names
}
