package host_test

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/host"
)

const coder = "workspace: {path: ./work, protect: ['secrets/**']}\nplugins: [{wasm: 'builtin:files', files: write}]"

func (a agent) put(path, content string) {
	a.t.Helper()
	a.contains(a.call("write_file", `{"path":%q,"content":%q}`, path, content), "done")
}

func conflicts(how string) func(*host.Operation) {
	return func(op *host.Operation) { op.Conflicts = how }
}

// tree returns everything under a directory as text.
func (w *world) tree(dir string) string {
	var out strings.Builder
	root := filepath.Join(w.dir, dir)
	w.ok(filepath.WalkDir(root, func(path string, d fs.DirEntry, err error) error {
		if err == nil && path != root {
			content, _ := os.ReadFile(path)
			if target, err := os.Readlink(path); err == nil {
				content = []byte(target)
			}
			fmt.Fprintf(&out, "%s %v %q\n", path[len(root):], must(d.Info())(w).Mode(), content)
		}
		return err
	}))
	return out.String()
}

func TestUndoTouchesOnlyTheAgentsOwnFiles(t *testing.T) {
	long(t)
	t.Parallel()
	w := newWorld(t)
	a, b := w.deploy("a", coder), w.deploy("b", coder)
	a.put("made/a", "from a")
	b.put("b", "from b")
	w.write("work/made/person", "mine")
	plan := a.apply(host.Undo(1), func(op *host.Operation) { op.Diff = true }).Plan
	w.equal([]any{len(plan.Files), plan.Files[0].Path, plan.Files[0].Action}, "[1 made/a delete]")
	w.contains(plan.Files[0].Diff, "-from a")
	w.equal([]string{w.file("work/made/a"), w.file("work/b"), w.file("work/made/person")}, "[absent from b mine]")

	for _, path := range []string{"secrets/key", ".env", ".git/config", "../a.agent", "other.agent", "tool.wasm"} {
		w.contains(a.call("write_file", `{"path":%q,"content":"x"}`, path), "failed")
	}
	w.lacks(w.tree("work"), `"x"`)
}

func TestAPersonsEditIsNeverLost(t *testing.T) {
	long(t)
	t.Parallel()
	w := newWorld(t)
	w.write("work/f", "1\n2\n3\n4\n5\n")
	a := w.deploy("a", coder)
	a.put("f", "agent\n2\n3\n4\n5\n")
	w.write("work/f", "agent\n2\n3\n4\nperson\n")
	w.equal(a.apply(host.Undo(1)).Plan.Files[0].Action, "merge")
	w.equal(w.file("work/f"), "1\n2\n3\n4\nperson\n")
	a.apply(host.Redo())

	w.write("work/f", "mine\n")
	w.equal(a.plan(host.Undo(1)).Files[0].Action, "conflict")
	w.fails("FILE_CONFLICT")(a.try(host.Undo(1)))
	w.equal(a.roles(), "[user assistant]")
	a.apply(host.Undo(1), conflicts("keep"))
	w.equal(w.file("work/f"), "mine\n")
	a.apply(host.Redo())
	a.apply(host.Undo(1), conflicts("overwrite"))
	w.equal(w.file("work/f"), "1\n2\n3\n4\n5\n")
	a.apply(host.Redo())
	w.equal(w.file("work/f"), "mine\n")
}

func TestCorruptBlobsAndLostGrantsRefuseTheWholeOperation(t *testing.T) {
	long(t)
	t.Parallel()
	w := newWorld(t)
	w.write("work/a", "old a")
	w.write("work/b", "old b")
	a := w.deploy("a", coder)
	a.put("a", "new a")
	a.put("b", "new b")
	before := w.tree("work")
	unchanged := func(code string) {
		t.Helper()
		w.fails(code)(a.try(host.Rewind("run:1")))
		w.equal([]any{w.tree("work"), len(a.roles())}, []any{before, 4})
	}

	w.deploy("a", strings.Replace(coder, "secrets/**", "b", 1))
	unchanged("WRITE_DENIED")
	w.deploy("a", strings.Replace(coder, "write", "read", 1))
	unchanged("WRITE_DENIED")
	w.deploy("a", coder)

	db := must(sql.Open("sqlite", filepath.Join(w.dir, "data/journal.db")+"?_pragma=busy_timeout(9000)"))(w)
	defer func() { _ = db.Close() }()
	const oldest = "WHERE hash IN (SELECT hash FROM blob_refs WHERE seq = (SELECT MAX(seq) FROM blob_refs))"
	must(db.Exec("UPDATE blobs SET data = x'00' " + oldest))(w)
	unchanged("CORRUPT")
	must(db.Exec("DELETE FROM blobs " + oldest))(w)
	unchanged("CORRUPT")
}

func TestRevertKeepsLaterChangesToFiles(t *testing.T) {
	long(t)
	t.Parallel()
	w := newWorld(t)
	a := w.deploy("a", coder)
	a.put("f", "same")
	a.call("delete_file", `{"path":"f"}`)
	a.put("f", "same")
	w.fails("FILE_CONFLICT")(a.try(host.Revert("run:1")))

	a.put("g", "1\n2\n3\n4\n5\n")
	a.call("edit_file", `{"path":"g","old":"1","new":"bad"}`)
	a.call("edit_file", `{"path":"g","old":"5","new":"good"}`)
	w.equal(must(w.Blame(w.ctx, "a", "./g"))(w).Revert, "run:6")
	plan := a.apply(host.Revert("run:5"), mode(host.FilesOnly)).Plan
	w.equal([]any{w.file("work/g"), plan.Dependents, len(a.roles())}, []any{"1\n2\n3\n4\ngood\n", "[{6 [g]}]", 12})
	a.say("hello")
	w.contains(w.prompt().System(), `were taken back: "g"`)
}

func TestARewindGivesTheTreeThatWasThere(t *testing.T) {
	long(t)
	t.Parallel()
	for seed := range uint64(3) {
		random := rand.New(rand.NewPCG(seed, 4))
		w := newWorld(t)
		w.ok(os.Chmod(w.write("work/d/a", "there\r\nbefore\x00"), 0o755))
		a := w.deploy("a", "workspace: ./work\nplugins: [{wasm: KIT, files: write}]")
		pick := func(from ...string) string { return from[random.IntN(len(from))] }
		path := func() string { return pick("a", "b", "d", "e", "d/a", "d/b", "e/a", "d/e", "d/e/a") }
		var trees []string
		for range 10 {
			trees = append(trees, w.tree("work"))
			var ops []map[string]any
			for range 6 {
				ops = append(ops, map[string]any{
					"op":   pick("write", "write", "write", "append", "truncate", "rename", "rename", "mkdir", "mkdir", "remove", "remove_all"),
					"path": path(), "to": path(), "content": pick("", "x\n", "y\nz\n", "\x00"), "size": random.IntN(4),
				})
			}
			args := map[string]any{"ops": ops, "keep_going": true}
			if random.IntN(6) == 0 {
				args["then"] = "trap"
			}
			a.call("files", "%s", must(json.Marshal(args))(w))
		}
		w.equal(len(a.entries("file_change")) > 10, true)
		for _, run := range random.Perm(len(trees)) {
			a.apply(host.Rewind(fmt.Sprint("run:", run+1)), mode(pick(host.Both, host.FilesOnly)))
			w.equal(w.tree("work"), trees[run])
		}
	}
}
