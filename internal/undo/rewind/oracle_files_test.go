package rewind_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/testing/testjournal"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/internal/workspace"
	"github.com/unstitch-dev/unstitch/journal"
)

const fileMoves = 40

// edit is one change by a run, or by a person if seq is zero. No two touch the same line,
// so any set of them can stand together, and no operation should meet a conflict.
type edit struct {
	seq  int64
	path string
	// line is the one to mark. Zero creates the file, and -1 deletes it.
	line int
}

// fileGame holds the disk against a replay of the edits that are live.
type fileGame struct {
	*game
	dir      string
	disk     *workspace.Workspace
	contents workspace.Contents
	edits    []edit
}

func TestFilesAgreeWithReplay(t *testing.T) {
	eachSeed(t, func(t *testing.T, store *journal.Store, random *rand.Rand) {
		g := &fileGame{game: newGame(t, store, random), dir: t.TempDir(), contents: workspace.Contents{}}
		var err error
		g.disk, err = workspace.Open(workspace.Config{Root: g.dir})
		g.Must(err)
		defer func() { g.Must(g.disk.Close()) }()
		for path, text := range g.replay() {
			g.Must(os.WriteFile(filepath.Join(g.dir, path), []byte(text), 0o600))
		}
		for move := 1; move <= fileMoves; move++ {
			switch n := random.IntN(10); {
			case n < 4 || move < 4:
				g.runWithFiles(move)
			case n < 5:
				g.edits = append(g.edits, edit{path: pick(g.game, "a", "b"), line: move})
				g.make(g.edits[len(g.edits)-1])
			default:
				g.operateOnFiles(pick(g.game, "both", "both", "files_only", "files_only", "code_only", "conversation_only"))
			}
			if got, want := g.onDisk(), g.replay(); !maps.Equal(got, want) {
				t.Fatalf("move %d:\n got %q\nwant %q", move, got, want)
			}
		}
	})
}

func (g *fileGame) replay() map[string]string {
	files := map[string]string{}
	for line := 1; line <= fileMoves; line++ {
		files["a"] += fmt.Sprintf("<%d>\nafter %d\n", line, line)
		files[fmt.Sprint("old", line)] = "old"
	}
	files["b"] = files["a"]
	for _, e := range g.edits {
		if !g.dead[flag{record.Files, e.seq}] {
			e.apply(files)
		}
	}
	return files
}

func (e edit) apply(files map[string]string) {
	switch e.line {
	case 0:
		files[e.path] = "new"
	case -1:
		delete(files, e.path)
	default:
		files[e.path] = strings.Replace(files[e.path], fmt.Sprintf("<%d>", e.line), fmt.Sprintf("marked %d", e.line), 1)
	}
}

func (g *fileGame) onDisk() map[string]string {
	files := map[string]string{}
	entries, err := os.ReadDir(g.dir)
	g.Must(err)
	for _, entry := range entries {
		content, err := os.ReadFile(filepath.Join(g.dir, entry.Name()))
		g.Must(err)
		files[entry.Name()] = string(content)
	}
	return files
}

func (g *fileGame) version(path string) tree.Version {
	content, err := os.ReadFile(filepath.Join(g.dir, path))
	if errors.Is(err, fs.ErrNotExist) {
		return tree.Version{}
	}
	g.Must(err)
	g.contents[tree.Hash(content)] = content
	if runtime.GOOS == "windows" {
		return tree.Version{Hash: tree.Hash(content), Mode: 0o666}
	}
	return tree.Version{Hash: tree.Hash(content), Mode: 0o600}
}

// make carries out an edit on the disk.
func (g *fileGame) make(e edit) tree.Change {
	before := g.version(e.path)
	files := map[string]string{e.path: string(g.contents[before.Hash])}
	e.apply(files)
	if text, stands := files[e.path]; stands {
		g.Must(os.WriteFile(filepath.Join(g.dir, e.path), []byte(text), 0o600))
	} else {
		g.Must(os.Remove(filepath.Join(g.dir, e.path)))
	}
	return tree.Change{Path: e.path, Before: before, After: g.version(e.path)}
}

func (g *fileGame) runWithFiles(move int) {
	var edits []edit
	var changes []tree.Change
	for _, e := range []edit{{0, "a", move}, {0, "b", move}, {0, fmt.Sprint("new", move), 0}, {0, fmt.Sprint("old", move), -1}} {
		if g.random.IntN(2) == 0 {
			edits, changes = append(edits, e), append(changes, g.make(e))
		}
	}
	head := g.head()
	g.Queue("edit")
	g.RunNext(testjournal.Call{Changes: changes, Contents: g.contents})
	g.sync(nil)
	for _, entry := range g.entries[head:] {
		if entry.Type == "file_change" {
			edits[0].seq = entry.Seq
			g.edits, edits = append(g.edits, edits[0]), edits[1:]
		}
	}
}

func (g *fileGame) operateOnFiles(mode string) {
	c := g.choose(mode)
	if mode == "files_only" && g.random.IntN(3) > 0 && !g.narrow(&c, pick(g.game, "a", "b")) {
		return
	}
	g.record(mode, c.next, c.reverser)
	g.T.Logf("%d: %s %s %s %s", g.head()+1, c.req.Operation, c.req.TargetEntryID, mode, c.req.Paths)
	blobs := func(hash string) ([]byte, error) { return g.contents[hash], nil }
	operate(g.Process, c.req, func(tx *journal.Tx, draft *rewind.Draft, seq int64) {
		resolved, err := g.disk.Resolve(context.Background(), rewind.Merge(draft.Parts), workspace.Options{}, blobs)
		if err != nil || len(resolved.Conflicts) > 0 {
			g.T.Fatalf("%+v: %v, %v", c.req, resolved.Files, err)
		}
		maps.Copy(g.contents, resolved.Contents)
		g.Must(g.disk.Stage("op", resolved.Changes, blobs))
		_, err = g.disk.Place("op", resolved.Changes, blobs)
		g.Must(errors.Join(err, g.disk.Discard("op")))
		g.AppendFiles(tx, 0, record.FileChange{Operation: seq}, resolved.Changes, g.contents)
	})
	g.sync(c.next)
}

// narrow leaves a choice only the changes to one path, and reports whether any of a run's is left.
func (g *fileGame) narrow(c *choice, path string) (moves bool) {
	next := maps.Clone(g.dead)
	for _, e := range g.entries {
		var change tree.Change
		f := flag{record.Files, e.Seq}
		if e.Type == "file_change" && json.Unmarshal(e.Data, &change) == nil && change.Path == path {
			next[f], moves = c.next[f], moves || e.Run != 0 && c.next[f] != g.dead[f]
		}
	}
	c.req.Mode, c.req.Paths, c.next, c.reverser = "", []string{path}, next, false
	return moves
}
