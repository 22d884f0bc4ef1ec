package openapi

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
	"go.yaml.in/yaml/v3"
)

// mapping is YAML whose keys keep their order.
type mapping []entry

type entry struct {
	key     string
	value   any
	comment string
}

// set adds a key, unless its value is empty.
func (m *mapping) set(key string, value any) {
	v := reflect.ValueOf(value)
	if value != nil && (v.Kind() == reflect.Bool || v.Len() > 0) {
		*m = append(*m, entry{key: key, value: value})
	}
}

// node writes a mapping on one line if it is short, and holds no other.
func (m mapping) node() (*yaml.Node, error) {
	const short = 100
	out := &yaml.Node{Kind: yaml.MappingNode, Style: yaml.FlowStyle}
	for _, e := range m {
		key := &yaml.Node{HeadComment: e.comment}
		key.SetString(e.key)
		value, err := nodeOf(e.value)
		if err != nil {
			return nil, err
		}
		if len(value.Content) > 0 && value.Kind == yaml.MappingNode || value.Kind == yaml.SequenceNode && value.Style != yaml.FlowStyle {
			out.Style = 0
		}
		out.Content = append(out.Content, key, value)
	}
	if len(fmt.Sprint(m)) > short {
		out.Style = 0
	}
	return out, nil
}

func nodeOf(value any) (*yaml.Node, error) {
	switch value := value.(type) {
	case mapping:
		return value.node()
	case []mapping:
		item, err := value[0].node()
		return &yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{item}}, err
	}
	node := new(yaml.Node)
	err := node.Encode(value)
	if node.Kind == yaml.SequenceNode {
		node.Style = yaml.FlowStyle
	}
	return node, err
}

func (c *conversion) write() error {
	base := c.baseURL()
	var tools mapping
	var methods []string
	for _, t := range c.tools {
		if t.offered || t.needed {
			tools = append(tools, entry{key: t.name, value: t.declaration(base, c.depth)})
			methods = append(methods, t.method)
		}
	}
	grant := mapping{{key: "url", value: base + "/"}, {key: "methods", value: slices.Compact(slices.Sorted(slices.Values(methods)))}}
	c.addCredentials(&grant)
	title := "an API"
	if c.doc.Info != nil {
		title = cmp.Or(brief(c.doc.Info.Title), title)
	}
	root, err := mapping{
		{key: "version", value: "1.0"},
		{key: "name", value: c.agent},
		{key: "model", value: "openai:gpt-6-luna", comment: "Or anthropic:claude-sonnet-5-5. Set OPENAI_API_KEY or ANTHROPIC_API_KEY."},
		{key: "instructions", value: "You act for the user in " + title + "."},
		{
			key:     "plugins",
			value:   []mapping{{{key: "wasm", value: "builtin:http"}, {key: "http", value: []mapping{grant}}, {key: "tools", value: tools}}},
			comment: "Each compensate is proposed from the shape of the API. Try it with: unstitch drill",
		},
	}.node()
	if err != nil {
		return err
	}
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err = errors.Join(encoder.Encode(root), encoder.Close())
	c.Manifest = text.String()
	return err
}

func (t *tool) declaration(base string, depth int) (m mapping) {
	m.set("description", brief(cmp.Or(t.op.Summary, t.op.Description, t.method+" "+t.path)))
	if !t.offered {
		m.set("hidden", true)
	}
	m.set("input_schema", t.inputSchema(depth))
	m.set("request", t.request(base))
	m.set("before", t.before)
	m.set("compensate", t.compensate)
	if t.doubt != "" {
		m = append(m, entry{key: "approval", value: true, comment: "It waits for a person, since " + brief(t.doubt) + "."})
	}
	return m
}

// variable returns a reference to one of the host's variables, and notes that it must be set.
func (c *conversion) variable(what string) string {
	name := strings.ToUpper(strings.ReplaceAll(notInName.ReplaceAllString(c.agent+"_"+what, "_"), "-", "_"))
	if name[0] <= '9' {
		name = "_" + name
	}
	c.Variables = append(c.Variables, name)
	return "${" + name + "}"
}

// baseURL returns the first server's address with no slash at its end. Where the description has
// no whole one, the host gives it.
func (c *conversion) baseURL() string {
	address := ""
	if len(c.doc.Servers) > 0 {
		server := c.doc.Servers[0]
		address = server.URL
		for name, variable := range server.Variables {
			address = strings.ReplaceAll(address, "{"+name+"}", variable.Default)
		}
	}
	u, err := url.Parse(strings.TrimSuffix(address, "/"))
	switch {
	case err != nil || strings.ContainsAny(address, "{}$*?#"):
		return c.variable("url")
	case u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil:
		return c.variable("url") + strings.TrimSuffix(path.Clean("/"+u.Path), "/")
	}
	return u.String()
}

// addCredentials gives the grant those of the first way of signing in that the description asks for.
func (c *conversion) addCredentials(grant *mapping) {
	if c.doc.Components == nil {
		return
	}
	requirements := c.doc.Security
	for _, t := range c.tools {
		if t.offered && t.op.Security != nil {
			requirements = slices.Concat(requirements, *t.op.Security)
		}
	}
	names := slices.Sorted(maps.Keys(c.doc.Components.SecuritySchemes))
	names = names[:min(1, len(names))]
	if i := slices.IndexFunc(requirements, func(r openapi3.SecurityRequirement) bool { return len(r) > 0 }); i >= 0 {
		names = slices.Sorted(maps.Keys(requirements[i]))
	}
	headers := map[string]string{}
	query := map[string]string{}
	for _, name := range names {
		ref := c.doc.Components.SecuritySchemes[name]
		switch {
		case ref == nil || ref.Value.Type == "mutualTLS":
			c.Skipped = append(c.Skipped, "the credential "+name+": it is not one that a header or a query can carry")
		case ref.Value.Type != "apiKey" && strings.EqualFold(ref.Value.Scheme, "basic"):
			headers["Authorization"] = "Basic " + c.variable("basic_auth")
		case ref.Value.Type != "apiKey":
			headers["Authorization"] = "Bearer " + c.variable("token")
		case ref.Value.In == "query":
			query[ref.Value.Name] = c.variable(name)
		case ref.Value.In == "cookie":
			headers["Cookie"] = ref.Value.Name + "=" + c.variable(name)
		default:
			headers[ref.Value.Name] = c.variable(name)
		}
	}
	grant.set("headers", headers)
	grant.set("query", query)
}
