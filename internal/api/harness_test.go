// The tests of the chat and of the MCP server that need a running host are in this
// package too, so that the Temporal server is linked into one test binary, not three.
package api_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/api"
	"github.com/unstitch-dev/unstitch/internal/api/server"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/testing/modeltest"
	"github.com/unstitch-dev/unstitch/internal/testing/testtemporal"
)

const script = `rules:
  - when: {event: '^set (?P<key>\w+) to (?P<value>\S+)'}
    call: {tool: update_state, args: {key: "{{match.key}}", value: "{{json.value}}"}}
  - when: {event: '^write (?P<path>\S+) (?P<content>.*)'}
    call: {tool: write_file, args: {path: "{{match.path}}", content: "{{match.content}}"}}
  - when: {event: '^charge (?P<amount>\d+)'}
    call: {tool: charge, args: {amount: "{{json.amount}}"}}
  - when: {event: '^mail (?P<to>.*)'}
    call: {tool: mail, args: {to: "{{match.to}}"}}
  - when: {event: ^fail}
    error: the model is down
  - when: {event: ^hang}
    delay: 1h
    reply: too late
  - when: {turn: 2}
    reply: "Done: {{result}}"
  - reply: "You said: {{event}}"
`

const manifest = `version: "1.0"
name: shop
model: scripted:script.yaml
context: {state_tool: true, writable_keys: [a, b, c, d, e]}
workspace: {path: ./work}
plugins:
  - {wasm: "builtin:files", files: write}
  - wasm: builtin:http
    http: [{url: "SERVICE/", methods: [POST]}]
    tools:
      charge:
        description: Charges.
        input_schema: {type: object, properties: {amount: {type: integer}}, required: [amount]}
        request: {method: POST, url: "SERVICE/charge", json: {amount: "{{args.amount}}"}}
        approval: {above: {amount: 100}}
        compensate: {tool: refund, args: {}}
      mail: {request: {url: "SERVICE/mail", json: {}}, hold: 1h, once_per: "{{args.to}}"}
      refund:
        description: Refunds.
        input_schema: {type: object}
        request: {method: POST, url: "SERVICE/refund"}
        hidden: true
`

// The tokens of a world.
const (
	full   = "full-token"
	reader = "read-token"
	alices = "alices-token"
)

// world is a host behind a real server, with the process "shop" deployed. Every reply
// of that server is held against the OpenAPI description.
type world struct {
	*api.Client
	t       *testing.T
	ctx     context.Context
	host    *host.Host
	options host.Options
	metrics *server.Metrics
	// url is the server's, and service the outside service's.
	url, service string
	dir          string
	ended        chan struct{}

	mu sync.Mutex
	// outside holds the paths that the outside service was asked for, and served the
	// routes that have answered with a success.
	outside []string
	served  map[string]bool
}

// long marks a test that takes its steps one after another, and so gives the race detector little for its time.
func long(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes many steps")
	}
}

func newWorld(t *testing.T) *world {
	t.Helper()
	return newWorldOn(t, "memory")
}

// tokens are those that a world's server accepts.
var tokens = []api.Token{
	{Value: full}, {Value: reader, Role: api.Reader}, {Name: "alice", Value: alices}, {Name: "nobody"},
	{Name: "shop", Value: "shop-token", Role: api.Sender}, {Name: "bo", Value: "bo-token", Role: api.Approver},
	{Name: "desk", Value: "desk-token", Agents: []string{"support"}},
}

// openWorld returns a world that has a host and the outside service, but no server or process.
func openWorld(t *testing.T, journal string) *world {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	w := &world{t: t, ctx: ctx, dir: t.TempDir(), metrics: server.NewMetrics(), ended: make(chan struct{}), served: map[string]bool{}}
	service := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.outside = append(w.outside, r.URL.Path)
		fmt.Fprint(rw, `{"ok":true}`)
	}))
	t.Cleanup(service.Close)
	w.service = service.URL

	id := uuid.NewString()
	w.options = host.Options{
		Client: testtemporal.Client(t), TaskQueue: id, WorkflowIDPrefix: id, Journal: journal, DataDir: w.path("data"), OnEvent: w.metrics.Observe,
		Secrets: func(name string) (string, bool) { return modeltest.Key, name == "MODEL_KEY" },
	}
	w.host = must(host.Open(ctx, w.options))
	t.Cleanup(func() { w.ok(w.host.Close()) })
	return w
}

// install writes a manifest with the outside service's address in it, and deploys it.
func (w *world) install(file, text string) {
	w.write(file, strings.ReplaceAll(text, "SERVICE", w.service))
	must(w.Deploy(w.ctx, w.path(file), host.StartOptions{}))
}

func newWorldOn(t *testing.T, journal string) *world {
	t.Helper()
	w := openWorld(t, journal)
	web := httptest.NewServer(w.conforming(server.NewHandler(w.host, server.Config{
		Tokens:      tokens,
		ConsoleLink: func(token api.Token) string { return "http://console/" + token.Name },
		Metrics:     w.metrics, Shutdown: func() { close(w.ended) },
	})))
	t.Cleanup(web.Close)
	w.url, w.Client = web.URL, api.NewClient(web.URL, full)
	w.write("script.yaml", script)
	w.install("shop.agent", manifest)
	return w
}

