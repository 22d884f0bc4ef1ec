package undo_test

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/rig"
	"github.com/unstitch-dev/unstitch/internal/testing/testjournal"
	"github.com/unstitch-dev/unstitch/internal/testing/testwasm"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

func TestUndoTouchesOnlyTheAgentsOwnFiles(t *testing.T) {
	t.Parallel()
	r := rig.Served(t)
	a := r.Deploy("a", rig.Files)
	a.Put("made/a", "from a")
	r.Deploy("b", rig.Files).Put("b", "from b")
	r.Write("work/made/person", "mine")
	files := a.Apply(rig.Undo(1), func(req *wire.Request) { req.Diff = true }).Plan.Files
	check.Equal(t, len(files), 1)
	check.Equal(t, files[0].Path, "made/a")
	check.Equal(t, files[0].Action, "delete")
	check.Contains(t, files[0].Diff, "-from a")
	check.Equal(t, r.File("work/made/a"), rig.Absent)
	check.Equal(t, r.File("work/b"), "from b")
	check.Equal(t, r.File("work/made/person"), "mine")
}

func TestAPersonsEditIsNeverLost(t *testing.T) {
	t.Parallel()
	r := rig.Served(t)
	r.Write("work/f", "1\n2\n3\n4\n5\n")
	a := r.Deploy("a", rig.Files)
	a.Put("f", "agent\n2\n3\n4\n5\n")
	r.Write("work/f", "agent\n2\n3\n4\nperson\n")
	check.Equal(t, a.Apply(rig.Undo(1)).Plan.Files[0].Action, "merge")
	check.Equal(t, r.File("work/f"), "1\n2\n3\n4\nperson\n")
	a.Apply(rig.Redo())

	r.Write("work/f", "mine\n")
	check.Equal(t, a.Plan(rig.Undo(1)).Files[0].Action, "conflict")
	check.Fails(t, fault.FileConflict)(a.Try(rig.Undo(1)))
	check.Equal(t, a.Roles(), oneTurn)
	a.Apply(rig.Undo(1), rig.Conflicts("keep"))
	check.Equal(t, r.File("work/f"), "mine\n")
	a.Apply(rig.Redo())
	a.Apply(rig.Undo(1), rig.Conflicts("overwrite"))
	check.Equal(t, r.File("work/f"), "1\n2\n3\n4\n5\n")
	a.Apply(rig.Redo())
	check.Equal(t, r.File("work/f"), "mine\n")
}

func TestCorruptBlobsAndLostGrantsRefuseTheWholeOperation(t *testing.T) {
	t.Parallel()
	r := rig.Served(t, rig.Options{Journal: "sqlite"})
	r.Write("work/a", "old a")
	r.Write("work/b", "old b")
	a := r.Deploy("a", rig.Files)
	a.Put("a", "new a")
	a.Put("b", "new b")
	before := r.Tree("work")
	refused := func(code fault.Code) {
		t.Helper()
		check.Fails(t, code)(a.Try(rig.Rewind("run:1")))
		check.Equal(t, r.Tree("work"), before)
		check.Equal(t, a.Roles(), twoTurns)
	}

	r.Deploy("a", strings.Replace(rig.Files, "./work", "{path: ./work, protect: [b]}", 1))
	refused(fault.WriteDenied)
	r.Deploy("a", strings.Replace(rig.Files, "write", "read", 1))
	refused(fault.WriteDenied)
	r.Deploy("a", rig.Files)

	r.Damaged = true
	db := check.Must(sql.Open("sqlite", r.Path("data/journal.db")+"?_pragma=busy_timeout(9000)"))(t)
	defer func() { _ = db.Close() }()
	const ofLastChange = "WHERE hash IN (SELECT hash FROM blob_refs WHERE seq = (SELECT MAX(seq) FROM blob_refs))"
	check.Must(db.Exec("UPDATE blobs SET data = x'00' " + ofLastChange))(t)
	refused(fault.Corrupt)
	check.Must(db.Exec("DELETE FROM blobs " + ofLastChange))(t)
	refused(fault.Corrupt)
}

