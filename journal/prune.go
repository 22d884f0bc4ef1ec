package journal

import (
	"context"
	"io"
	"slices"

	"github.com/google/uuid"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
)

// Prunable returns the entries before horizon that no view at a later target needs.
// The rest are live messages and their summary, each key's last live write, and whatever a later
// operation undid or revived.
func (tx *Snapshot) Prunable(horizon int64) span.Set {
	var touched span.Set
	for _, op := range tx.operations(`seq >= ?`, horizon) {
		touched = touched.Union(op.Undid.Any()).Union(op.Revived.Any())
	}
	dead := tx.Dead()
	keep := slices.Clone(touched)
	for _, seq := range column[int64](tx.session, `SELECT seq FROM messages WHERE pid = ? AND seq < ?`, tx.id, horizon) {
		if !dead[record.Conversation].Has(seq) {
			keep = append(keep, span.Range{seq, seq})
		}
	}
	if _, seq := tx.Summary(); seq != 0 {
		keep = append(keep, span.Range{seq, seq})
	}
	unsure := dead[record.State].Union(touched).Union(span.Of(horizon, tx.P.Head))
	for _, p := range tx.lastWrites(unsure) {
		keep = append(keep, span.Range{p.Seq, p.Seq})
	}
	present := collect(tx.session, func(scan scanner) (r span.Range) { scan(&r[0]); return span.Range{r[0], r[0]} },
		`SELECT seq FROM entries WHERE pid = ? AND seq < ?`, tx.id, horizon)
	return span.Merge(present).Minus(span.Merge(keep))
}

// Archive writes entries, and the file contents that they name, in the form of an
// export.
func (tx *Snapshot) Archive(w io.Writer, set span.Set) error {
	return tx.export(w, archiveFormat, func(out *exporter) {
		for _, r := range set {
			for _, hash := range column[string](tx.session, `SELECT hash FROM blob_refs WHERE pid = ? AND seq BETWEEN ? AND ?`, tx.id, r[0], r[1]) {
				out.blob(hash)
			}
			out.entries(r)
		}
	})
}

// pruningTicket names the receipt that holds what a prune has still to remove.
const pruningTicket = "pruning"

// Prune moves the horizon, and returns how many blobs that has freed. The entries that
// Prunable returned for it are out of reach from then on, and go with [Store.FinishPruning].
func (tx *Tx) Prune(horizon int64, set span.Set, archive string) (freed int64) {
	candidates := tx.hashes(1)
	tx.releaseDeployments()
	tx.releaseInbox()
	for _, hash := range candidates {
		freed += tx.freeBlob(hash)
	}
	unfinished := tx.stillToRemove()
	tx.exec(`DELETE FROM receipts WHERE pid = ? AND (seq < ? OR ticket = ?)`, tx.id, horizon, pruningTicket)
	tx.P.Horizon = horizon
	tx.P.ViewVersion++
	tx.Append(0, record.Pruned{Horizon: horizon, Entries: set.Len(), Archive: archive})
	tx.PutReceipt(pruningTicket, set.Union(unfinished))
	return freed
}

func (tx *Snapshot) stillToRemove() (set span.Set) {
	tx.Receipt(pruningTicket, &set)
	return set
}

// FinishPruning removes, in short transactions, the entries that a prune has left out of
// reach. It returns how many blobs that has freed.
func (s *Store) FinishPruning(ctx context.Context, name string, progress func(done, total int64)) (freed int64, err error) {
	const batchEntries = 200
	var set span.Set
	var horizon int64
	err = s.Read(ctx, name, func(tx *Tx) error {
		set, horizon = tx.stillToRemove(), tx.P.Horizon
		return nil
	})
	for done, total := int64(0), set.Len(); err == nil && len(set) > 0; progress(done, total) {
		var batch span.Set
		var blobs int64
		batch, set = set.Cut(batchEntries)
		err = s.Write(ctx, name, func(tx *Tx) error {
			blobs = tx.remove(batch)
			if len(set) == 0 && tx.P.Horizon == horizon {
				tx.exec(`DELETE FROM receipts WHERE pid = ? AND ticket = ?`, tx.id, pruningTicket)
			}
			return nil
		})
		done, freed = done+batch.Len(), freed+blobs
	}
	return freed, err
}

// remove deletes those of some entries that are still there, and frees their blobs.
func (tx *Tx) remove(set span.Set) (freed int64) {
	for _, r := range set {
		for _, e := range tx.Within(span.Set{r}, record.TypeWrite) {
			write := Data[record.Write](tx, e)
			tx.exec(`DELETE FROM writes WHERE pid = ? AND plugin = ? AND name = ? AND seq = ?`, tx.id, write.Plugin, write.Key, e.Seq)
		}
		for _, e := range tx.Within(span.Set{r}, record.TypeFileChange) {
			tx.exec(`DELETE FROM file_changes WHERE pid = ? AND path = ? AND seq = ?`, tx.id, Data[record.FileChange](tx, e).Path, e.Seq)
		}
		tx.P.Pruned += tx.exec(`DELETE FROM entries WHERE pid = ? AND seq BETWEEN ? AND ?`, tx.id, r[0], r[1])
		tx.exec(`DELETE FROM messages WHERE pid = ? AND seq BETWEEN ? AND ?`, tx.id, r[0], r[1])
		tx.exec(`DELETE FROM failures WHERE pid = ? AND seq BETWEEN ? AND ?`, tx.id, r[0], r[1])
		tx.exec(`DELETE FROM reads WHERE pid = ? AND written BETWEEN ? AND ?`, tx.id, r[0], r[1])
		tx.exec(`DELETE FROM search WHERE rowid BETWEEN ? AND ?`, tx.searchKey(r[0]), tx.searchKey(r[1]))
		for _, hash := range column[string](tx.session, `DELETE FROM blob_refs WHERE pid = ? AND seq BETWEEN ? AND ? RETURNING hash`, tx.id, r[0], r[1]) {
			freed += tx.freeBlob(hash)
		}
	}
	return freed
}

// releaseDeployments lets go of the plugins that neither a run nor a compensation
// can need again.
func (tx *Tx) releaseDeployments() {
	needed := map[string]bool{tx.P.Deployment: true}
	if open := tx.P.Open; open != nil {
		needed[open.Deployment] = true
	}
	if placing := tx.P.Placing; placing != nil {
		needed[placing.Deployment] = true
	}
	tx.EffectsIn(span.Of(1, tx.P.Head), 0, func(e *record.Effect) bool {
		if e.Stands() && (e.Compensation != nil || e.Exchange.Unknown()) || e.Delay != nil && !e.Delay.Ended {
			needed[e.Deployment] = true
		}
		return false
	})
	tx.exec(`DELETE FROM blob_refs WHERE pid = ? AND seq = 0`, tx.id)
	for digest := range needed {
		d, err := tx.Deployment(digest)
		tx.fail(err)
		tx.refer(0, append(d.Blobs(), digest)...)
	}
}

// releaseInbox lets go of the images of events that have left the inbox.
func (tx *Tx) releaseInbox() {
	if tx.exec(`DELETE FROM blob_refs WHERE pid = ? AND seq = ?`, tx.id, inboxSeq) == 0 {
		return
	}
	for _, queued := range docs[record.Queued](tx.session, `SELECT doc FROM inbox WHERE pid = ?`, tx.id) {
		tx.refer(inboxSeq, queued.Event.Blobs()...)
	}
}

// HasOperation reports whether an operation was ever applied. That outlives pruning.
func (tx *Snapshot) HasOperation(id uuid.UUID) bool { return len(tx.operations(`id = ?`, id)) > 0 }
