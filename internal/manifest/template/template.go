// Package template owns the {{args.a.b}} references of a manifest, and the
// paths into JSON documents that they are made of. A reference may name further
// sources, as in {{metadata.id || payload.id}}. There are no functions, and a value
// is never searched for further references. It imports only fault.
package template

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

const (
	// argsRoot is the one root whose members are optional.
	argsRoot = "args"
	// orNull and orOmit can end a list of sources. They give null, and leave the field out.
	orNull     = "null"
	orOmit     = "omit"
	maxSources = 8
)

var validPath = regexp.MustCompile(`^[^\s.\[\]{}]+(\.[^\s.\[\]{}]+|\[\d+\])*$`)

// Scope holds the documents that a template may refer to, by root name.
type Scope map[string]json.RawMessage

// lookup returns the value of the first source that has one other than null, or else a null
// that one of them gave.
func (s Scope) lookup(ref string) (value json.RawMessage, found bool) {
	paths, ending := sources(ref)
	for _, path := range paths {
		keys := steps(path)
		own, ok := descend(s[keys[0]], keys[1:])
		if ok && string(own) != orNull {
			return own, true
		}
		found = found || ok
	}
	if found || ending == orNull {
		return json.RawMessage(orNull), true
	}
	return nil, false
}

// sources splits a reference into its paths, and the word that says what to do if none has a value.
func sources(ref string) (paths []string, ending string) {
	for path := range strings.SplitSeq(ref, "||") {
		paths = append(paths, strings.TrimSpace(path))
	}
	last := len(paths) - 1
	if last > 0 && (paths[last] == orNull || paths[last] == orOmit) {
		return paths[:last], paths[last]
	}
	return paths, ""
}

func wellFormed(ref string) bool {
	paths, _ := sources(ref)
	return len(paths) <= maxSources && !slices.ContainsFunc(paths, func(path string) bool { return !validPath.MatchString(path) })
}

// Part is a piece of a filled template.
type Part struct {
	Text string
	// Ref is the reference that gave the text, or empty for the template's own.
	Ref string
}

// parse splits a template, leaving the text of its references empty.
func parse(tmpl string) ([]Part, error) {
	var parts []Part
	for rest := tmpl; rest != ""; {
		text, after, found := strings.Cut(rest, "{{")
		// In {{{args.id}}} the outer braces are text.
		for found && strings.HasPrefix(after, "{") {
			text, after = text+"{", after[1:]
		}
		if text != "" {
			parts = append(parts, Part{Text: text})
		}
		if !found {
			break
		}
		ref, after, closed := strings.Cut(after, "}}")
		ref = strings.TrimSpace(ref)
		if !closed || !wellFormed(ref) {
			return nil, fault.New(fault.InvalidField, "the template %q has a malformed reference", tmpl).
				WithHint("Write a reference as {{args.name}} or {{args.items[0].name}}, and up to %d sources as {{metadata.id || payload.id}}.", maxSources)
		}
		parts, rest = append(parts, Part{Ref: ref}), after
	}
	return parts, nil
}

// Check reports a malformed template, or one that refers to a root other than
// those given.
func Check(tmpl string, roots ...string) error {
	parts, err := parse(tmpl)
	if err != nil {
		return err
	}
	for _, p := range parts {
		paths, _ := sources(p.Ref)
		foreign := func(path string) bool { return !slices.Contains(roots, steps(path)[0]) }
		if p.Ref == "" || !slices.ContainsFunc(paths, foreign) {
			continue
		}
		refused := fault.New(fault.InvalidField, "{{%s}} cannot be used here", paths[slices.IndexFunc(paths, foreign)])
		if len(roots) == 0 {
			return refused.WithHint("Write a plain value.")
		}
		return refused.WithHint("Start the reference with %s.", strings.Join(roots, " or "))
	}
	return nil
}

// Parts fills a template and keeps its pieces apart, for callers that escape
// the values.
func Parts(tmpl string, scope Scope) ([]Part, error) {
	parts, err := parse(tmpl)
	if err != nil {
		return nil, err
	}
	for i, p := range parts {
		if p.Ref == "" {
			continue
		}
		value, ok := scope.lookup(p.Ref)
		if !ok {
			return nil, missing(p.Ref)
		}
		parts[i].Text = asText(value)
	}
	return parts, nil
}

// Text fills a template. A string goes in without its quotes, and any other
// value as compact JSON.
func Text(tmpl string, scope Scope) (string, error) {
	parts, err := Parts(tmpl, scope)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	for _, p := range parts {
		out.WriteString(p.Text)
	}
	return out.String(), nil
}

// Omitted reports whether a template is only a reference that has no value, and whose last
// source is an argument or "omit". The field that holds such a template is left out.
func Omitted(tmpl string, scope Scope) bool {
	ref := wholeRef(tmpl)
	if ref == "" {
		return false
	}
	paths, ending := sources(ref)
	_, found := scope.lookup(ref)
	return !found && (ending == orOmit || steps(paths[len(paths)-1])[0] == argsRoot)
}

// Items returns the items of a list as text, if the template is only a reference to one, and
// it holds no object or list.
func Items(tmpl string, scope Scope) (texts []string, ok bool) {
	ref := wholeRef(tmpl)
	if ref == "" {
		return nil, false
	}
	list, _ := scope.lookup(ref)
	var items []json.RawMessage
	if !bytes.HasPrefix(list, []byte("[")) || json.Unmarshal(list, &items) != nil {
		return nil, false
	}
	for _, item := range items {
		if item[0] == '{' || item[0] == '[' {
			return nil, false
		}
		texts = append(texts, asText(item))
	}
	return texts, true
}

// wholeRef returns the reference that makes up all of a template, if one does.
func wholeRef(tmpl string) string {
	if parts, err := parse(tmpl); err == nil && len(parts) == 1 {
		return parts[0].Ref
	}
	return ""
}

func missing(ref string) error {
	return fault.New(fault.MissingField, "{{%s}} has no value", ref).
		WithHint("Supply %s, or correct the reference in the manifest.", ref)
}

// asText takes a value that lookup has found valid.
func asText(value json.RawMessage) string {
	var text string
	if value[0] == '"' && json.Unmarshal(value, &text) == nil {
		return text
	}
	var out bytes.Buffer
	_ = json.Compact(&out, value)
	return out.String()
}
