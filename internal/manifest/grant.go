package manifest

import (
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/lazy"
	"github.com/unstitch-dev/unstitch/internal/manifest/strictyaml"
)

var (
	httpMethods       = []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}
	headerNamePattern = lazy.Regexp("^[a-zA-Z0-9!#$%&'*+.^_`|~-]+$")
)

func readGrant(n node) Grant {
	if n.IsSet() && !n.IsMapping() {
		return Grant{URL: readPrefix(n)}
	}
	f := n.Fields("url", "methods", "headers", "query", "idempotent", "read_only", "effects")
	g := Grant{
		URL:        readPrefix(f.Need("url", "https://api.example.com/v1/")),
		Headers:    readAdded(f.Get("headers")),
		Query:      readAdded(f.Get("query")),
		Idempotent: f.Get("idempotent").Duration(0),
		Effects:    f.Get("effects").OneOf("", "all"),
	}
	checkHeaders(f.Get("headers"))
	methods := f.Get("methods")
	for _, item := range methods.OneOrMore() {
		g.Methods = append(g.Methods, checkMethod(item, item.Text()))
	}
	if methods.IsSet() && len(g.Methods) == 0 {
		// An empty list reads as "none", and would be stored as "all".
		methods.Fail("is an empty list").Hint("List the methods, or remove the key to allow all of them.")
	}
	for _, item := range f.Get("read_only").OneOrMore() {
		g.ReadOnly = append(g.ReadOnly, readReadOnly(item))
	}
	return g
}

func readPrefix(n node) string {
	prefix := readExpanded(n)
	if strings.ContainsAny(reference().ReplaceAllString(prefix, ""), "*{") {
		n.Fail("holds a wildcard or a template").Hint("A grant is a fixed prefix, as in https://api.example.com/v1/ or ${API_URL}/v1/.")
	}
	u := parseURL(n, StandIn(prefix))
	switch segments := strings.Split(u.Path, "/"); {
	case strings.ContainsAny(prefix, "?#"):
		n.Fail("has a query or fragment").Hint("End it with the path. Parameters that the host should add go in query.")
	case slices.Contains(segments, ".."), slices.Contains(segments, "."):
		n.Fail(`has "." or ".." in its path`).Hint("Write the path that it stands for.")
	}
	return prefix
}

// readAdded reads the headers, query parameters or variables that the host adds.
func readAdded(n node) map[string]string {
	var added map[string]string
	for _, e := range n.Entries() {
		if added == nil {
			added = map[string]string{}
		}
		if credentialName().MatchString(e.Key) {
			added[e.Key] = readSecret(e.Value)
		} else {
			added[e.Key] = readExpanded(e.Value)
		}
	}
	return added
}

func checkHeaders(n node) {
	seen := map[string]bool{}
	for _, e := range n.Entries() {
		switch name := strings.ToLower(e.Key); {
		case !headerNamePattern().MatchString(name):
			e.Value.Fail("is not a header name").Hint(`Use letters, digits and "-", as in X-Api-Key.`)
		case seen[name]:
			e.Value.Fail("is set twice").Hint("Header names ignore case. Keep one of them.")
		case strings.ContainsAny(e.Value.Text(), "\r\n\x00"):
			e.Value.Fail("has a line break in its value").Hint("Write the value on one line, in quotes.")
		default:
			seen[name] = true
		}
	}
}

func checkMethod(n node, method string) string {
	upper := strings.ToUpper(method)
	if !slices.Contains(httpMethods, upper) {
		n.Fail("has the unknown method %s", strictyaml.Quote(method)).Hint("Use one of: %s.", strings.Join(httpMethods, ", "))
	}
	return upper
}

func readReadOnly(n node) string {
	parts := strings.Fields(n.Text())
	if len(parts) != 2 || !strings.HasPrefix(parts[1], "/") {
		n.Fail("must be a method and a path, not %s", strictyaml.Quote(n.Text())).Hint(`Write it as in "POST /v1/search".`)
		return ""
	}
	return checkMethod(n, parts[0]) + " " + parts[1]
}

var originPattern = lazy.Regexp(`^([a-zA-Z]+://)?[^/]*`)

// VariableOrigin returns the start of a URL, up to its path, if a ${VAR} stands there. That
// variable's value may hold a path too.
func VariableOrigin(url string) string {
	if origin := originPattern().FindString(url); reference().MatchString(origin) {
		return origin
	}
	return ""
}

// StandIn returns a URL with an example in place of a variable origin, so that the rest can
// be checked before the variable is known.
func StandIn(url string) string {
	if origin := VariableOrigin(url); origin != "" {
		return "https://example.com" + url[len(origin):]
	}
	return url
}
