package egress

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
)

// portableHeaders are the only headers of a plugin that go on to another
// origin. Any other could be a credential.
var portableHeaders = []string{"accept", "accept-language", "content-type", "range", "user-agent"}

func redirectTarget(from *url.URL, resp *http.Response) *url.URL {
	switch resp.StatusCode {
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther,
		http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		if location := resp.Header.Get("Location"); location != "" {
			if target, err := from.Parse(location); err == nil {
				return target
			}
		}
	}
	return nil
}

// follow treats a read's redirect as a new request from the plugin: it needs a
// grant, and gets that grant's secrets alone.
func (c *Client) follow(grants []grant, from hop, status int, location *url.URL) (hop, error) {
	a, err := parseAddress(location.String())
	if err != nil {
		return hop{}, fmt.Errorf("its target is invalid: %w", err)
	}
	// Servers copy the path and query into a redirect, and the secrets with them.
	a = a.without(from.grant.Query)
	prefix, err := c.secretPrefix(from.grant)
	if err != nil {
		return hop{}, err
	}
	if a.origin() == from.grant.origin && len(a.segments) >= len(prefix) && slices.Equal(a.segments[:len(prefix)], prefix) {
		a.segments = slices.Concat(from.grant.prefix, a.segments[len(prefix):])
	}
	// A variable origin counts as a secret, but not where its own grant has it.
	written := a.String()
	if g, ok := match(grants, from.method, a); ok {
		written = g.written(a)
	}
	if c.secrets.Redact(written) != written {
		return hop{}, errors.New("its target holds a secret")
	}

	req := Request{Method: from.method, URL: a.String(), Headers: map[string]string{}, Body: from.body}
	for name, value := range from.headers {
		if a.origin() == from.address.origin() || slices.Contains(portableHeaders, name) {
			req.Headers[name] = value
		}
	}
	if status != http.StatusTemporaryRedirect && status != http.StatusPermanentRedirect && from.method != http.MethodHead {
		req.Method, req.Body = http.MethodGet, nil
		delete(req.Headers, "content-type")
	}
	next, err := admit(grants, req)
	if err != nil {
		return hop{}, err
	}
	if next.effect {
		return hop{}, fmt.Errorf("%s %s%s would be an effect", next.method, a.origin(), a.path())
	}
	return next, nil
}
