package egress

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/manifest/template"
)

func TestAValueStaysOneValue(t *testing.T) {
	const escaped = "a%2Fb%3Fc%3D%22%26%23%24%7BKEY%7D"
	args := json.RawMessage(`{"v": "a/b?c=\"&#${KEY}", "n": 1.10}`)
	got, err := Render(manifest.Request{
		Method: "post", URL: "https://a.test/${HOOK}/{{args.v}}?q={{args.v}}&page={{args.gone}}",
		Headers: map[string]string{"X-N": "{{args.n}}", "X-Gone": "{{args.gone}}"},
		JSON:    json.RawMessage(`{"v": "{{args.v}}", "n": "{{args.n}}", "gone": "{{args.gone}}"}`),
	}, template.Scope{"args": args})
	want := Request{
		Method: "POST", URL: "https://a.test/${HOOK}/" + escaped + "?q=" + escaped,
		Headers: map[string]string{"x-n": "1.10", "content-type": "application/json"},
		Body:    []byte(`{"v":"a/b?c=\"&#${KEY}","n":1.10}`),
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}

	got, err = Render(manifest.Request{URL: "https://a.test/", Form: map[string]string{"v": "{{args.v}}", "gone": "{{args.gone}}"}}, template.Scope{"args": args})
	if err != nil || string(got.Body) != "v="+escaped || got.Headers["content-type"] != "application/x-www-form-urlencoded" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestRenderRefuses(t *testing.T) {
	tmpl := manifest.Request{URL: "https://a.test/items/{{args.v}}/x", Headers: map[string]string{"A": "{{args.v}}"}}
	for _, args := range []string{`{}`, `{"v":""}`, `{"v":"."}`, `{"v":".."}`, `{"v":"../a"}`, `{"v":"%2e%2e"}`, `{"v":"a\r\nB: c"}`} {
		if got, err := Render(tmpl, template.Scope{"args": json.RawMessage(args)}); fault.As(err) == nil {
			t.Errorf("%s: got %+v, %v", args, got, err)
		}
	}
}

func TestResponseJSON(t *testing.T) {
	for body, want := range map[string]string{`{"n": 1.10}`: `{"n":1.10}`, `<p>`: `"<p>"`, ``: `""`} {
		if got := (Response{Status: 200, Body: []byte(body)}).JSON(); string(got) != `{"status":200,"headers":{},"body":`+want+`}` {
			t.Errorf("%q: got %s", body, got)
		}
	}
}

func TestRefusal(t *testing.T) {
	rules := map[string]json.RawMessage{"body.ok": []byte("true"), "status": []byte("200"), "headers.X-A": []byte(`"b"`)}
	for body, want := range map[string]string{
		`{"ok":true}`:  "",
		`{"ok":false}`: "body.ok is false, and should be true",
		`ok`:           "body.ok is missing, and should be true",
	} {
		if got := Refusal(rules, Response{Status: 200, Headers: map[string]string{"x-a": "b"}, Body: []byte(body)}); got != want {
			t.Errorf("%s: got %q", body, got)
		}
	}
}

func TestRetryAfter(t *testing.T) {
	for header, want := range map[string]time.Duration{
		"": 0, "soon": 0, "-1": 0, "7": 7 * time.Second, "99999999999999999999": MaxRetryAfter,
		"Mon, 02 Jan 2006 15:01:00 GMT": time.Minute, "Mon, 02 Jan 2006 14:00:00 GMT": 0,
	} {
		resp := Response{Headers: map[string]string{"retry-after": header, "date": "Mon, 02 Jan 2006 15:00:00 GMT"}}
		if got := RetryAfter(resp); got != want {
			t.Errorf("%q: got %v", header, got)
		}
	}
}
