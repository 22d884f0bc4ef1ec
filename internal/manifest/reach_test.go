package manifest

import (
	"testing"

	"github.com/unstitch-dev/unstitch/internal/record"
)

func TestWhatAToolCanReach(t *testing.T) {
	for name, test := range map[string]struct {
		plugin            Plugin
		export            string
		readOnly, outside bool
	}{
		"no grants":              {readOnly: true},
		"grants to read":         {plugin: Plugin{State: Read, Files: Read}, readOnly: true},
		"state":                  {plugin: Plugin{State: Write}},
		"a built-in reader":      {plugin: Plugin{Wasm: builtinFiles, Files: Write}, export: "read_file", readOnly: true},
		"another's read_file":    {plugin: Plugin{Wasm: "/other.wasm", Files: Write}, export: "read_file"},
		"topics":                 {plugin: Plugin{Topics: []string{"a"}}, outside: true},
		"GET":                    {plugin: Plugin{HTTP: []Grant{{Methods: []string{"GET"}}}}, readOnly: true, outside: true},
		"a GET that has effects": {plugin: Plugin{HTTP: []Grant{{Methods: []string{"GET"}, Effects: "all"}}}, outside: true},
		"any method":             {plugin: Plugin{HTTP: []Grant{{}}}, outside: true},
	} {
		b := Binding{Plugin: test.plugin, Digest: "d", Tool: record.Tool{Export: test.export}}
		if b.ReadOnly() != test.readOnly || b.Outside() != test.outside {
			t.Errorf("%s: read-only is %t, and outside %t", name, b.ReadOnly(), b.Outside())
		}
	}
	server := &ServerBinding{Server: Server{ReadOnly: []string{"get"}}}
	get, set := Binding{Server: server, Tool: record.Tool{Name: "get"}}, Binding{Server: server, Tool: record.Tool{Name: "set"}}
	if !get.ReadOnly() || set.ReadOnly() || !get.Outside() {
		t.Error("a server's tools do not follow read_only")
	}
	closed, open := (&Shell{Sandbox: Bubblewrap}).binding(), (&Shell{Sandbox: Bubblewrap, Network: true}).binding()
	if closed.ReadOnly() || closed.Outside() || !open.Outside() {
		t.Error("a shell does not follow its sandbox")
	}
}
