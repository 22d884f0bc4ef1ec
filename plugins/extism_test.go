package plugins_test

import (
	"encoding/binary"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/egress"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/testing/testwasm"
)

func TestExtismSamplesRunUnchanged(t *testing.T) {
	dir := testwasm.ExtismSamples(t)
	sample := func(name string, test func(*testing.T, *plugin)) {
		t.Run(name, func(t *testing.T) { test(t, loadFile(t, filepath.Join(dir, name+".wasm"))) })
	}
	sample("hello", func(_ *testing.T, p *plugin) {
		p.Plugin.Tools = declared{"hello": {Export: "run_test"}}
		p.wantTools("hello")
		p.want("run_test", "", "Hello, world!")
	})
	sample("alloc", func(_ *testing.T, p *plugin) { p.want("run_test", "", "") })
	sample("fail", func(_ *testing.T, p *plugin) { p.wantError("run_test", "", "Some error message") })
	sample("input_offset", func(_ *testing.T, p *plugin) {
		p.want("input_offset_length", "hello", "\x05\x00\x00\x00\x00\x00\x00\x00")
	})
	sample("std_command", func(_ *testing.T, p *plugin) { p.want("_start", "ben", "hello ben") })
	sample("config", func(_ *testing.T, p *plugin) {
		p.want("run_test", "", `{"config": "<unset by host>"}`)
		p.Plugin.Config = map[string]string{"thing": "hello"}
		p.want("run_test", "", `{"config": "hello"}`)
	})
	sample("hello_haskell", func(_ *testing.T, p *plugin) {
		p.Plugin.Config = map[string]string{"greeting": "Howdy"}
		p.want("testing", "John", "Howdy, John")
	})
	sample("var", func(t *testing.T, p *plugin) {
		p.host.vars["a"] = binary.LittleEndian.AppendUint32(nil, 10)
		p.call("run_test", "")
		p.call("run_test", "")
		if got := binary.LittleEndian.Uint32(p.host.vars["a"]); got != 40 {
			t.Errorf("the variable is %d", got)
		}
	})
	sample("count_vowels", func(t *testing.T, p *plugin) {
		p.call("count_vowels", "hello world")
		if got := p.call("count_vowels", "hello"); !strings.Contains(got, `"count":2,"total":5`) {
			t.Errorf("got %s", got)
		}
	})
	sample("log", func(_ *testing.T, p *plugin) {
		p.call("run_test", "")
		p.wantEvents("trace this is a trace log", "debug this is a debug log", "info this is an info log",
			"warn this is a warning log", "error this is an error log")
	})
	// The recorder answers these requests itself, so none leaves the process.
	sample("http", func(_ *testing.T, p *plugin) {
		p.host.response.Body = []byte(`{"id":1}`)
		p.want("run_test", "", `{"id":1}`)
	})
	sample("http_headers", func(_ *testing.T, p *plugin) {
		p.host.response.Headers = map[string]string{"content-type": "text/html"}
		p.want("http_get", `{"url":"http://127.0.0.1/"}`, `{"content-type":"text/html"}`)
	})
	sample("read_write", func(_ *testing.T, p *plugin) {
		p.mount(map[string]string{"test.txt": "hello"}).Plugin.Config = map[string]string{"path": "/test.txt"}
		p.want("try_read", "", "hello")
		p.call("try_write", "goodbye")
		p.wantFile("test.txt", "hellogoodbye")
	})
	sample("sleep", func(_ *testing.T, p *plugin) {
		p.Plugin.Config, p.Plugin.Limits.Timeout = map[string]string{"duration": "86400"}, shortLimit
		p.wantError("run_test", "", "timed out")
	})
	t.Run("host", func(t *testing.T) {
		_, err := loadInto(t.Context(), shared, readFile(t, filepath.Join(dir, "host.wasm")))
		wantFault(t, err, fault.InvalidPlugin, "mult")
	})
}

func TestExtismRustPDKRunsUnchanged(t *testing.T) {
	p := loadFile(t, testwasm.RustConformance(t))
	p.wantError("pdk_only", `"http://127.0.0.1/"`, "no method")
	p.Plugin.Config = map[string]string{"method": "PUT"}
	p.host.response = egress.Response{Status: 202, Headers: map[string]string{"etag": "1"}, Body: []byte("pong")}
	p.want("pdk_only", `"http://127.0.0.1/"`, `202 Some("1") pong`)
	p.wantEvents("info call 2")
	if r := p.host.requests[0]; r.Method != http.MethodPut || string(r.Body) != "ping" {
		t.Errorf("sent %+v", r)
	}
}
