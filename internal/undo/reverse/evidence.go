package reverse

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/lazy"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/manifest/template"
	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/record"
)

// Evidence is the fields of a record that a reverse puts back. With it, a read shows whether
// someone has changed the record since the effect, and whether the reverse has worked.
type Evidence struct {
	fields []record.Field
	// MayBeNew says that the effect removed the record, and that the reverse is not sent to its
	// address. It may then make one with a new id, which no read would find.
	MayBeNew bool
	// Idle says that the effect was not seen to change any of them. A read can then show a later change,
	// but not that the reverse has worked.
	Idle bool
	// asked holds the values in the call's arguments, which a service that lags may show only later.
	asked []json.RawMessage
}

// bookkeeping matches the names of fields that a service moves on with every write.
var bookkeeping = lazy.Regexp(`(?i)^_*((last|date)?[_-]?(updated|modified|changed|edited)[_-]?(at|on|date|time|by)?|update_?time|mtime|etag|rev(ision)?|(lock_?|resource_?|row_?)?version)$`)

// Evidence returns nil unless the reverse takes a field from before. After
// is the read that followed the effect, and used is the call that reverses it.
func (c Call) Evidence(after *record.Reading, used record.Compensation) *Evidence {
	rule := c.Tool.Rules.Compensate
	if after == nil || rule == nil || rule.Tool != used.Tool {
		return nil
	}
	own, err := c.narrowed(*rule)
	if err != nil {
		return nil
	}
	ev := &Evidence{}
	for _, ref := range template.Refs(own.Args) {
		if root, path, _ := strings.Cut(ref, "."); root == "before" {
			ev.add(c.locate(path), c.Before, after.Result)
		}
	}
	if len(ev.fields) == 0 {
		return nil
	}
	if ev.Idle = !slices.ContainsFunc(ev.fields, wasChanged); ev.Idle {
		ev.asked = valuesIn(c.Scope["args"])
	}
	if after.Missing {
		reverser, _ := c.Deployment.Find(used.Tool)
		address := addressOf(reverser, c.scopeWith(used.Args))
		ev.MayBeNew = len(address) == 0 || !slices.Contains(c.Things(), address[0])
	}
	return ev
}

// valuesIn returns an object's members, and theirs.
func valuesIn(object json.RawMessage) (values []json.RawMessage) {
	var members map[string]json.RawMessage
	_ = json.Unmarshal(object, &members) // Any other value has none.
	for _, member := range members {
		values = append(append(values, member), valuesIn(member)...)
	}
	return values
}

// locate returns where a reference to before lies in the reader's result. For a declared request it
// may leave out "body", and only the body is the record.
func (c Call) locate(path string) string {
	_, direct := template.Lookup(c.Before, path)
	_, short := template.Lookup(c.Before, "body."+path)
	if c.Reader().Rules.Request != nil && (path == "" || !direct && (short || !strings.HasPrefix(path, "body."))) {
		return strings.TrimSuffix("body."+path, ".")
	}
	return path
}

// add takes the value at a path, or for an object each of its members but the bookkeeping.
func (ev *Evidence) add(path string, before, after json.RawMessage) {
	old, _ := template.Lookup(before, path)
	left, _ := template.Lookup(after, path)
	var members, later map[string]json.RawMessage
	if json.Unmarshal(old, &members) != nil || members == nil {
		if !slices.ContainsFunc(ev.fields, func(f record.Field) bool { return f.Path == path }) {
			ev.fields = append(ev.fields, record.Field{Path: path, Before: old, After: left})
		}
		return
	}
	if json.Unmarshal(left, &later) == nil {
		maps.Copy(members, later)
	}
	for _, key := range slices.Sorted(maps.Keys(members)) {
		if !bookkeeping().MatchString(key) {
			ev.add(strings.TrimPrefix(path+"."+key, "."), before, after)
		}
	}
}

func wasChanged(f record.Field) bool { return !same(f.Before, f.After) }

// same takes null for absent, since services differ in which they give back.
func same(a, b json.RawMessage) bool {
	empty := func(value json.RawMessage) bool { return value == nil || string(value) == "null" }
	return empty(a) && empty(b) || template.Equal(a, b)
}

// Finding is what one read shows.
type Finding struct {
	// NotBack holds the fields that the effect changed, and that lack their old values.
	NotBack []record.Field
	// Changed holds the fields that someone else has set, and that the reverse would overwrite.
	Changed []record.Field
}

// Back reports whether all that the effect changed is as it was before.
func (f Finding) Back() bool { return len(f.NotBack) == 0 }

// Judge compares a read with the evidence.
func (ev *Evidence) Judge(now record.Reading) (finding Finding) {
	for _, f := range ev.fields {
		f.Found, _ = template.Lookup(now.Result, f.Path)
		if same(f.Found, f.Before) {
			continue
		}
		if wasChanged(f) {
			finding.NotBack = append(finding.NotBack, f)
		}
		ours := slices.ContainsFunc(ev.asked, func(value json.RawMessage) bool { return same(f.Found, value) })
		if !same(f.Found, f.After) && !ours {
			finding.Changed = append(finding.Changed, f)
		}
	}
	return finding
}

// Describe says what some fields hold now, and what was expected of them.
func Describe(fields []record.Field, expected func(record.Field) json.RawMessage) string {
	const named, longest = 5, 120
	show := func(value json.RawMessage) string { return cmp.Or(printable.Line(string(value), longest), "absent") }
	var parts []string
	for _, f := range fields[:min(named, len(fields))] {
		name := cmp.Or(strings.TrimPrefix(f.Path, "body."), "the record")
		parts = append(parts, fmt.Sprintf("%s is %s, not %s", printable.Line(name, longest), show(f.Found), show(expected(f))))
	}
	if more := len(fields) - named; more > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(parts, "; ")
}

// Differences returns the fields in which two reads of a record differ, but for the bookkeeping.
func Differences(reader manifest.Binding, before, now json.RawMessage) (fields []record.Field) {
	ev := &Evidence{}
	if reader.Rules.Request != nil {
		ev.add("body", before, now)
	} else {
		ev.add("", before, now)
	}
	for _, f := range ev.fields {
		if wasChanged(f) {
			fields = append(fields, record.Field{Path: strings.TrimPrefix(f.Path, "body."), Before: f.Before, Found: f.After})
		}
	}
	return fields
}
