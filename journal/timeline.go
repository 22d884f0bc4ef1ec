package journal

import "github.com/unstitch-dev/unstitch/internal/record"

// Milestones returns the newest entries before seq that open a run, or that say what an
// operator did between runs. They come newest first.
func (tx *Snapshot) Milestones(before int64, limit int) []Entry {
	return tx.entries(`seq >= ? AND seq < ? AND (type = ? OR run = 0 AND type IN (?, ?, ?, ?, ?, ?, ?)) ORDER BY seq DESC LIMIT ?`,
		tx.P.Horizon, before, int(record.TypeTrigger),
		int(record.TypeRewind), int(record.TypeRewindRejected), int(record.TypeSignalRejected), int(record.TypeWrite),
		int(record.TypeDeployed), int(record.TypeQueueChange), int(record.TypePruned), limit)
}

// Steps returns a run's oldest entries that follow seq.
func (tx *Snapshot) Steps(r record.Run, after int64, limit int) []Entry {
	last := r.LastSeq
	if last == 0 {
		last = tx.P.Head
	}
	return tx.entries(`seq >= ? AND seq > ? AND seq <= ? AND run = ? ORDER BY seq LIMIT ?`, r.FirstSeq, after, last, r.Number, limit)
}
