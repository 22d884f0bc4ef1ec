//go:build linux

package faultsuite

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/testing/testwasm"
	"github.com/unstitch-dev/unstitch/internal/wire"
)

const script = `rules:
  - when: {event: '(?s)^calls (?P<list>.*)'}
    call: "{{json.list}}"
  - when: {event: recall}
    reply: "{{history}}"
  - reply: done
`

// deploy starts an agent that has state, a workspace, and an HTTP grant.
func (s *stack) deploy(name, grant string) { s.deployWith(name, name, grant, "") }

// deployWith also takes the workspace's place in work, the rules of the plugin's tools, and more lines.
func (s *stack) deployWith(name, workspace, grant, tools string, more ...string) {
	s.write("model.yaml", script)
	_, err := s.Deploy(s.ctx, s.write(name+".agent", fmt.Sprintf(`name: %s
model: scripted:model.yaml
workspace: "./work/%s"
context: {state_tool: true}
plugins: [{wasm: %s, state: write, files: write, limits: {timeout: 2m}, http: [%s], tools: {%s}}]
%s
`, name, workspace, testwasm.Conformance(s.t), grant, tools, strings.Join(more, "\n"))), host.StartOptions{})
	s.ok(err)
}

func calls(list ...string) string { return "calls [" + strings.Join(list, ",") + "]" }

func call(tool, args string, values ...any) string {
	return fmt.Sprintf(`{"tool":%q,"args":%s}`, tool, fmt.Sprintf(args, values...))
}

func (s *stack) send(name, text string) string {
	id, err := s.Send(s.ctx, name, text, "")
	s.ok(err)
	return id
}

func (s *stack) wait(name, eventID string) host.Run {
	run, err := s.Wait(s.ctx, name, eventID)
	s.ok(err)
	return run
}

func (s *stack) ask(name, text string) host.Run { return s.wait(name, s.send(name, text)) }

func (s *stack) state(name string) string {
	state, err := s.State(s.ctx, name, "")
	s.ok(err)
	text, err := json.Marshal(state.Values)
	s.ok(err)
	return string(text)
}

func (s *stack) statuses(name string) (statuses []string) {
	effects, err := s.Effects(s.ctx, name, host.EffectQuery{})
	s.ok(err)
	for _, e := range effects {
		statuses = append(statuses, e.Status)
	}
	return statuses
}

func (s *stack) undo(name string) {
	_, err := s.Apply(s.ctx, name, wire.Request{Operation: wire.Undo})
	s.ok(err)
}

func (s *stack) files(name string) (names []string) {
	entries, _ := os.ReadDir(filepath.Join(s.dir, "work", name))
	for _, e := range entries {
		names = append(names, e.Name())
	}
	return names
}

func (s *stack) verify(name string) {
	s.t.Helper()
	report, err := s.Verify(s.ctx, name)
	s.ok(err)
	s.equal(report.Problems, "[]")
}

// service counts what it is sent, by path and body. It never answers the first
// request to a path that ends in /stall, or to the one given to hold.
type service struct {
	url  string
	mu   sync.Mutex
	keys map[string][]string
	held string
}

func (s *stack) newService() *service {
	v := &service{keys: map[string][]string{}}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		v.mu.Lock()
		what := r.URL.Path + string(body)
		v.keys[what] = append(v.keys[what], r.Header.Get("Idempotency-Key"))
		first := len(v.keys[what]) == 1
		stalls := strings.HasSuffix(r.URL.Path, "/stall") || r.URL.Path == v.held
		v.mu.Unlock()
		if first && stalls {
			select {
			case <-r.Context().Done():
			case <-s.ctx.Done():
			}
		}
	}))
	s.t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	v.url = server.URL
	return v
}

func (v *service) saw(what string) []string {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.keys[what]
}

func (v *service) count() int {
	v.mu.Lock()
	defer v.mu.Unlock()
	return len(v.keys)
}

func (v *service) hold(path string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.held = path
}
