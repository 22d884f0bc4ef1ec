package host_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/host"
)

const fileTools = "workspace: ./work\nplugins: [{wasm: 'builtin:files', files: write}]"

// shown has the model call a tool, and returns the result as its next prompt holds it.
func (a agent) shown(tool, args string, values ...any) string {
	a.t.Helper()
	a.call(tool, args, values...)
	return a.prompt().Turns[0].Results[0].Content
}

func TestTheModelIsShownAFilesBytes(t *testing.T) {
	long(t)
	t.Parallel()
	w := newWorld(t)
	w.write("work/large", strings.Repeat(strings.Repeat("x", 1023)+"\n", 420))
	a := w.deploy("p", fileTools)
	for _, text := range []string{"{\n  \"name\": \"a\\u00e9\"\n}\n", `[1, 2]`, "12\n"} {
		w.write("work/package.json", text)
		w.equal(a.shown("read_file", `{"path":"package.json","start_line":null,"end_line":null}`), text)
	}
	w.contains(a.shown("read_file", `{"path":"large"}`), "Read more with start_line 121.]")
}

func TestEnvFilesAreProtectedUnlessTheManifestSaysOtherwise(t *testing.T) {
	long(t)
	t.Parallel()
	w := newWorld(t)
	w.write("work/.env.local", "local")
	w.write("work/.env.test", "test")
	a := w.deploy("p", strings.Replace(fileTools, "./work", `{path: ./work, protect: ["!.env.test"]}`, 1))
	w.contains(a.shown("read_file", `{"path":".env.local"}`), "the path is protected")
	w.equal(a.shown("read_file", `{"path":".env.test"}`), "test")
}

func TestAPatchsSymlinkAndModeAreUndone(t *testing.T) {
	long(t)
	t.Parallel()
	w := newWorld(t)
	script := w.write("work/run.sh", "true\n")
	a := w.deploy("p", fileTools)
	look := func() []any {
		target, _ := os.Readlink(filepath.Join(w.dir, "work", "link"))
		return []any{target, must(os.Stat(script))(w).Mode()&0o100 != 0}
	}
	a.call("patch_apply", `{"patch":%q}`, "diff --git a/run.sh b/run.sh\nold mode 100644\nnew mode 100755\n"+
		"diff --git a/link b/link\nnew file mode 120000\n--- /dev/null\n+++ b/link\n@@ -0,0 +1 @@\n+run.sh\n\\ No newline at end of file\n")
	w.equal(look(), []any{"run.sh", true})
	a.apply(host.Undo(1))
	w.equal(look(), []any{"", false})
	a.apply(host.Redo())
	w.equal(look(), []any{"run.sh", true})
}
