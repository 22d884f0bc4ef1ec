package model

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

const maxResponseBytes = 16 << 20

// httpClient sits under both SDKs. It turns a failed response into an *Error
// itself, because compatible servers and proxies answer in shapes that the SDKs
// cannot decode. It follows no redirect, which would take the key elsewhere.
type httpClient struct {
	transport http.RoundTripper
	// headers and extra are the manifest's, and override what the SDK wrote.
	headers http.Header
	extra   map[string]json.RawMessage
}

// Do sends the request once, and reads the whole response.
func (c httpClient) Do(req *http.Request) (*http.Response, error) {
	req, err := c.prepare(req)
	if err != nil {
		return nil, err
	}
	broken := func(err error) error {
		return &url.Error{Op: req.Method, URL: req.URL.Host, Err: cmp.Or(req.Context().Err(), err)}
	}
	resp, err := c.transport.RoundTrip(req)
	if err != nil {
		return nil, broken(err)
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxResponseBytes+1))
	_ = resp.Body.Close()
	switch {
	case err != nil:
		return nil, broken(err)
	case len(body) > maxResponseBytes:
		return nil, &Error{Message: fmt.Sprintf("the answer is larger than %d MiB", maxResponseBytes>>20)}
	case resp.StatusCode >= 300:
		return nil, refusal(resp, body)
	case holdsError(body):
		return nil, lateRefusal(body)
	case len(bytes.TrimSpace(body)) == 0:
		return nil, &Error{Message: "the answer is empty", Retryable: true}
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	// The SDKs decode nothing else, and not every server says it.
	resp.Header = http.Header{"Content-Type": {"application/json"}}
	return resp, nil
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
