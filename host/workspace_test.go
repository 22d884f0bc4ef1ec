package host_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/testing/modeltest"
	"github.com/unstitch-dev/unstitch/internal/testing/testwasm"
)

func TestAgentsThatShareAFileLoseNoEdit(t *testing.T) {
	t.Parallel()
	const edits = 20
	w := newWorld(t)
	// The second host has a journal of its own, so only the directory's lock joins them.
	other := newWorld(t)
	shared := strings.Replace(fileTools, "./work", filepath.Join(w.dir, "work"), 1)
	var lines string
	for i := range edits {
		lines += fmt.Sprintf("a%d todo\n\nb%[1]d todo\n\nc%[1]d todo\n\n", i)
	}
	w.write("work/f", lines)
	agents := []agent{w.deploy("a", shared), w.deploy("b", shared), other.deploy("c", shared)}

	var running sync.WaitGroup
	for _, a := range agents {
		var calls []string
		for i := range edits {
			calls = append(calls, fmt.Sprintf(`{"tool":"edit_file","args":{"path":"f","old":"%s%d todo","new":"%[1]s%[2]d done"}}`, a.name, i))
		}
		running.Go(func() {
			if _, err := a.Ask(a.ctx, a.name, "calls ["+strings.Join(calls, ",")+"]"); err != nil {
				t.Error(err)
			}
		})
	}
	running.Wait()
	w.equal(w.file("work/f"), strings.ReplaceAll(lines, "todo", "done"))

	for _, a := range agents[:2] {
		running.Go(func() {
			if _, err := a.try(host.Undo(1)); err != nil {
				t.Error(err)
			}
		})
	}
	running.Wait()
	w.equal(strings.Count(w.file("work/f"), "done"), edits)
}

func TestWriteFileKeepsWhatAPersonChangedSinceTheRead(t *testing.T) {
	long(t)
	t.Parallel()
	w := newWorld(t)
	w.write("work/f", "one\n")
	a := w.deploy("p", fileTools)
	const refusal = "someone else has changed f since you read it"
	write := func(content string) string { return a.call("write_file", `{"path":"f","content":%q}`, content) }

	a.call("read_file", `{"path":"f"}`)
	w.lacks(write("two\n"), refusal)
	w.lacks(write("three\n"), refusal)
	w.write("work/f", "three\nmine\n")
	w.contains(write("four\n"), refusal)
	// An edit keeps the person's line, but does not show it to the model.
	a.call("edit_file", `{"path":"f","old":"three","new":"3"}`)
	w.contains(write("four\n"), refusal)
	w.equal(w.file("work/f"), "3\nmine\n")
	a.call("read_file", `{"path":"f"}`)
	write("four\nmine\n")
	w.equal(w.file("work/f"), "four\nmine\n")
}

func TestACopiedProjectWorksOnItsOwnFiles(t *testing.T) {
	long(t)
	t.Parallel()
	w := newWorld(t)
	w.write("work/f", "before")
	w.deploy("p", fileTools).call("write_file", `{"path":"f","content":"after"}`)
	w.ok(w.Close())
	copied := t.TempDir()
	w.ok(os.CopyFS(copied, os.DirFS(w.dir)))
	original := filepath.Join(w.dir, "work", "f")
	w.dir, w.options.DataDir = copied, filepath.Join(copied, "data")
	w.open()

	a := agent{w, "p"}
	plan := a.apply(host.Undo(1)).Plan
	w.equal(plan.Workspace, must(filepath.EvalSymlinks(filepath.Join(copied, "work")))(w))
	w.contains(fmt.Sprint(plan.Warnings), "which is left as it is")
	w.equal(w.file("work/f"), "before")
	a.call("write_file", `{"path":"f","content":"in the copy"}`)
	w.equal([]string{w.file("work/f"), string(must(os.ReadFile(original))(w))}, []string{"in the copy", "after"})
}

func TestAPlanSaysWhatGitHasDoneMeanwhile(t *testing.T) {
	long(t)
	t.Parallel()
	if _, err := exec.LookPath("git"); err != nil {
		testwasm.Unavailable(t, "git is not installed")
	}
	w := newWorld(t)
	git := func(args string) {
		t.Helper()
		cmd := exec.Command("git", strings.Fields("-c user.name=Test -c user.email=test@example.com "+args)...)
		cmd.Dir, cmd.Env = w.dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("git %s: %v\n%s", args, err, output)
		}
	}
	w.write("work/f", "before")
	git("init --initial-branch main")
	git("add work")
	git("commit --message first")
	a := w.deploy("p", fileTools)
	a.call("write_file", `{"path":"f","content":"after"}`)

	git("pack-refs --all")
	w.equal(a.plan(host.Undo(1)).Warnings, "[]")
	git("stash")
	w.equal(a.plan(host.Undo(1)).Warnings, `[Already as before, so left alone: "f".]`)
	git("stash pop")
	a.apply(host.Undo(1))
	git("switch --create other")
	warnings := fmt.Sprint(a.plan(host.Redo()).Warnings)
	w.contains(warnings, "HEAD has moved: the files were changed on main at ")
	w.contains(warnings, ", and other at ")
}

func TestNoToolRunsOnRedactedText(t *testing.T) {
	long(t)
	t.Parallel()
	w := newWorld(t)
	const config = "key = " + modeltest.Key + "\nport = 1\n"
	const refusal = "stands for a secret"
	w.write("work/config", config)

	// Until a secret has been taken out of something, the mark is only text.
	a := w.deploy("a", fileTools)
	a.call("write_file", `{"path":"notes","content":"[REDACTED]"}`)
	w.equal(w.file("work/notes"), "[REDACTED]")

	shown := a.shown("read_file", `{"path":"config"}`)
	w.equal(shown, "key = [REDACTED]\nport = 1\n")
	w.contains(a.call("write_file", `{"path":"config","content":%q}`, shown), refusal)
	w.contains(w.deploy("b", fileTools).call("write_file", `{"path":"config","content":%q}`, config+"more"), refusal)
	instructed := w.deploy("c", fileTools+"\ncontext: {instruction_files: [config]}")
	w.contains(instructed.call("write_file", `{"path":"config","content":%q}`, shown), refusal)
	a.call("edit_file", `{"path":"config","old":"port = 1","new":"port = 2"}`)
	w.equal(w.file("work/config"), strings.Replace(config, "port = 1", "port = 2", 1))
}
