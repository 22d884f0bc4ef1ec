package placing_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/unstitch-dev/unstitch/internal/dsn"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
	"github.com/unstitch-dev/unstitch/internal/testing/testjournal"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/internal/undo/placing"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/internal/workspace"
	"github.com/unstitch-dev/unstitch/journal"
)

type project struct {
	testjournal.Process
	dir string
}

func newProject(t *testing.T, store *journal.Store, files map[string]string) *project {
	if runtime.GOOS == "windows" {
		t.Skip("needs symlinks and modes")
	}
	p := &project{dir: t.TempDir()}
	p.Process = testjournal.Deploy(t, store, fmt.Sprintf("name: coder\nmodel: openai:none\nworkspace: {path: %q}", p.dir))
	for name, content := range files {
		p.save(name, content)
	}
	return p
}

func (p *project) path(name string) string { return filepath.Join(p.dir, name) }

func (p *project) save(name, content string) {
	p.Must(os.MkdirAll(filepath.Dir(p.path(name)), 0o750))
	p.Must(os.WriteFile(p.path(name), []byte(content), 0o600))
}

// scan uses a new placer each time, as a short-lived program would.
func (p *project) scan(run int64) *workspace.Difference {
	p.T.Helper()
	found, err := (&placing.Placer{Store: p.Store}).Record(p.T.Context(), placing.ScanRequest{Process: p.Name, Run: run})
	p.Must(err)
	return found
}

// run journals what a command does, and returns that in words.
func (p *project) run(command func()) string {
	p.T.Helper()
	p.scan(0)
	var run int64
	p.Write(func(tx *journal.Tx) {
		p.Begin(tx, "go")
		run = tx.P.Runs
	})
	command()
	found := p.scan(run)
	p.Write(func(tx *journal.Tx) { p.Reply(tx, "done") })
	var words []string
	for _, c := range found.Changes {
		words = append(words, fmt.Sprintf("%s: %s>%s", c.Path, p.show(c.Before), p.show(c.After)))
	}
	for _, u := range found.Unsaved {
		words = append(words, u.Path+" is "+u.Why)
	}
	return strings.Join(words, "; ")
}

func (p *project) show(v tree.Version) string {
	if v.Dir {
		return "dir"
	}
	if v.Absent() {
		return ""
	}
	if size, _ := p.Store.BlobSize(p.T.Context(), v.Hash); size > workspace.MaxFileSize {
		return fmt.Sprint(size, " bytes")
	}
	content, err := p.Store.Blob(p.T.Context(), v.Hash)
	p.Must(err)
	if v.Link {
		return "link to " + string(content)
	}
	if v.Mode != 0o600 {
		return fmt.Sprintf("%s %o", content, v.Mode)
	}
	return string(content)
}

func (p *project) has(content string) bool {
	_, err := p.Store.Blob(p.T.Context(), tree.Hash([]byte(content)))
	return err == nil
}

func TestWhatAScanFinds(t *testing.T) {
	for name, test := range map[string]struct {
		command func(*project)
		want    string
	}{
		"nothing":         {func(*project) {}, ""},
		"the same bytes":  {func(p *project) { p.save("a", "1") }, ""},
		"a new directory": {func(p *project) { p.save("n/f", "x") }, "n: >dir; n/f: >x"},
		"a mode":          {func(p *project) { p.Must(os.Chmod(p.path("a"), 0o400)) }, "a: 1>1 400"},
		"a symlink":       {func(p *project) { p.Must(os.Symlink("d", p.path("l"))) }, "l: >link to d"},
		"an edit that keeps the size and the time": {func(p *project) {
			info, _ := os.Stat(p.path("a"))
			p.save("a", "9")
			p.Must(os.Chtimes(p.path("a"), info.ModTime(), info.ModTime()))
		}, "a: 1>9"},
		"a file in a directory's place": {func(p *project) {
			p.Must(os.RemoveAll(p.path("d")))
			p.save("d", "x")
		}, "d: dir>x; d/b: 2>; d/x.log: log>"},
		"ignored and protected paths": {func(p *project) {
			p.save("build/new", "x")
			p.save("y.log", "x")
			p.save(".env", "x")
			p.save(".git/index", "x")
		}, "build/new: >x; y.log: >x; .env is protected"},
		"a new rule hides no change": {func(p *project) {
			p.save("d/.gitignore", "b")
			p.save("d/b", "3")
		}, "d/.gitignore: >b; d/b: 2>3"},
		"a dropped rule creates nothing": {func(p *project) { p.save(".gitignore", "") }, ".gitignore: *.log\nbuild/>"},
		"a large file":                   {func(p *project) { p.Must(os.Truncate(p.path("a"), workspace.MaxFileSize+1)) }, "a: 1>16777217 bytes"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, testjournal.Memory(t), map[string]string{
				"a": "1", "d/b": "2", "d/x.log": "log", "build/out": "built", ".gitignore": "*.log\nbuild/", ".git/HEAD": "x",
			})
			// Or a quick change could fall within the clock tick in which it was made.
			p.Must(os.Chtimes(p.path("build"), time.Unix(1, 0), time.Unix(1, 0)))
			if got := p.run(func() { test.command(p) }); got != test.want {
				t.Errorf("found %q, want %q", got, test.want)
			}
			if again := p.run(func() {}); again != "" {
				t.Errorf("the next scan found %q", again)
			}
		})
	}
}

