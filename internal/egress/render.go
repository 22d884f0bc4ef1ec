package egress

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/manifest/template"
	"github.com/unstitch-dev/unstitch/internal/record"
)

// Render fills a declared request with a call's values. Each value stays one
// value. A header, query parameter, form field or JSON key that is only a
// reference to an absent argument is left out.
func Render(tmpl manifest.Request, scope template.Scope) (Request, error) {
	target, err := renderURL(tmpl.URL, scope)
	if err != nil {
		return Request{}, err
	}
	headers, err := renderFields(tmpl.Headers, scope)
	if err != nil {
		return Request{}, err
	}
	req := Request{Method: strings.ToUpper(cmp.Or(tmpl.Method, http.MethodGet)), URL: target, Headers: map[string]string{}}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		if !validValue(headers[name]) {
			return Request{}, malformedHeader(name)
		}
		req.Headers[strings.ToLower(name)] = headers[name]
	}
	body, contentType, err := renderBody(tmpl, scope)
	if err != nil {
		return Request{}, err
	}
	req.Body = body
	if contentType != "" && req.Headers["content-type"] == "" {
		req.Headers["content-type"] = contentType
	}
	return req, nil
}

func renderBody(tmpl manifest.Request, scope template.Scope) (body []byte, contentType string, err error) {
	switch {
	case len(tmpl.JSON) > 0 && len(tmpl.Form) > 0:
		return nil, "", fault.New(fault.InvalidManifest, "the request has both json and form").WithHint("Keep one of them.")
	case len(tmpl.JSON) > 0:
		body, err = template.JSON(tmpl.JSON, scope)
		return body, "application/json", err
	case len(tmpl.Form) > 0:
		form, err := renderForm(tmpl.Form, scope)
		return []byte(form.Encode()), "application/x-www-form-urlencoded", err
	}
	return nil, "", nil
}

// renderForm fills a form. A field that is one reference to an object or a list becomes a
// field for each member, named with brackets, and a null is left out.
func renderForm(fields map[string]string, scope template.Scope) (url.Values, error) {
	form := url.Values{}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if template.Omitted(fields[name], scope) {
			continue
		}
		value, err := template.JSON(record.Quote(fields[name]), scope)
		if err == nil {
			err = addToForm(form, name, value)
		}
		if err != nil {
			return nil, err
		}
	}
	return form, nil
}

func addToForm(form url.Values, name string, value json.RawMessage) error {
	var members map[string]json.RawMessage
	var items []json.RawMessage
	switch {
	case json.Unmarshal(value, &members) == nil:
	case json.Unmarshal(value, &items) == nil:
		members = map[string]json.RawMessage{}
		for i, item := range items {
			members[strconv.Itoa(i)] = item
		}
	default:
		form.Set(name, record.Plain(value))
	}
	for key, member := range members {
		if strings.ContainsAny(key, "[]") {
			return fault.New(fault.InvalidField, "the key %.60q of %s has a bracket, which would make it another field of the form", key, name)
		}
		if err := addToForm(form, name+"["+key+"]", member); err != nil {
			return err
		}
	}
	return nil
}

func renderFields(fields map[string]string, scope template.Scope) (map[string]string, error) {
	filled := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if template.Omitted(fields[name], scope) {
			continue
		}
		value, err := template.Text(fields[name], scope)
		if err != nil {
			return nil, err
		}
		filled[name] = value
	}
	return filled, nil
}

// renderURL splits the template before it fills it, so that no value can add a
// segment or a parameter.
func renderURL(tmpl string, scope template.Scope) (string, error) {
	path, query, _ := strings.Cut(tmpl, "?")
	segments := strings.Split(path, "/")
	for i, segment := range segments {
		filled, err := renderEscaped(segment, scope)
		if err != nil {
			return "", err
		}
		if filled != segment && (filled == "" || filled == "." || climbs(filled)) {
			return "", fault.New(fault.InvalidField, "%s would be %q, which changes the path of the request", segment, unescape(filled)).
				WithHint("Give a value that is not empty and has no . or .. as a part.")
		}
		segments[i] = filled
	}
	var pairs []string
	for pair := range strings.SplitSeq(query, "&") {
		filled, err := renderParameter(pair, scope)
		if err != nil {
			return "", err
		}
		pairs = append(pairs, filled...)
	}
	if len(pairs) == 0 {
		return strings.Join(segments, "/"), nil
	}
	return strings.Join(segments, "/") + "?" + strings.Join(pairs, "&"), nil
}

func renderEscaped(tmpl string, scope template.Scope) (string, error) {
	parts, err := template.Parts(tmpl, scope)
	var out strings.Builder
	for _, p := range parts {
		if p.Ref != "" {
			p.Text = escape(p.Text, "")
		}
		out.WriteString(p.Text)
	}
	return out.String(), err
}

// renderParameter fills one pair of a query. A reference to a list gives a pair for each item.
func renderParameter(pair string, scope template.Scope) (pairs []string, err error) {
	name, value, _ := strings.Cut(pair, "=")
	if pair == "" || template.Omitted(value, scope) {
		return nil, nil
	}
	items, isList := template.Items(value, scope)
	if !isList {
		filled, err := renderEscaped(pair, scope)
		return []string{filled}, err
	}
	name, err = renderEscaped(name, scope)
	for _, item := range items {
		pairs = append(pairs, name+"="+escape(item, ""))
	}
	return pairs, err
}
