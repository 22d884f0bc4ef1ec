package trigger

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/secret"
)

const hookSecret = "hook-secret"

type delivery struct {
	process string
	Event
}

func newWebhooks(t *testing.T, deliver Deliver) *Webhooks {
	t.Helper()
	w := NewWebhooks(deliver, secret.NewStore(func(name string) (string, bool) { return hookSecret, name == "HOOK" }), nil)
	t.Cleanup(func() { must(t, w.Close()) })
	return w
}

func recording(t *testing.T) (*Webhooks, chan delivery) {
	t.Helper()
	got := make(chan delivery, 100)
	return newWebhooks(t, func(_ context.Context, process string, e Event) (string, error) {
		got <- delivery{process, e}
		return "event-1", nil
	}), got
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func at(path string, port int) manifest.Trigger {
	return manifest.Trigger{Type: "webhook", ID: "webhook:" + path, WebhookPath: path, WebhookPort: port}
}

func serveOne(t *testing.T, w *Webhooks, trigger manifest.Trigger) string {
	t.Helper()
	must(t, w.Set("agent", []manifest.Trigger{{Type: "cron"}, trigger}))
	return w.URLs("agent")[0]
}

type response struct {
	status int
	header http.Header
	body   string
}

func post(t *testing.T, target, body string, headers ...string) response {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, target, strings.NewReader(body))
	must(t, err)
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	resp, err := http.DefaultClient.Do(req)
	must(t, err)
	defer func() { _ = resp.Body.Close() }()
	data, err := io.ReadAll(resp.Body)
	must(t, err)
	return response{resp.StatusCode, resp.Header, strings.TrimSpace(string(data))}
}

func (r response) want(t *testing.T, status int, text string) {
	t.Helper()
	if r.status != status || !strings.Contains(r.body, text) {
		t.Fatalf("got %d %s, want %d with %s", r.status, r.body, status, text)
	}
}

func TestPlainWebhook(t *testing.T) {
	w, got := recording(t)
	trigger := at("/in", 0)
	trigger.HMACSecret = "${HOOK}"
	target := serveOne(t, w, trigger)
	signed := func(body, key string) response {
		return post(t, target+"/?from=test", body, SignatureHeader, Sign(hookSecret, []byte(body)), "Idempotency-Key", key)
	}

	post(t, target, "{}").want(t, 401, "UNAUTHORIZED")
	post(t, target, "{}", SignatureHeader, Sign("${HOOK}", []byte("{}"))).want(t, 401, "UNAUTHORIZED")
	post(t, target+"x", "{}").want(t, 404, "NOT_FOUND")
	signed(strings.Repeat("a", maxBodyBytes+1), "").want(t, 413, "TOO_LARGE")
	resp, err := http.Get(target)
	must(t, err)
	must(t, resp.Body.Close())
	if resp.StatusCode != http.StatusMethodNotAllowed || len(got) > 0 {
		t.Fatalf("GET gave %d, and %d refused requests were delivered", resp.StatusCode, len(got))
	}

	signed(`{"n":1}`, "k1").want(t, 202, `{"status":"accepted","event_id":"event-1"}`)
	if d := <-got; d.process != "agent" || d.TriggerID != "webhook:/in" || d.Key != "k1" || string(d.Payload) != `{"n":1}` {
		t.Errorf("delivered %+v", d)
	}
	long := strings.Repeat("k", 1000)
	signed(strings.Repeat("a", maxBodyBytes), long+"1").want(t, 202, "accepted")
	signed("", long+"2").want(t, 202, "accepted")
	if a, b := <-got, <-got; a.Key == b.Key || len(a.Key) > maxKeyBytes {
		t.Errorf("long keys became %q and %q", a.Key, b.Key)
	}
}

func TestBodies(t *testing.T) {
	w, got := recording(t)
	target := serveOne(t, w, at("/in", 0))
	const parts = "--b\r\nContent-Disposition: form-data; name=\"to\"\r\n\r\nAda\r\n" +
		"--b\r\nContent-Disposition: form-data; name=\"file\"; filename=\"a.png\"\r\n\r\n\xff\xfe\r\n--b--\r\n"
	for _, c := range []struct{ contentType, body, want string }{
		{"application/json", "{\"n\":9007199254740993,\"p\":1.10}\n", `{"n":9007199254740993,"p":1.10}`},
		{"application/json", "\ufeff{}", `{}`},
		{"application/json", "\xff\xfe{\x00}\x00", `{}`},
		{"application/json", `{"cut`, `"{\"cut"`},
		{"text/plain", "a < b\x00", `"a < b\u0000"`},
		{"text/plain; charset=ISO-8859-1", "caf\xe9", `"café"`},
		{"text/plain; charset=ISO-8859-1", "café", `"café"`},
		{"text/plain", "a=1", `"a=1"`},
		{"", "", `""`},
		{formType, `{"a":"b=c"}`, `{"a":"b=c"}`},
		{formType, "set x=1", `"set x=1"`},
		{formType + "; charset=utf-8", "text=caf%C3%A9+%26&tag=a&tag=b", `{"tag":["a","b"],"text":"café &"}`},
		{multipartType + "; boundary=b", parts, `{"file":"a.png","to":"Ada"}`},
	} {
		post(t, target, c.body, "Content-Type", c.contentType).want(t, 202, "accepted")
		if d := <-got; string(d.Payload) != c.want {
			t.Errorf("%s %q became %s, want %s", c.contentType, c.body, d.Payload, c.want)
		}
	}
	post(t, target, "caf\xe9").want(t, 422, "not UTF-8")
	post(t, target, "x", "Content-Encoding", "gzip").want(t, 422, "compressed")
	post(t, target, "x", "Content-Type", multipartType).want(t, 422, "multipart")
	post(t, target, "{}", "Origin", "https://page.example").want(t, 403, "web pages")
}

