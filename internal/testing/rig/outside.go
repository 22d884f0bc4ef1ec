package rig

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
)

// Outside is a service on loopback that remembers its requests. Unless told otherwise it
// answers the nth with {"id":"ch_N","ok":true}.
type Outside struct {
	URL string

	mu       sync.Mutex
	requests []Request
	handlers map[string]http.HandlerFunc
}

// Request is one that the service got.
type Request struct {
	Method string
	Path   string
	// Key is its Idempotency-Key.
	Key  string
	Body string
}

// NewOutside runs a service until the test ends.
func NewOutside(t T) *Outside {
	o := &Outside{handlers: map[string]http.HandlerFunc{}}
	server := httptest.NewServer(http.HandlerFunc(o.serve))
	t.Cleanup(server.Close)
	o.URL = server.URL
	return o
}

func (o *Outside) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // The client hung up.
	}
	o.mu.Lock()
	o.requests = append(o.requests, Request{Method: r.Method, Path: r.URL.Path, Key: r.Header.Get("Idempotency-Key"), Body: string(body)})
	count := len(o.requests)
	handler := o.handlers[r.URL.Path]
	o.mu.Unlock()
	if handler == nil {
		_, _ = fmt.Fprintf(w, `{"id":"ch_%d","ok":true}`, count)
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	handler(w, r)
}

// On has a handler answer for a path. Nil brings the usual answer back.
func (o *Outside) On(path string, handler http.HandlerFunc) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.handlers[path] = handler
}

// Answer has a path answer with a status and a body.
func (o *Outside) Answer(path string, status int, body string) {
	o.On(path, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	})
}

// Requests returns all so far, oldest first.
func (o *Outside) Requests() []Request {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.requests)
}

// Saw returns the requests for a path.
func (o *Outside) Saw(path string) []Request {
	return slices.DeleteFunc(o.Requests(), func(r Request) bool { return r.Path != path })
}

// Bodies returns the body of each request for a path.
func (o *Outside) Bodies(path string) (bodies []string) {
	for _, r := range o.Saw(path) {
		bodies = append(bodies, r.Body)
	}
	return bodies
}
