package plugins_test

import (
	"os"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/guest"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/testing/testwasm"
)

func TestCommand(t *testing.T) {
	p := loadFile(t, testwasm.BuildCommand(t, "testdata/command"))
	_, err := p.module.Tools(t.Context(), p.Plugin)
	wantFault(t, err, fault.InvalidPlugin, "set `command: true`")

	p.Plugin.Command, p.Plugin.Args = true, []string{"-v"}
	p.wantTools("test")
	p.want("test", `{"a":1}`, `["test" "-v"] {"a":1} []`)

	p.Plugin.Tools = declared{
		"show":  {Args: []string{"{{args.file}}", "--n={{args.n}}", "{{args.absent}}", "{{.Own}}"}},
		"after": {Args: []string{"--", "{{args.file}}"}},
		"fail":  {Args: []string{"fail"}},
		"flood": {Args: []string{"flood"}},
	}
	p.wantTools("after fail flood show")
	p.want("show", `{"file":"a b","n":-1}`, `["test" "-v" "a b" "--n=-1" "{{.Own}}"] {"file":"a b","n":-1} []`)
	p.want("after", `{"file":"-x"}`, `["test" "-v" "--" "-x"] {"file":"-x"} []`)
	p.wantError("show", `{"file":"-x","n":1}`, "take it for an option")
	p.wantError("show", `{"file":"a\u0000","n":1}`, "NUL")
	p.wantError("show", `{"file":"a"}`, "{{args.n}} has no value")
	p.wantError("fail", `{}`, "failed with status 3: no good")
	p.wantError("flood", `{}`, "larger than the limit of 4 MiB")
}

func TestAFailedCommandShowsBothEndsOfBothStreams(t *testing.T) {
	p := loadFile(t, testwasm.BuildCommand(t, "testdata/command"))
	p.Plugin.Command = true
	for cause, args := range map[string][]string{"failed with status 1": {"noisy"}, "out of memory": {"noisy", "greedy"}} {
		p.Plugin.Args = args
		_, err := p.try(t.Context(), "test", `{}`)
		if err == nil || len(err.Error()) > 33<<10 {
			t.Fatalf("got %.200v", err)
		}
		for _, want := range []string{cause, "[stdout]\nresult 0\n", "bytes are left out.]\nresult ", "result 4999\n[stderr]\nwarning 0\n", "warning 4999"} {
			if !strings.Contains(err.Error(), want) {
				t.Errorf("%s: the error lacks %q", args, want)
			}
		}
	}
}

func TestEsbuild(t *testing.T) {
	if testing.Short() {
		t.Skip("it compiles a large module")
	}
	wasm := readFile(t, testwasm.Esbuild(t))
	var log strings.Builder
	config := guest.Config{CacheDir: t.TempDir(), Logger: hclog.New(&hclog.LoggerOptions{Output: &log, Level: hclog.Debug})}
	if _, err := loadInto(t.Context(), newRuntime(t, config), wasm); err != nil {
		t.Fatal(err)
	}
	first, err := os.Stat(cachedFile(t, config.CacheDir))
	if err != nil {
		t.Fatal(err)
	}

	p := load(t, trivial).mount(map[string]string{
		"src/main.ts": `import { twice } from "./lib"; console.log(twice(21))`,
		"src/lib.ts":  `export const twice = (n: number): number => n * 2`,
		"src/bad.ts":  `let = = 1`,
	})
	if p.module, err = loadInto(t.Context(), newRuntime(t, config), wasm); err != nil {
		t.Fatal(err)
	}
	if second, err := os.Stat(cachedFile(t, config.CacheDir)); err != nil || !os.SameFile(first, second) {
		t.Errorf("the module was compiled again: %v", err)
	}
	t.Log(log.String())

	p.Plugin = manifest.Plugin{Name: "esbuild", Command: true, Tools: declared{
		"bundle": {Args: []string{"{{args.entry}}", "--bundle", "--minify", "--outfile=dist/out.js"}},
	}}
	p.call("bundle", `{"entry":"src/main.ts"}`)
	p.wantFile("dist/out.js", "(()=>{var o=e=>e*2;console.log(o(21));})();\n")
	p.wantError("bundle", `{"entry":"src/bad.ts"}`, "src/bad.ts:1")
}
