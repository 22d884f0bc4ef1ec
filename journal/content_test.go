package journal_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/unstitch-dev/unstitch/internal/dsn"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/testing/testjournal"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/journal"
)

func TestVersionsShareChunksUntilTheLastIsFreed(t *testing.T) {
	eachKeeper(t, func(t *testing.T, k keeper) {
		empty := k.copied()
		first := noise(1, 8*mib)
		second := inserted(first, 4*mib)
		firstHash := k.save(first)
		secondHash := k.save(second)
		if size := k.copied(); size < 8*mib || size > 10*mib {
			t.Errorf("two versions take %d bytes", size)
		}
		k.expect(firstHash, first)
		k.release(firstHash)
		k.expect(secondHash, second)
		k.equal([]string{}, k.problems())
		k.release(secondHash)
		k.equal(empty, k.copied())
		k.equal(0, len(k.files()))
		if _, err := k.Store.BlobSize(t.Context(), firstHash); !errors.Is(err, journal.ErrContentLost) {
			t.Errorf("the size of what was freed: %v", err)
		}
	})
}

func TestEveryKindOfBlobStreams(t *testing.T) {
	eachKeeper(t, func(t *testing.T, k keeper) {
		all := append(versions(64<<10, 1), []byte{}, []byte("short"))
		edit(k.Process, all...)
		for _, content := range all {
			k.expect(tree.Hash(content), content)
			k.expect(k.save(content), content)
		}
		small := noise(1, 100)
		loaded, err := k.Store.Blob(t.Context(), k.save(small))
		k.Must(err)
		k.equal(small, loaded)

		large := bytes.Repeat([]byte("compresses "), 17*mib/11)
		hash := k.save(large)
		k.expect(hash, large)
		if _, err := k.Store.Blob(t.Context(), hash); !fault.Is(err, fault.TooLarge) || k.copied() > mib {
			t.Errorf("large content takes %d bytes, and loading it gives %v", k.copied(), err)
		}
		// It may turn out to be a plugin.
		k.Write(func(tx *journal.Tx) { tx.PutBlob(large) })
		expectStored(t, k.Process, true, large)
	})
}

func TestAFileOverTheLimitIsRefused(t *testing.T) {
	k := keeperWithFiles(t)
	file := k.file(nil)
	k.Must(file.Truncate(journal.MaxLarge + 1))
	if _, err := k.Store.SaveLarge(t.Context(), k.Name, file, ""); !fault.Is(err, fault.TooLarge) {
		t.Errorf("got %v", err)
	}
}

// endsAfter is a context that is cancelled once it has been asked so many times.
type endsAfter struct {
	context.Context
	left atomic.Int64
}

func (c *endsAfter) Err() error {
	if c.left.Add(-1) < 0 {
		return context.Canceled
	}
	return nil
}

// interrupt saves the start of a file.
func (k keeper) interrupt(file *os.File) {
	k.T.Helper()
	before := k.copied()
	for patience := int64(1); k.copied() == before; patience++ {
		ctx := &endsAfter{Context: k.T.Context()}
		ctx.left.Store(patience)
		_, err := k.Store.SaveLarge(ctx, k.Name, file, "resume")
		if !errors.Is(err, context.Canceled) {
			k.T.Fatalf("got %v", err)
		}
	}
}

// spoil overwrites some of a file and hides that, so that reading it again would give another hash.
func (k keeper) spoil(file *os.File, at int64) {
	info, err := file.Stat()
	k.Must(err)
	_, err = file.WriteAt([]byte("spoiled"), at)
	k.Must(errors.Join(err, os.Chtimes(file.Name(), time.Time{}, info.ModTime())))
}

func TestASaveGoesOnFromWhereItEnded(t *testing.T) {
	eachKeeper(t, func(t *testing.T, k keeper) {
		content := noise(1, 6*mib)
		file := k.file(content)
		k.interrupt(file)
		k.Must(k.Store.SweepContent(t.Context()))
		for _, read := range []int64{0, 5 * mib} {
			k.spoil(file, read)
			hash, err := k.Store.SaveLarge(t.Context(), k.Name, file, "resume")
			k.Must(err)
			k.expect(hash, content)
		}
	})
}

func TestAFileThatWasJustWrittenIsReadAgain(t *testing.T) {
	k := keeperWithFiles(t)
	file := k.file([]byte("earlier"))
	k.Must(os.Chtimes(file.Name(), time.Time{}, time.Now().Add(time.Minute)))
	for _, want := range []string{"earlier", "spoiled"} {
		hash, err := k.Store.SaveLarge(t.Context(), k.Name, file, "resume")
		k.Must(err)
		k.expect(hash, []byte(want))
		k.spoil(file, 0)
	}
}

