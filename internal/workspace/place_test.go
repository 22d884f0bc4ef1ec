package workspace

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/tetratelabs/wazero/experimental/sys"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/tree"
)

// staged returns a workspace with one change of each kind staged as "op".
func staged(t *testing.T) (*fixture, []tree.Change, files) {
	f := setUp(t, files{"edit": "1", "delete": "1", "to-dir": "1", "to-file/a": "1", "old/a": "1"})
	changes := f.record(func(fsys sys.FS) {
		for _, errno := range []sys.Errno{
			writeFile(fsys, "edit", "2"), fsys.Unlink("delete"), fsys.Rename("old", "new"),
			fsys.Unlink("to-dir"), fsys.Mkdir("to-dir", 0), writeFile(fsys, "to-dir/a", "2"),
			fsys.Unlink("to-file/a"), fsys.Rmdir("to-file"), writeFile(fsys, "to-file", "2"),
		} {
			f.must(errno)
		}
	})
	f.must(f.w.Stage("op", changes, f.blobs))
	return f, changes, files{"edit": "2", "new/": "", "new/a": "1", "to-dir/": "", "to-dir/a": "2", "to-file": "2"}
}

// placeUntil runs Place and calls act at its nth pause. It reports whether there
// was one. Place defers nothing but its lock, so a panic leaves what kill -9 would.
func (f *fixture) placeUntil(n int, changes []tree.Change, act func()) (reached bool) {
	f.w.pause = func() {
		if n--; n == -1 {
			reached = true
			act()
		}
	}
	defer func() {
		f.w.pause = func() {}
		if r := recover(); r != nil && r != any(errKilled) {
			panic(r)
		}
	}()
	_, err := f.w.Place("op", changes, f.blobs)
	f.must(err)
	return reached
}

var errKilled = errors.New("killed")

func kill() { panic(errKilled) }

func TestPlaceSurvivesACrashAtEveryStep(t *testing.T) {
	for n, reached := 0, true; reached; n++ {
		f, changes, want := staged(t)
		f.save("delete", "saved late")
		f.save("edit", "saved late")
		found := f.version("saved late")
		surprises := []Displaced{{Path: "delete", Found: found, Content: []byte("saved late")}, {Path: "edit", Found: found, Content: []byte("saved late")}}

		reached = f.placeUntil(n, changes, kill)
		f.placeUntil(1, changes, kill)
		for range 2 {
			f.must(f.w.Stage("op", changes, f.blobs))
			if got, err := f.w.Place("op", changes, f.blobs); err != nil || !cmp.Equal(got, surprises, cmpopts.IgnoreFields(Displaced{}, "At")) {
				t.Fatalf("step %d: displaced %v, %v", n, got, err)
			}
		}
		f.must(f.w.Discard("op"))
		f.expect(want)
		if !reached && n < len(changes) {
			t.Errorf("only %d steps were tried", n)
		}
	}
}

func TestASaveAtAnyStepIsNeverLost(t *testing.T) {
	for _, crash := range []bool{false, true} {
		for n, reached := 0, true; reached; n++ {
			f, changes, _ := staged(t)
			reached = f.placeUntil(n, changes, func() {
				f.save("edit", "mine")
				f.save("delete", "mine")
				if crash {
					kill()
				}
			})
			displaced, err := f.w.Place("op", changes, f.blobs)
			f.must(err)
			f.must(f.w.Discard("op"))
			for _, name := range []string{"edit", "delete"} {
				reported := slices.ContainsFunc(displaced, func(d Displaced) bool { return d.Path == name && string(d.Content) == "mine" })
				if stands := f.snapshot(f.dir)[name] == "mine"; reached && reported == stands {
					t.Errorf("step %d, crash %v: %s is reported: %v, and stands: %v", n, crash, name, reported, stands)
				}
			}
		}
	}
}

func TestAttemptsAtTheSameTime(t *testing.T) {
	f, changes, want := staged(t)
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			if displaced, err := f.w.Place("op", changes, f.blobs); err != nil || len(displaced) > 0 {
				t.Errorf("displaced %v, %v", displaced, err)
			}
		})
	}
	wg.Wait()
	f.must(f.w.Discard("op"))
	f.expect(want)
}

func TestALateAttemptFails(t *testing.T) {
	f, changes, _ := staged(t)
	other := []tree.Change{{Path: "other", After: f.version("1")}}
	if _, err := f.w.Place("op", other, f.blobs); !errors.Is(err, ErrNotStaged) {
		t.Errorf("other changes: got %v", err)
	}
	f.must(f.w.Discard("op"))
	f.must(f.w.Discard("op"))
	before := f.snapshot(f.dir)
	if _, err := f.w.Place("op", changes, f.blobs); !errors.Is(err, ErrNotStaged) {
		t.Errorf("after Discard: got %v", err)
	}
	f.expect(before)
}

