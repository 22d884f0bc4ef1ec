package workspace

import (
	"io/fs"
	"os"
	"syscall"
	"testing"

	"github.com/tetratelabs/wazero/experimental/sys"
)

func TestWhatIsCreatedHeedsTheUmask(t *testing.T) {
	for mask, want := range map[int]map[string]fs.FileMode{
		0o077: {"d": 0o700, "d/new": 0o600, "d/script": 0o700, "old": 0o644, "gone": 0o700},
		0o002: {"d": 0o775, "d/new": 0o664, "d/script": 0o775, "old": 0o644, "gone": 0o775},
	} {
		f := setUp(t, files{"old": "1", "gone/a": "1"})
		f.w.umask = readUmask
		previous := syscall.Umask(mask)
		t.Cleanup(func() { syscall.Umask(previous) })
		f.call(func(fsys sys.FS) {
			f.must(fsys.Mkdir("d", 0))
			for _, name := range []string{"d/new", "d/script", "old"} {
				f.must(writeFile(fsys, name, "2"))
			}
			f.must(fsys.(Files).SetExecutable("d/script", true))
		})
		// An undo has to make this file's directory again.
		deletion := f.call(func(fsys sys.FS) { f.must(fsys.Unlink("gone/a")) })
		f.must(os.Remove(f.path("gone")))
		f.undo(deletion, "")
		for name, mode := range want {
			info, err := os.Stat(f.path(name))
			f.must(err)
			if info.Mode().Perm() != mode {
				t.Errorf("under umask %03o, %s has the mode %o", mask, name, info.Mode().Perm())
			}
		}
	}
}
