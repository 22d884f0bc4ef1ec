package manifest

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/manifest/template"
)

const (
	maxRequirements = 32
	requireExample  = `{before.body.customer: "{{thread}}"}`
)

// readRequire refuses each rule that a model could meet by its choice of arguments alone.
func readRequire(n node, hasBefore bool) map[string]json.RawMessage {
	entries := n.Entries()
	switch {
	case n.IsWritten() && len(entries) == 0:
		n.Fail("is empty, so it would let every call through").Hint("Write it as in %s, or remove the key.", requireExample)
	case len(entries) > maxRequirements:
		n.Fail("has %d rules, and the limit is %d", len(entries), maxRequirements).Hint("Keep those that say whose the record is.")
	}
	roots := append(slices.Clone(CallRoots), "before")
	for _, e := range entries {
		checkTemplates(e.Value, roots...)
		used := []string{rootOf(e.Key)}
		for _, ref := range template.Refs(e.Value.JSON()) {
			used = append(used, rootOf(ref))
		}
		switch subject, sources := used[0], used[1:]; {
		case !slices.Contains(roots, subject):
			e.Value.Fail("does not say where the value is").Hint("Start the path with %s, as in %s.", strings.Join(roots, " or "), requireExample)
		case slices.Contains(used, "before") && !hasBefore:
			e.Value.Fail("refers to before, and the tool has none").Hint(`Add the read, as in before: {tool: get_order, args: {id: "{{args.order}}"}}.`)
		case slices.Contains(sources, "args"):
			e.Value.Fail("is compared with an argument, which the model chooses").Hint("Compare it with {{thread}}, {{metadata.…}} or {{payload.…}}.")
		}
	}
	return readPaths(n, node.JSON)
}

func rootOf(path string) string {
	root, _, _ := strings.Cut(path, ".")
	return root
}