func TestAnOperationIsRefusedWithoutItsWorkspace(t *testing.T) {
	t.Parallel()
	r := rig.Served(t)
	a := r.Deploy("p", rig.Files)
	a.Put("f", "x")
	check.OK(t, os.Rename(r.Path("work"), r.Path("elsewhere")))
	_, err := a.Try(rig.Undo(1))
	check.Fails(t, fault.Unavailable)(nil, err)
	check.Contains(t, err.Error(), "workspace")
	check.Equal(t, a.Roles(), oneTurn)

	// An early attempt is not refused, since the next worker may have the directory.
	op := undo.Operation{ID: "rewind-1", Name: "p", Ticket: "1", Request: rig.Undo(1)}
	check.Fails(t, fault.Unavailable)(r.Core.Validate(r.Ctx, undo.Attempt{Owner: "worker", Number: 1}, op))
}

func TestRevertKeepsLaterChangesToFiles(t *testing.T) {
	t.Parallel()
	r := rig.Served(t)
	a := r.Deploy("a", rig.Files)
	a.Put("f", "same")
	a.Call("delete_file", `{"path":"f"}`)
	a.Put("f", "same")
	check.Fails(t, fault.FileConflict)(a.Try(rig.Revert("run:1")))

	a.Put("g", "1\n2\n3\n4\n5\n")
	a.Call("edit_file", `{"path":"g","old":"1","new":"bad"}`)
	a.Call("edit_file", `{"path":"g","old":"5","new":"good"}`)
	check.Equal(t, check.Must(r.Blame(r.Ctx, "a", "./g"))(t).Revert, "run:6")
	plan := a.Apply(rig.Revert("run:5"), rig.Mode(rewind.FilesOnly)).Plan
	check.Equal(t, r.File("work/g"), "1\n2\n3\n4\ngood\n")
	check.Equal(t, plan.Dependents, []journal.Dependent{{Run: 6, Reads: []string{"g"}}})
	check.Equal(t, len(a.Roles()), 12)
	a.Say("hello")
	check.Contains(t, r.Prompt().System(), `were taken back: "g"`)
}

func TestAPatchsSymlinkAndModeAreUndone(t *testing.T) {
	t.Parallel()
	r := rig.Served(t)
	r.Write("work/run.sh", "true\n")
	before := r.Tree("work")
	a := r.Deploy("p", rig.Files)
	a.Call("patch_apply", `{"patch":%q}`, "diff --git a/run.sh b/run.sh\nold mode 100644\nnew mode 100755\n"+
		"diff --git a/link b/link\nnew file mode 120000\n--- /dev/null\n+++ b/link\n@@ -0,0 +1 @@\n+run.sh\n\\ No newline at end of file\n")
	patched := r.Tree("work")
	check.Equal(t, check.Must(os.Readlink(r.Path("work/link")))(t), "run.sh")
	check.Equal(t, patched["run.sh"].Mode&0o100, 0o100)
	a.Apply(rig.Undo(1))
	check.Equal(t, r.Tree("work"), before)
	a.Apply(rig.Redo())
	check.Equal(t, r.Tree("work"), patched)
}

