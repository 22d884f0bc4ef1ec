package workspace

import (
	"context"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero/experimental/sys"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/tree"
)

func TestFold(t *testing.T) {
	// Each letter is a line, 0 is a NUL, and "-" is no file. A step with ">" is
	// undone, and one with "=" is kept.
	for name, c := range map[string]struct{ steps, disk, action, want string }{
		"untouched since":          {"abc>Abc", "Abc", ActionRestore, "abc"},
		"created":                  {"->a a>b", "b", ActionDelete, "-"},
		"deleted":                  {"a>-", "-", ActionRestore, "a"},
		"already right":            {"a>b", "a", "", "a"},
		"edited after":             {"abc>Abc", "AbC", ActionMerge, "abC"},
		"edited between":           {"abc>Abc ABc>ABC", "ABC", ActionMerge, "aBc"},
		"same line after":          {"abc>Abc", "xbc", ActionConflict, "abc"},
		"same line between":        {"abc>Abc xbc>xbC", "xbC", ActionConflict, "abc"},
		"not text":                 {"ab0c>Ab0c", "Ab0C", ActionConflict, "ab0c"},
		"created, then edited":     {"->a", "ab", ActionConflict, "-"},
		"edited, then deleted":     {"a>b", "-", ActionConflict, "a"},
		"deleted, then created":    {"a>-", "b", ActionConflict, "a"},
		"overwritten before":       {"a>b x>a a>c", "c", ActionRestore, "a"},
		"a person's file deleted":  {"->a a>- x>-", "-", ActionMerge, "x"},
		"a person's edit wiped":    {"abc>Abc AbC>abc", "abc", ActionMerge, "abC"},
		"merged before":            {"abc>Abc AbC>abC", "abC", "", "abC"},
		"kept":                     {"abc>Abc Abc=AbC", "AbC", ActionMerge, "abC"},
		"kept, and edited":         {"abc>Abc Abc=AbC", "ABC", ActionMerge, "aBC"},
		"kept among undone":        {"abc>Abc Abc=ABc ABc>ABC", "ABC", ActionMerge, "aBc"},
		"kept on the same line":    {"abc>Abc Abc=xbc", "xbc", ActionConflict, "abc"},
		"kept edit of a new file":  {"->a a=ab", "ab", ActionConflict, "-"},
		"taken out, brought back":  {"a>b b=a a=b", "b", ActionConflict, "a"},
		"deleted and made alike":   {"->a a=- -=a", "a", ActionConflict, "-"},
		"kept deletion is enough":  {"->a a=-", "-", "", "-"},
		"kept step hides a return": {"ab>Ab Ab=AB AB>ab", "ab", ActionMerge, "aB"},
	} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t, nil)
			version := func(letters string) tree.Version {
				if letters == "-" {
					return tree.Version{}
				}
				return f.version(strings.Join(strings.Split(strings.ReplaceAll(letters, "0", "\x00"), ""), "\n") + "\n")
			}
			h := tree.History{Path: "file"}
			for step := range strings.FieldsSeq(c.steps) {
				at := strings.IndexAny(step, ">=")
				h.Steps = append(h.Steps, tree.Step{Before: version(step[:at]), After: version(step[at+1:]), Keep: step[at] == '='})
			}
			if disk := version(c.disk); disk.IsFile() {
				f.save("file", string(f.store[disk.Hash]))
			}
			for _, conflicts := range []string{"", keep, overwrite} {
				r, err := f.w.Resolve(context.Background(), []tree.History{h}, Options{Conflicts: conflicts}, f.blobs)
				f.must(err)
				var action string
				for _, file := range r.Files {
					action += file.Action
				}
				want := []tree.Change{{Path: "file", Before: version(c.disk), After: version(c.want)}}
				if c.action == "" || c.action == ActionConflict && conflicts != overwrite {
					want = nil
				}
				refuses := c.action == ActionConflict && conflicts == ""
				if action != c.action || !slices.Equal(r.Changes, want) || refuses != (len(r.Conflicts) == 1) {
					t.Errorf("conflicts %q: got %+v", conflicts, r)
				}
			}
		})
	}
}

func TestTwoAgentsShareAFolder(t *testing.T) {
	f := setUp(t, nil)
	a := f.write(files{"a": "A's"})
	f.write(files{"b": "B's"})
	f.undo(a, "")
	f.expect(files{"b": "B's"})
}

func TestAPersonsFileSurvivesInAToolsFolder(t *testing.T) {
	f := setUp(t, nil)
	changes := f.call(func(fsys sys.FS) {
		for _, dir := range []string{"d", "d/used", "d/unused"} {
			f.must(fsys.Mkdir(dir, 0))
			f.must(writeFile(fsys, dir+"/a", "1"))
		}
	})
	f.save("d/used/mine", "mine")
	f.save("mine", "mine")
	if r := f.undo(changes, ""); len(r.Files) != 3 || len(r.Changes) != 4 {
		t.Errorf("got %+v", r)
	}
	f.expect(files{"d/": "", "d/used/": "", "d/used/mine": "mine", "mine": "mine"})
}

