package openapi

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/unstitch-dev/unstitch/internal/printable"
)

// proposeReverse gives a write the reverse that the shape of the API suggests. Where that may not
// take every call back, the write gets a doubt, and so needs approval.
func (c *conversion) proposeReverse(t *tool) {
	switch t.method {
	case "PUT", "PATCH":
		t.doubt = c.throughGet(t)
	case "POST":
		t.doubt = c.throughDelete(t)
	default:
		t.doubt = "nothing brings back what it deletes"
	}
	if t.compensate != nil {
		c.Drills[t.name] = t.example()
	}
	if t.doubt != "" {
		c.Approvals = append(c.Approvals, t.name)
	}
}

// find returns the usable operation with a method at a path, whatever it calls the path's values.
func (c *conversion) find(method, path string) *tool {
	shape := func(path string) string { return placeholder.ReplaceAllString(path, "{}") }
	i := slices.IndexFunc(c.tools, func(t *tool) bool { return t.method == method && t.unusable == "" && shape(t.path) == shape(path) })
	if i < 0 {
		return nil
	}
	return c.tools[i]
}

// pathArguments returns them in the order of the path.
func (t *tool) pathArguments() []argument {
	args := t.in(openapi3.ParameterInPath)
	args = slices.DeleteFunc(args, func(a argument) bool { return !strings.Contains(t.path, "{"+a.field+"}") })
	slices.SortFunc(args, func(a, b argument) int {
		return strings.Index(t.path, "{"+a.field+"}") - strings.Index(t.path, "{"+b.field+"}")
	})
	return args
}

// handOn returns the arguments with which a call of t reaches the same thing through another
// operation. It reports false if that one needs more.
func handOn(t, other *tool) (args mapping, ok bool) {
	theirs := other.pathArguments()
	for i, own := range t.pathArguments()[:min(len(t.pathArguments()), len(theirs))] {
		args.set(theirs[i].name, own.reference())
	}
	for _, needed := range other.arguments {
		i := slices.IndexFunc(t.arguments, func(a argument) bool { return a.in == needed.in && a.field == needed.field && a.in != inBody })
		switch {
		case needed.in == openapi3.ParameterInPath:
		case i >= 0 && needed.in != wholeBody:
			args.set(needed.name, t.arguments[i].reference())
		case needed.required:
			return nil, false
		}
	}
	return args, true
}

func call(t *tool, args mapping) (m mapping) {
	t.needed = true
	m.set("tool", t.name)
	m.set("args", args)
	return m
}

var plainField = regexp.MustCompile(`^[^\s.\[\]{}|]+$`)

// throughGet has a PUT or a PATCH write back what the GET of its path gave before it.
func (c *conversion) throughGet(t *tool) (doubt string) {
	reader := c.find("GET", t.path)
	if reader == nil || len(t.in(inBody)) == 0 {
		return "no GET of the same path gives the fields that it sets"
	}
	readerArgs, ok := handOn(t, reader)
	if !ok {
		return "the GET of its path needs more arguments than it has"
	}
	at, shown := recordIn(reader.answer(), t.in(inBody))
	// A PUT replaces the record, so what was absent is left out. A PATCH has to clear it.
	absent := map[string]string{"PUT": "omit", "PATCH": "null"}[t.method]
	var args mapping
	var unseen []string
	for _, a := range t.arguments {
		switch {
		case a.in != inBody:
			args.set(a.name, a.reference())
		case plainField.MatchString(a.field) && shown[a.field] != nil:
			args.set(a.name, fmt.Sprintf("{{before.%s.%s || %s}}", at, a.field, absent))
		case a.required || t.method == "PUT":
			return "the GET of its path does not give " + a.field
		default:
			unseen = append(unseen, a.field)
		}
	}
	if len(unseen) == len(t.in(inBody)) {
		return "the GET of its path gives none of the fields that it sets"
	}
	t.before = call(reader, readerArgs)
	t.compensate = call(t, args)
	if t.method == "PATCH" {
		t.compensate.set("partial", true)
	}
	if len(unseen) > 0 {
		return "the reverse cannot put back " + printable.Line(strings.Join(unseen, ", "), 100)
	}
	return ""
}

// recordIn finds the object that holds most of some fields: an answer's body, or one that it wraps.
func recordIn(answer *openapi3.Schema, fields []argument) (path string, members openapi3.Schemas) {
	count := func(members openapi3.Schemas) int {
		return len(slices.DeleteFunc(slices.Clone(fields), func(a argument) bool { return members[a.field] == nil }))
	}
	if count(answer.Properties) > 0 {
		return "body", answer.Properties
	}
	var wrapped []string
	for name, member := range answer.Properties {
		if plainField.MatchString(name) && count(flatten(member).Properties) > 0 {
			wrapped = append(wrapped, name)
		}
	}
	if len(wrapped) != 1 {
		return "body", nil
	}
	return "body." + wrapped[0], flatten(answer.Properties[wrapped[0]]).Properties
}

// throughDelete has a POST to a collection delete what it made. A POST to one thing may only
// change it, so the DELETE of the same path is never its reverse.
func (c *conversion) throughDelete(t *tool) (doubt string) {
	remover := c.find("DELETE", strings.TrimSuffix(t.path, "/")+"/{id}")
	if remover == nil {
		return "no DELETE removes what it makes"
	}
	args, ok := handOn(t, remover)
	if !ok {
		return "the DELETE of what it makes needs more arguments than it has"
	}
	all := remover.pathArguments()
	id := all[len(all)-1]
	candidates := []argument{{field: id.field}}
	if strings.HasSuffix(strings.ToLower(id.field), "id") {
		candidates = append(candidates, argument{field: "id"})
	}
	at, members := recordIn(t.answer(), candidates)
	i := slices.IndexFunc(candidates, func(a argument) bool { return members[a.field] != nil && plainField.MatchString(a.field) })
	if i < 0 {
		return "its answer is not described as having the " + id.field + " that the DELETE needs"
	}
	args.set(id.name, fmt.Sprintf("{{result.%s.%s}}", at, candidates[i].field))
	t.compensate = call(remover, args)
	return ""
}
