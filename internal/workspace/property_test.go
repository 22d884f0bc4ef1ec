//go:build unix

package workspace

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tetratelabs/wazero/experimental/sys"

	"github.com/unstitch-dev/unstitch/internal/tree"
)

// Each seed makes the same random calls on an overlay and on a real directory,
// and then rewinds to each call in turn, and forward again.
func TestTheOverlayActsLikeADirectory(t *testing.T) {
	for seed := range uint64(25) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			start := files{"a/a": "one\n", "a/b/c": "two\n", "b": "three\n"}
			f, oracle := setUp(t, start), setUp(t, start)
			random := rand.New(rand.NewPCG(seed, 0))
			var journal []tree.Change
			var points []int
			var trees []files
			for range 5 {
				points, trees = append(points, len(journal)), append(trees, f.snapshot(f.dir))
				changes := f.record(func(fsys sys.FS) {
					twin := twin{fixture: f, random: random, fsys: fsys, real: oracle.dir}
					for range 80 {
						twin.step()
					}
				})
				f.expect(trees[len(trees)-1])
				journal = append(journal, f.commit(changes)...)
				f.expect(f.snapshot(oracle.dir))
			}
			for range 6 {
				i := random.IntN(len(points))
				points, trees = append(points, len(journal)), append(trees, f.snapshot(f.dir))
				journal = append(journal, f.undo(journal[points[i]:], "").Changes...)
				f.expect(trees[i])
			}
		})
	}
}

type twin struct {
	*fixture
	random  *rand.Rand
	fsys    sys.FS
	real    string
	handles []handlePair
}

type handlePair struct {
	ours sys.File
	real *os.File
}

func (t *twin) name() (name, onDisk string) {
	for range 1 + t.random.IntN(3)*t.random.IntN(2) {
		name = filepath.Join(name, string(rune('a'+t.random.IntN(3))))
	}
	return name, filepath.Join(t.real, name)
}

// agree compares only success, since systems differ in which error they pick.
func (t *twin) agree(what string, errno sys.Errno, err error) bool {
	t.Helper()
	if (errno == 0) != (err == nil || errors.Is(err, io.EOF)) {
		t.Fatalf("%s: got %v, and from the directory %v", what, errno, err)
	}
	return errno == 0
}

func (t *twin) step() {
	name, onDisk := t.name()
	switch t.random.IntN(12) {
	case 0, 1:
		t.agree("mkdir "+name, t.fsys.Mkdir(name, 0), os.Mkdir(onDisk, dirMode))
	case 2:
		t.agree("rmdir "+name, t.fsys.Rmdir(name), syscall.Rmdir(onDisk))
	case 3:
		t.agree("unlink "+name, t.fsys.Unlink(name), syscall.Unlink(onDisk))
	case 4, 5:
		to, toOnDisk := t.name()
		t.agree("rename "+name+" "+to, t.fsys.Rename(name, to), syscall.Rename(onDisk, toOnDisk))
	case 6:
		t.list(name, onDisk)
	case 7, 8:
		t.openBoth(name, onDisk)
	default:
		if len(t.handles) > 0 {
			t.use(t.random.IntN(len(t.handles)))
		}
	}
}

func (t *twin) list(name, onDisk string) {
	got, errno := listDir(t.fsys, name)
	entries, err := os.ReadDir(onDisk)
	var want []string
	for _, e := range entries {
		want = append(want, e.Name())
	}
	if t.agree("list "+name, errno, err) && got != strings.Join(want, " ") {
		t.Fatalf("%s holds %s, and should hold %s", name, got, want)
	}
}

func (t *twin) openBoth(name, onDisk string) {
	ways := []struct {
		ours sys.Oflag
		real int
	}{
		{sys.O_RDONLY, os.O_RDONLY},
		{sys.O_RDWR, os.O_RDWR},
		{sys.O_RDWR | sys.O_CREAT, os.O_RDWR | os.O_CREATE},
		{sys.O_WRONLY | sys.O_CREAT | sys.O_TRUNC, os.O_WRONLY | os.O_CREATE | os.O_TRUNC},
		{sys.O_WRONLY | sys.O_CREAT | sys.O_EXCL, os.O_WRONLY | os.O_CREATE | os.O_EXCL},
		{sys.O_RDWR | sys.O_APPEND, os.O_RDWR | os.O_APPEND},
	}
	way := ways[t.random.IntN(len(ways))]
	ours, errno := t.fsys.OpenFile(name, way.ours, 0)
	file, err := os.OpenFile(onDisk, way.real, fileMode)
	if !t.agree("open "+name, errno, err) {
		return
	}
	t.Cleanup(func() { _ = file.Close() })
	if isDir, _ := ours.IsDir(); !isDir {
		t.handles = append(t.handles, handlePair{ours, file})
	}
}

func (t *twin) use(i int) {
	h, offset := t.handles[i], t.random.Int64N(12)
	switch t.random.IntN(8) {
	case 0:
		t.agree("close", h.ours.Close(), h.real.Close())
		t.handles = slices.Delete(t.handles, i, i+1)
		return
	case 1:
		t.agree("truncate", h.ours.Truncate(offset), h.real.Truncate(offset))
	case 2:
		whence := t.random.IntN(3)
		_, errno := h.ours.Seek(offset-3, whence)
		_, err := h.real.Seek(offset-3, whence)
		t.agree("seek", errno, err)
	case 3, 4:
		got, want := make([]byte, 8), make([]byte, 8)
		n, errno := h.ours.Read(got)
		m, err := h.real.Read(want)
		if t.agree("read", errno, err) && !slices.Equal(got[:n], want[:m]) {
			t.Fatalf("read %q, and should have read %q", got[:n], want[:m])
		}
	default:
		text := fmt.Appendln(nil, t.random.IntN(1000))
		_, errno := h.ours.Write(text)
		_, err := h.real.Write(text)
		t.agree("write", errno, err)
	}
	stat, errno := h.ours.Stat()
	if info, err := h.real.Stat(); t.agree("stat", errno, err) && stat.Size != info.Size() {
		t.Fatalf("the size is %d, and should be %d", stat.Size, info.Size())
	}
}
