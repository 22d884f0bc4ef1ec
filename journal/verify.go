package journal

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
)

const maxProblems = 100

// verifier replays the entries, and holds what it finds against the indexes.
type verifier struct {
	tx     *Snapshot
	report Report
	dead   record.Planes

	clock                           time.Time
	messages, writes, files, living int64
	state                           map[record.Key]record.Pointer
	hashes                          map[string]bool
}

// Verify checks the process's entries, indexes and blobs against each other.
func (tx *Snapshot) Verify() Report { return tx.verify(map[string]bool{}) }

// Verify checks a process and then each of its threads, in a transaction of its own.
func (s *Store) Verify(ctx context.Context, name string, progress func(done, total int64)) (report Report, err error) {
	sound := map[string]bool{}
	var threads []string
	err = s.Read(ctx, name, func(tx *Tx) error {
		tx.ReportTo(progress)
		report = tx.verify(sound)
		threads = tx.ThreadNames()
		return nil
	})
	if err != nil {
		return report, err
	}
	for i, name := range threads {
		var thread Report
		err := s.Read(ctx, name, func(tx *Tx) error {
			thread = tx.verify(sound)
			thread.Name = tx.P.Title()
			return nil
		})
		if fault.Is(err, fault.ProcessNotFound) {
			// It has been erased since it was listed.
			continue
		}
		if err != nil {
			return report, err
		}
		report.Threads = append(report.Threads, thread)
		for _, problem := range thread.Problems {
			report.Problems = append(report.Problems, fmt.Sprintf("in %q: %s", thread.Name, problem))
		}
		progress(int64(i+1), int64(len(threads)))
	}
	return report, nil
}

// Own returns the report without its threads, and without their problems.
func (r Report) Own() Report {
	for _, thread := range r.Threads {
		r.Problems = r.Problems[:len(r.Problems)-len(thread.Problems)]
	}
	r.Threads = nil
	return r
}

// verify does not read the blobs in sound again, and adds to them. Threads share their plugins.
func (tx *Snapshot) verify(sound map[string]bool) Report {
	defer tx.holdFiles()()
	tx.store.views.Remove(tx.id)
	v := &verifier{
		tx: tx, report: Report{Name: tx.P.Name, Problems: []string{}}, dead: tx.Dead(),
		state: map[record.Key]record.Pointer{}, hashes: map[string]bool{},
	}
	tx.walk(span.Range{1, End}, v.entry)
	v.totals()
	v.liveSets()
	v.runs()
	v.blobs(sound)
	return v.report
}

func (v *verifier) check(ok bool, format string, args ...any) {
	if !ok && len(v.report.Problems) < maxProblems {
		v.report.Problems = append(v.report.Problems, fmt.Sprintf(format, args...))
	}
}

func (v *verifier) has(table, where string, args ...any) bool {
	return v.tx.number(`SELECT 1 FROM `+table+` WHERE pid = ? AND `+where, append([]any{v.tx.id}, args...)...) != 0
}

func (v *verifier) entry(e Entry) {
	tx := v.tx
	v.report.Entries++
	v.check(!e.Timestamp.Before(v.clock), "entry %d is older than the one before it", e.Seq)
	v.clock = e.Timestamp
	if !json.Valid(e.Data) {
		v.check(false, "entry %d is not JSON", e.Seq)
		return
	}
	payload := tx.payload(e)
	if isMessage(payload) {
		v.messages++
		if !v.dead[record.Conversation].Has(e.Seq) {
			v.living++
		}
		v.check(v.has("messages", `seq = ? AND run = ?`, e.Seq, e.Run), "message %d is not indexed", e.Seq)
	}
	switch p := payload.(type) {
	case record.Write:
		v.writes++
		key := record.Key{Plugin: p.Plugin, Name: p.Key}
		v.check(v.has("writes", `plugin = ? AND name = ? AND seq = ?`, p.Plugin, p.Key, e.Seq), "write %d is not indexed", e.Seq)
		if !v.dead[record.State].Has(e.Seq) {
			v.state[key] = record.Pointer{Key: key, Seq: e.Seq, Deleted: p.Deleted}
		}
	case record.FileChange:
		v.files++
		v.check(v.has("file_changes", `path = ? AND seq = ?`, p.Path, e.Seq), "file change %d is not indexed", e.Seq)
		v.hashes[p.Before.Hash], v.hashes[p.After.Hash] = true, true
	case record.Trigger:
		v.check(v.has("runs", `run = ? AND first_seq = ? AND event_id = ?`, e.Run, e.Seq, p.EventID), "run %d is not indexed", e.Run)
	case record.Rewind:
		v.check(v.has("operations", `seq = ?`, e.Seq), "the rewind at entry %d has no operation", e.Seq)
	case opaque:
		if p.Type() == record.TypeEffect {
			v.check(v.has("effects", `seq = ?`, e.Seq), "the effect at entry %d is not in the ledger", e.Seq)
		}
	}
}

