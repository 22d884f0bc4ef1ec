package egress

import (
	"bytes"
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
)

// The bounds on one request.
const (
	MaxRequestBody  = 4 << 20
	MaxResponseBody = 4 << 20
	// MaxHeaderBytes bounds a request's URL and headers together, and a
	// response's headers.
	MaxHeaderBytes = 64 << 10
	MaxRedirects   = 5
	// DefaultTimeout applies when the caller's context has no deadline.
	DefaultTimeout = 2 * time.Minute
)

// Permit is a request that a grant covers. It holds no secret that the host
// adds, so it is safe to print. Its exported fields describe the request, and
// changing them does not change what is sent.
type Permit struct {
	// Request is normalised, so equal requests compare equal.
	Request Request
	// Host has a port unless that is the scheme's own.
	Host string
	// Effect reports that the request may change the world.
	Effect bool
	// Idempotent is how long the service honours the request's key.
	Idempotent time.Duration

	first  hop
	grants []grant
}

// hop is one request and the grant that covers it.
type hop struct {
	method  string
	address address
	headers map[string]string
	body    []byte
	grant   grant
	effect  bool
}

// Authorize finds the grant for a request, and sends nothing. It fails if there
// is none, or if a secret that the grant needs is missing.
func (c *Client) Authorize(grants []manifest.Grant, req Request) (Permit, error) {
	compiled, unusable := c.compileAll(grants, &req)
	h, err := admit(compiled, req)
	if err != nil && unusable != nil {
		// The grant that is missing may be the one that was meant.
		err = unusable
	}
	if err == nil {
		_, _, err = c.withSecrets(h)
	}
	if err != nil {
		if f := fault.As(err); f != nil {
			f.Message = c.secrets.Redact(f.Message)
		}
		return Permit{}, err
	}
	shown := Request{Method: h.method, URL: c.secrets.Redact(h.grant.written(h.address)), Body: bytes.Clone(c.secrets.RedactBytes(h.body))}
	if len(h.headers) > 0 {
		shown.Headers = make(map[string]string, len(h.headers))
		for name, value := range h.headers {
			shown.Headers[name] = c.secrets.Redact(value)
		}
	}
	return Permit{
		Request: shown, Host: cmp.Or(manifest.VariableOrigin(h.grant.URL), h.address.host), Effect: h.effect, Idempotent: h.grant.Idempotent,
		first: h, grants: compiled,
	}, nil
}

// compileAll returns the grants that can be used, and why another cannot. It fills in the
// variables that stand for origins, also in a request that starts as such a grant does.
func (c *Client) compileAll(grants []manifest.Grant, req *Request) (compiled []grant, unusable error) {
	for _, g := range grants {
		written, variable := g.URL, manifest.VariableOrigin(g.URL)
		origin, err := c.expandOrigin(variable)
		g.URL = origin + written[len(variable):]
		var ready grant
		if err == nil {
			ready, err = compile(g)
		}
		if err != nil {
			unusable = cmp.Or(unusable, err)
			continue
		}
		if variable != "" && strings.HasPrefix(req.URL, variable) {
			req.URL = origin + req.URL[len(variable):]
		}
		ready.URL = written
		compiled = append(compiled, ready)
	}
	return compiled, unusable
}

// expandOrigin returns the value of a variable origin, without a slash at its end. Errors quote
// it so, or normalised, and so those spellings are redacted too.
func (c *Client) expandOrigin(variable string) (string, error) {
	if variable == "" {
		return "", nil
	}
	value, err := c.secrets.Expand(variable)
	if err != nil {
		return "", err
	}
	origin := strings.TrimSuffix(strings.TrimSpace(value), "/")
	c.secrets.Know(origin)
	if a, err := parseAddress(origin); err == nil {
		c.secrets.Know(strings.TrimSuffix(a.String(), "/"))
	}
	return origin, nil
}

// written returns an address with the grant's own spelling of its prefix, if that has a
// variable origin, whose value must not be stored.
func (g grant) written(a address) string {
	if manifest.VariableOrigin(g.URL) == "" {
		return a.String()
	}
	rest := strings.Join(append([]string{strings.TrimSuffix(g.URL, "/")}, a.segments[len(g.prefix):]...), "/")
	return strings.TrimSuffix(rest+"?"+a.query, "?")
}

