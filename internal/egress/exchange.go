package egress

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/propagation"
)

var errRepeat = errors.New("the connection failed after the request was written")

// exchange sends one request. The URL is where a redirect points, if it got one.
func (c *Client) exchange(ctx context.Context, h hop, idempotencyKey string) (Response, *url.URL, *SendError) {
	if ctx.Err() != nil {
		return Response{}, nil, c.failed(h, false, 0, context.Cause(ctx))
	}
	target, header, err := c.withSecrets(h)
	if err != nil {
		return Response{}, nil, c.failed(h, false, 0, err)
	}
	if !validValue(idempotencyKey) {
		return Response{}, nil, c.failed(h, false, 0, malformedHeader(idempotencyHeader))
	}
	if idempotencyKey != "" {
		header.Set(idempotencyHeader, idempotencyKey)
	}

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watch := &progress{once: h.effect, cancel: cancel}
	req, err := http.NewRequestWithContext(watch.trace(ctx), h.method, target, bytes.NewReader(h.body))
	if err != nil {
		return Response{}, nil, c.failed(h, false, 0, err)
	}
	req.Header = header
	otel.GetTextMapPropagator().Inject(ctx, propagation.HeaderCarrier(header))
	transport := c.reads
	if h.effect {
		transport = c.effects
		forbidReplay(req)
	}

	raw, err := transport.RoundTrip(req)
	if err != nil {
		return Response{}, nil, c.failed(h, watch.mayHaveLeft(), 0, err)
	}
	if raw.Body == nil {
		raw.Body = http.NoBody
	}
	defer func() { _ = raw.Body.Close() }()
	resp, err := c.read(raw)
	if err != nil {
		return Response{}, nil, c.failed(h, true, raw.StatusCode, fmt.Errorf("the answer was %d, but %w", raw.StatusCode, err))
	}
	return resp, redirectTarget(req.URL, raw), nil
}

// forbidReplay takes away each reason that net/http has to send a request again
// when a reused connection fails. It works on the request, so that it holds for
// a transport that a caller has wrapped.
func forbidReplay(req *http.Request) {
	// A body that cannot be rewound is never replayed.
	req.GetBody = nil
	if req.ContentLength > 0 {
		return
	}
	switch req.Method {
	case http.MethodGet, http.MethodHead, http.MethodOptions:
		// For these methods an empty body of unknown length is sent as none.
		req.Body = io.NopCloser(bytes.NewReader(nil))
	default:
		// For the others it would be chunked, which many servers refuse. They are
		// replayed only for these headers, and only under these exact spellings.
		for name, lower := range map[string]string{"Idempotency-Key": idempotencyHeader, "X-Idempotency-Key": "x-" + idempotencyHeader} {
			if values, ok := req.Header[name]; ok {
				delete(req.Header, name)
				req.Header[lower] = values
			}
		}
	}
}

// progress watches how far a request gets.
type progress struct {
	once   bool
	cancel context.CancelCauseFunc

	asked, connected, written atomic.Bool
}

func (p *progress) trace(ctx context.Context) context.Context {
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { p.asked.Store(true) },
		GotConn: func(httptrace.GotConnInfo) {
			p.connected.Store(true)
			// HTTP/2 repeats a request without a body after some stream errors,
			// whatever its method and headers.
			if p.once && p.written.Load() {
				p.cancel(errRepeat)
			}
		},
		WroteHeaderField: func(string, []string) { p.written.Store(true) },
	})
}

// mayHaveLeft is false only if the transport is known to have had no connection.
// One that reports nothing may have sent anything.
func (p *progress) mayHaveLeft() bool { return p.connected.Load() || !p.asked.Load() }
