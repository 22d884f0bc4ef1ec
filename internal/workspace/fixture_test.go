package workspace

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero/experimental/sys"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/tree"
)

// files is a tree as text. A name that ends in a slash is a directory.
type files map[string]string

// fixture is a workspace, and a map that stands in for the journal's blobs.
type fixture struct {
	*testing.T
	dir   string
	w     *Workspace
	store Contents
}

func setUp(t *testing.T, start files) *fixture {
	t.Helper()
	f := &fixture{T: t, dir: t.TempDir(), store: Contents{}}
	for name, content := range start {
		f.save(name, content)
	}
	f.open(Config{})
	return f
}

func (f *fixture) open(cfg Config) {
	f.Helper()
	cfg.Root = f.dir
	w, err := Open(cfg)
	f.must(err)
	f.Cleanup(func() { f.must(w.Close()) })
	w.umask = func() fs.FileMode { return testUmask }
	f.w = w
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil && !errors.Is(err, sys.Errno(0)) {
		f.Fatal(err)
	}
}

func (f *fixture) path(name string) string { return filepath.Join(f.dir, name) }

// save is a person writing a file in place.
func (f *fixture) save(name, content string) {
	f.Helper()
	if strings.HasSuffix(name, "/") {
		f.must(os.MkdirAll(f.path(name), dirMode))
		return
	}
	f.must(os.MkdirAll(filepath.Dir(f.path(name)), dirMode))
	f.must(os.WriteFile(f.path(name), []byte(content), fileMode))
	f.must(os.Chmod(f.path(name), fileMode))
}

func (f *fixture) blobs(hash string) ([]byte, error) {
	if content, ok := f.store[hash]; ok {
		return content, nil
	}
	return nil, fault.New(fault.NotFound, "no such blob")
}

func (f *fixture) version(content string) tree.Version {
	hash := tree.Hash([]byte(content))
	f.store[hash] = []byte(content)
	return tree.Version{Hash: hash, Mode: fileMode}
}

func (f *fixture) overlay(writable bool) *Overlay {
	o := f.w.Overlay(writable)
	f.Cleanup(func() { f.must(o.Close()) })
	return o
}

// record runs a tool and returns its changes, without making them.
func (f *fixture) record(tool func(sys.FS)) []tree.Change {
	f.Helper()
	o := f.overlay(true)
	tool(o.FS())
	changes, contents, err := o.Changes()
	f.must(err)
	maps.Copy(f.store, contents)
	return changes
}

func (f *fixture) call(tool func(sys.FS)) []tree.Change {
	f.Helper()
	return f.commit(f.record(tool))
}

func (f *fixture) write(written files) []tree.Change {
	f.Helper()
	return f.call(func(fsys sys.FS) {
		for name, content := range written {
			f.must(writeFile(fsys, name, content))
		}
	})
}

func (f *fixture) commit(changes []tree.Change) []tree.Change {
	f.Helper()
	f.must(f.w.Stage("op", changes, f.blobs))
	displaced, err := f.w.Place("op", changes, f.blobs)
	if err != nil || len(displaced) > 0 {
		f.Fatalf("displaced %v, %v", displaced, err)
	}
	f.must(f.w.Discard("op"))
	return changes
}

// undo takes back the changes, if nothing refuses it.
func (f *fixture) undo(changes []tree.Change, conflicts string) Resolution {
	f.Helper()
	r, err := f.w.Resolve(context.Background(), histories(changes), Options{Conflicts: conflicts, Diff: true}, f.blobs)
	f.must(err)
	if len(r.Conflicts) == 0 {
		maps.Copy(f.store, r.Contents)
		f.commit(r.Changes)
	}
	return r
}

func histories(changes []tree.Change) []tree.History {
	steps := map[string][]tree.Step{}
	for _, c := range changes {
		steps[c.Path] = append(steps[c.Path], tree.Step{Before: c.Before, After: c.After})
	}
	var all []tree.History
	for name, steps := range steps {
		all = append(all, tree.History{Path: name, Steps: steps})
	}
	return all
}

// snapshot reads a tree. A file that its owner can run starts with "+x ".
func (f *fixture) snapshot(dir string) files {
	f.Helper()
	found := files{}
	f.must(fs.WalkDir(os.DirFS(dir), ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		info, err := d.Info()
		f.must(err)
		switch {
		case d.IsDir():
			found[name+"/"] = ""
		case d.Type() == fs.ModeSymlink:
			target, err := os.Readlink(filepath.Join(dir, name))
			found[name] = "-> " + target
			return err
		default:
			content, err := os.ReadFile(filepath.Join(dir, name))
			if found[name] = string(content); info.Mode()&0o100 != 0 {
				found[name] = "+x " + found[name]
			}
			return err
		}
		return nil
	}))
	return found
}

func (f *fixture) expect(want files) {
	f.Helper()
	if got := f.snapshot(f.dir); !maps.Equal(got, want) {
		f.Fatalf("the workspace holds\n%q\nand should hold\n%q", got, want)
	}
}

func writeFile(fsys sys.FS, name, content string) sys.Errno {
	file, errno := fsys.OpenFile(name, sys.O_WRONLY|sys.O_CREAT|sys.O_TRUNC, 0o600)
	if errno != 0 {
		return errno
	}
	if _, errno = file.Write([]byte(content)); errno != 0 {
		return errno
	}
	return file.Close()
}

func readFile(fsys sys.FS, name string) (string, sys.Errno) {
	file, errno := fsys.OpenFile(name, sys.O_RDONLY, 0)
	if errno != 0 {
		return "", errno
	}
	buf := make([]byte, 4096)
	n, errno := file.Read(buf)
	return string(buf[:n]), max(errno, file.Close())
}

func listDir(fsys sys.FS, name string) (string, sys.Errno) {
	dir, errno := fsys.OpenFile(name, sys.O_RDONLY, 0)
	if errno != 0 {
		return "", errno
	}
	var names []string
	for {
		entries, errno := dir.Readdir(2)
		if len(entries) == 0 {
			return strings.Join(names, " "), max(errno, dir.Close())
		}
		for _, e := range entries {
			names = append(names, e.Name)
		}
	}
}
