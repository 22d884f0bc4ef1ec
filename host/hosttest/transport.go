package hosttest

import (
	"cmp"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
)

// Handler returns a transport that gives every request to h, whatever its host, and
// opens no socket. An [http.ServeMux] can tell the hosts apart, with patterns such as
// "POST pay.example.com/v1/charges".
func Handler(h http.Handler) http.RoundTripper { return handler{h} }

type handler struct{ http.Handler }

// RoundTrip implements [http.RoundTripper].
func (h handler) RoundTrip(req *http.Request) (*http.Response, error) {
	received := req.Clone(req.Context())
	received.Host, received.RequestURI = cmp.Or(req.Host, req.URL.Host), req.URL.RequestURI()
	if received.Body == nil {
		received.Body = http.NoBody
	}
	defer func() { _ = received.Body.Close() }()
	recorder := httptest.NewRecorder()
	h.ServeHTTP(recorder, received)
	response := recorder.Result()
	response.Request = req
	return response, nil
}

type noNetwork struct{ t testing.TB }

// RoundTrip implements [http.RoundTripper].
func (n noNetwork) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		_ = req.Body.Close()
	}
	n.t.Errorf("hosttest: nothing answers %s %s%s: set Options.Transport", req.Method, req.URL.Host, req.URL.Path)
	return nil, errors.New("the test has no transport")
}
