package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
)

// Client calls a host's API. Its methods are those of [host.Host], with the same
// results and errors; a host that cannot be reached is [fault.Unavailable]. It is safe
// for concurrent use.
type Client struct {
	base, token string
	http        *http.Client
}

// NewClient returns a client of the host at a URL, such as http://127.0.0.1:9784.
// Calls have no time limit but their context's, since some wait for a run.
func NewClient(baseURL, token string) *Client {
	return &Client{
		base:  strings.TrimSuffix(strings.TrimRight(baseURL, "/"), Prefix),
		token: token,
		// The API never redirects, and following one would turn a POST into a GET.
		http: &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
	}
}

// of returns the path of something of a process's.
func of(name string, rest ...string) string {
	path := "/processes"
	segments := []string{name}
	if agent, key, isThread := record.SplitName(name); isThread && key != "" {
		segments = []string{agent, "threads", key}
	}
	for _, segment := range append(segments, rest...) {
		segment = url.PathEscape(segment)
		if segment == "." || segment == ".." {
			segment = strings.ReplaceAll(segment, ".", "%2E")
		}
		path += "/" + segment
	}
	return path
}

// query builds a query string, and leaves out what is zero.
type query url.Values

func (q query) text(name, value string) query {
	if value != "" {
		q[name] = []string{value}
	}
	return q
}

func (q query) number(name string, n int64) query {
	if n == 0 {
		return q
	}
	return q.text(name, strconv.FormatInt(n, 10))
}

func (q query) limit(n int) query { return q.number("limit", int64(max(n, 0))) }

func (q query) instant(name string, t time.Time) query {
	if t.IsZero() {
		return q
	}
	return q.text(name, t.Format(time.RFC3339Nano))
}

func (q query) on(path string) string {
	if len(q) == 0 {
		return path
	}
	return path + "?" + url.Values(q).Encode()
}

func fetch[Reply any](ctx context.Context, c *Client, path string) (Reply, error) {
	return exchange[Reply](ctx, c, http.MethodGet, path, "", nil)
}

func submit[Reply any](ctx context.Context, c *Client, method, path string, body any) (Reply, error) {
	encoded, err := record.Encode(body)
	if err != nil {
		return *new(Reply), fault.New(fault.InvalidJSON, "the JSON is not valid: %v", cause(err))
	}
	if int64(len(encoded)) > LimitOf(body) {
		return *new(Reply), ErrOver(LimitOf(body))
	}
	return exchange[Reply](ctx, c, method, path, "application/json", bytes.NewReader(encoded))
}

func exchange[Reply any](ctx context.Context, c *Client, method, path string, content string, body io.Reader) (reply Reply, err error) {
	err = c.do(ctx, method, path, content, body, func(r io.Reader) error {
		data, err := io.ReadAll(r)
		if err == nil && json.Unmarshal(data, &reply) != nil {
			return c.stranger("with something other than JSON")
		}
		return err
	})
	return reply, err
}

// do makes a call, and gives the body of a success to read.
func (c *Client) do(ctx context.Context, method, path string, content string, body io.Reader, read func(io.Reader) error) error {
	req, err := http.NewRequestWithContext(ctx, method, c.base+Prefix+path, body)
	if err != nil || req.URL.Host == "" || req.URL.Scheme != "http" && req.URL.Scheme != "https" {
		return fault.New(fault.InvalidField, "%.200q is not the URL of a host", c.base).WithHint("Give one such as http://127.0.0.1:9784.")
	}
	if content != "" {
		req.Header.Set("Content-Type", content)
	}
	if c.token != "" {
		req.Header.Set("Authorization", "Bearer "+c.token)
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return c.unreachable(ctx, err)
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode < http.StatusMultipleChoices {
		return read(replyBody{ctx, c, resp.Body})
	}
	var refusal ErrorReply
	if json.NewDecoder(io.LimitReader(resp.Body, MaxBody)).Decode(&refusal) != nil || refusal.Error.Code == "" {
		return c.stranger("with the status " + strconv.Itoa(resp.StatusCode))
	}
	return &refusal.Error
}

// replyBody tells a reply that breaks off from a failure of whoever reads it.
type replyBody struct {
	ctx    context.Context
	client *Client
	body   io.Reader
}

func (b replyBody) Read(p []byte) (int, error) {
	n, err := b.body.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = b.client.unreachable(b.ctx, err)
	}
	return n, err
}

func (c *Client) unreachable(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return fault.New(fault.Unavailable, "the host at %s did not answer: %v", c.base, cause(err)).
		WithHint("Check that it is running. Start one with: unstitch start --detach")
}

func (c *Client) stranger(how string) error {
	return fault.New(fault.Unavailable, "%s answered %s, and not as a host does", c.base, how).WithHint("Check the URL, and that the host is running.")
}

// cause drops the wrapping that only repeats the request.
func cause(err error) error {
	if inner := errors.Unwrap(err); inner != nil {
		return inner
	}
	return err
}
