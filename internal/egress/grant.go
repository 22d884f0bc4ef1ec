package egress

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/secret"
)

// grant is a manifest's grant, checked and ready for matching.
type grant struct {
	manifest.Grant
	origin   string
	prefix   []string
	readOnly []pattern
}

// pattern is a read_only entry. Its path is matched whole, with * for one
// segment and ** for any number.
type pattern struct{ method, path string }

// CheckGrant reports a grant that could never match, or not safely.
func CheckGrant(g manifest.Grant) error {
	g.URL = manifest.StandIn(g.URL)
	_, err := compile(g)
	return err
}

func compile(g manifest.Grant) (grant, error) {
	invalid := func(format string, args ...any) *fault.Error {
		return fault.New(fault.InvalidManifest, "the grant for %s "+format, append([]any{g.URL}, args...)...)
	}
	a, err := parseAddress(g.URL)
	switch {
	case err != nil:
		return grant{}, invalid("has an invalid URL: %v", err).
			WithHint("Write a prefix such as https://api.example.com/v1/.")
	case strings.ContainsAny(g.URL, "?#"):
		return grant{}, invalid("has a query or fragment in its URL").WithHint("Put parameters under query.")
	case strings.Contains(g.URL, "*"):
		return grant{}, invalid("has a wildcard in its URL").
			WithHint("A grant covers every path under its URL. Give each host a grant of its own.")
	case g.Effects != "" && g.Effects != "all":
		return grant{}, invalid("has effects: %s", g.Effects).WithHint("Write effects: all, or leave it out.")
	case g.Idempotent < 0:
		return grant{}, invalid("has a negative idempotent period").WithHint("Write a period such as 23h.")
	}
	for _, method := range g.Methods {
		if !validMethod(method) {
			return grant{}, invalid("has the method %q", method).WithHint("Name methods such as GET and POST.")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(g.Headers)) {
		if !validToken(name) || !validValue(g.Headers[name]) {
			return grant{}, invalid("has the malformed header %q", name).WithHint("A header is a name and one line of text.")
		}
		if lower := strings.ToLower(name); lower == "host" || lower == idempotencyHeader || slices.Contains(transportHeaders, lower) {
			return grant{}, invalid("sets the header %s", name).WithHint("Remove it: the host sets that header.")
		}
	}
	compiled := grant{Grant: g, origin: a.origin(), prefix: a.segments}
	if last := len(a.segments) - 1; a.segments[last] == "" {
		compiled.prefix = a.segments[:last]
	}
	for _, entry := range g.ReadOnly {
		fields := strings.Fields(entry)
		if len(fields) != 2 || !validMethod(fields[0]) || fields[1][0] != '/' || !doublestar.ValidatePattern(fields[1]) {
			return grant{}, invalid("has the read_only pattern %q", entry).
				WithHint(`Write a method and a whole path, such as "POST /v1/search" or "POST /v1/*/query".`)
		}
		// Braces are a glob's alternatives, except in a secret's placeholder.
		path := fields[1]
		for _, name := range secret.Refs(path) {
			path = strings.ReplaceAll(path, "${"+name+"}", `$\{`+name+`\}`)
		}
		compiled.readOnly = append(compiled.readOnly, pattern{strings.ToUpper(fields[0]), path})
	}
	return compiled, nil
}

// match returns the grant with the longest prefix among those that cover a
// request, and the first of them on a tie.
func match(grants []grant, method string, a address) (grant, bool) {
	var best grant
	found := false
	for _, g := range grants {
		if g.covers(method, a) && (!found || len(g.prefix) > len(best.prefix)) {
			best, found = g, true
		}
	}
	return best, found
}

func (g grant) covers(method string, a address) bool {
	if a.origin() != g.origin || len(a.segments) < len(g.prefix) || !slices.Equal(a.segments[:len(g.prefix)], g.prefix) {
		return false
	}
	return len(g.Methods) == 0 || slices.ContainsFunc(g.Methods, func(m string) bool { return strings.EqualFold(m, method) })
}

func (g grant) isEffect(method string, a address) bool {
	for _, p := range g.readOnly {
		if p.method == method && doublestar.MatchUnvalidated(p.path, a.path()) {
			return false
		}
	}
	return g.Effects == "all" || method != http.MethodGet && method != http.MethodHead
}

func (g grant) setsHeader(name string) bool {
	for set := range g.Headers {
		// Servers in the CGI tradition do not tell "_" from "-".
		if strings.EqualFold(strings.ReplaceAll(set, "_", "-"), strings.ReplaceAll(name, "_", "-")) {
			return true
		}
	}
	return false
}

// notGranted explains a refusal to the model as well as to the operator.
func notGranted(grants []grant, method string, a address) *fault.Error {
	refused := fault.New(fault.Forbidden, "no grant allows %s %s%s", method, a.origin(), a.path())
	if len(grants) == 0 {
		return refused.WithHint("The plugin has no http grant. Add one to its entry in the manifest.")
	}
	allowed := make([]string, len(grants))
	for i, g := range grants {
		allowed[i] = strings.TrimSpace(strings.Join(g.Methods, ",") + " " + g.URL)
	}
	return refused.WithHint("The plugin's http grants allow: %s.", strings.Join(allowed, "; "))
}
