package model

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/internal/manifest/template"
)

const (
	maxResponseBytes = 16 << 20
	maxMessageBytes  = 2000
	maxRetryAfter    = time.Hour
)

// httpClient sits under both SDKs. It turns a failed response into an *Error
// itself, because compatible servers and proxies answer in shapes that the SDKs
// cannot decode. It follows no redirect, which would take the key elsewhere.
type httpClient struct{ transport http.RoundTripper }

// Do sends the request once, and reads the whole response.
func (c httpClient) Do(req *http.Request) (*http.Response, error) {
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
	}
	// Gateways report a failure upstream as a 200 with an error in it.
	if message := field(body, "error.message"); message != "" {
		return nil, &Error{Message: message, Retryable: true}
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	if json.Valid(body) {
		// The SDKs decode nothing else, and not every server says it.
		resp.Header = http.Header{"Content-Type": {"application/json"}}
	}
	return resp, nil
}

func refusal(resp *http.Response, body []byte) *Error {
	status := resp.StatusCode
	message := cmp.Or(field(body, "error.message"), field(body, "error"), field(body, "message"), field(body, "detail"),
		strings.Join(strings.Fields(string(body)), " "), http.StatusText(status))
	failure := &Error{Message: fmt.Sprintf("%d %s", status, message)}
	switch {
	case status < 400:
		failure.Message += " (redirects are not followed: correct the base URL)"
	case quotaSpent(body), resp.Header.Get("X-Should-Retry") == "false":
	case status >= 500, slices.Contains([]int{http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests}, status):
		failure.Retryable, failure.RetryAfter = true, retryAfter(resp.Header)
	}
	return failure
}

// quotaSpent tells the 429 that waiting does not cure from the one that it does.
func quotaSpent(body []byte) bool {
	for _, path := range []string{"error.code", "error.type", "error.details.error_code"} {
		code := field(body, path)
		if code == "insufficient_quota" || strings.Contains(code, "billing") || strings.Contains(code, "spend_limit") {
			return true
		}
	}
	return false
}

// field returns the string at a path, or nothing.
func field(doc json.RawMessage, path string) string {
	var text string
	if value, ok := template.Lookup(doc, path); !ok || json.Unmarshal(value, &text) != nil {
		return ""
	}
	return text
}

func retryAfter(h http.Header) time.Duration {
	var seconds float64
	if ms, err := strconv.ParseFloat(h.Get("Retry-After-Ms"), 64); err == nil {
		seconds = ms / 1000
	} else if s, err := strconv.ParseFloat(h.Get("Retry-After"), 64); err == nil {
		seconds = s
	} else if at, err := http.ParseTime(h.Get("Retry-After")); err == nil {
		seconds = time.Until(at).Seconds()
	}
	if seconds > 0 {
		return time.Duration(min(seconds, maxRetryAfter.Seconds()) * float64(time.Second))
	}
	return 0
}
