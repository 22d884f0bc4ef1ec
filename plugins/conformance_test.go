package plugins_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tetratelabs/wazero/experimental/sysfs"

	"github.com/unstitch-dev/unstitch/internal/egress"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/guest"
	"github.com/unstitch-dev/unstitch/internal/testing/testwasm"
)

// shortLimit is the time limit of calls that never end by themselves.
const shortLimit = 200 * time.Millisecond

var languages = []struct {
	name        string
	conformance func(testing.TB) string
}{{"go", func(t testing.TB) string { return testwasm.Conformance(t) }}, {"rust", testwasm.RustConformance}}

// conform runs a test against the conformance plugin in each language.
func conform(t *testing.T, test func(*testing.T, *plugin)) {
	for _, language := range languages {
		t.Run(language.name, func(t *testing.T) { test(t, loadFile(t, language.conformance(t))) })
	}
}

func TestDescribedTools(t *testing.T) {
	conform(t, func(t *testing.T, p *plugin) {
		tools := map[string]guest.Tool{}
		for _, tool := range p.tools() {
			tools[tool.Name] = tool
		}
		get := tools["get"]
		if get.Export != "get" || get.Description != "Reads a state key." || get.Hidden || !tools["undo_http"].Hidden ||
			!strings.Contains(string(get.InputSchema), `"description":"The name."`) {
			t.Errorf("got %+v and %+v", get, tools["undo_http"])
		}
		if err := shared.CheckArgs(tools["set"], []byte(`{"key":"k","value":null}`)); err != nil {
			t.Error(err)
		}
		wantFault(t, shared.CheckArgs(get, []byte(`{}`)), fault.InvalidField, "key")
		wantFault(t, shared.CheckArgs(get, []byte(`{"key":1}`)), fault.InvalidField, "string")
		if want := (guest.Import{Module: "extism:host/user", Name: "state_set", Grant: "state: write"}); !slices.Contains(p.module.Imports(), want) {
			t.Errorf("the imports are %v", p.module.Imports())
		}
	})
}

func TestInputAndOutput(t *testing.T) {
	conform(t, func(_ *testing.T, p *plugin) {
		for size := range 18 {
			text := strings.Repeat("abcdefghi", 2)[:size]
			p.want("echo", object("text", text), text)
		}
		p.want("echo", `{"text":"\u0000🧵"}`, "\x00🧵")
		p.wantError("echo", `{"text":1}`, "not usable")
		p.wantError("fail", `{"text":"out of stock"}`, "out of stock")
	})
}

func TestState(t *testing.T) {
	conform(t, func(_ *testing.T, p *plugin) {
		for _, value := range []string{`9007199254740993`, `1.10`, `null`, `""`, `"\u0000"`, `"🧵"`} {
			p.call("set", `{"key":"k","value":`+value+`}`)
			p.want("get", `{"key":"k"}`, `{"found":true,"value":`+value+`}`)
		}
		p.want("add", `{"key":"n"}`, "1")
		p.want("add", `{"key":"n","to":"m"}`, "2")
		p.call("delete", `{"key":"k"}`)
		p.want("get", `{"key":"k"}`, `{"found":false,"value":null}`)
		p.want("keys", `{}`, `["m","n"]`)
		p.wantError("get", object("key", strings.Repeat("k", 1025)), "over the limit of 1024")
		p.wantError("set", `{"key":"k","value":`+strings.Repeat("[", 65)+strings.Repeat("]", 65)+`}`, "64 levels")
	})
}

func TestVariablesAndConfigTellEmptyFromAbsent(t *testing.T) {
	conform(t, func(_ *testing.T, p *plugin) {
		p.Plugin.Config = map[string]string{"full": "x", "empty": ""}
		p.call("var_set", `{"key":"full","value":"x"}`)
		p.call("var_set", `{"key":"empty","value":""}`)
		p.call("var_set", `{"key":"absent","value":"x"}`)
		p.call("var_set", `{"key":"absent"}`)
		for _, tool := range []string{"var_get", "config"} {
			p.want(tool, `{"key":"full"}`, `{"found":true,"value":"x"}`)
			p.want(tool, `{"key":"empty"}`, `{"found":true,"value":""}`)
			p.want(tool, `{"key":"absent"}`, `{"found":false,"value":""}`)
		}
	})
}

