package egress

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/secret"
)

// Client checks and sends the requests of plugins. It is safe for concurrent use.
type Client struct {
	reads, effects http.RoundTripper
	secrets        *secret.Store
}

// NewClient returns a client that sends through transport, or through Go's
// default when that is nil. A transport must not follow redirects or repeat
// requests of its own accord.
func NewClient(transport http.RoundTripper, secrets *secret.Store) *Client {
	if transport == nil {
		transport = http.DefaultTransport
	}
	if secrets == nil {
		secrets = secret.NewStore(nil)
	}
	c := &Client{reads: transport, effects: transport, secrets: secrets}
	if pooled, ok := transport.(*http.Transport); ok {
		// A server may close an idle connection just as it is reused. That would
		// leave an effect in doubt, so each has a connection of its own.
		fresh := pooled.Clone()
		fresh.DisableKeepAlives = true
		c.effects = fresh
	}
	return c
}

// SendError is why a request has no usable response.
type SendError struct {
	// Left reports that the request may have reached the service.
	Left bool
	// Status is the service's answer when only the rest of it was unusable, and
	// zero when there was none.
	Status int
	// Message has its secrets redacted.
	Message string
}

func (e *SendError) Error() string { return e.Message }

// Send makes the request, with idempotencyKey as its Idempotency-Key unless that
// is empty. An effect is sent once, and a redirect is its response. A read follows
// redirects to other reads that a grant covers. Any error is a *SendError.
func (c *Client) Send(ctx context.Context, p Permit, idempotencyKey string) (Response, error) {
	if p.first.method == "" {
		return Response{}, &SendError{Message: "the request was not authorized"}
	}
	if _, ok := ctx.Deadline(); !ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, DefaultTimeout)
		defer cancel()
	}
	h := p.first
	for redirects := 0; ; redirects++ {
		resp, location, failure := c.exchange(ctx, h, idempotencyKey)
		if failure != nil {
			failure.Left = failure.Left || redirects > 0
			return Response{}, failure
		}
		if h.effect || location == nil {
			return resp, nil
		}
		if redirects == MaxRedirects {
			return Response{}, c.failed(h, true, resp.Status, fmt.Errorf("more than %d redirects", MaxRedirects))
		}
		next, err := c.follow(p.grants, h, resp.Status, location)
		if err != nil {
			return Response{}, c.failed(h, true, resp.Status, fmt.Errorf("its redirect was not followed: %w", err))
		}
		h, idempotencyKey = next, ""
	}
}

func (c *Client) failed(h hop, left bool, status int, cause error) *SendError {
	message := fmt.Sprintf("%s %s%s: %v", h.method, h.address.origin(), h.address.path(), cause)
	return &SendError{Left: left, Status: status, Message: c.secrets.Redact(message)}
}

// read bounds and redacts a response. It returns no part of a body that is too
// long, since a secret cut in two would not be recognised.
func (c *Client) read(resp *http.Response) (Response, error) {
	out := Response{Status: resp.StatusCode, Headers: make(map[string]string, len(resp.Header))}
	size := 0
	for name, values := range resp.Header {
		value := strings.Join(values, ", ")
		size += len(name) + len(value)
		if size > MaxHeaderBytes {
			return Response{}, fmt.Errorf("its headers are over %d KiB", MaxHeaderBytes>>10)
		}
		out.Headers[strings.ToLower(name)] = c.secrets.Redact(value)
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, MaxResponseBody+1))
	switch {
	case err != nil:
		return Response{}, fmt.Errorf("its body was cut off: %w", err)
	case len(body) > MaxResponseBody:
		return Response{}, fmt.Errorf("its body is over %d MiB", MaxResponseBody>>20)
	case len(body) > 0:
		out.Body = c.secrets.RedactJSON(body)
	}
	if text := []byte(out.Text()); !bytes.Equal(text, out.Body) && !bytes.Equal(c.secrets.RedactBytes(text), text) {
		// The charset hid a secret, so the body goes on as UTF-8.
		mediaType, _, _ := strings.Cut(out.Headers["content-type"], ";")
		out.Body, out.Headers["content-type"] = c.secrets.RedactJSON(text), mediaType+"; charset=utf-8"
	}
	return out, nil
}
