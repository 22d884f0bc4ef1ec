package plugins_test

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/unstitch-dev/unstitch/internal/egress"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/guest"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/testing/testwasm"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/internal/workspace"
	"github.com/unstitch-dev/unstitch/plugins"
	"github.com/unstitch-dev/unstitch/plugins/builtin"
)

// shared serves the tests that need no runtime of their own, so that each guest
// is compiled once.
var shared = plugins.NewRuntime(guest.Config{CacheDir: testwasm.CacheDir()})

// recorder is a host that grants everything and keeps what it is given.
type recorder struct {
	state    map[string]json.RawMessage
	vars     map[string][]byte
	response egress.Response
	requests []egress.Request
	// events are compensations, messages and logs, a line each.
	events []string
	// onWrite, if set, decides the fate of a state write.
	onWrite func() error
}

func newRecorder() *recorder {
	return &recorder{state: map[string]json.RawMessage{}, vars: map[string][]byte{}, response: egress.Response{Status: 200}}
}

func (r *recorder) StateGet(_ context.Context, key string) (json.RawMessage, error) {
	return r.state[key], nil
}

func (r *recorder) StateSet(_ context.Context, key string, value json.RawMessage) error {
	if r.onWrite != nil {
		return r.onWrite()
	}
	if r.state[key] = value; value == nil {
		delete(r.state, key)
	}
	return nil
}

func (r *recorder) StateKeys(context.Context) ([]string, error) {
	return slices.Sorted(maps.Keys(r.state)), nil
}

func (r *recorder) VarGet(_ context.Context, name string) ([]byte, error) { return r.vars[name], nil }

func (r *recorder) VarSet(_ context.Context, name string, value []byte) error {
	r.vars[name] = value
	return nil
}

func (r *recorder) HTTP(_ context.Context, request egress.Request) (egress.Response, error) {
	r.requests = append(r.requests, request)
	return r.response, nil
}

func (r *recorder) CompensateWith(_ context.Context, tool string, args json.RawMessage) error {
	r.events = append(r.events, fmt.Sprintf("compensate %s %s", tool, args))
	return nil
}

func (r *recorder) MessageSend(_ context.Context, topic, text string) error {
	r.events = append(r.events, fmt.Sprintf("message %s %s", topic, text))
	return nil
}

func (r *recorder) Log(level hclog.Level, message string) {
	r.events = append(r.events, fmt.Sprintf("%s %s", level, message))
}

// plugin is a loaded module, and the call that its tools are tried with.
type plugin struct {
	guest.Call
	t      testing.TB
	module *plugins.Module
	host   *recorder
	dir    string
	// workspace, if set, serves each call as a transaction, and reads holds what the last read.
	workspace *workspace.Workspace
	reads     []tree.Read
}

func loadInto(ctx context.Context, r *plugins.Runtime, wasm []byte) (*plugins.Module, error) {
	return r.Load(ctx, fmt.Sprintf("%x", sha256.Sum256(wasm)), func() ([]byte, error) { return wasm, nil })
}

func load(t testing.TB, wasm []byte) *plugin {
	t.Helper()
	module, err := loadInto(t.Context(), shared, wasm)
	if err != nil {
		t.Fatal(err)
	}
	host := newRecorder()
	return &plugin{t: t, module: module, host: host, Call: guest.Call{Host: host, Plugin: manifest.Plugin{Name: "test"}}}
}

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func loadFile(t testing.TB, path string) *plugin {
	t.Helper()
	return load(t, readFile(t, path))
}

func loadBuiltin(t testing.TB, name string) *plugin {
	t.Helper()
	wasm, _, ok := builtin.Module(name)
	if !ok {
		t.Fatalf("no built-in %q", name)
	}
	p := load(t, wasm)
	p.Plugin.Wasm = "builtin:" + name
	return p
}

// mount gives the plugin a new workspace with the files in it.
func (p *plugin) mount(files map[string]string) *plugin {
	p.t.Helper()
	p.dir = p.t.TempDir()
	w, err := workspace.Open(workspace.Config{Root: p.dir, Protect: append(manifest.DefaultProtect(), "secrets/**")})
	if err != nil {
		p.t.Fatal(err)
	}
	p.t.Cleanup(func() { _ = w.Close() })
	p.workspace = w
	for name, content := range files {
		path := filepath.Join(p.dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			p.t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			p.t.Fatal(err)
		}
	}
	return p
}

