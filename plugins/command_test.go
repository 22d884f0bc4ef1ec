package plugins_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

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
	p.want("show", `{"file":["a b",1.10],"n":[1]}`, `["test" "-v" "a b" "1.10" "--n=[1]" "{{.Own}}"] {"file":["a b",1.10],"n":[1]} []`)
	p.want("after", `{"file":[]}`, `["test" "-v" "--"] {"file":[]} []`)
	p.want("after", `{"file":[[1]]}`, `["test" "-v" "--" "[[1]]"] {"file":[[1]]} []`)
	p.wantError("show", `{"file":["a","--","-x"],"n":1}`, "take it for an option")
	p.wantError("show", `{"file":"-x","n":1}`, "take it for an option")
	p.wantError("show", `{"file":"a\u0000","n":1}`, "NUL")
	p.wantError("show", `{"file":"a"}`, "{{args.n}} has no value")
	p.wantError("fail", `{}`, "failed with status 3: no good")
	p.wantError("flood", `{}`, "larger than the limit of 4 MiB")

	p.Plugin.Env, p.Plugin.ExitCodes = map[string]string{"B": "2", "A": "a b"}, []int{3}
	p.want("after", `{}`, `["test" "-v" "--"] {} ["A=a b" "B=2"]`)
	p.want("fail", `{}`, "[stderr]\nno good\n[exit status 3]")
	if !p.module.IsCommand() || loadFile(t, testwasm.Conformance(t)).module.IsCommand() {
		t.Error("a command is not told from a plugin")
	}
}

func TestAMountCanOnlyBeRead(t *testing.T) {
	dir := t.TempDir()
	err := os.CopyFS(dir, fstest.MapFS{
		"note": {Data: []byte("hello")}, "lib/a": {Data: []byte("A")}, "link": {Mode: fs.ModeSymlink, Data: []byte("lib/a")},
		".env": {}, "lib/.env.local": {}, ".git/config": {}, "data/journal.db": {},
	})
	if err != nil {
		t.Fatal(err)
	}
	archive, err := guest.PackMount(dir, filepath.Join(dir, "data"))
	if err != nil {
		t.Fatal(err)
	}
	mount, err := guest.OpenMount(archive)
	if err != nil {
		t.Fatal(err)
	}
	p := loadFile(t, testwasm.BuildCommand(t, "testdata/command"))
	p.Plugin.Command, p.Plugin.Args, p.Mounts = true, []string{"mount"}, map[string]fs.FS{"/tool": mount}
	p.want("test", `{}`, "/tool= /tool/lib= /tool/lib/a=A /tool/link=A /tool/note=hello end=lo changes=0")
}

func TestAMountLeavesOutTheDataDirectoryHoweverItIsSpelled(t *testing.T) {
	dir, alias := t.TempDir(), filepath.Join(t.TempDir(), "alias")
	if err := errors.Join(os.CopyFS(dir, fstest.MapFS{"data/journal.db": {}}), os.Symlink(dir, alias)); err != nil {
		t.Fatal(err)
	}
	archive, err := guest.PackMount(alias, filepath.Join(dir, "data"))
	if err != nil || strings.Contains(string(archive), "journal.db") {
		t.Errorf("the archive is %q, with the error %v", archive, err)
	}
}

func TestWhatCannotBeMounted(t *testing.T) {
	for want, spoil := range map[string]func(path string) error{
		"path escapes":     func(path string) error { return os.Symlink("../outside", path) },
		"not a plain file": func(path string) error { return os.Symlink(".", path) },
		"64 MiB":           func(path string) error { return errors.Join(os.WriteFile(path, nil, 0o644), os.Truncate(path, 1<<30)) },
		"no such file":     func(path string) error { return os.Remove(filepath.Dir(path)) },
	} {
		dir := t.TempDir()
		if err := spoil(filepath.Join(dir, "x")); err != nil {
			t.Fatal(err)
		}
		_, err := guest.PackMount(dir, "")
		wantFault(t, err, fault.InvalidPlugin, want)
	}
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