func TestAPersonsEditIsNeverSilentlyLost(t *testing.T) {
	f := setUp(t, files{"a": "1\n", "b": "1\n"})
	changes := f.write(files{"a": "2\n", "b": "2\n"})
	f.save("b", "mine\n")
	r := f.undo(changes, "")
	want := File{Path: "b", Action: ActionConflict, Reason: "someone changed the same lines since", Added: 1, Removed: 1, Diff: "--- a/b\n+++ b/b\n@@ -1 +1 @@\n-mine\n+1\n"}
	if !slices.Equal(r.Conflicts, []string{"b"}) || r.Files[1] != want {
		t.Errorf("got %+v", r)
	}
	f.expect(files{"a": "2\n", "b": "mine\n"})
	f.undo(changes, keep)
	f.expect(files{"a": "1\n", "b": "mine\n"})
	r = f.undo(changes, overwrite)
	f.expect(files{"a": "1\n", "b": "1\n"})
	f.undo(r.Changes, "")
	f.expect(files{"a": "1\n", "b": "mine\n"})
}

func TestAPersonsEditThatAStepMovedIsNotLostWithItsNewName(t *testing.T) {
	f := setUp(t, files{"b": "old\n"})
	changes := f.write(files{"a": "tool\n"})
	f.save("a", "mine\n")
	changes = append(changes, f.call(func(fsys sys.FS) { f.must(fsys.Rename("a", "b")) })...)
	if r := f.undo(changes, ""); !slices.Equal(r.Conflicts, []string{"b"}) {
		t.Errorf("got %+v", r)
	}
	f.expect(files{"b": "mine\n"})
}

func TestAMergeKeepsAPersonsLinesAndMode(t *testing.T) {
	check.NeedsModes(t)
	f := setUp(t, files{"a": "1\n2\n"})
	changes := f.write(files{"a": "tool\n2\n"})
	f.save("a", "tool\nmine\n")
	f.must(os.Chmod(f.path("a"), 0o755))
	f.undo(changes, "")
	f.expect(files{"a": "+x 1\nmine\n"})
}

func TestAMissingOrCorruptBlobRefuses(t *testing.T) {
	f := setUp(t, files{"a": "1"})
	changes := f.write(files{"a": "2"})
	hash := changes[0].Before.Hash
	for _, spoil := range []func(){func() { f.store[hash] = []byte("x") }, func() { delete(f.store, hash) }} {
		spoil()
		if _, err := f.w.Resolve(context.Background(), histories(changes), Options{}, f.blobs); !fault.Is(err, fault.Corrupt) {
			t.Errorf("got %v", err)
		}
	}
	f.expect(files{"a": "2"})
}

func TestWhatOverwritingCannotSettle(t *testing.T) {
	for name, spoil := range map[string]func(*fixture){
		"symlink": func(f *fixture) {
			check.NeedsSymlinks(f)
			f.must(os.Symlink("moved", f.path("d")))
		},
		"file":      func(f *fixture) { f.save("d", "mine") },
		"directory": func(f *fixture) { f.save("d/a/mine", "mine") },
	} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t, files{"d/a": "1"})
			changes := f.write(files{"d/a": "2"})
			f.must(os.Rename(f.path("d"), f.path("moved")))
			spoil(f)
			before := f.snapshot(f.dir)
			for conflicts, want := range map[string][]string{"": {"d/a"}, overwrite: {"d/a"}, keep: nil} {
				if r := f.undo(changes, conflicts); !slices.Equal(r.Conflicts, want) || len(r.Changes) > 0 || r.Files[0].Action != ActionConflict {
					t.Errorf("conflicts %q: got %+v", conflicts, r)
				}
			}
			f.expect(before)
		})
	}
}

func TestAMissingDirectoryComesAndGoesWithItsFile(t *testing.T) {
	f := setUp(t, files{"d/e/a": "1"})
	changes := f.call(func(fsys sys.FS) { f.must(fsys.Unlink("d/e/a")) })
	f.must(os.RemoveAll(f.path("d")))
	r := f.undo(changes, "")
	f.expect(files{"d/": "", "d/e/": "", "d/e/a": "1"})
	f.undo(r.Changes, "")
	f.expect(files{})
}

func TestAFileWhereADirectoryComesBack(t *testing.T) {
	f := setUp(t, files{"d/a": "1"})
	changes := f.call(func(fsys sys.FS) { f.must(fsys.Rename("d", "e")) })
	f.save("d", "mine")
	if r := f.undo(changes, ""); !slices.Equal(r.Conflicts, []string{"d", "d/a"}) {
		t.Errorf("got %+v", r)
	}
	r := f.undo(changes, overwrite)
	f.expect(files{"d/": "", "d/a": "1"})
	f.undo(r.Changes, "")
	f.expect(files{"d": "mine", "e/": "", "e/a": "1"})
}

func TestAnUnknownConflictsOption(t *testing.T) {
	f := setUp(t, nil)
	if _, err := f.w.Resolve(context.Background(), nil, Options{Conflicts: "merge"}, f.blobs); !fault.Is(err, fault.InvalidField) {
		t.Errorf("got %v", err)
	}
}

func TestADirectoryThatWasAFileInBetweenGetsItsModeBack(t *testing.T) {
	check.NeedsModes(t)
	f := setUp(t, files{"file": "x", "dir/": ""})
	private, usual, file := tree.Version{Dir: true, Mode: 0o700}, tree.Version{Dir: true, Mode: dirMode}, f.version("x")
	for name, steps := range map[string][]tree.Step{
		"dir":  {{Before: private, After: file}, {Before: file, After: usual}},
		"file": {{Before: private, After: usual}, {Before: usual, After: file}},
	} {
		r, err := f.w.Resolve(context.Background(), []tree.History{{Path: name, Steps: steps}}, Options{}, f.blobs)
		if f.must(err); len(r.Changes) != 1 || r.Changes[0].After != private {
			t.Errorf("%s: got %+v", name, r.Changes)
		}
	}
}
