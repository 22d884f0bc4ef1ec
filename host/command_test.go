package host_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/testing/testwasm"
)

func TestACommandsMountIsStoredWithItsDeployment(t *testing.T) {
	long(t)
	t.Parallel()
	w := newWorld(t)
	w.write("work/tool/note", "first")
	a := w.deploy("p", `workspace: ./work
plugins:
  - {wasm: "builtin:files", files: write}
  - wasm: `+testwasm.BuildCommand(t, "../plugins/testdata/command")+`
    command: true
    files: write
    mounts: {/tool: ./work/tool}
    exit_codes: [0, 1]
    tools: {touch: {args: [touch]}}`)
	w.contains(a.call("write_file", `{"path":"tool/planted","content":"x"}`), "protected")
	w.contains(a.call("touch", `{}`), "[exit status 1]")
	w.equal(w.file("work/touched"), "first")
	a.apply(host.Undo(1))
	w.equal(w.file("work/touched"), "absent")

	// An edit is deployed at the next run, and then the directory is not needed.
	w.write("work/tool/note", "the second")
	w.contains(a.call("touch", `{}`), "the second")
	w.ok(os.RemoveAll(filepath.Join(w.dir, "work/tool")))
	var export bytes.Buffer
	w.ok(w.Export(w.ctx, "p", &export))
	other := newWorld(t)
	must(other.Import(w.ctx, &export, ""))(other)
	w.contains(must(other.Ask(w.ctx, "p", "call touch {}"))(other).Response, "the second")
}
