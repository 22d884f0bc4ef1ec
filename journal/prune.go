package journal

import (
	"io"
	"slices"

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
	out := newExporter(tx, w)
	out.write(line{Format: archiveFormat, Version: exportVersion})
	seen := map[string]bool{}
	for _, r := range set {
		for _, hash := range column[string](tx.session, `SELECT hash FROM blob_refs WHERE pid = ? AND seq BETWEEN ? AND ?`, tx.id, r[0], r[1]) {
			if !seen[hash] {
				seen[hash] = true
				out.blob(hash)
			}
		}
		out.entries(r)
	}
	return out.finish()
}

// Prune removes the entries that Prunable returned for a horizon, and frees the
// blobs that nothing needs any longer. It returns how many those were.
func (tx *Tx) Prune(horizon int64, set span.Set, archive string) (freed int64) {
	candidates := tx.hashes(horizon)
	for _, r := range set {
		for _, e := range tx.Within(span.Set{r}, record.TypeWrite) {
			write := Data[record.Write](tx, e)
			tx.exec(`DELETE FROM writes WHERE pid = ? AND plugin = ? AND name = ? AND seq = ?`, tx.id, write.Plugin, write.Key, e.Seq)
		}
		for _, e := range tx.Within(span.Set{r}, record.TypeFileChange) {
			tx.exec(`DELETE FROM file_changes WHERE pid = ? AND path = ? AND seq = ?`, tx.id, Data[record.FileChange](tx, e).Path, e.Seq)
		}
		for _, table := range []string{"entries", "messages", "blob_refs"} {
			tx.exec(`DELETE FROM `+table+` WHERE pid = ? AND seq BETWEEN ? AND ?`, tx.id, r[0], r[1])
		}
		tx.exec(`DELETE FROM reads WHERE pid = ? AND written BETWEEN ? AND ?`, tx.id, r[0], r[1])
		tx.exec(`DELETE FROM search WHERE rowid BETWEEN ? AND ?`, tx.searchKey(r[0]), tx.searchKey(r[1]))
	}
	tx.releaseDeployments()
	tx.releaseInbox()
	for _, hash := range candidates {
		freed += tx.freeBlob(hash)
	}
	tx.P.Horizon, tx.P.Pruned = horizon, tx.P.Pruned+set.Len()
	tx.P.ViewVersion++
	tx.Append(0, record.Pruned{Horizon: horizon, Entries: set.Len(), Archive: archive})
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
		if err != nil {
			tx.fail(err)
			return
		}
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