func TestAFailedStageKeepsAnEarlierOne(t *testing.T) {
	f, changes, want := staged(t)
	if err := f.w.Stage("op", []tree.Change{{Path: ".env", After: f.version("1")}}, f.blobs); !fault.Is(err, fault.WriteDenied) {
		t.Errorf("got %v", err)
	}
	_, err := f.w.Place("op", changes, f.blobs)
	f.must(errors.Join(err, f.w.Discard("op")))
	f.expect(want)
}

func TestADamagedStagedFileIsWrittenAgain(t *testing.T) {
	f, changes, want := staged(t)
	for name := range f.snapshot(f.dir) {
		if strings.HasSuffix(name, ".new") {
			f.save(name, "damaged")
		}
	}
	f.commit(changes)
	f.expect(want)
}

func TestPlaceLeavesWhatItCannotSave(t *testing.T) {
	check.NeedsSymlinks(t)
	f, changes, want := staged(t)
	f.must(os.Remove(f.path("edit")))
	f.must(os.Symlink("delete", f.path("edit")))
	if _, err := f.w.Place("op", changes, f.blobs); !fault.Is(err, fault.FileConflict) {
		t.Errorf("got %v", err)
	}
	if got := f.snapshot(f.dir); got["edit"] != "-> delete" || got["to-file"] != "2" {
		t.Errorf("the workspace holds %q", got)
	}
	f.must(os.Remove(f.path("edit")))
	f.commit(changes)
	f.expect(want)
}

func TestTheThirdOfThreeFilesCannotBeWritten(t *testing.T) {
	for name, c := range map[string]struct {
		spoil func(f *fixture) error
		want  fault.Code
	}{
		"read-only directory": {func(f *fixture) error {
			check.NeedsModes(f)
			f.Cleanup(func() { f.must(os.Chmod(f.path("d"), dirMode)) })
			return os.Chmod(f.path("d"), 0o555)
		}, fault.WriteDenied},
		"directory in the way": {func(f *fixture) error {
			return errors.Join(os.Remove(f.path("d/c")), os.MkdirAll(f.path("d/c/x"), dirMode))
		}, fault.FileConflict},
		"file in the way": {func(f *fixture) error {
			return errors.Join(os.RemoveAll(f.path("d")), os.WriteFile(f.path("d"), nil, fileMode))
		}, fault.FileConflict},
		"symlink in the way": {func(f *fixture) error {
			check.NeedsSymlinks(f)
			return errors.Join(os.Rename(f.path("d"), f.path("e")), os.Symlink("e", f.path("d")))
		}, fault.FileConflict},
		"protected": {func(f *fixture) error {
			f.open(Config{Protect: []string{"d"}})
			return nil
		}, fault.WriteDenied},
		"corrupt blob": {func(f *fixture) error {
			f.store[f.version("new c").Hash] = nil
			return nil
		}, fault.Corrupt},
	} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t, files{"a": "a", "b": "b", "d/c": "c"})
			var changes []tree.Change
			for _, name := range []string{"a", "b", "d/c"} {
				content := name[len(name)-1:]
				changes = append(changes, tree.Change{Path: name, Before: f.version(content), After: f.version("new " + content)})
			}
			f.must(c.spoil(f))
			before := f.snapshot(f.dir)
			if err := f.w.Stage("op", changes, f.blobs); !fault.Is(err, c.want) || !strings.Contains(err.Error(), "d/c") {
				t.Errorf("got %v", err)
			}
			f.expect(before)
		})
	}
}

func TestPathsFromTheJournalStayInside(t *testing.T) {
	f := setUp(t, nil)
	for _, name := range []string{"", ".", "../a", f.path("a"), "a/../b", "a//b", ".git/hooks/a", stagePrefix + "op/a"} {
		changes := []tree.Change{{Path: name, After: f.version("1")}}
		_, err := f.w.Resolve(context.Background(), histories(changes), Options{}, f.blobs)
		if !fault.Is(err, fault.WriteDenied) || !fault.Is(f.w.Stage("op", changes, f.blobs), fault.WriteDenied) {
			t.Errorf("%q: got %v", name, err)
		}
	}
	if err := f.w.Discard("x/.."); err == nil {
		t.Error("an id with a slash was accepted")
	}
	f.expect(files{})
}

func TestSweepLeavesOtherProcessesAlone(t *testing.T) {
	f := setUp(t, files{stagePrefix + "a-0" + discarded + "/left": ""})
	for _, id := range []string{"a-1", "a-2", "b-1"} {
		f.must(f.w.Stage(id, []tree.Change{{Path: id, After: f.version(id)}}, f.blobs))
	}
	want := f.snapshot(f.dir)
	maps.DeleteFunc(want, func(name, _ string) bool { return !strings.HasPrefix(name, stagePrefix+"b-1") })
	f.must(f.w.Sweep("a-"))
	f.expect(want)
}
