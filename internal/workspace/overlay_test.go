package workspace

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero/experimental/sys"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/tree"
)

func TestOpenRefuses(t *testing.T) {
	dir := t.TempDir()
	for want, cfg := range map[fault.Code]Config{
		fault.Unavailable:     {Root: filepath.Join(dir, "gone")},
		fault.MissingField:    {},
		fault.InvalidManifest: {Root: dir, Protect: []string{"["}},
	} {
		if _, err := Open(cfg); !fault.Is(err, want) || fault.As(err).Hint == "" {
			t.Errorf("%+v: got %v", cfg, err)
		}
	}
	if _, err := Open(Config{Root: dir, Hidden: []string{dir}}); !fault.Is(err, fault.InvalidManifest) {
		t.Errorf("the data directory itself: got %v", err)
	}
}

func TestAWorkspaceMayLiveInTheDataDirectory(t *testing.T) {
	f := setUp(t, nil)
	f.open(Config{Hidden: []string{filepath.Dir(f.dir)}})
	f.write(files{"a": "1"})
	f.expect(files{"a": "1"})
}

func guarded(t *testing.T) *fixture {
	check.NeedsSymlinks(t)
	f := setUp(t, files{
		"open": "text", ".env": "x", ".git/config": "x", "sub/.git/config": "x", "sub/key.pem": "x",
		"secrets/key": "x", "data/journal.db": "x", stagePrefix + "1/file": "x", "conf/a.agent": "manifest", "free/key": "text",
	})
	outside := t.TempDir()
	f.must(os.WriteFile(filepath.Join(outside, "file"), []byte("x"), fileMode))
	relative, err := filepath.Rel(f.dir, outside)
	f.must(err)
	for name, target := range map[string]string{
		"absolute": outside, "relative": relative, "to-env": ".env", "to-git": "free/../.git",
		"to-manifest": "conf/a.agent", "to-open": "open", "dangling": "secrets/new", "loop": "loop",
	} {
		f.must(os.Symlink(target, f.path(name)))
	}
	// The host may know its own paths by another route than the workspace's.
	alias := filepath.Join(outside, "alias")
	f.must(os.Symlink(f.dir, alias))
	f.open(Config{
		Protect: []string{"secrets/**", "*.pem", "later/key"},
		Hidden:  []string{filepath.Join(alias, "data")}, ReadOnly: []string{f.path("conf/a.agent")},
	})
	return f
}

func TestNothingEscapes(t *testing.T) {
	f := guarded(t)
	changes := f.record(func(fsys sys.FS) {
		for _, name := range []string{
			".env", ".ENV", ".git/config", "free/../.git/config", "sub/.git/config", "sub/key.pem", "secrets/key", "secrets/new",
			"data/journal.db", stagePrefix + "1/file", "../file", "absolute/file", "relative/file", "to-env", "to-git/config", "dangling",
		} {
			_, read := readFile(fsys, name)
			_, stat := fsys.Stat(name)
			if got := []sys.Errno{read, stat, writeFile(fsys, name, "y")}; !slices.Equal(got, []sys.Errno{sys.EACCES, sys.EACCES, sys.EACCES}) {
				t.Errorf("%s: got %v", name, got)
			}
			if name == "to-env" || name == "dangling" {
				// Removing a symlink does not touch its target.
				continue
			}
			if got := []sys.Errno{fsys.Unlink(name), fsys.Mkdir(name, 0), fsys.Rename(name, "moved"), fsys.Rename("open", name)}; slices.Contains(got, 0) {
				t.Errorf("%s: got %v", name, got)
			}
		}
		for name, c := range map[string]struct{ got, want sys.Errno }{
			"write a manifest":        {writeFile(fsys, "conf/a.agent", "y"), sys.EACCES},
			"write it by a symlink":   {writeFile(fsys, "to-manifest", "y"), sys.EACCES},
			"move its directory":      {fsys.Rename("conf", "moved"), sys.EACCES},
			"move protected files":    {fsys.Rename("sub", "moved"), sys.EACCES},
			"move to protected paths": {fsys.Rename("free", "later"), sys.EACCES},
			"remove their directory":  {fsys.Rmdir("sub"), sys.ENOTEMPTY},
			"link":                    {fsys.Link("open", "new"), sys.EPERM},
			"symlink":                 {fsys.Symlink("open", "new"), sys.EPERM},
			"follow a loop":           {writeFile(fsys, "loop", "y"), sys.ELOOP},
			"write a bad name":        {writeFile(fsys, "caf\xe9", "y"), sys.EINVAL},
			"write a long name":       {writeFile(fsys, strings.Repeat("a", 256), "y"), sys.ENAMETOOLONG},
		} {
			if c.got != c.want {
				t.Errorf("%s: got %v", name, c.got)
			}
		}
		if got, errno := readFile(fsys, "to-manifest"); got != "manifest" {
			t.Errorf("read %q, %v", got, errno)
		}
		if got, _ := listDir(fsys, "."); strings.Contains(got, ".") || strings.Contains(got, "data") || strings.Contains(got, "secrets") {
			t.Errorf("listed %s", got)
		}
	})
	if len(changes) > 0 {
		t.Errorf("recorded %v", changes)
	}
}

