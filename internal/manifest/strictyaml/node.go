package strictyaml

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

// Node is a place in a document. It may be unset: a key that is missing or
// null reads as its default, and errors about it point at its parent.
type Node struct {
	doc  *document
	y    *yaml.Node
	path string
	line int
}

// Entry is one key of a mapping, with its value.
type Entry struct {
	Key   string
	Value Node
}

// Fields is a mapping whose keys have been checked.
type Fields struct {
	Node
	values map[string]Node
}

func (n Node) child(path string, line int, y *yaml.Node) Node {
	if y != nil && y.Kind == yaml.AliasNode {
		y = y.Alias
	}
	return Node{doc: n.doc, y: y, path: path, line: line}
}

func (n Node) pathTo(key string) string {
	if n.path == "" {
		return key
	}
	return n.path + "." + key
}

func isNull(y *yaml.Node) bool { return y.Kind == yaml.ScalarNode && y.ShortTag() == "!!null" }

// Warnings returns the warnings of the whole document.
func (n Node) Warnings() []string { return n.doc.warnings }

// Warn records a warning, worded as for Fail.
func (n Node) Warn(format string, args ...any) {
	n.doc.warnings = append(n.doc.warnings,
		fmt.Sprintf("%s:%d: %s %s", n.doc.name, n.line, n.subject(), fmt.Sprintf(format, args...)))
}

func (n Node) subject() string {
	if n.path == "" {
		return "the file"
	}
	return n.path
}

// Line is where the node's key, or the list item, starts.
func (n Node) Line() int { return n.line }

// IsSet reports whether the node has a value other than null.
func (n Node) IsSet() bool { return n.y != nil && !isNull(n.y) }

// IsWritten reports whether the node's key is there, even with no value.
func (n Node) IsWritten() bool { return n.y != nil }

// IsMapping reports whether the node holds keys and values.
func (n Node) IsMapping() bool { return n.y != nil && n.y.Kind == yaml.MappingNode }

// IsList reports whether the node holds a list.
func (n Node) IsList() bool { return n.y != nil && n.y.Kind == yaml.SequenceNode }

func (n Node) shape() string {
	switch {
	case n.IsMapping():
		return "a mapping"
	case n.IsList():
		return "a list"
	}
	return Quote(n.y.Value)
}

// Quote quotes a value for a message, cut to a length that can be read.
func Quote(s string) string {
	if runes := []rune(s); len(runes) > 60 {
		s = string(runes[:60]) + "…"
	}
	return fmt.Sprintf("%q", s)
}

// List returns the items of a list.
func (n Node) List() []Node {
	if !n.IsSet() {
		return nil
	}
	if !n.IsList() {
		n.Fail("must be a list, not %s", n.shape()).Hint(`Start each item with "- ", or write [first, second].`)
		return nil
	}
	items := make([]Node, len(n.y.Content))
	for i, y := range n.y.Content {
		items[i] = n.child(fmt.Sprintf("%s[%d]", n.path, i), y.Line, y)
	}
	return items
}

// Entries returns a mapping's entries in the order written, then those merged
// in with "<<" that it does not set itself.
func (n Node) Entries() []Entry {
	if !n.IsSet() {
		return nil
	}
	if !n.IsMapping() {
		n.Fail("must be a mapping, not %s", n.shape()).Hint(`Write "key: value" lines, with a space after each colon.`)
		return nil
	}
	var entries, merged []Entry
	lines := map[string]int{}
	for pair := range slices.Chunk(n.y.Content, 2) {
		key := n.child(n.path, pair[0].Line, pair[0])
		if key.y.Kind != yaml.ScalarNode {
			key.Fail("has %s as a key", key.shape()).Hint(`If this is a template, put it in quotes: "{{…}}".`)
			return nil
		}
		if key.y.ShortTag() == "!!merge" {
			merged = append(merged, n.child(n.path, key.line, pair[1]).mergedEntries()...)
			continue
		}
		name := key.y.Value
		if first, ok := lines[name]; ok {
			key.Fail("has the key %s twice", Quote(name)).Hint("The first is on line %d. Keep one of them.", first)
			continue
		}
		lines[name] = key.line
		entries = append(entries, Entry{name, n.child(n.pathTo(name), key.line, pair[1])})
	}
	for _, e := range merged {
		if _, ok := lines[e.Key]; !ok {
			lines[e.Key] = e.Value.line
			entries = append(entries, e)
		}
	}
	return entries
}

func (n Node) mergedEntries() []Entry {
	if !n.IsList() {
		return n.Entries()
	}
	var entries []Entry
	for _, y := range n.y.Content {
		entries = append(entries, n.child(n.path, y.Line, y).Entries()...)
	}
	return entries
}

// Scalars returns every scalar value at or under the node.
func (n Node) Scalars() []Node {
	var scalars []Node
	switch {
	case n.IsMapping():
		for _, e := range n.Entries() {
			scalars = append(scalars, e.Value.Scalars()...)
		}
	case n.IsList():
		for _, item := range n.List() {
			scalars = append(scalars, item.Scalars()...)
		}
	case n.IsSet():
		scalars = append(scalars, n)
	}
	return scalars
}

// Fields reads a mapping that may hold only the known keys.
func (n Node) Fields(known ...string) Fields {
	f := Fields{Node: n, values: map[string]Node{}}
	for _, e := range n.Entries() {
		if slices.Contains(known, e.Key) {
			f.values[e.Key] = e.Value
		} else if n.doc.explain == nil || !n.doc.explain(n.path, e) {
			n.failUnknown(e, known)
		}
	}
	return f
}

// ExplainUnknown has Fields show each unknown key of the document to explain first, with the
// path of its mapping. That reports whether it has dealt with the key.
func (n Node) ExplainUnknown(explain func(path string, e Entry) bool) { n.doc.explain = explain }

func (n Node) failUnknown(e Entry, known []string) {
	where := ""
	if n.path != "" {
		where = " in " + n.path
	}
	nearest, likely := fault.Nearest(e.Key, known)
	if likely {
		n.doc.misspelt[n.pathTo(nearest)] = true
	}
	e.Value.failWith(fmt.Sprintf("unknown key %s%s (the nearest known key is %q)", Quote(e.Key), where, nearest)).
		Hint("The keys here are %s.", strings.Join(known, ", "))
}

// Has reports whether the mapping has a key, and may have it.
func (f Fields) Has(key string) bool { return f.values[key].IsWritten() }

// Get returns a key's value, which may be unset.
func (f Fields) Get(key string) Node {
	if n, ok := f.values[key]; ok {
		return n
	}
	return f.child(f.pathTo(key), f.line, nil)
}

// Need returns a key's value, and fails with the example if there is none.
func (f Fields) Need(key, example string) Node {
	n := f.Get(key)
	if !n.IsSet() || n.y.Kind == yaml.ScalarNode && strings.TrimSpace(n.y.Value) == "" {
		n.Fail("is missing").Hint("Add it, as in `%s: %s`.", key, example)
	}
	return n
}
