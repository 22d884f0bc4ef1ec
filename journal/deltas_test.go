package journal_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/dsn"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/testing/testjournal"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/journal"
)

// versions returns a file of random lines, and then that file after each of some one-line edits.
func versions(size, edits int) [][]byte {
	random := rand.New(rand.NewPCG(1, 2))
	line := func() []byte { return fmt.Appendf(nil, "%x %x\n", random.Uint64(), random.Uint64()>>random.IntN(64)) }
	var lines [][]byte
	for total := 0; total < size; total += len(lines[len(lines)-1]) {
		lines = append(lines, line())
	}
	var all [][]byte
	for range edits + 1 {
		all = append(all, bytes.Join(lines, nil))
		lines[random.IntN(len(lines))] = line()
	}
	return all
}

// edit journals a run for each step from one version of a file to the next.
func edit(p testjournal.Process, all ...[]byte) {
	for i, after := range all[1:] {
		change := tree.Change{Path: "f", Before: tree.Version{Hash: tree.Hash(all[i])}, After: tree.Version{Hash: tree.Hash(after)}}
		p.Write(func(tx *journal.Tx) {
			p.Begin(tx, "edit")
			p.AppendFiles(tx, tx.P.Runs, record.FileChange{}, []tree.Change{change}, map[string][]byte{change.Before.Hash: all[i], change.After.Hash: after})
			p.Reply(tx, "")
		})
	}
}

func expectStored(t *testing.T, p testjournal.Process, want bool, all ...[]byte) {
	t.Helper()
	for i, content := range all {
		got, err := p.Store.Blob(t.Context(), tree.Hash(content))
		if bytes.Equal(got, content) != want || !want && !fault.Is(err, fault.Corrupt) {
			t.Errorf("version %d has %d bytes: %v", i, len(got), err)
		}
	}
}

func TestSmallEditsOfALargeFileTakeLittleRoom(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs large files")
	}
	for size, edits := range map[int]int{1 << 20: 100, 15 << 20: 1} {
		p, all := testjournal.Deploy(t, testjournal.Memory(t), "name: p"), versions(size, edits)
		edit(p, all...)
		stored := p.Store.BlobBytes()
		t.Logf("%d edits of %d bytes take %d", edits, size, stored)
		if stored > int64(size) {
			t.Error("that is more than the file itself")
		}
		expectStored(t, p, true, all...)
	}
}

func TestABaseStaysForAsLongAsItsDeltas(t *testing.T) {
	each(t, "name: p", func(t *testing.T, p testjournal.Process, _ *dsn.DSN) {
		all := versions(64<<10, 3)
		prune := func() {
			p.Set("k", "1")
			p.Write(func(tx *journal.Tx) {
				run, _ := tx.Run(tx.P.Runs - 1)
				tx.Prune(run.FirstSeq, tx.Prunable(run.FirstSeq), "")
			})
			_, err := p.Store.FinishPruning(t.Context(), p.Name, func(int64, int64) {})
			p.Must(err)
		}
		edit(p, all...)
		prune()
		expectStored(t, p, true, all[2:]...)
		expectStored(t, p, false, all[1])
		prune()
		expectStored(t, p, false, all...)
	})
}

func TestErasureLeavesNoBaseBehind(t *testing.T) {
	each(t, "name: p", func(t *testing.T, p testjournal.Process, _ *dsn.DSN) {
		all := versions(64<<10, 3)
		edit(p, all...)
		edit(testjournal.Deploy(t, p.Store, "name: q"), all[2:]...)
		p.Must(p.Store.Erase(t.Context(), "p", "test", func(*journal.Tx) error { return nil }))
		expectStored(t, p, false, all[:2]...)
		expectStored(t, p, true, all[2:]...)
	})
}

func TestADamagedBaseSpoilsNoLaterVersion(t *testing.T) {
	each(t, "name: p", func(t *testing.T, p testjournal.Process, where *dsn.DSN) {
		all := versions(64<<10, 2)
		edit(p, all[:2]...)
		tamper(t, where, "UPDATE blobs SET data = hash WHERE hash IN (SELECT base FROM blobs)")
		edit(p, all[1:]...)
		expectStored(t, p, false, all[:2]...)
		expectStored(t, p, true, all[2])
	})
}