func TestCopyLeavesOutWhatIsProtected(t *testing.T) {
	f := guarded(t)
	f.must(os.Chmod(f.path("open"), 0o755))
	for _, dir := range []string{t.TempDir(), f.path("data/forks/a"), f.path("fork")} {
		f.must(f.w.CopyTo(dir))
		got := f.snapshot(dir)
		if got["to-env"] != "-> .env" {
			t.Errorf("the symlink became %q", got["to-env"])
		}
		maps.DeleteFunc(got, func(_, content string) bool { return strings.HasPrefix(content, "-> ") })
		want := files{"open": "+x text", "sub/": "", "conf/": "", "conf/a.agent": "manifest", "free/": "", "free/key": "text"}
		if !maps.Equal(got, want) {
			t.Errorf("copied %q", got)
		}
		if err := f.w.CopyTo(dir); !fault.Is(err, fault.InvalidField) {
			t.Errorf("copying again: got %v", err)
		}
	}
}

func TestAReadOnlyOverlay(t *testing.T) {
	f := setUp(t, files{"a": "1", "d/": ""})
	fsys := f.overlay(false).FS()
	_, truncate := fsys.OpenFile("a", sys.O_RDONLY|sys.O_TRUNC, 0)
	_, create := fsys.OpenFile("b", sys.O_RDONLY|sys.O_CREAT, 0)
	for i, errno := range []sys.Errno{
		truncate, create, fsys.Unlink("a"), fsys.Rmdir("d"), fsys.Mkdir("e", 0), fsys.Rename("a", "b"), fsys.Utimens("a", 0, 0),
	} {
		if errno != sys.EROFS {
			t.Errorf("call %d: got %v", i, errno)
		}
	}
	f.expect(files{"a": "1", "d/": ""})
}

func TestWritesThroughLinks(t *testing.T) {
	check.NeedsSymlinks(t)
	f := setUp(t, files{"d/a": "1", "hard": "1"})
	f.must(os.Symlink("d", f.path("soft")))
	f.must(os.Link(f.path("hard"), f.path(".env")))
	changes := f.write(files{"soft/a": "2", "hard": "2"})
	if changes[0].Path != "d/a" {
		t.Errorf("recorded %v", changes)
	}
	f.expect(files{"d/": "", "d/a": "2", "soft": "-> d", "hard": "2", ".env": "1"})
}

func TestModesSurvive(t *testing.T) {
	check.NeedsModes(t)
	f := setUp(t, files{"edited": "1", "replaced": "1", "moved": "1", "locked": "1"})
	for name, mode := range map[string]os.FileMode{"edited": 0o777, "replaced": 0o755, "moved": 0o700, "locked": 0o444} {
		f.must(os.Chmod(f.path(name), mode))
	}
	start := f.snapshot(f.dir)
	changes := f.call(func(fsys sys.FS) {
		f.must(writeFile(fsys, "edited", "2"))
		f.must(writeFile(fsys, "temporary", "2"))
		f.must(fsys.Rename("temporary", "replaced"))
		f.must(fsys.Rename("moved", "there"))
		if errno := writeFile(fsys, "locked", "2"); errno != sys.EACCES {
			t.Errorf("a read-only file: got %v", errno)
		}
	})
	f.expect(files{"edited": "+x 2", "replaced": "+x 2", "there": "+x 1", "locked": "1"})
	if v, _, err := f.w.versionAt("edited"); v.Mode != 0o777 {
		t.Errorf("the mode is %o, %v", v.Mode, err)
	}
	f.undo(changes, "")
	f.expect(start)
}

