package egress

import (
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/secret"
)

var secrets = map[string]string{"KEY": "sk-live/12345", "HOOK": "T01/B02/xyzzy", "OTHER": "other-67890", "LINES": "one\ntwo"}

func newClient(transport http.RoundTripper) *Client {
	return NewClient(transport, secret.NewStore(func(name string) (string, bool) {
		value, ok := secrets[name]
		return value, ok
	}))
}

// Authorize opens no connection, so nothing is sent to the hosts in this file.
func TestGrantsMatchNormalisedURLs(t *testing.T) {
	grants := []manifest.Grant{
		{URL: "https://pay.test/v1/", Methods: []string{"get", "POST"}},
		{URL: "https://chat.test:8443/hook/${HOOK}"},
	}
	for written, want := range map[string]string{
		"https://pay.test/v1":                     "https://pay.test/v1",
		"HTTPS://PAY.test:0443/%76%31/a?b=c d#e":  "https://pay.test/v1/a?b=c%20d",
		"https://pay.test/x/../v1/./a/b/..":       "https://pay.test/v1/a/",
		"https://pay.test/v1/a%2fb/é {x}":         "https://pay.test/v1/a%2Fb/%C3%A9%20%7Bx%7D",
		"https://chat.test:8443/hook/${HOOK}/a":   "https://chat.test:8443/hook/${HOOK}/a",
		"https://chat.test:8443/hook/$%7BHOOK%7D": "",
		"https://chat.test:8443/hook/${KEY}":      "",
		"https://chat.test/hook/${HOOK}":          "",
		"https://pay.test/v10":                    "",
		"https://pay.test/V1/a":                   "",
		"https://pay.test//v1/a":                  "",
		"http://pay.test/v1/a":                    "",
		"https://pay.test:444/v1/a":               "",
		"https://pay.test.other.test/v1/a":        "",
		"https://pay.test@other.test/v1/a":        "",
		"https://me@pay.test/v1/a":                "",
		"https://pay.test/v1/../admin":            "",
		"https://pay.test/v1/%2e%2E/admin":        "",
		"https://pay.test/v1/..%2fadmin":          "",
		"https://pay.test/v1/%252e%252e/admin":    "",
		`https://pay.test/v1/..\admin`:            "",
		"https://pay.test/v1/..;x/admin":          "",
		"https://pay.test/v1%2Fa":                 "",
		"/v1/a":                                   "",
	} {
		p, err := newClient(nil).Authorize(grants, Request{URL: written})
		if p.Request.URL != want || (want == "") != (fault.As(err) != nil) {
			t.Errorf("%s: got %q, %v; want %q", written, p.Request.URL, err, want)
		}
	}
	_, err := newClient(nil).Authorize(grants, Request{Method: "DELETE", URL: "https://pay.test/v1/a"})
	if !fault.Is(err, fault.Forbidden) || !strings.Contains(fault.As(err).Hint, "https://pay.test/v1/") {
		t.Errorf("DELETE: got %v", err)
	}
}

func TestWhatIsAnEffect(t *testing.T) {
	grants := []manifest.Grant{
		{URL: "https://a.test", ReadOnly: []string{"POST /search", "POST /index/*/query"}},
		{URL: "https://a.test/old/", Effects: "all", ReadOnly: []string{"GET /old/status"}},
		{URL: "https://a.test/${HOOK}", ReadOnly: []string{"POST /${HOOK}/list"}},
	}
	for line, want := range map[string]bool{
		"GET /x": false, "head /x": false, "OPTIONS /x": true, "POST /x": true,
		"POST /search?q=1": false, "PUT /search": true, "POST /search/save": true, "POST /search/../x": true,
		"POST /index/a/query": false, "POST /index/a/b/query": true,
		"GET /old/send": true, "GET /old/status": false, "POST /${HOOK}/list": false,
	} {
		method, path, _ := strings.Cut(line, " ")
		p, err := newClient(nil).Authorize(grants, Request{Method: method, URL: "https://a.test" + path})
		if err != nil || p.Effect != want {
			t.Errorf("%s: effect is %v, %v", line, p.Effect, err)
		}
	}
}

