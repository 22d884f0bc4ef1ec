package host_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/model"
	"github.com/unstitch-dev/unstitch/internal/testing/modeltest"
	"github.com/unstitch-dev/unstitch/internal/testing/testtemporal"
	"github.com/unstitch-dev/unstitch/internal/testing/testwasm"
)

const script = `rules:
  - when: {system: '^Summarize the conversation'}
    reply: "SUMMARY {{event}}"
  - when: {event: 'set (?P<key>\w+) to (?P<value>\S+)$'}
    call: {tool: update_state, args: {key: "{{match.key}}", value: "{{json.value}}"}}
  - when: {event: '(?m)^call (?P<tool>\S+) (?P<args>.*)\z'}
    call: {tool: "{{match.tool}}", args: "{{match.args}}"}
  - when: {event: '(?m)^calls (?P<list>.*)\z'}
    call: "{{json.list}}"
  - when: {event: 'relay (?P<topic>\w+) (?P<text>.*)'}
    call: [{tool: update_state, args: {key: heard, value: "{{match.text}}"}}, {tool: send_message, args: {topic: "{{match.topic}}", text: "{{match.text}}"}}]
  - when: {event: '^echo (?P<text>.*)'}
    reply: "{{match.text}}"
  - when: {event: 'break$'}
    error: the model broke
  - when: {event: 'hang$'}
    delay: 1h
    reply: late
  - when: {event: 'forever$', turn: any}
    call: {tool: update_state, args: {key: k, value: 1}}
  - when: {failed: true}
    reply: "failed: {{result}}"
  - when: {turn: 2}
    reply: "done: {{result}}"
  - reply: ok
`

// world is a host with a task queue of its own, on the shared Temporal server.
type world struct {
	*host.Host
	t        *testing.T
	ctx      context.Context
	dir      string
	temporal client.Client
	model    *modeltest.Server
	options  host.Options
	// modelOptions is added to the model_options of each manifest.
	modelOptions string

	mu     sync.Mutex
	events []host.Event
}

func newWorld(t *testing.T, adjust ...func(*host.Options)) *world {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	w := &world{t: t, ctx: ctx, dir: t.TempDir(), temporal: testtemporal.Client(t), model: modeltest.Start(t, "openai", script)}
	unique := rand.Text()[:8]
	w.options = host.Options{
		Client: w.temporal, TaskQueue: unique, WorkflowIDPrefix: unique + "-", DataDir: filepath.Join(w.dir, "data"),
		Secrets: func(name string) (string, bool) {
			value, ok := map[string]string{"MODEL_KEY": modeltest.Key, "PAY_KEY": payKey}[name]
			return value, ok
		},
		OnEvent: func(e host.Event) {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.events = append(w.events, e)
		},
	}
	for _, fn := range adjust {
		fn(&w.options)
	}
	w.open()
	return w
}

// long marks a test that takes many steps one after another, and so gives the race
// detector little for its time.
func long(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes many steps")
	}
}

func (w *world) open() {
	h, err := host.Open(w.ctx, w.options)
	w.ok(err)
	w.Host = h
	w.t.Cleanup(func() {
		// Every test doubles as a check that nothing it did damaged the journal.
		all, _ := h.Processes(context.Background())
		for _, p := range all {
			if report, err := h.Verify(context.Background(), p.Name); (err != nil || len(report.Problems) > 0) && !strings.Contains(w.t.Name(), "Corrupt") {
				w.t.Errorf("%s: %v %v", p.Name, report.Problems, err)
			}
		}
		w.ok(h.Close())
	})
}

func (w *world) restart() {
	w.ok(w.Close())
	w.open()
}