func TestReads(t *testing.T) {
	f := setUp(t, files{"edited": "1", "moved": "2", "read": "3", "replaced": "4", "seen": "5"})
	o := f.overlay(true)
	fsys := o.FS()
	_, errno := fsys.Stat("seen")
	f.must(errno)
	f.must(fsys.Rename("moved", "there"))
	f.must(writeFile(fsys, "replaced", "mine"))
	for _, name := range []string{"edited", "read", "replaced"} {
		_, errno := readFile(fsys, name)
		f.must(errno)
	}
	f.must(writeFile(fsys, "edited", "mine"))
	want := []tree.Read{{Path: "edited", Hash: f.version("1").Hash}, {Path: "moved", Hash: f.version("2").Hash}, {Path: "read", Hash: f.version("3").Hash}}
	if got := o.Reads(); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}

	f.save("read", "a person's")
	if errno := writeFile(fsys, "read", "from what was read"); errno != sys.EAGAIN {
		t.Errorf("a write after a stale read: got %v", errno)
	}
}

func TestAFileTooLargeToSave(t *testing.T) {
	f := setUp(t, nil)
	created := f.write(files{"log": "small"})
	f.must(os.Truncate(f.path("log"), MaxFileSize+1))
	changes := f.record(func(fsys sys.FS) {
		for i, errno := range []sys.Errno{writeFile(fsys, "log", ""), fsys.Unlink("log"), fsys.Rename("log", "moved")} {
			if errno != overLimit {
				t.Errorf("call %d: got %v", i, errno)
			}
		}
		if got, errno := readFile(fsys, "log"); !strings.HasPrefix(got, "small") {
			t.Errorf("reading it: got %v", errno)
		}
	})
	if r := f.undo(created, overwrite); len(changes) > 0 || len(r.Changes) > 0 || len(r.Conflicts) != 1 {
		t.Errorf("got %v and %+v", changes, r)
	}
}

func TestAWriteOverALimitFailsTheCall(t *testing.T) {
	f := setUp(t, nil)
	for name, tool := range map[string]func(sys.FS) sys.Errno{
		"one file": func(fsys sys.FS) sys.Errno {
			file, _ := fsys.OpenFile("a", sys.O_WRONLY|sys.O_CREAT, 0)
			_, errno := file.Pwrite([]byte("x"), 1<<63-1)
			return errno
		},
		"deleted files that stay open": func(fsys sys.FS) (errno sys.Errno) {
			for range maxOverlayBytes/MaxFileSize + 1 {
				file, _ := fsys.OpenFile("a", sys.O_WRONLY|sys.O_CREAT, 0)
				f.must(fsys.Unlink("a"))
				errno = file.Truncate(MaxFileSize)
			}
			return errno
		},
	} {
		o := f.overlay(true)
		errno := tool(o.FS())
		if _, _, err := o.Changes(); errno != overLimit || !fault.Is(err, fault.TooLarge) {
			t.Errorf("%s: got %v and %v", name, errno, err)
		}
	}
}

func TestPathsAndHandlesAreBounded(t *testing.T) {
	f := setUp(t, files{"a": "1"})
	fsys := f.overlay(true).FS()
	for i := range maxOverlayPaths {
		f.must(fsys.Mkdir(fmt.Sprint(i), 0))
	}
	for range maxOpenFiles {
		_, errno := fsys.OpenFile("a", sys.O_RDONLY, 0)
		f.must(errno)
	}
	if _, errno := readFile(fsys, "a"); errno != overLimit || fsys.Mkdir("more", 0) != overLimit {
		t.Errorf("got %v", errno)
	}
}

func TestTheSameContentIsHeldOnce(t *testing.T) {
	f := setUp(t, files{"same": "text"})
	changes := f.record(func(fsys sys.FS) {
		for i := range 100 {
			f.must(writeFile(fsys, fmt.Sprint(i), "text"))
		}
		f.must(writeFile(fsys, "same", "text"))
	})
	if len(changes) != 100 || len(f.store) != 1 {
		t.Errorf("%d changes hold %d contents", len(changes), len(f.store))
	}
}
