package journal

import (
	"context"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
)

// concernQueries select a process's name and a seq, for each kind of thing that may need an
// operator. Each reads an index that an idle thread is not in.
var concernQueries = map[string]string{
	record.ConcernApprovals: `SELECT name, 0 FROM processes WHERE busy > 0 AND busy = 2 ORDER BY agent, active`,
	record.ConcernHeld:      `SELECT p.name, h.seq FROM held h CROSS JOIN processes p WHERE p.id = h.pid ORDER BY h.due, h.pid, h.seq`,
	record.ConcernEffects: `SELECT p.name, e.seq FROM effects e CROSS JOIN processes p WHERE p.id = e.pid
		AND e.open IN (1, 3, 4) ORDER BY e.at DESC, e.pid, e.seq`,
	// Every agent is given, since some of what stops one is known only to its host.
	record.ConcernStuck: `SELECT name, 0 FROM processes WHERE id IN
		(SELECT id FROM processes WHERE agent = 0 UNION SELECT id FROM processes WHERE troubled > 0) ORDER BY id`,
	record.ConcernFailed: `SELECT p.name, f.seq FROM failures f CROSS JOIN processes p WHERE p.id = f.pid
		AND f.undone = 0 AND f.at > ? ORDER BY f.at DESC, f.pid`,
}

// failureAge is how long a failed run is a concern.
const failureAge = 7 * 24 * time.Hour

// EachConcern visits what may need an operator, in all agents and threads, until visit returns
// false. It leaves out the first skip. Seq is an effect's or an error's, for those kinds.
func (s *Store) EachConcern(ctx context.Context, kind string, skip int64, visit func(tx *Snapshot, seq int64) bool) error {
	const batch = 100
	query, ok := concernQueries[kind]
	if !ok {
		return fault.New(fault.InvalidField, "there is no kind %.40q", kind).WithHint("The kinds are: approvals, held, effects, stuck, failed.")
	}
	return s.transact(ctx, false, func(q *session) error {
		for offset := skip; ; offset += batch {
			args := []any{batch, offset}
			if kind == record.ConcernFailed {
				args = []any{time.Now().Add(-failureAge).UnixMicro(), batch, offset}
			}
			found := collect(q, func(scan scanner) (l located) { scan(&l.name, &l.number); return l }, query+` LIMIT ? OFFSET ?`, args...)
			for _, l := range found {
				tx, ok := q.join(l.name)
				if ok && !visit(tx.Snapshot, l.number) {
					return nil
				}
			}
			if len(found) < batch {
				return nil
			}
		}
	})
}

func (tx *Tx) markFailures(set span.Set, undone bool) {
	for _, r := range set {
		tx.exec(`UPDATE failures SET undone = ? WHERE pid = ? AND seq BETWEEN ? AND ?`, undone, tx.id, r[0], r[1])
	}
}