func TestPermitHoldsNoSecret(t *testing.T) {
	grants := []manifest.Grant{{
		URL: "https://a.test/${HOOK}", Idempotent: 5,
		Headers: map[string]string{"X-Key": "${KEY}"}, Query: map[string]string{"key": "${OTHER}"},
	}}
	p, err := newClient(nil).Authorize(grants, Request{
		Method: "post", URL: "https://a.test/${HOOK}?%6Bey=mine&a=1",
		Headers: map[string]string{"x_key": "mine", "Idempotency-Key": "mine", "Accept-Encoding": "br", "Accept": "*/*"},
	})
	want := Request{Method: "POST", URL: "https://a.test/${HOOK}?a=1", Headers: map[string]string{"accept": "*/*"}}
	if err != nil || !reflect.DeepEqual(p.Request, want) || p.Host != "a.test" || p.Idempotent != 5 {
		t.Fatalf("got %+v, %v", p, err)
	}
	for _, value := range secrets {
		if strings.Contains(fmt.Sprintf("%+v", p), value) {
			t.Errorf("the permit holds %q", value)
		}
	}
}

func TestRefusedRequests(t *testing.T) {
	const url = "https://a.test/"
	for name, c := range map[string]struct {
		grant manifest.Grant
		req   Request
		want  fault.Code
	}{
		"host":            {req: Request{Headers: map[string]string{"HOST": "b.test"}}, want: fault.Forbidden},
		"method override": {req: Request{Headers: map[string]string{"X-HTTP-Method-Override": "DELETE"}}, want: fault.Forbidden},
		"two lines":       {req: Request{Headers: map[string]string{"A": "b\r\nC: d"}}, want: fault.InvalidField},
		"tunnel":          {req: Request{Method: "connect"}, want: fault.InvalidField},
		"long body":       {req: Request{Body: make([]byte, MaxRequestBody+1)}, want: fault.TooLarge},
		"long header":     {req: Request{Headers: map[string]string{"A": strings.Repeat("a", MaxHeaderBytes)}}, want: fault.TooLarge},
		"missing secret":  {grant: manifest.Grant{Query: map[string]string{"k": "${UNSET}"}}, want: fault.MissingField},
		"broken secret":   {grant: manifest.Grant{Headers: map[string]string{"K": "${LINES}"}}, want: fault.InvalidField},
	} {
		c.grant.URL, c.req.URL = url, url
		if _, err := newClient(nil).Authorize([]manifest.Grant{c.grant}, c.req); !fault.Is(err, c.want) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestCheckGrant(t *testing.T) {
	const url = "https://a.test/"
	if err := CheckGrant(manifest.Grant{URL: url + "bot${KEY}/"}); err != nil {
		t.Error(err)
	}
	for _, g := range []manifest.Grant{
		{URL: "a.test"}, {URL: "ftp://a.test"}, {URL: "https://*.a.test"},
		{URL: url + "?a=b"}, {URL: "https://a.test:99999"},
		{URL: url, Methods: []string{"GET POST"}}, {URL: url, Effects: "none"}, {URL: url, Idempotent: -1},
		{URL: url, ReadOnly: []string{"/search"}}, {URL: url, ReadOnly: []string{"POST /["}},
		{URL: url, Headers: map[string]string{"Idempotency-Key": "x"}}, {URL: url, Headers: map[string]string{"a b": "x"}},
	} {
		if f := fault.As(CheckGrant(g)); f == nil || f.Code != fault.InvalidManifest || f.Hint == "" {
			t.Errorf("%+v: got %v", g, f)
		}
	}
}

func FuzzNormalisingTwiceChangesNothing(f *testing.F) {
	for _, seed := range []string{"a/../b", "%2e%2E/${A}", "a%2fb/ é?x=%&y;", "//.//..", "%25%34%31"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, rest string) {
		once, err := parseAddress("https://a.test/" + rest)
		if err != nil {
			return
		}
		if twice, err := parseAddress(once.String()); err != nil || twice.String() != once.String() {
			t.Errorf("%s became %s, %v", once, twice, err)
		}
	})
}
