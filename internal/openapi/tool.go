package openapi

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
)

// Where an argument goes, beside the places of OpenAPI's parameters.
const (
	inBody    = "body"
	wholeBody = "whole body"
)

const formType = "application/x-www-form-urlencoded"

// tool is one operation.
type tool struct {
	name, method, path string
	op                 *openapi3.Operation
	arguments          []argument
	// contentType is the body's, if it has one.
	contentType string
	// unusable says why it cannot be a tool, if it cannot.
	unusable string
	// offered is for a tool that the model gets, and needed for one that another's reverse uses.
	offered, needed bool

	before, compensate mapping
	// doubt says why a write needs approval.
	doubt string
}

// argument is a parameter, or a member of the body.
type argument struct {
	// name is the tool's own for it, and field the API's.
	name, field, in string
	description     string
	required        bool
	schema          *openapi3.Schema
}

func (a argument) reference() string { return "{{args." + a.name + "}}" }

func (t *tool) writes() bool { return t.method != "GET" && t.method != "HEAD" }

func (t *tool) in(place string) []argument {
	return slices.DeleteFunc(slices.Clone(t.arguments), func(a argument) bool { return a.in != place })
}

var placeholder = regexp.MustCompile(`\{([^{}]*)\}`)

// readArguments lays the parameters and the body's members out side by side. It returns why it
// cannot, or "".
func (t *tool) readArguments(shared openapi3.Parameters) (unusable string) {
	if !strings.HasPrefix(t.path, "/") || strings.ContainsAny(placeholder.ReplaceAllString(t.path, ""), "{}?#$ ") {
		return "its path is not a plain one"
	}
	taken := map[string]bool{}
	for _, ref := range slices.Concat(t.op.Parameters, shared) {
		p := ref.Value
		overridden := slices.ContainsFunc(t.arguments, func(a argument) bool { return a.in == p.In && a.field == p.Name })
		switch {
		case overridden || p.In == openapi3.ParameterInHeader && (!p.Required || setByHost.MatchString(p.Name)):
		case p.In == openapi3.ParameterInCookie || p.In != openapi3.ParameterInPath && flatten(p.Schema).Type.Includes("object"):
			if p.Required {
				return fmt.Sprintf("it needs the parameter %s, as a cookie or an object", p.Name)
			}
		default:
			t.arguments = append(t.arguments, parameter(p, freeName(p.Name, taken)))
		}
	}
	for _, match := range placeholder.FindAllStringSubmatch(t.path, -1) {
		if !slices.ContainsFunc(t.in(openapi3.ParameterInPath), func(a argument) bool { return a.field == match[1] }) {
			t.arguments = append(t.arguments, parameter(openapi3.NewPathParameter(match[1]), freeName(match[1], taken)))
		}
	}
	if t.op.RequestBody == nil || !t.writes() || len(t.op.RequestBody.Value.Content) == 0 {
		return ""
	}
	return t.readBody(t.op.RequestBody.Value, taken)
}

// setByHost matches the headers that come from the grant or from the request itself.
var setByHost = regexp.MustCompile(`(?i)^(accept|content-.*|host|authorization|idempotency-key|(x-)?api[-_]?key)$`)

func parameter(p *openapi3.Parameter, name string) argument {
	a := argument{name: name, field: p.Name, in: p.In, description: p.Description, schema: flatten(p.Schema)}
	a.required = p.Required || p.In == openapi3.ParameterInPath
	// A list is sent as a pair for each item, which only a query can ask for.
	if a.schema.Type.Includes("array") && (p.In != openapi3.ParameterInQuery || p.Explode != nil && !*p.Explode) {
		a.schema = openapi3.NewStringSchema()
		a.description = "Values with commas between them. " + a.description
	}
	return a
}

func (t *tool) readBody(body *openapi3.RequestBody, taken map[string]bool) (unusable string) {
	t.contentType = usableType(body.Content)
	if t.contentType == "" {
		return "its body is " + strings.Join(slices.Sorted(maps.Keys(body.Content)), " or ") + ", and not JSON or a form"
	}
	schema := flatten(body.Content[t.contentType].Schema)
	if len(schema.Properties) == 0 && t.contentType != formType {
		t.arguments = append(t.arguments, argument{name: freeName("body", taken), in: wholeBody, required: true, schema: schema})
		return ""
	}
	for _, field := range slices.Sorted(maps.Keys(schema.Properties)) {
		a := argument{field: field, in: inBody, required: slices.Contains(schema.Required, field), schema: flatten(schema.Properties[field])}
		switch nested := t.contentType == formType && (len(a.schema.Properties) > 0 || a.schema.Type.Includes("object")); {
		case nested && a.required:
			return fmt.Sprintf("its form needs %s, which is an object", field)
		case nested || a.schema.ReadOnly || field == "":
			continue
		case taken[field]:
			a.name = freeName("body_"+field, taken)
		default:
			a.name = freeName(field, taken)
		}
		t.arguments = append(t.arguments, a)
	}
	return ""
}

// usableType returns the first of a body's types that is JSON, or else the form's, or "".
func usableType(content openapi3.Content) string {
	for _, name := range slices.Concat([]string{"application/json"}, slices.Sorted(maps.Keys(content))) {
		if content[name] != nil && strings.Contains(name, "json") && !strings.Contains(name, "*") {
			return name
		}
	}
	if content[formType] != nil {
		return formType
	}
	return ""
}

// answer returns the schema of what the operation gives when it succeeds, which may be empty.
func (t *tool) answer() *openapi3.Schema {
	for _, status := range []string{"200", "201", "2XX", "202"} {
		if response := t.op.Responses.Value(status); response != nil {
			if media := cmp.Or(response.Value.Content[usableType(response.Value.Content)], response.Value.Content["*/*"]); media != nil {
				return flatten(media.Schema)
			}
		}
	}
	return &openapi3.Schema{}
}

// request returns the template of the operation's request.
func (t *tool) request(base string) mapping {
	address := t.path
	var query []string
	var headers, members mapping
	var body any
	for _, a := range t.arguments {
		switch a.in {
		case openapi3.ParameterInPath:
			address = strings.ReplaceAll(address, "{"+a.field+"}", a.reference())
		case openapi3.ParameterInQuery:
			query = append(query, url.QueryEscape(a.field)+"="+a.reference())
		case openapi3.ParameterInHeader:
			headers.set(a.field, a.reference())
		case inBody:
			members.set(a.field, a.reference())
			body = members
		case wholeBody:
			body = a.reference()
		}
	}
	var request mapping
	request.set("method", t.method)
	request.set("url", strings.TrimSuffix(base+address+"?"+strings.Join(query, "&"), "?"))
	if !slices.Contains([]string{"", "application/json", formType}, t.contentType) {
		headers.set("Content-Type", t.contentType)
	}
	request.set("headers", headers)
	if t.contentType == formType {
		request.set("form", body)
	} else {
		request.set("json", body)
	}
	return request
}