func TestARewindGivesTheTreeThatWasThere(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		random := rand.New(rand.NewPCG(seed, 4))
		r := rig.Served(t)
		check.OK(t, os.Chmod(r.Write("work/d/a", "there\r\nbefore\x00"), 0o755))
		a := r.Deploy("a", "workspace: ./work\nplugins: [{wasm: $KIT, files: write}]")
		pick := func(from ...string) string { return from[random.IntN(len(from))] }
		path := func() string { return pick("a", "b", "d", "e", "d/a", "d/b", "e/a", "d/e", "d/e/a") }
		var trees []map[string]rig.Node
		for range 10 {
			trees = append(trees, r.Tree("work"))
			var ops []map[string]any
			for range 6 {
				ops = append(ops, map[string]any{
					"op":      pick("write", "write", "write", "append", "truncate", "rename", "rename", "mkdir", "mkdir", "remove", "remove_all"),
					"path":    path(),
					"to":      path(),
					"content": pick("", "x\n", "y\nz\n", "\x00"),
					"size":    random.IntN(4),
				})
			}
			args := map[string]any{"ops": ops, "keep_going": true}
			if random.IntN(6) == 0 {
				args["then"] = "trap"
			}
			a.Call("files", "%s", check.Must(json.Marshal(args))(t))
		}
		if changes := len(a.Entries("file_change")); changes <= 10 {
			t.Fatalf("the calls of seed %d made only %d changes", seed, changes)
		}
		for _, run := range random.Perm(len(trees)) {
			a.Apply(rig.Rewind(fmt.Sprint("run:", run+1)), rig.Mode(pick(rewind.Both, rewind.FilesOnly)))
			check.Equal(t, r.Tree("work"), trees[run])
		}
	}
}

func TestACopiedProjectWorksOnItsOwnFiles(t *testing.T) {
	t.Parallel()
	copied := check.Must(filepath.EvalSymlinks(t.TempDir()))(t)
	r := rig.Served(t, rig.Options{Journal: "sqlite"})
	original := r.Write("work/f", "before")
	a := r.Deploy("p", rig.Files)
	a.Put("f", "after")
	r.Restart(func() {
		check.OK(t, os.CopyFS(copied, os.DirFS(r.Dir)))
		r.Dir = copied
	})

	plan := a.Apply(rig.Undo(1)).Plan
	check.Equal(t, plan.Workspace, filepath.Join(copied, "work"))
	check.Mentions(t, plan.Warnings, "which is left as it is")
	check.Equal(t, r.File("work/f"), "before")
	a.Put("f", "in the copy")
	check.Equal(t, r.File("work/f"), "in the copy")
	check.Equal(t, string(check.Must(os.ReadFile(original))(t)), "after")
}

func TestAPlanSaysWhatGitHasDoneMeanwhile(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("git"); err != nil {
		testwasm.Unavailable(t, "git is not installed")
	}
	r := rig.Served(t)
	git := func(args string) {
		t.Helper()
		cmd := exec.Command("git", strings.Fields("-c user.name=Test -c user.email=test@example.com "+args)...)
		cmd.Dir = r.Dir
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("git %s: %v\n%s", args, err, output)
		}
	}
	r.Write("work/f", "before")
	git("init --initial-branch main")
	git("add work")
	git("commit --message first")
	a := r.Deploy("p", rig.Files)
	a.Put("f", "after")

	git("pack-refs --all")
	check.Empty(t, a.Plan(rig.Undo(1)).Warnings)
	git("stash")
	check.Equal(t, a.Plan(rig.Undo(1)).Warnings, []string{`Already as before, so left alone: "f".`})
	git("stash pop")
	a.Apply(rig.Undo(1))
	git("switch --create other")
	warnings := a.Plan(rig.Redo()).Warnings
	check.Mentions(t, warnings, "HEAD has moved: the files were changed on main at ")
	check.Mentions(t, warnings, ", and other at ")
}

func TestAWorkerWithAnotherDirectoryAtTheWorkspacesPathDeclines(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Options{Journal: testjournal.Postgres(t)})
	r.Write("work/a.txt", "ours")
	d := check.Must(r.DeployText("p", r.Manifest("p", rig.Files)))(t)
	if d.WorkspaceMark == nil {
		t.Skip("this file system keeps no extended attributes")
	}
	check.OK(t, check.Must(r.Core.Files.Workspace(d))(t).Close())
	check.OK(t, os.Rename(r.Path("work"), r.Path("elsewhere")))
	r.Write("work/a.txt", "another machine's")
	_, err := r.Core.Files.Workspace(d)
	check.Contains(t, fault.Explain(err), "not the directory that was deployed")

	r.Deploy("p", rig.Files).Put("a.txt", "mine")
	check.Equal(t, r.File("work/a.txt"), "mine")
}
