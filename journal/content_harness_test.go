package journal_test

import (
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/unstitch-dev/unstitch/internal/dsn"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/testing/testjournal"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/journal"
)

const mib = 1 << 20

// keeper is a process that saves files. Dir is empty if its chunks are rows.
type keeper struct {
	testjournal.Process
	where *dsn.DSN
	dir   string
}

func keeperWithFiles(t *testing.T) keeper {
	home := t.TempDir()
	where, _ := dsn.Parse("sqlite", home)
	store := testjournal.Open(t, &where)
	dir := filepath.Join(home, "content")
	store.KeepContentIn(dir)
	return keeper{testjournal.Deploy(t, store, "name: p"), &where, dir}
}

// eachKeeper runs a test with chunks as files, and as the rows of every database.
func eachKeeper(t *testing.T, test func(*testing.T, keeper)) {
	t.Run("files", func(t *testing.T) { test(t, keeperWithFiles(t)) })
	each(t, "name: p", func(t *testing.T, p testjournal.Process, where *dsn.DSN) {
		test(t, keeper{Process: p, where: where})
	})
}

// noise returns bytes that do not compress.
func noise(seed byte, size int) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(content)
	return content
}

func inserted(content []byte, at int) []byte {
	return slices.Concat(content[:at], []byte("inserted"), content[at:])
}

// file returns a file that was written an hour ago.
func (k keeper) file(content []byte) *os.File {
	path := filepath.Join(k.T.TempDir(), "file")
	k.Must(os.WriteFile(path, content, 0o644))
	k.Must(os.Chtimes(path, time.Time{}, time.Now().Add(-time.Hour)))
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	k.Must(err)
	k.T.Cleanup(func() { _ = file.Close() })
	return file
}

func (k keeper) save(content []byte) string {
	k.T.Helper()
	hash, err := k.Store.SaveLarge(k.T.Context(), k.Name, k.file(content), "")
	k.Must(err)
	k.equal(tree.Hash(content), hash)
	return hash
}

func (k keeper) release(hashes ...string) {
	k.Write(func(tx *journal.Tx) { tx.ReleaseScanned(hashes) })
}

// change journals a run that changes a file between two contents that are saved.
func (k keeper) change(before, after string, private bool) {
	k.Write(func(tx *journal.Tx) {
		k.Begin(tx, "change")
		tx.Append(tx.P.Runs, record.FileChange{Change: tree.Change{
			Path: "f", Before: tree.Version{Hash: before}, After: tree.Version{Hash: after}, Private: private,
		}})
		k.Reply(tx, "")
	})
}

func (k keeper) read(hash string) ([]byte, error) {
	reader, size, err := k.Store.OpenBlob(k.T.Context(), hash)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	content, err := io.ReadAll(reader)
	if err == nil {
		k.equal(size, int64(len(content)))
	}
	return content, err
}

func (k keeper) expect(hash string, want []byte) {
	k.T.Helper()
	got, err := k.read(hash)
	k.Must(err)
	k.equal(tree.Hash(want), tree.Hash(got))
	size, err := k.Store.BlobSize(k.T.Context(), hash)
	k.Must(err)
	k.equal(int64(len(want)), size)
}

func (k keeper) equal(want, got any) {
	k.T.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		k.T.Errorf("-want +got:\n%s", diff)
	}
}

func (k keeper) copied() (size int64) {
	k.Read(func(tx *journal.Tx) { size = tx.CopiedBytes() })
	return size
}

func (k keeper) problems() (problems []string) {
	k.Read(func(tx *journal.Tx) { problems = tx.Verify().Problems })
	return problems
}

// files returns the paths of the chunks and links.
func (k keeper) files() []string {
	if k.dir == "" {
		return nil
	}
	chunks, _ := filepath.Glob(filepath.Join(k.dir, "*.chunk"))
	links, _ := filepath.Glob(filepath.Join(k.dir, "*.link"))
	return append(chunks, links...)
}
