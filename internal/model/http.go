package model

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/propagation"
)

const (
	maxResponseBytes = 16 << 20
	// A stream spends some hundreds of bytes on each token.
	maxStreamBytes = 64 << 20

	eventStream = "text/event-stream"
)

// httpClient sits under both SDKs. It turns a failed response into an *Error
// itself, because compatible servers and proxies answer in shapes that the SDKs
// cannot decode. It follows no redirect, which would take the key elsewhere.
type httpClient struct {
	transport http.RoundTripper
	// headers and extra are the manifest's, and override what the SDK wrote.
	headers http.Header
	extra   map[string]json.RawMessage
	// query is that of the base URL.
	query    string
	timeouts *timeouts
}

// Do sends the request once. The response's Content-Type is eventStream if its body is
// one, whatever was asked for and whatever the server called it.
func (c httpClient) Do(req *http.Request) (*http.Response, error) {
	req, err := c.prepare(req)
	if err != nil {
		return nil, err
	}
	resp, err := c.transport.RoundTrip(req)
	if err != nil {
		return nil, connectionError(req, err)
	}
	c.timeouts.silence.Reset()
	connection := resp.Body
	content := bufio.NewReader(http.MaxBytesReader(nil, bodyReader{connection, req, c.timeouts}, maxStreamBytes))
	if resp.StatusCode < 300 && startsStream(content, resp.Header) {
		resp.Header = http.Header{"Content-Type": {eventStream}}
		resp.Body = struct {
			io.Reader
			io.Closer
		}{content, connection}
		return resp, nil
	}

	defer connection.Close()
	body, err := io.ReadAll(http.MaxBytesReader(nil, io.NopCloser(content), maxResponseBytes))
	switch {
	case err != nil:
		return nil, err
	case resp.StatusCode >= 300:
		return nil, refusal(resp, body)
	case holdsError(body):
		return nil, lateRefusal(body)
	case len(body) == 0:
		return nil, &Error{Message: "the answer is empty", Retryable: true}
	}
	resp.Header = http.Header{"Content-Type": {"application/json"}}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return resp, nil
}

// startsStream skips the blank lines with which gateways keep a connection alive, and
// looks at what follows. A failure to read is met again by the next read.
func startsStream(content *bufio.Reader, header http.Header) bool {
	start, _ := content.Peek(1)
	for len(start) > 0 && unicode.IsSpace(rune(start[0])) {
		_, _ = content.Discard(1)
		start, _ = content.Peek(1)
	}
	if len(start) == 0 || start[0] == '{' {
		return false
	}
	start, _ = content.Peek(len("data:"))
	return strings.HasPrefix(header.Get("Content-Type"), eventStream) || string(start) == "data:" || string(start) == "event"
}

// bodyReader reports a failed read as a failure of the connection, which may be retried.
type bodyReader struct {
	io.ReadCloser
	req      *http.Request
	timeouts *timeouts
}

func (b bodyReader) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if n > 0 {
		b.timeouts.silence.Reset()
	}
	if err != nil && !errors.Is(err, io.EOF) {
		err = connectionError(b.req, err)
	}
	return n, err
}

func connectionError(req *http.Request, err error) error {
	return &url.Error{Op: req.Method, URL: req.URL.Host, Err: cmp.Or(req.Context().Err(), err)}
}

// prepare returns the SDK's request as it is to be sent.
func (c httpClient) prepare(req *http.Request) (*http.Request, error) {
	written, err := io.ReadAll(req.Body)
	if err != nil {
		return nil, err
	}
	var members map[string]json.RawMessage
	if err := json.Unmarshal(written, &members); err != nil {
		return nil, err
	}
	patchMembers(members, c.extra)
	body := validUnicode(conversationLast(members))
	req = req.Clone(req.Context())
	req.URL.RawQuery = cmp.Or(c.query, req.URL.RawQuery)
	otel.GetTextMapPropagator().Inject(req.Context(), propagation.HeaderCarrier(req.Header))
	maps.Copy(req.Header, c.headers)
	req.Body = io.NopCloser(strings.NewReader(body))
	req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(body)), nil }
	req.ContentLength = int64(len(body))
	return req, nil
}

// conversationLast writes a body with the conversation at its end, as the model reads it,
// so that two requests share their first bytes as far as their prompts do.
func conversationLast(members map[string]json.RawMessage) string {
	var settings, conversation []string
	for _, name := range slices.Sorted(maps.Keys(members)) {
		text := string(encode(name)) + ":" + string(members[name])
		if name == "messages" || name == "input" {
			conversation = append(conversation, text)
		} else {
			settings = append(settings, text)
		}
	}
	return "{" + strings.Join(slices.Concat(settings, conversation), ",") + "}"
}
