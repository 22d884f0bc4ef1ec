package workspace

import (
	"database/sql"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/tree"
)

// Every file that can be written has these modes.
const (
	testUmask = 0
	fileMode  = 0o666
	dirMode   = 0o777
)

func TestAnOpenFileIsRefusedBeforeAnythingChanges(t *testing.T) {
	f := setUp(t, files{"a": "1", "b": "1"})
	changes := []tree.Change{
		{Path: "a", Before: f.version("1"), After: f.version("2")},
		{Path: "b", Before: f.version("1")},
	}
	held := check.Must(os.Open(f.path("b")))(t)
	err := f.w.Stage("op", changes, f.blobs)
	check.Fails(t, fault.FileConflict)(nil, err)
	check.Contains(t, fault.Explain(err), "b cannot be changed: another program has it open", "Close it")
	f.expect(files{"a": "1", "b": "1"})
	f.must(held.Close())
	f.commit(changes)
	f.expect(files{"a": "2"})
}

func TestAnOpenDatabaseIsRestoredInPlace(t *testing.T) {
	f := setUp(t, nil)
	db := check.Must(sql.Open("sqlite", f.path("app.db")))(t)
	defer func() { f.must(db.Close()) }()
	write := func(statement string) tree.Version {
		check.Must(db.ExecContext(t.Context(), statement))(t)
		return f.version(string(check.Must(os.ReadFile(f.path("app.db")))(t)))
	}
	full := write("CREATE TABLE t AS SELECT 7 AS n")
	f.commit([]tree.Change{{Path: "app.db", Before: write("DELETE FROM t"), After: full}})
	var n int
	f.must(db.QueryRowContext(t.Context(), "SELECT n FROM t").Scan(&n))
	check.Equal(t, n, 7)
}

func TestNothingIsWrittenThroughAJunction(t *testing.T) {
	f, outside := setUp(t, nil), t.TempDir()
	if err := exec.CommandContext(t.Context(), "cmd", "/c", "mklink", "/J", f.path("link"), outside).Run(); err != nil || !exists(f.path("link")) {
		t.Skip("no junction can be made here")
	}
	check.Equal(t, RealPath(f.path("link/new")), filepath.Join(RealPath(outside), "new"))
	check.Fails(t, fault.FileConflict)(nil, f.w.Stage("op", []tree.Change{{Path: "link/new", After: f.version("1")}}, f.blobs))
	check.Equal(t, f.snapshot(outside), files{})
}

func exists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}

func TestAPathAtTheTopOfADriveHasThatForItsParent(t *testing.T) {
	check.Equal(t, parentOf("D:/photos"), "D:/")
	check.Equal(t, watcherOf(map[string]Index{"D:/photos": {}}, "D:/photos/2024/a.jpg"), "D:/photos")
}