func TestAPersonsEditsAreNamedAndNeverUndone(t *testing.T) {
	p := newProject(t, testjournal.Memory(t), map[string]string{"a": "1", "b": "2", ".gitignore": "*.log"})
	p.run(func() {
		p.save("a", "the run's")
		p.save("node_modules/x", "")
	})
	p.save("b", "a person's")
	p.scan(0)
	p.Read(func(tx *journal.Tx) {
		last, _ := tx.Entry(tx.P.Head)
		if scan := journal.Data[record.Scan](tx, last); last.Run != 0 || !slices.Equal(scan.Edited, []string{"b"}) {
			t.Errorf("the last entry is %s", last.Data)
		}
		draft, err := rewind.Plan(tx.Snapshot, wire.Request{Operation: wire.Rewind, TargetEntryID: "run:1"}, 0)
		p.Must(err)
		if histories := draft.Parts[0].Histories; len(histories) != 1 || histories[0].Path != "a" {
			t.Errorf("a rewind undoes %v", histories)
		}
		if warnings := draft.Plan().Warnings; !slices.Contains(warnings, `Changed but not saved, so not taken back: "node_modules/" (can be rebuilt).`) {
			t.Errorf("the plan warns %q", warnings)
		}
	})
}

func TestContentsLastWhileTheIndexNeedsThem(t *testing.T) {
	testjournal.Each(t, func(t *testing.T, where *dsn.DSN) {
		p := newProject(t, testjournal.Open(t, where), map[string]string{"a": "old", "twin": "shared", "other": "shared", "b": "replaced"})
		p.Must(os.Mkdir(p.path("empty"), 0o750))
		p.run(func() { p.save("a", "new") })
		p.save("b", "a person's")
		p.save("twin", "no longer")
		p.scan(0)
		if !p.has("old") || !p.has("shared") || p.has("replaced") {
			t.Errorf("old: %t, shared: %t, replaced: %t", p.has("old"), p.has("shared"), p.has("replaced"))
		}
		var export strings.Builder
		var head int64
		p.Read(func(tx *journal.Tx) { head = tx.P.Head })
		p.Prune(head + 1)
		p.Read(func(tx *journal.Tx) { p.Must(tx.Export(&export)) })
		if p.has("old") || strings.Contains(export.String(), tree.Hash([]byte("shared"))) {
			t.Error("pruning kept a version that nothing needs, or the export has the workspace")
		}
		if got := p.run(func() { p.save("a", "newer") }); got != "a: new>newer" {
			t.Errorf("after pruning, found %q", got)
		}
	})
}

func TestAScanThatIsCutShortLeavesNothingBehind(t *testing.T) {
	p := newProject(t, testjournal.Memory(t), nil)
	noise := make([]byte, 1<<20)
	for i := range 16 {
		_, _ = rand.Read(noise)
		p.save(fmt.Sprint("b", i), string(noise))
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := (&placing.Placer{Store: p.Store}).Record(ctx, placing.ScanRequest{Process: p.Name, Progress: func(int) { cancel() }})
	if err == nil || !p.has(string(noise)) {
		t.Fatalf("the scan was not stopped after a batch: %v", err)
	}
	p.save("b15", "small")
	if !p.scan(0).First || p.has(string(noise)) {
		t.Error("the next scan kept content that is not in the workspace")
	}
}

func TestARunThatHasEndedTakesNoChanges(t *testing.T) {
	p := newProject(t, testjournal.Memory(t), nil)
	p.run(func() {})
	p.save("late", "x")
	_, err := (&placing.Placer{Store: p.Store}).Record(t.Context(), placing.ScanRequest{Process: p.Name, Run: 1})
	p.Read(func(tx *journal.Tx) {
		if n := tx.CountType(span.Of(1, tx.P.Head), record.TypeFileChange); err == nil || n != 0 {
			t.Errorf("%d changes were journaled, with the error %v", n, err)
		}
	})
}