func (v *verifier) totals() {
	tx, p := v.tx, v.tx.P
	v.check(v.report.Entries == p.Head-p.Pruned, "there are %d entries, and should be %d", v.report.Entries, p.Head-p.Pruned)
	v.check(v.living == p.Messages, "%d messages are live, and the process counts %d", v.living, p.Messages)
	for table, want := range map[string]int64{
		"messages": v.messages, "writes": v.writes, "file_changes": v.files, "runs": p.Runs, "operations": p.Rewinds,
	} {
		got := tx.number(`SELECT COUNT(*) FROM `+table+` WHERE pid = ?`, tx.id)
		v.check(got == want, "the table %s has %d rows, and should have %d", table, got, want)
	}
	waiting := tx.number(`SELECT COUNT(*) FROM inbox WHERE pid = ? AND standing = 0`, tx.id)
	v.check(waiting == p.Queued, "%d events wait, and the process counts %d", waiting, p.Queued)
	v.check(maps.Equal(tx.PointersBefore(End), v.state), "the state is not what the live writes give")
}

func (v *verifier) liveSets() {
	var dead record.Planes
	for _, op := range v.tx.operations(`seq > 0 ORDER BY seq`) {
		dead = dead.Union(op.Undid).Minus(op.Revived)
	}
	v.check(reflect.DeepEqual(dead, v.dead.Union(record.Planes{})), "the live sets are not what the operations give")
}

func (v *verifier) runs() {
	var end int64
	for _, r := range v.tx.Runs(1, End) {
		v.check(r.FirstSeq > end, "run %d starts inside the one before it", r.Number)
		v.check((r.LastSeq == 0) == v.tx.IsOpen(r.Number), "run %d has no end, or is open after it", r.Number)
		end = r.LastSeq
	}
}

func (v *verifier) blobs(sound map[string]bool) {
	hashes := append(v.tx.hashes(End), v.tx.P.Deployment)
	if d, err := v.tx.Deployment(v.tx.P.Deployment); err == nil {
		hashes = append(d.Blobs(), hashes...)
	}
	// The next change to a large file will depend on the index's copy.
	hashes = append(hashes, column[string](v.tx.session, `SELECT l.hash FROM chunk_lists l JOIN blob_refs r ON r.hash = l.hash
		WHERE r.pid = ? AND r.seq = ?`, v.tx.id, int64(scanSeq))...)
	for _, hash := range hashes {
		v.hashes[hash] = true
	}
	delete(v.hashes, "")
	for _, hash := range slices.Sorted(maps.Keys(v.hashes)) {
		if v.tx.lacks(hash) {
			continue
		}
		if !sound[hash] {
			err := v.tx.checkBlob(hash)
			v.check(err == nil, "%v", err)
			sound[hash] = err == nil
		}
		v.report.Blobs++
	}
}

// checkBlob reads a blob through. A link has no hash to check, and one that is stale is no damage.
func (tx *Snapshot) checkBlob(hash string) (err error) {
	if _, linked := tx.link(hash); linked {
		return nil
	}
	if list, chunked := tx.chunkList(hash); chunked {
		_, err = io.Copy(io.Discard, tx.readChunks(hash, list, tx.here))
	} else {
		_, err = tx.blob(hash)
	}
	return err
}