func admit(grants []grant, req Request) (hop, error) {
	if err := checkSize(req); err != nil {
		return hop{}, err
	}
	method := strings.ToUpper(cmp.Or(req.Method, http.MethodGet))
	if !validMethod(method) {
		return hop{}, fault.New(fault.InvalidField, "the method %q cannot be used", req.Method).
			WithHint("Use a method such as GET or POST.")
	}
	a, err := parseAddress(req.URL)
	if err != nil {
		return hop{}, fault.New(fault.InvalidField, "the URL %q is invalid: %v", req.URL, err).
			WithHint("Write a whole URL, such as https://api.example.com/v1/items.")
	}
	g, ok := match(grants, method, a)
	if !ok {
		return hop{}, notGranted(grants, method, a)
	}
	h := hop{method: method, address: a.without(g.Query), grant: g, effect: g.isEffect(method, a)}
	if len(req.Body) > 0 {
		h.body = bytes.Clone(req.Body)
	}
	h.headers, err = pluginHeaders(req.Headers, g, h.effect)
	return h, err
}

func checkSize(req Request) error {
	size := len(req.Method) + len(req.URL)
	for name, value := range req.Headers {
		size += len(name) + len(value)
	}
	switch {
	case size > MaxHeaderBytes:
		return fault.New(fault.TooLarge, "the request's URL and headers are over %d KiB", MaxHeaderBytes>>10).
			WithHint("Send large data in the body.")
	case len(req.Body) > MaxRequestBody:
		return fault.New(fault.TooLarge, "the request's body is over %d MiB", MaxRequestBody>>20).
			WithHint("Send it in smaller parts.")
	}
	return nil
}

// withSecrets returns the URL and headers to send. It expands only the grant's
// text, never the plugin's.
func (c *Client) withSecrets(h hop) (string, http.Header, error) {
	a := h.address
	prefix, err := c.secretPrefix(h.grant)
	if err != nil {
		return "", nil, err
	}
	a.segments = prefix
	for _, segment := range h.address.segments[len(h.grant.prefix):] {
		a.segments = append(a.segments, escape(segment, "%"+pathMarks))
	}
	for _, name := range slices.Sorted(maps.Keys(h.grant.Query)) {
		value, err := c.secrets.Expand(h.grant.Query[name])
		if err != nil {
			return "", nil, err
		}
		a.query = strings.TrimPrefix(a.query+"&"+url.QueryEscape(name)+"="+url.QueryEscape(value), "&")
	}
	header := http.Header{"User-Agent": {"unstitch"}}
	for name, value := range h.headers {
		header.Set(name, value)
	}
	for _, name := range slices.Sorted(maps.Keys(h.grant.Headers)) {
		value, err := c.secrets.Expand(h.grant.Headers[name])
		if err != nil {
			return "", nil, err
		}
		value = strings.TrimSpace(value)
		if !validValue(value) {
			return "", nil, fault.New(fault.InvalidField, "the secret in the header %s is not one line of text", name).
				WithHint("Correct its value in the environment of the host.")
		}
		header.Set(name, value)
	}
	return a.String(), header, nil
}

// secretPrefix expands a grant's path. A secret there may span segments, as the
// tokens of chat webhooks do.
func (c *Client) secretPrefix(g grant) ([]string, error) {
	var segments []string
	for _, segment := range g.prefix {
		var out strings.Builder
		for rest := segment; rest != ""; {
			ref := placeholder.FindString(rest)
			if ref == "" {
				out.WriteByte(rest[0])
				rest = rest[1:]
				continue
			}
			value, err := c.secrets.Expand(ref)
			if err != nil {
				return nil, err
			}
			out.WriteString(escape(strings.TrimSpace(value), "/"+pathMarks))
			rest = rest[len(ref):]
		}
		segments = append(segments, strings.Split(out.String(), "/")...)
	}
	return segments, nil
}