func TestGitHubDeliveries(t *testing.T) {
	w, got := recording(t)
	trigger := at("/github", 0)
	trigger.HMACSecret, trigger.SignatureScheme = "${HOOK}", "github"
	target := serveOne(t, w, trigger)
	send := func(event, contentType, body string) response {
		return post(t, target, body, "X-Hub-Signature-256", Sign(hookSecret, []byte(body)),
			"X-GitHub-Delivery", "72d3162e", "X-GitHub-Event", event, "Content-Type", contentType)
	}
	const opened = `{"action":"opened","payload":"1"}`
	send("ping", "application/json", `{"zen":"x"}`).want(t, 200, "ignored")
	for contentType, body := range map[string]string{"application/json": opened, formType: "payload=" + url.QueryEscape(opened)} {
		send("issues", contentType, body).want(t, 202, "accepted")
		if d := <-got; d.Key != "72d3162e" || string(d.Payload) != opened {
			t.Errorf("%s: key %q, payload %s", contentType, d.Key, d.Payload)
		}
	}
}

func TestStripeDeliveriesAndMatch(t *testing.T) {
	w, got := recording(t)
	trigger := at("/stripe", 0)
	trigger.HMACSecret, trigger.SignatureScheme = "${HOOK}", "stripe"
	trigger.Match = map[string]json.RawMessage{"type": []byte(`["paid","disputed"]`), "data.items.0.amount": []byte("1.1")}
	target := serveOne(t, w, trigger)
	send := func(body string) response {
		now := time.Now().Unix()
		return post(t, target, body, "Stripe-Signature", fmt.Sprintf("t=%d,v1=%s", now, digest(hookSecret, fmt.Appendf(nil, "%d.%s", now, body))))
	}
	post(t, target, `{"type":"other"}`).want(t, 401, "Stripe-Signature")
	for _, body := range []string{`{"type":"other","data":{"items":[{"amount":1.1}]}}`, `{"type":"paid"}`, "paid"} {
		send(body).want(t, 200, `{"status":"ignored"}`)
	}
	send(`{"id":"evt_1","type":"disputed","data":{"items":[{"amount":1.10}]}}`).want(t, 202, "accepted")
	if d := <-got; d.Key != "evt_1" {
		t.Errorf("delivered %+v", d)
	}
}

func TestDeliveryFailures(t *testing.T) {
	for _, c := range []struct {
		err    error
		status int
		code   string
	}{
		{fault.New(fault.QueueFull, "full"), 503, "QUEUE_FULL"},
		{fmt.Errorf("deliver: %w", fault.New(fault.ProcessStopped, "stopped")), 409, "PROCESS_STOPPED"},
		{errors.New("private detail"), 503, "UNAVAILABLE"},
	} {
		w := newWebhooks(t, func(context.Context, string, Event) (string, error) { return "", c.err })
		r := post(t, serveOne(t, w, at("/in", 0)), "{}")
		r.want(t, c.status, c.code)
		if (r.header.Get("Retry-After") != "") != (c.status == 503) || strings.Contains(r.body, "private") {
			t.Errorf("%v: %+v", c.err, r)
		}
	}
}

func TestSetIsAllOrNothing(t *testing.T) {
	w, got := recording(t)
	must(t, w.Set("a", []manifest.Trigger{at("/a", 0)}))
	must(t, w.Set("b", []manifest.Trigger{at("/b", 0)}))
	base := strings.TrimSuffix(w.URLs("a")[0], "/a")

	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer func() { _ = taken.Close() }()
	unset := at("/s", 0)
	unset.HMACSecret = "${UNSET}"
	for want, bad := range map[string]manifest.Trigger{
		"already used by a":                         at("/a", 0),
		"already used by b":                         at("/new", 0),
		"cannot listen on " + taken.Addr().String(): at("/c", taken.Addr().(*net.TCPAddr).Port),
		"${UNSET} is not set":                       unset,
	} {
		err := w.Set("b", []manifest.Trigger{at("/new", 0), bad})
		if e := fault.As(err); e == nil || !strings.Contains(e.Message, want) || e.Hint == "" {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	post(t, base+"/new", "{}").want(t, 404, "NOT_FOUND")
	post(t, base+"/b", "{}").want(t, 202, "accepted")
	if d := <-got; d.process != "b" {
		t.Errorf("delivered to %s", d.process)
	}

	must(t, w.Set("a", nil))
	must(t, w.Set("b", []manifest.Trigger{at("/a", 0)}))
	if urls := w.URLs("b"); !slices.Equal(urls, []string{base + "/a"}) || w.URLs("a") != nil {
		t.Errorf("the port did not stay: %v", urls)
	}
	must(t, w.Set("b", nil))
	freed, err := net.Listen("tcp", strings.TrimPrefix(base, "http://"))
	must(t, err)
	must(t, freed.Close())
}

func TestRequestInFlightOutlivesItsWebhook(t *testing.T) {
	var w *Webhooks
	w = newWebhooks(t, func(ctx context.Context, process string, _ Event) (string, error) {
		return "last", errors.Join(w.Set(process, nil), ctx.Err())
	})
	post(t, serveOne(t, w, at("/in", 0)), "{}").want(t, 202, "last")
	must(t, w.Close())
	if err := w.Set("agent", []manifest.Trigger{at("/in", 0)}); !fault.Is(err, fault.Unavailable) {
		t.Errorf("Set after Close: %v", err)
	}
}
