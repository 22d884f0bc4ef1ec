package egress

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/secret"
)

// service is a loopback server that remembers its requests.
type service struct {
	*httptest.Server
	mu   sync.Mutex
	seen []*http.Request
}

func serve(t *testing.T, handler http.HandlerFunc) *service {
	s := &service{}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.seen = append(s.seen, r.Clone(context.Background()))
		s.mu.Unlock()
		handler(w, r)
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *service) requests() []*http.Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.seen)
}

func redirecting(w http.ResponseWriter, r *http.Request) {
	if to := r.URL.Query().Get("to"); to != "" {
		w.Header().Set("Location", strings.ReplaceAll(to, "KEY", url.QueryEscape(r.URL.Query().Get("key"))))
		w.WriteHeader(http.StatusTemporaryRedirect)
	}
}

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func send(t *testing.T, c *Client, req Request, grants ...manifest.Grant) (Response, *SendError) {
	t.Helper()
	p, err := c.Authorize(grants, req)
	if err != nil {
		t.Fatal(err)
	}
	key := ""
	if p.Effect {
		key = "effect-1"
	}
	resp, err := c.Send(t.Context(), p, key)
	failure, ok := errors.AsType[*SendError](err)
	if err != nil && !ok {
		t.Fatalf("got a %T", err)
	}
	return resp, failure
}

func TestSecretsGoOutAndDoNotComeBack(t *testing.T) {
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("X-Echo", r.Header.Get("Authorization"))
		_ = json.NewEncoder(w).Encode([]string{r.RequestURI, r.Header.Get("X-Mine"), string(body)})
	})
	resp, err := send(t, newClient(nil), Request{
		Method: "POST", URL: s.URL + "/hook/${HOOK}/${OTHER}?q=${OTHER}", Body: []byte("${OTHER}"),
		Headers: map[string]string{"authorization": "mine", "X-Mine": "${OTHER}", "Idempotency-Key": "mine"},
	}, manifest.Grant{
		URL:     s.URL + "/hook/${HOOK}",
		Headers: map[string]string{"Authorization": "Bearer ${KEY}"}, Query: map[string]string{"key": "${KEY}"},
	})
	if err != nil {
		t.Fatal(err)
	}
	r := s.requests()[0]
	got := fmt.Sprint(r.RequestURI, r.Header["Authorization"], r.Header["Idempotency-Key"])
	if want := "/hook/T01/B02/xyzzy/$%7BOTHER%7D?q=$%7BOTHER%7D&key=sk-live%2F12345[Bearer sk-live/12345] [effect-1]"; got != want {
		t.Errorf("the service saw %s", got)
	}
	var echoed []string
	want := []string{"/hook/[REDACTED]/$%7BOTHER%7D?q=$%7BOTHER%7D&key=[REDACTED]", "${OTHER}", "${OTHER}"}
	if json.Unmarshal(resp.Body, &echoed) != nil || !slices.Equal(echoed, want) || resp.Headers["x-echo"] != "Bearer "+secret.Redacted {
		t.Errorf("got %s", resp.JSON())
	}
}

func TestAnEffectIsNeverRepeated(t *testing.T) {
	for _, req := range []Request{
		{Method: "POST", Body: []byte("x")}, {Method: "POST"}, {Method: "GET"},
		{Method: "DELETE", Headers: map[string]string{"X-Idempotency-Key": "mine"}},
	} {
		for _, kind := range []string{"default", "own", "wrapped"} {
			t.Run(fmt.Sprint(kind, req.Method, len(req.Body)), func(t *testing.T) {
				s := serve(t, func(_ http.ResponseWriter, r *http.Request) {
					if r.URL.Path == "/drop" {
						panic(http.ErrAbortHandler)
					}
				})
				own := s.Client().Transport
				c := newClient(map[string]http.RoundTripper{"own": own, "wrapped": transportFunc(own.RoundTrip)}[kind])
				// Go repeats a request only on a connection that it has used before.
				if _, err := send(t, c, Request{URL: s.URL}, manifest.Grant{URL: s.URL}); err != nil {
					t.Fatal(err)
				}
				req.URL = s.URL + "/drop"
				if _, err := send(t, c, req, manifest.Grant{URL: s.URL, Effects: "all"}); err == nil || !err.Left || err.Status != 0 {
					t.Fatalf("got %+v", err)
				}
				seen := s.requests()[1:]
				if len(seen) != 1 {
					t.Fatalf("the service saw %d requests", len(seen))
				}
				if r := seen[0]; r.Header.Get("Idempotency-Key") != "effect-1" || r.ContentLength != int64(len(req.Body)) {
					t.Errorf("the service saw length %d and %v", r.ContentLength, r.Header)
				}
			})
		}
	}
}

func TestEffectsOverHTTP2(t *testing.T) {
	s := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprint(w, r.Proto, " ", r.Header.Get("Idempotency-Key"))
	}))
	s.EnableHTTP2 = true
	s.StartTLS()
	defer s.Close()
	for _, method := range []string{"POST", "GET"} {
		resp, err := send(t, newClient(s.Client().Transport), Request{Method: method, URL: s.URL}, manifest.Grant{URL: s.URL, Effects: "all"})
		if err != nil || string(resp.Body) != "HTTP/2.0 effect-1" {
			t.Errorf("%s: got %s, %v", method, resp.Body, err)
		}
	}
}