func TestRequestsMessagesAndLogs(t *testing.T) {
	conform(t, func(t *testing.T, p *plugin) {
		p.host.response = egress.Response{Status: 201, Headers: map[string]string{"etag": "1"}, Body: []byte("made")}
		p.want("http", `{"method":"post","url":"http://127.0.0.1/a","headers":{"x":"y"},"body":"b","compensate":{"tool":"undo_http","args":{"url":"u"}}}`,
			`{"status":201,"headers":{"etag":"1"},"body":"made"}`)
		want := []egress.Request{{Method: "POST", URL: "http://127.0.0.1/a", Headers: map[string]string{"x": "y"}, Body: []byte("b")}}
		if !reflect.DeepEqual(p.host.requests, want) {
			t.Errorf("sent %+v", p.host.requests)
		}
		p.call("send", `{"topic":"news","text":"hi"}`)
		p.call("log", `{"text":"careful"}`)
		p.wantEvents(`compensate undo_http {"url":"u"}`, "message news hi", "warn careful")
		p.wantError("http", `{"url":"u","compensate":{"tool":"t","args":1}}`, "not a JSON object")
	})
}

func TestEachCallHasAFreshInstance(t *testing.T) {
	conform(t, func(t *testing.T, p *plugin) {
		var callers sync.WaitGroup
		for range 4 {
			callers.Go(func() {
				for range 10 {
					if got, err := p.try(t.Context(), "count", `{}`); got != "1" {
						t.Errorf("got %q, %v", got, err)
					}
				}
			})
		}
		callers.Wait()
	})
}

func TestRunawayToolsEndAsErrors(t *testing.T) {
	conform(t, func(t *testing.T, p *plugin) {
		p.wantError("trap", `{}`, "trapped on purpose")
		p.wantError("output", object("bytes", 4<<20+1), "larger than the limit of 4 MiB")
		p.Plugin.Limits.Memory = 32 << 20
		p.wantError("grow", object("bytes", 64<<20), "memory limit is 32 MiB")
		p.want("grow", object("bytes", 4<<20), fmt.Sprint(4<<20))

		p.Plugin.Limits.Timeout = shortLimit
		for _, tool := range []string{"loop", "recurse"} {
			if _, err := p.try(t.Context(), tool, `{}`); !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "limit of 200ms") {
				t.Errorf("%s: %v", tool, err)
			}
		}
		p.Plugin.Limits.Timeout = 0
		p.want("count", `{}`, "1")
	})
}

func TestErrorsOfTheCallerComeBack(t *testing.T) {
	conform(t, func(t *testing.T, p *plugin) {
		p.host.onWrite = func() error { return fault.New(fault.WriteDenied, "k is not writable") }
		_, err := p.try(t.Context(), "set", `{"key":"k","value":1}`)
		wantFault(t, err, fault.WriteDenied, "k is not writable")

		ctx, cancel := context.WithCancelCause(t.Context())
		cause := errors.New("interrupted")
		p.host.onWrite = func() error { cancel(cause); return nil }
		if _, err := p.try(ctx, "set", `{"key":"k","value":1,"then":"loop"}`); !errors.Is(err, context.Canceled) || !errors.Is(err, cause) {
			t.Errorf("got %v", err)
		}
	})
}

func TestSleepEndsAtTheTimeLimit(t *testing.T) {
	p := loadFile(t, testwasm.Conformance(t))
	p.want("sleep", `{"ms":1}`, `{}`)
	p.Plugin.Limits.Timeout = shortLimit
	p.wantError("sleep", `{"ms":86400000}`, "timed out")
}

func TestClockAndRandomBytesFollowTheCall(t *testing.T) {
	p := loadFile(t, testwasm.Conformance(t))
	p.Now, p.Seed = time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC), [32]byte{1}
	first := p.call("entropy", `{}`)
	p.want("entropy", `{}`, first)

	p.Seed[0] = 2
	var other struct{ Now, Random string }
	if err := json.Unmarshal([]byte(p.call("entropy", `{}`)), &other); err != nil {
		t.Fatal(err)
	}
	if !strings.HasPrefix(other.Now, "2030-01-02T03:04:05") || strings.Contains(first, other.Random) {
		t.Errorf("got %s and then %+v", first, other)
	}
}

func TestFilesAreMountedAtTheRoot(t *testing.T) {
	p := loadFile(t, testwasm.Conformance(t))
	p.wantError("files", `{"ops":[{"op":"list","path":"/"}]}`, "open /")

	p.mount(map[string]string{"a": "one"})
	p.want("files", `{"ops":[
		{"op":"mkdir","path":"/d"}, {"op":"append","path":"a","content":"+two"}, {"op":"rename","path":"/a","to":"d/b"},
		{"op":"truncate","path":"d/b","size":5}, {"op":"write_at","path":"d/b","size":1,"content":"N"},
		{"op":"write","path":"c"}, {"op":"remove","path":"c"}, {"op":"read","path":"/d/b"}, {"op":"list","path":"."}]}`,
		`["","","","","","","","oNe+t","d"]`)
	p.wantFile("d/b", "oNe+t")
	// A workspace would refuse first, by a limit of its own.
	p.FS = sysfs.DirFS(p.dir)
	p.wantError("files", `{"ops":[{"op":"open","path":"d/b","repeat":300}]}`, "too many open files")
}