// must panics, which fails the test with the place of the call.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (w *world) ok(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) path(name string) string { return filepath.Join(w.dir, name) }

func (w *world) write(name, content string) { w.ok(os.WriteFile(w.path(name), []byte(content), 0o644)) }

// file returns a workspace file's content, or "absent".
func (w *world) file(name string) string {
	content, err := os.ReadFile(w.path("work/" + name))
	if os.IsNotExist(err) {
		return "absent"
	}
	return string(must(content, err))
}

func (w *world) requests() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.Join(w.outside, " ")
}

func (w *world) ask(texts ...string) {
	for _, text := range texts {
		must(w.Ask(w.ctx, "shop", text))
	}
}

func (w *world) status() host.Status { return must(w.Status(w.ctx, "shop")) }

func (w *world) state() string {
	return string(must(json.Marshal(must(w.State(w.ctx, "shop", "")).Values)))
}

// prompts returns the live user messages.
func (w *world) prompts() string {
	var texts []string
	for _, m := range must(w.Conversation(w.ctx, "shop", "", 0)) {
		if m.Role == "user" {
			texts = append(texts, m.Content)
		}
	}
	return strings.Join(texts, "|")
}

// until waits for a condition.
func (w *world) until(what string, holds func() bool) {
	w.t.Helper()
	for again := time.Tick(10 * time.Millisecond); !holds(); <-again {
		if w.ctx.Err() != nil {
			w.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// raw makes a request. A path that starts with "~" is under the process.
func (w *world) raw(token, method, path, body string) (int, string) {
	w.t.Helper()
	path = strings.Replace(path, "~", "/api/v1/processes/shop", 1)
	req := must(http.NewRequestWithContext(w.ctx, method, w.url+path, strings.NewReader(body)))
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	resp, err := http.DefaultClient.Do(req)
	w.ok(err)
	defer resp.Body.Close()
	return resp.StatusCode, string(must(io.ReadAll(resp.Body)))
}

// expect makes a request, and checks its status and that its reply holds some texts.
func (w *world) expect(token, method, path, body string, status int, texts ...string) {
	w.t.Helper()
	got, reply := w.raw(token, method, path, body)
	if got != status {
		w.t.Errorf("%s %s %.100s: status %d, want %d: %.500s", method, path, body, got, status, reply)
	}
	holds(w.t, reply, texts...)
}

func holds(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in:\n%.3000s", part, text)
		}
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func refused(t *testing.T, err error, code fault.Code) {
	t.Helper()
	if !fault.Is(err, code) {
		t.Errorf("got the error %#v, want %s", err, code)
	}
}

type tee struct {
	http.ResponseWriter
	status int
	body   bytes.Buffer
}

func (t *tee) WriteHeader(status int) {
	t.status = status
	t.ResponseWriter.WriteHeader(status)
}

func (t *tee) Unwrap() http.ResponseWriter { return t.ResponseWriter }

func (t *tee) Write(p []byte) (int, error) {
	t.body.Write(p)
	return t.ResponseWriter.Write(p)
}

func (w *world) conforming(next http.Handler) http.Handler {
	compiler := jsonschema.NewCompiler()
	w.ok(compiler.AddResource("openapi.json", must(jsonschema.UnmarshalJSON(bytes.NewReader(must(os.ReadFile("server/openapi.json")))))))
	schemas := map[string]*jsonschema.Schema{}
	return http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		out := &tee{ResponseWriter: rw, status: http.StatusOK}
		next.ServeHTTP(out, r)
		w.mu.Lock()
		defer w.mu.Unlock()
		at := "/components/schemas/ErrorReply"
		if out.status < http.StatusBadRequest {
			method, path, _ := strings.Cut(r.Pattern, " ")
			w.served[r.Pattern] = true
			if rw.Header().Get("Content-Type") == "text/event-stream" {
				return
			}
			if strings.HasSuffix(path, "metrics") || strings.HasSuffix(path, "export") || strings.HasSuffix(path, ".json") {
				return
			}
			at = "/paths/" + strings.ReplaceAll(path, "/", "~1") + "/" + strings.ToLower(method) +
				"/responses/" + strconv.Itoa(out.status) + "/content/application~1json/schema"
		}
		reply, err := jsonschema.UnmarshalJSON(&out.body)
		if err == nil && schemas[at] == nil {
			schemas[at], err = compiler.Compile("openapi.json#" + at)
		}
		if err == nil {
			err = schemas[at].Validate(reply)
		}
		if err != nil {
			w.t.Errorf("the reply to %s %s is not as described: %v", r.Method, r.URL, err)
		}
	})
}

// serve puts a host behind a server of its own, and returns a client with every right.
func serve(t *testing.T, h *host.Host, config server.Config) *api.Client {
	config.Tokens = tokens
	web := httptest.NewServer(server.NewHandler(h, config))
	t.Cleanup(web.Close)
	return api.NewClient(web.URL, full)
}