func TestSaversAndSweepsRunSideBySide(t *testing.T) {
	eachKeeper(t, func(t *testing.T, k keeper) {
		content := noise(1, 10*mib)
		file := k.file(content)
		var savers, sweeper sync.WaitGroup
		for _, resume := range []string{"same", "same", "other"} {
			savers.Go(func() {
				if hash, err := k.Store.SaveLarge(t.Context(), k.Name, file, resume); hash != tree.Hash(content) {
					t.Errorf("got %q: %v", hash, err)
				}
			})
		}
		saving, done := context.WithCancel(t.Context())
		sweeper.Go(func() {
			for ; saving.Err() == nil; time.Sleep(time.Millisecond) {
				if err := k.Store.SweepContent(t.Context()); err != nil {
					t.Error(err)
				}
			}
		})
		savers.Wait()
		done()
		sweeper.Wait()
		k.expect(tree.Hash(content), content)
		k.release(tree.Hash(content))
		k.equal(0, len(k.files()))
	})
}

func TestASweepDeletesWhatKillsLeft(t *testing.T) {
	k := keeperWithFiles(t)
	k.save(noise(1, mib))
	kept := k.files()
	k.interrupt(k.file(noise(2, 6*mib)))
	tamper(t, k.where, "UPDATE saves SET at = at - 25 * 3600")
	orphan := filepath.Join(k.dir, "orphan.chunk")
	k.Must(os.WriteFile(orphan, nil, 0o600))

	release, err := k.Store.HoldSaving()
	k.Must(err)
	k.Must(k.Store.SweepContent(t.Context()))
	k.equal(len(kept)+1, len(k.files()))
	release()
	k.Must(k.Store.SweepContent(t.Context()))
	k.equal(kept, k.files())
}

func TestFilesOutlastAFreeingThatIsRolledBack(t *testing.T) {
	k := keeperWithFiles(t)
	content := noise(1, mib)
	hash := k.save(content)
	_ = k.Store.Write(t.Context(), k.Name, func(tx *journal.Tx) error {
		tx.ReleaseScanned([]string{hash})
		return errors.New("stop")
	})
	k.expect(hash, content)
}

func TestDamageIsFoundAndSpoilsNoLaterSave(t *testing.T) {
	eachKeeper(t, func(t *testing.T, k keeper) {
		content := noise(1, 3*mib)
		hash := k.save(content)
		if files := k.files(); files != nil {
			k.Must(os.Remove(files[0]))
			k.Must(os.WriteFile(files[1], []byte("damaged"), 0o600))
		} else {
			tamper(t, k.where, "UPDATE chunks SET data = (SELECT data FROM chunks WHERE id = 1) WHERE id = 2")
		}
		if _, err := k.read(hash); !fault.Is(err, fault.Corrupt) || len(k.problems()) != 1 {
			t.Errorf("reading gives %v, and verifying %q", err, k.problems())
		}
		k.expect(k.save(content), content)
	})
}

func TestPruningAndErasureFreeLargeContent(t *testing.T) {
	eachKeeper(t, func(t *testing.T, k keeper) {
		hash := k.save(noise(1, 2*mib))
		k.change("", hash, true)
		k.release(hash)
		var head int64
		k.Read(func(tx *journal.Tx) { head = tx.P.Head })
		k.equal(int64(1), k.Prune(head+1))
		k.equal(0, len(k.files()))

		// This is more than one transaction deletes of rows.
		k.change("", k.save(noise(2, 34*mib)), true)
		k.interrupt(k.file(noise(3, 6*mib)))
		k.Must(k.Store.Erase(t.Context(), k.Name, "test", func(*journal.Tx) error { return nil }))
		k.equal(int64(0), k.Store.Rows())
		k.equal(0, len(k.files()))
	})
}

func TestAMovedDataDirectoryHasItsContent(t *testing.T) {
	k := keeperWithFiles(t)
	content := noise(1, 2*mib)
	hash := k.save(content)
	for path, want := range map[string]os.FileMode{k.dir: 0o700, k.files()[0]: 0o600} {
		info, err := os.Stat(path)
		k.Must(err)
		if runtime.GOOS != "windows" {
			k.equal(want, info.Mode().Perm())
		}
	}
	k.Must(k.Store.Close())
	moved := filepath.Join(t.TempDir(), "moved")
	k.Must(os.Rename(filepath.Dir(k.dir), moved))
	where, _ := dsn.Parse("sqlite", moved)
	k.Store = testjournal.Open(t, &where)
	k.dir = filepath.Join(moved, "content")
	k.expect(hash, content)
	k.release(hash)
	k.equal(0, len(k.files()))
}

func TestSizesTellHistoryFromThePresent(t *testing.T) {
	k := keeperWithFiles(t)
	expect := func(scanned, history int64) {
		t.Helper()
		k.Read(func(tx *journal.Tx) {
			k.equal([]int64{scanned, history}, []int64{tx.ScannedBytes() / mib, (tx.UsedBytes() - tx.ScannedBytes()) / mib})
		})
	}
	content := noise(1, 4*mib)
	hash := k.save(content)
	k.change("", hash, false)
	linked := k.file(noise(2, 2*mib))
	k.Must(k.Store.SaveLink(t.Context(), k.Name, linked.Name(), "link"))
	k.change("", "link", false)
	expect(6, 0)
	k.equal(int64(4), k.copied()/mib)
	k.release(hash, "link")
	expect(0, 6)
	k.Must(linked.Truncate(3 * mib))
	expect(0, 4)
}
