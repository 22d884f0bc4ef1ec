package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestCommittedModuleIsCurrent(t *testing.T) {
	const builtinDir = "../.."
	want, err := hashSources(builtinDir)
	if err != nil {
		t.Fatal(err)
	}
	got, err := os.ReadFile(filepath.Join(builtinDir, hashFile))
	if err != nil {
		t.Fatal(err)
	}
	if strings.TrimSpace(string(got)) != want {
		t.Errorf("%s is older than its sources. Run: go generate ./plugins/builtin", moduleFile)
	}
}

func TestHashFollowsCodeAndDirectivesOnly(t *testing.T) {
	tokens := func(source string) string {
		var out strings.Builder
		writeTokens(&out, []byte(source))
		return out.String()
	}
	base := tokens("// One.\n//go:wasmexport a\nfunc f() int { return 1 }\n")
	for source, same := range map[string]bool{
		"// Two.\r\n//go:wasmexport a\r\nfunc f() int {  return 1 }\r\n": true,
		"// One.\n//go:wasmexport b\nfunc f() int { return 1 }\n":        false,
		"// One.\n//go:wasmexport a\nfunc f() int { return 2 }\n":        false,
	} {
		if (tokens(source) == base) != same {
			t.Errorf("%q: same hash should be %v", source, same)
		}
	}
}
