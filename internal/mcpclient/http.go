package mcpclient

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/unstitch-dev/unstitch/internal/record"
)

var errTooLarge = fmt.Errorf("its answer is larger than the limit of %d MiB", maxMessage>>20)

func httpTransport(a address, base http.RoundTripper) mcp.Transport {
	return &mcp.StreamableClientTransport{
		Endpoint: a.url,
		HTTPClient: &http.Client{
			Transport: &tracingTransport{base: base, headers: a.headers},
			// A redirect would send the call again, and take the headers elsewhere.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		DisableStandaloneSSE: true,
	}
}

// tracingTransport adds a server's headers, bounds its answers, and fills in traces.
type tracingTransport struct {
	base    http.RoundTripper
	headers map[string]string
}

func (t *tracingTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	seen := traceOf(req.Context())
	// The request is the first POST. Later ones cancel it or answer the server, and a GET
	// resumes its stream.
	first := req.Method == http.MethodPost && !seen.snapshot().left
	if first {
		seen.note(func(o *observed) { o.left = true })
	}
	var dialled, connected atomic.Bool
	req = req.Clone(httptrace.WithClientTrace(req.Context(), &httptrace.ClientTrace{
		GetConn: func(string) { dialled.Store(true) },
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	}))
	req.GetBody = nil // With it, net/http may send the request again.
	for name, value := range t.headers {
		req.Header.Set(name, value)
	}
	resp, err := t.base.RoundTrip(req)
	if err != nil {
		if first && req.Context().Err() == nil {
			seen.note(func(o *observed) { o.broken = describeNetwork(err) })
		}
		if first && dialled.Load() && !connected.Load() {
			seen.note(func(o *observed) { o.left = false })
		}
		return nil, err
	}
	if first {
		seen.note(func(o *observed) { o.status, o.location = resp.StatusCode, resp.Header.Get("Location") })
	}
	isStream := strings.HasPrefix(strings.ToLower(resp.Header.Get("Content-Type")), "text/event-stream")
	if !isStream {
		decodeCharset(resp)
	}
	resp.Body = &tracedBody{ReadCloser: resp.Body, trace: seen, isStream: isStream}
	return resp, nil
}

// decodeCharset makes UTF-8 of a body that declares a charset. An event stream is always UTF-8.
func decodeCharset(resp *http.Response) {
	contentType := resp.Header.Get("Content-Type")
	if !strings.Contains(strings.ToLower(contentType), "charset") {
		return
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxMessage+1))
	if err == nil && len(body) <= maxMessage {
		body = record.Response{Headers: map[string]string{"content-type": contentType}, Body: body}.AsUTF8().Body
	}
	// Whatever ended the read is met again by the next.
	resp.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(body), resp.Body), resp.Body}
}

func describeNetwork(err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return fmt.Errorf("it cannot be reached: %w", err)
	}
	return fmt.Errorf("the connection broke: %w", err)
}

// tracedBody notes the response in a body before the SDK can have read it.
type tracedBody struct {
	io.ReadCloser
	trace    *trace
	isStream bool
	size     int
	// unread is what has not been parsed yet, and data the event so far.
	unread, data []byte
}

func (b *tracedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.size += n
	if b.size > maxMessage {
		b.trace.note(func(o *observed) { o.broken = errTooLarge })
		return 0, errTooLarge
	}
	b.unread = append(b.unread, p[:n]...)
	ended := errors.Is(err, io.EOF)
	switch {
	case b.isStream && ended:
		b.unread = append(b.unread, "\n\n"...)
		b.parseEvents()
	case b.isStream && bytes.IndexByte(p[:n], '\n') >= 0:
		b.parseEvents()
	case ended:
		b.parseMessage(b.unread)
	}
	return n, err
}

func (b *tracedBody) parseEvents() {
	for {
		line, rest, whole := bytes.Cut(b.unread, []byte("\n"))
		if !whole {
			return
		}
		b.unread = rest
		if data, ok := bytes.CutPrefix(line, []byte("data:")); ok {
			b.data = append(b.data, data...)
		}
		if len(bytes.TrimSpace(line)) == 0 {
			b.parseMessage(b.data)
			b.data = nil
		}
	}
}

func (b *tracedBody) parseMessage(text []byte) {
	message, _ := jsonrpc.DecodeMessage(text) // The SDK reports what it cannot read.
	if response, ok := message.(*jsonrpc.Response); ok {
		b.trace.noteResponse(response)
	}
}