func (w *world) ok(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// must returns a function that takes a call's results, so that t can come first.
func must[T any](value T, err error) func(*world) T {
	return func(w *world) T {
		w.t.Helper()
		w.ok(err)
		return value
	}
}

func (w *world) equal(got, want any) {
	w.t.Helper()
	if !reflect.DeepEqual(got, want) && fmt.Sprint(got) != fmt.Sprint(want) {
		w.t.Fatalf("got  %v\nwant %v", got, want)
	}
}

func (w *world) contains(text, part string) {
	w.t.Helper()
	if !strings.Contains(text, part) {
		w.t.Fatalf("%q lacks %q", text, part)
	}
}

func (w *world) lacks(text, part string) {
	w.t.Helper()
	if strings.Contains(text, part) {
		w.t.Fatalf("%.2000q holds %q", text, part)
	}
}

func (w *world) fails(code string) func(any, error) {
	return func(_ any, err error) {
		w.t.Helper()
		if e, ok := errors.AsType[*host.Error](err); !ok || string(e.Code) != code {
			w.t.Fatalf("got %v, want %s", err, code)
		}
	}
}

func (w *world) eventually(what string, done func() bool) {
	w.t.Helper()
	for !done() {
		select {
		case <-w.ctx.Done():
			w.t.Fatalf("never: %s", what)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func (w *world) heard(kind string) host.Event {
	w.t.Helper()
	var found host.Event
	w.eventually(kind, func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		for _, e := range w.events {
			if e.Type == kind {
				found = e
			}
		}
		return found.Type != ""
	})
	return found
}

func (w *world) prompt() model.Request {
	prompts := w.model.Prompts()
	return prompts[len(prompts)-1]
}

func (w *world) write(path, content string) string {
	path = filepath.Join(w.dir, path)
	w.ok(os.MkdirAll(filepath.Dir(path), 0o755))
	w.ok(os.WriteFile(path, []byte(content), 0o644))
	return path
}

// file returns a file's content, or "absent".
func (w *world) file(path string) string {
	content, err := os.ReadFile(filepath.Join(w.dir, path))
	if err != nil {
		return "absent"
	}
	return string(content)
}

// agent is a process in a world.
type agent struct {
	*world
	name string
}

// deploy writes a manifest, in which KIT stands for the conformance plugin.
func (w *world) deploy(name, rest string) agent {
	w.t.Helper()
	if strings.Contains(rest, "KIT") {
		rest = strings.ReplaceAll(rest, "KIT", testwasm.Conformance(w.t))
	}
	if !strings.Contains(rest, "context:") {
		rest += "\ncontext: {state_tool: true}"
	}
	manifest := fmt.Sprintf("name: %s\nmodel: %s\nmodel_options: {base_url: %q, api_key: '${MODEL_KEY}'%s}\n%s\n", name, w.model.Spec, w.model.URL, w.modelOptions, rest)
	must(w.Deploy(w.ctx, w.write(name+".agent", manifest), host.StartOptions{}))(w)
	return agent{w, name}
}

func (a agent) say(text string) host.Run {
	a.t.Helper()
	return must(a.Ask(a.ctx, a.name, text))(a.world)
}

// call has the model call a tool, and returns its reply.
func (a agent) call(tool, args string, values ...any) string {
	a.t.Helper()
	return a.say("call " + tool + " " + fmt.Sprintf(args, values...)).Response
}

func (a agent) send(text string) string { return must(a.Send(a.ctx, a.name, text, ""))(a.world) }
func (a agent) wait(id string) host.Run { return must(a.Wait(a.ctx, a.name, id))(a.world) }
func (a agent) status() host.Status     { return must(a.Status(a.ctx, a.name))(a.world) }

func (a agent) plan(op host.Operation) host.Plan {
	a.t.Helper()
	return must(a.Plan(a.ctx, a.name, op))(a.world)
}

func (a agent) apply(op host.Operation, options ...func(*host.Operation)) host.Result {
	a.t.Helper()
	return must(a.try(op, options...))(a.world)
}

func (a agent) try(op host.Operation, options ...func(*host.Operation)) (host.Result, error) {
	for _, option := range options {
		option(&op)
	}
	return a.Apply(a.ctx, a.name, op)
}

func mode(name string) func(*host.Operation) { return func(op *host.Operation) { op.Mode = name } }
func compensate(op *host.Operation)          { op.Compensate = true }

func (a agent) state() string {
	return string(must(json.Marshal(must(a.State(a.ctx, a.name, ""))(a.world).Values))(a.world))
}

func (a agent) roles() (roles []string) {
	for _, m := range must(a.Conversation(a.ctx, a.name, "", 0))(a.world) {
		roles = append(roles, m.Role)
	}
	return roles
}

func (a agent) entries(kind string) []host.Entry {
	return must(a.Journal(a.ctx, a.name, host.JournalQuery{Type: kind, Limit: 500}))(a.world)
}

func (a agent) types(after int64) (types []string) {
	for _, e := range a.entries("") {
		if e.Seq > after {
			types = append(types, e.Type)
		}
	}
	return types
}

func (a agent) effects() []host.Effect {
	return must(a.Effects(a.ctx, a.name, host.EffectQuery{}))(a.world)
}

func (a agent) statuses() (statuses []string) {
	for _, e := range a.effects() {
		statuses = append(statuses, e.Status)
	}
	return statuses
}

func (a agent) workflowID() string { return a.options.WorkflowIDPrefix + a.name }

func (a agent) signal(name, body string) {
	a.t.Helper()
	var arg any = []byte(body)
	if json.Valid([]byte(body)) {
		arg = json.RawMessage(body)
	}
	a.ok(a.temporal.SignalWorkflow(a.ctx, a.workflowID(), "", name, arg))
}

func (a agent) until(what string, done func(host.Status) bool) {
	a.t.Helper()
	a.eventually(what, func() bool { return done(a.status()) })
}

const payKey = "sk-live-9f8e7d6c5b4a"

// outside is an outside service that remembers its requests.
type outside struct {
	url string

	mu       sync.Mutex
	requests []request
	handlers map[string]http.HandlerFunc
}

type request struct{ path, key, body string }

func newService(t *testing.T) *outside {
	s := &outside{handlers: map[string]http.HandlerFunc{}}
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		s.requests = append(s.requests, request{r.URL.Path, r.Header.Get("Idempotency-Key"), string(body)})
		n, handler := len(s.requests), s.handlers[r.URL.Path]
		s.mu.Unlock()
		if handler != nil {
			handler(rw, r)
			return
		}
		_, _ = fmt.Fprintf(rw, `{"id":"ch_%d","ok":true}`, n)
	}))
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

func (s *outside) on(path string, handler http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handlers[path] = handler
}

func (s *outside) answer(path string, status int) {
	s.on(path, func(rw http.ResponseWriter, _ *http.Request) { rw.WriteHeader(status) })
}

func (s *outside) saw(path string) (seen []request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.requests {
		if r.path == path {
			seen = append(seen, r)
		}
	}
	return seen
}

func (a agent) approve() {
	a.t.Helper()
	a.until("an approval", func(s host.Status) bool { return s.Approval != nil })
	a.ok(a.Approve(a.ctx, a.name, a.status().Approval.ID, host.Settlement{}))
}
