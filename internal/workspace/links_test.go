package workspace

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero/experimental/sys"

	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/tree"
)

// linkChanges returns a workspace, and changes of every kind that involve a symlink.
func linkChanges(t *testing.T) (f *fixture, changes []tree.Change, want files) {
	check.NeedsSymlinks(t)
	f = setUp(t, files{"real/a": "1", "file": "1", "dir/a": "2"})
	for _, name := range []string{"deleted", "moved", "changed", "to-file", "to-dir"} {
		f.must(os.Symlink("real", f.path(name)))
	}
	changes = f.record(func(fsys sys.FS) {
		for _, name := range []string{"deleted", "changed", "to-file", "to-dir", "file", "dir/a"} {
			f.must(fsys.Unlink(name))
		}
		f.must(fsys.Rmdir("dir"))
		for _, name := range []string{"new", "changed", "file", "dir"} {
			f.must(fsys.(Files).MakeSymlink(name, "./real"))
		}
		f.must(fsys.Rename("moved", "there"))
		f.must(writeFile(fsys, "to-file", "3"))
		f.must(fsys.Mkdir("to-dir", 0))
		if _, errno := fsys.Stat("to-dir/a"); errno != sys.ENOENT {
			t.Errorf("the new directory shows what the old symlink led to: %v", errno)
		}
		f.must(writeFile(fsys, "to-dir/a", "3"))
		if got, errno := readFile(fsys, "new/a"); got != "1" {
			t.Errorf("read %q through the new symlink: %v", got, errno)
		}
	})
	return f, changes, files{
		"real/": "", "real/a": "1", "there": "-> real", "to-file": "3", "to-dir/": "", "to-dir/a": "3",
		"new": "-> ./real", "changed": "-> ./real", "file": "-> ./real", "dir": "-> ./real",
	}
}

func TestSymlinksAreUndoneAndRedone(t *testing.T) {
	f, changes, want := linkChanges(t)
	start := f.snapshot(f.dir)
	f.commit(changes)
	f.expect(want)
	undone := f.undo(changes, "")
	f.expect(start)
	f.undo(undone.Changes, "")
	f.expect(want)
}

func TestSymlinksSurviveACrashAtEveryStep(t *testing.T) {
	for n, reached := 0, true; reached; n++ {
		f, changes, want := linkChanges(t)
		f.must(f.w.Stage("op", changes, f.blobs))
		reached = f.placeUntil(n, changes, kill)
		f.commit(changes)
		f.expect(want)
	}
}

func TestASymlinkThatSomeoneChangedIsAConflict(t *testing.T) {
	f, changes, _ := linkChanges(t)
	start := f.snapshot(f.dir)
	f.commit(changes)
	f.must(os.Remove(f.path("changed")))
	f.must(os.Symlink("elsewhere", f.path("changed")))
	edited := f.snapshot(f.dir)
	if got := f.undo(changes, "").Conflicts; !slices.Equal(got, []string{"changed"}) {
		t.Fatalf("the conflicts are %v", got)
	}
	overwritten := f.undo(changes, overwrite)
	f.expect(start)
	f.undo(overwritten.Changes, "")
	f.expect(edited)
}

func TestANewSymlinkStaysInside(t *testing.T) {
	f := guarded(t)
	before := f.snapshot(f.dir)
	f.call(func(fsys sys.FS) {
		for _, target := range []string{"", "../../out", f.path("open"), "../.env", "../secrets/key", "a\n", strings.Repeat("a", 2000)} {
			if fsys.(Files).MakeSymlink("free/link", target) == nil {
				t.Fatalf("a symlink to %q was made", target)
			}
		}
	})
	if !maps.Equal(before, f.snapshot(f.dir)) {
		t.Error("the workspace changed")
	}
}
