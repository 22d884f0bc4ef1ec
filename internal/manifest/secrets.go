package manifest

import (
	"net/url"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/lazy"
	"github.com/unstitch-dev/unstitch/internal/secret"
)

// keyVariables names each provider's default key.
var keyVariables = map[string]string{"openai": "OPENAI_API_KEY", "anthropic": "ANTHROPIC_API_KEY"}

// credentialName matches the headers and query parameters that carry credentials.
var credentialName = lazy.Regexp(`(?i)authorization|cookie|secret|passw(or)?d|token$|api[-_]?key|(access|subscription|auth)[-_]key|^(x-)?(key|auth)$`)

// Secrets returns, sorted, the name of every ${VAR} that the host resolves for
// this manifest, and that of the provider's default key. Not all need be set.
func (m *Manifest) Secrets() []string {
	var names []string
	provider, _, _ := strings.Cut(m.Model, ":")
	if name := keyVariables[provider]; name != "" {
		names = append(names, name)
	}
	m.eachExpanded(func(value string, _ bool) { names = append(names, secret.Refs(value)...) })
	slices.Sort(names)
	return slices.Compact(names)
}

// LiteralSecrets returns, sorted, the credentials written into the file itself,
// so that the host can redact them. For "Bearer abc" it also returns "abc".
func (m *Manifest) LiteralSecrets() []string {
	var values []string
	m.eachExpanded(func(value string, credential bool) {
		if !credential || !isLiteral(value) {
			return
		}
		values = append(values, value)
		if scheme, token, ok := strings.Cut(value, " "); ok && slices.Contains([]string{"bearer", "basic", "token"}, strings.ToLower(scheme)) {
			values = append(values, token)
		}
	})
	slices.Sort(values)
	return slices.Compact(values)
}

// eachExpanded visits every value in which ${VAR} is resolved.
func (m *Manifest) eachExpanded(visit func(value string, credential bool)) {
	visit(m.ModelOptions.APIKey, true)
	visit(m.ModelOptions.BaseURL, false)
	for name, value := range m.ModelOptions.Headers {
		visit(value, credentialName().MatchString(name))
	}
	if m.Shell != nil {
		for name, value := range m.Shell.Env {
			visit(value, credentialName().MatchString(name))
		}
	}
	for _, t := range m.Triggers {
		visit(t.HMACSecret, true)
	}
	for _, n := range m.Notify {
		visit(n.URL, false)
		visit(n.Secret, true)
	}
	for _, db := range m.Databases {
		visit(db.URL, false)
	}
	for _, s := range m.Servers {
		s.eachExpanded(visit)
	}
	for _, p := range m.Plugins {
		for _, g := range p.HTTP {
			visit(g.URL, false)
			for _, added := range []map[string]string{g.Headers, g.Query} {
				for name, value := range added {
					visit(value, credentialName().MatchString(name))
				}
			}
		}
	}
}

func isLiteral(value string) bool { return value != "" && len(secret.Refs(value)) == 0 }

var (
	reference     = lazy.Regexp(`\$\{[A-Za-z_][A-Za-z0-9_]*\}`)
	bareReference = lazy.Regexp(`(^| )\$[A-Z_][A-Z0-9_]*$`)
)

// readExpanded reads text that may hold ${VAR}. Its messages never quote the
// value, which may be a secret.
func readExpanded(n node) string {
	value := n.Text()
	if strings.Contains(reference().ReplaceAllString(value, ""), "${") || bareReference().MatchString(value) {
		n.Fail("has a malformed variable reference").
			Hint(`Write "${NAME}", with braces, and only letters, digits and "_" in the name. There is no syntax for a default.`)
	}
	return value
}

func readSecret(n node) string {
	value := readExpanded(n)
	switch {
	case n.IsWritten() && value == "":
		// Taking this for "no secret" would turn a signature check off.
		n.Fail("is empty").Hint(`Write "${NAME}" and set that variable, or remove the key.`)
	case isLiteral(value):
		n.Warn(`is written out, so it will be stored in the journal: write "${NAME}" and set that variable instead`)
	}
	return value
}

// readEndpoint reads a URL that the host itself calls. One that holds ${VAR}
// can be checked only when it is used.
func readEndpoint(n node) string {
	value := readExpanded(n)
	if n.IsSet() && len(secret.Refs(value)) == 0 {
		parseURL(n, value)
	}
	return value
}

// parseURL returns an empty URL after recording an error.
func parseURL(n node, value string) *url.URL {
	u, err := url.Parse(value)
	switch {
	case err != nil, u.Scheme != "http" && u.Scheme != "https", u.Hostname() == "":
		n.Fail("is not an http or https URL").Hint("Write it in full, as in https://api.example.com/v1/.")
	case u.User != nil:
		n.Fail("holds a user name or password").Hint(`Keep credentials out of the file: give them as "${NAME}".`)
	default:
		return u
	}
	return &url.URL{}
}

// readUnexpanded reads text that a plugin gets to see, where ${VAR} stays as it is.
func readUnexpanded(n node, value string) string {
	if len(secret.Refs(value)) > 0 {
		n.Warn("holds ${…}, which is not resolved here because plugins never see secrets: put it in the headers or query of an http grant")
	}
	return value
}
