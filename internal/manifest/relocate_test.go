package manifest

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"
)

func TestRelocate(t *testing.T) {
	root := t.TempDir()
	at := func(name string) string { return filepath.Join(root, name) }
	for _, name := range []string{"proj/a.agent", "proj/.data/journal.db", "copy/a.agent", "copy/agents/b.agent"} {
		if os.MkdirAll(filepath.Dir(at(name)), 0o755) != nil || os.WriteFile(at(name), nil, 0o644) != nil {
			t.Fatal("cannot write", name)
		}
	}
	for name, c := range map[string]struct{ manifest, workspace, was, now, want string }{
		"nothing moved":        {"proj/a.agent", "proj/work", "proj/.data", "proj/.data", ""},
		"a copy":               {"proj/a.agent", "proj/work", "proj/.data", "copy/.data", "copy/work"},
		"a moved project":      {"gone/a.agent", "gone", "gone/.data", "copy/.data", "copy"},
		"a workspace above":    {"proj/agents/b.agent", "proj", "proj/agents/.data", "copy/agents/.data", "copy"},
		"a workspace outside":  {"proj/a.agent", "shared", "proj/.data", "copy/.data", ""},
		"only the data":        {"proj/a.agent", "proj", "proj/.data", "backup/.data", ""},
		"renamed data":         {"proj/a.agent", "proj", "proj/.data", "proj/other", ""},
		"a fork in moved data": {"proj/a.agent", "proj/.data/forks/f", "proj/.data", "backup/x", "backup/x/forks/f"},
		"the release's copy":   {"proj/a.agent", "proj/work", "", "copy/.data", "copy/work"},
		"the release's own":    {"proj/a.agent", "proj/work", "", "proj/.data", ""},
	} {
		d := Deployment{Manifest: Manifest{Path: at(c.manifest), Workspace: &Workspace{Path: at(c.workspace)}}}
		d.Manifest.Servers = []Server{{Args: []string{at(c.workspace)}}}
		if c.was != "" {
			d.DataDir = at(c.was)
		}
		d.Relocate(at(c.now))
		if got := d.Manifest.Workspace.Path; got != at(cmp.Or(c.want, c.workspace)) {
			t.Errorf("%s: the workspace is %s", name, got)
		}
		if got := d.Manifest.Servers[0].Args[0]; got != d.Manifest.Workspace.Path {
			t.Errorf("%s: the server is given %s", name, got)
		}
	}
}