func TestWhetherARequestLeft(t *testing.T) {
	s := serve(t, redirecting)
	req, g := Request{Method: "POST", URL: s.URL + "/${HOOK}"}, manifest.Grant{URL: s.URL + "/${HOOK}"}

	unreachable := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("refused")
	}}
	if _, err := send(t, newClient(unreachable), req, g); err == nil || err.Left {
		t.Errorf("without a connection: got %+v", err)
	}
	opaque := transportFunc(func(r *http.Request) (*http.Response, error) { return nil, errors.New(r.URL.String()) })
	if _, err := send(t, newClient(opaque), req, g); err == nil || !err.Left || strings.Contains(err.Message, "xyzzy") {
		t.Errorf("with an unknown transport: got %+v", err)
	}

	c := newClient(nil)
	p, _ := c.Authorize([]manifest.Grant{g}, req)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, p := range []Permit{p, {Request: req}} {
		_, err := c.Send(ctx, p, "")
		if failure, ok := errors.AsType[*SendError](err); !ok || failure.Left {
			t.Errorf("got %+v", err)
		}
	}
	if n := len(s.requests()); n != 0 {
		t.Errorf("the service saw %d requests", n)
	}
}

func TestAnUnusableBodyKeepsItsStatus(t *testing.T) {
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Length", fmt.Sprint(MaxResponseBody+1))
		w.WriteHeader(http.StatusCreated)
		if r.URL.Path == "/long" {
			_, _ = w.Write(make([]byte, MaxResponseBody+1))
		}
	})
	for _, path := range []string{"/long", "/cut"} {
		_, err := send(t, newClient(nil), Request{Method: "POST", URL: s.URL + path}, manifest.Grant{URL: s.URL})
		if err == nil || !err.Left || err.Status != http.StatusCreated {
			t.Errorf("%s: got %+v", path, err)
		}
	}
}

func TestAnEffectReturnsItsRedirect(t *testing.T) {
	s := serve(t, redirecting)
	resp, err := send(t, newClient(nil), Request{Method: "POST", URL: s.URL + "/?to=/next"}, manifest.Grant{URL: s.URL})
	if err != nil || resp.Status != http.StatusTemporaryRedirect || len(s.requests()) != 1 {
		t.Errorf("got %d, %v after %d requests", resp.Status, err, len(s.requests()))
	}
}

func TestRedirectsOfReads(t *testing.T) {
	from, to := serve(t, redirecting), serve(t, redirecting)
	grants := []manifest.Grant{
		{URL: from.URL + "/${HOOK}", Headers: map[string]string{"X-Key": "${KEY}"}, Query: map[string]string{"key": "${KEY}"}},
		{URL: to.URL + "/open", Headers: map[string]string{"X-Other": "${OTHER}"}},
		{URL: to.URL + "/acts", Effects: "all"},
	}
	via := func(target string) *SendError {
		req := Request{URL: from.URL + "/${HOOK}/a?to=" + url.QueryEscape(target), Headers: map[string]string{"Cookie": "mine"}}
		_, err := send(t, newClient(nil), req, grants...)
		return err
	}
	for _, target := range []string{to.URL + "/closed", to.URL + "/open/../closed", to.URL + "/acts", to.URL + "/open?copy=KEY"} {
		if err := via(target); err == nil || len(to.requests()) != 0 {
			t.Fatalf("%s was followed: %v", target, err)
		}
	}

	if err := via(to.URL + "/open?key=KEY&a=1"); err != nil {
		t.Fatal(err)
	}
	r := to.requests()[0]
	if r.RequestURI != "/open?a=1" || r.Header.Get("X-Key")+r.Header.Get("Cookie") != "" || r.Header.Get("X-Other") != secrets["OTHER"] {
		t.Errorf("the second service saw %s with %v", r.RequestURI, r.Header)
	}

	if err := via("b?key=KEY"); err != nil {
		t.Fatal(err)
	}
	if seen := from.requests(); seen[len(seen)-1].RequestURI != "/T01/B02/xyzzy/b?key=sk-live%2F12345" {
		t.Errorf("within a grant, the service saw %s", seen[len(seen)-1].RequestURI)
	}
}

// clientFor returns a client for which ${API} is an origin.
func clientFor(origin string, transport http.RoundTripper) *Client {
	return NewClient(transport, secret.NewStore(func(name string) (string, bool) { return origin, name == "API" }))
}

func TestARedirectWithinAVariableOriginIsFollowed(t *testing.T) {
	s := serve(t, redirecting)
	resp, err := send(t, clientFor(s.URL, nil), Request{URL: "${API}/v1/a?to=/v1/b"}, manifest.Grant{URL: "${API}/v1/"})
	if err != nil || resp.Status != http.StatusOK || len(s.requests()) != 2 {
		t.Errorf("got %d, %v after %d requests", resp.Status, err, len(s.requests()))
	}
}

func TestErrorsDoNotShowAVariableOrigin(t *testing.T) {
	down := transportFunc(func(*http.Request) (*http.Response, error) { return nil, errors.New("down") })
	grant := manifest.Grant{URL: "${API}", Methods: []string{"POST"}}
	for _, origin := range []string{"https://chat.test/hook/xyzzy/", "https://Chat.test:443/hook/xyzzy"} {
		c := clientFor(origin, down)
		_, refused := c.Authorize([]manifest.Grant{grant}, Request{URL: "${API}"})
		_, failed := send(t, c, Request{Method: "POST", URL: "${API}"}, grant)
		if refused == nil || failed == nil || strings.Contains(refused.Error()+failed.Error(), "xyzzy") {
			t.Errorf("%s: got %v and %v", origin, refused, failed)
		}
	}
}

func TestARedirectLoopEnds(t *testing.T) {
	s := serve(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/", http.StatusFound) })
	if _, err := send(t, newClient(nil), Request{URL: s.URL}, manifest.Grant{URL: s.URL}); err == nil || len(s.requests()) != MaxRedirects+1 {
		t.Errorf("got %v after %d requests", err, len(s.requests()))
	}
}