func (p *plugin) try(ctx context.Context, tool, input string) (string, error) {
	call := p.Call
	call.Tool, call.Input = guest.Tool{Name: tool, Export: tool}, []byte(input)
	if p.workspace == nil || call.FS != nil {
		output, err := p.module.Call(ctx, call)
		return string(output), err
	}
	overlay := p.workspace.Overlay(true)
	defer func() { _ = overlay.Close() }()
	call.FS = overlay.FS()
	output, err := p.module.Call(ctx, call)
	if err != nil {
		return "", err
	}
	p.reads = overlay.Reads()
	return string(output), p.commit(overlay)
}

func (p *plugin) commit(overlay *workspace.Overlay) error {
	changes, contents, err := overlay.Changes()
	if err != nil {
		return err
	}
	blobs := func(hash string) ([]byte, error) { return contents[hash], nil }
	if err := p.workspace.Stage("call", changes, blobs); err != nil {
		return err
	}
	_, err = p.workspace.Place("call", changes, blobs)
	return errors.Join(err, p.workspace.Discard("call"))
}

func (p *plugin) call(tool, input string) string {
	p.t.Helper()
	output, err := p.try(p.t.Context(), tool, input)
	if err != nil {
		p.t.Fatalf("%s %.200s: %v", tool, input, err)
	}
	return output
}

func (p *plugin) want(tool, input, want string) {
	p.t.Helper()
	if got := p.call(tool, input); got != want {
		p.t.Errorf("%s %.200s\n got %.500q\nwant %.500q", tool, input, got, want)
	}
}

func (p *plugin) wantError(tool, input, want string) {
	p.t.Helper()
	if output, err := p.try(p.t.Context(), tool, input); err == nil || !strings.Contains(err.Error(), want) {
		p.t.Errorf("%s %.200s\n got %.200q, %v\nwant an error with %q", tool, input, output, err, want)
	}
}

func (p *plugin) wantFile(name, want string) {
	p.t.Helper()
	if got := string(readFile(p.t, filepath.Join(p.dir, name))); got != want {
		p.t.Errorf("%s\n got %q\nwant %q", name, got, want)
	}
}

func (p *plugin) wantNoFile(name string) {
	p.t.Helper()
	if _, err := os.Lstat(filepath.Join(p.dir, name)); err == nil {
		p.t.Errorf("%s exists", name)
	}
}

func (p *plugin) wantEvents(want ...string) {
	p.t.Helper()
	if !slices.Equal(p.host.events, want) {
		p.t.Errorf("events\n got %q\nwant %q", p.host.events, want)
	}
}

func (p *plugin) tools() []guest.Tool {
	p.t.Helper()
	tools, err := p.module.Tools(p.t.Context(), p.Plugin)
	if err != nil {
		p.t.Fatal(err)
	}
	return tools
}

// wantTools takes the names in order, with those of hidden tools in brackets.
func (p *plugin) wantTools(want string) {
	p.t.Helper()
	var names []string
	for _, tool := range p.tools() {
		if tool.Hidden {
			tool.Name = "(" + tool.Name + ")"
		}
		names = append(names, tool.Name)
	}
	if got := strings.Join(names, " "); got != want {
		p.t.Errorf("tools\n got %s\nwant %s", got, want)
	}
}

// wantFault looks for the text in the error's cause and hint.
func wantFault(t testing.TB, err error, code fault.Code, want string) {
	t.Helper()
	if f := fault.As(err); f == nil || f.Code != code || !strings.Contains(f.Message+" "+f.Hint, want) {
		t.Errorf("got %#v, want %s with %q", err, code, want)
	}
}

// object writes keys and values as a JSON object.
func object(pairs ...any) string {
	members := map[string]any{}
	for pair := range slices.Chunk(pairs, 2) {
		members[pair[0].(string)] = pair[1]
	}
	text, _ := json.Marshal(members)
	return string(text)
}

func (r *recorder) DatabaseQuery(_ context.Context, _ string, statement json.RawMessage) (json.RawMessage, error) {
	return statement, nil
}

func (r *recorder) DatabaseExecute(ctx context.Context, name string, statement json.RawMessage) (json.RawMessage, error) {
	return r.DatabaseQuery(ctx, name, statement)
}
