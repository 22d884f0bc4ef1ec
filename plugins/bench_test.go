package plugins_test

import (
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/testing/testwasm"
)

// BenchmarkIsolatedCall measures a fresh instance that reads and writes a key.
func BenchmarkIsolatedCall(b *testing.B) {
	for _, language := range languages {
		b.Run(language.name, func(b *testing.B) {
			repeat(b, loadFile(b, language.conformance(b)), "add", `{"key":"n"}`)
		})
	}
}

func BenchmarkUpdateState(b *testing.B) {
	repeat(b, loadBuiltin(b, "state"), "update_state", `{"key":"n","value":1}`)
}

func BenchmarkEchoOneMiB(b *testing.B) {
	repeat(b, loadFile(b, testwasm.Conformance(b)), "echo", object("text", strings.Repeat("x", 1<<20)))
}

func repeat(b *testing.B, p *plugin, tool, input string) {
	b.ReportAllocs()
	for b.Loop() {
		p.call(tool, input)
	}
}
