package journal

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/unstitch-dev/unstitch/internal/record"
)

// Member is an agent or one of its threads, and its place among them.
type Member struct {
	Place int64
	Name  string
}

// RunFilter picks runs. A zero field picks all.
type RunFilter struct {
	Deployment   int64
	Since, Until time.Time
	// Matching is a search that finds one of the run's messages or tool results.
	Matching string
	// Tool is one that the run called.
	Tool string
}

const passesFilter = `at BETWEEN ? AND ? AND deployment BETWEEN ? AND ?`

func (f RunFilter) args() []any {
	since, until := int64(0), int64(math.MaxInt64)
	if !f.Since.IsZero() {
		since = f.Since.UnixMicro()
	}
	if !f.Until.IsZero() {
		until = f.Until.UnixMicro() - 1
	}
	return []any{since, until, f.Deployment, cmp.Or(f.Deployment, math.MaxInt64)}
}

// RunsPassing returns the process's runs that a filter picks, oldest first.
func (tx *Snapshot) RunsPassing(f RunFilter) []record.Run {
	runs := tx.runs(passesFilter+` ORDER BY run`, f.args()...)
	if f.Tool != "" {
		runs = slices.DeleteFunc(runs, func(r record.Run) bool { return !slices.Contains(tx.Describe(r).Tools, f.Tool) })
	}
	if f.Matching == "" {
		return runs
	}
	matched := map[int64]bool{}
	for _, e := range tx.Search(f.Matching, true, math.MaxInt32) {
		matched[e.Run] = true
	}
	return slices.DeleteFunc(runs, func(r record.Run) bool { return !matched[r.Number] })
}

// MembersPassing returns, in order, the members that may have runs which a filter picks.
func (tx *Snapshot) MembersPassing(f RunFilter) []Member {
	where, args := `id IN (SELECT pid FROM runs WHERE agent = ? AND `+passesFilter+`)`, append([]any{tx.id}, f.args()...)
	if terms := strings.Join(words(f.Matching), " "); terms != "" {
		where += ` AND id IN (SELECT search.rowid >> ` + strconv.Itoa(seqBits) + ` FROM search WHERE ` + tx.store.db.dialect().matches + `)`
		args = append(args, text(terms))
	}
	return tx.members(where, args...)
}

// MembersChangedBy returns, in order, the members that have an operation.
func (tx *Snapshot) MembersChangedBy(operation uuid.UUID) []Member {
	return tx.members(`id IN (SELECT pid FROM operations WHERE id = ?) AND ? IN (id, agent)`, operation, tx.id)
}

// CountChangedBy counts the members that have an operation.
func (tx *Snapshot) CountChangedBy(operation uuid.UUID) int64 {
	return tx.number(`SELECT COUNT(*) FROM operations o JOIN processes p ON p.id = o.pid WHERE o.id = ? AND ? IN (p.id, p.agent)`, operation, tx.id)
}

// OperationsLike returns up to two of the members' operations whose ids start with some hex
// digits.
func (tx *Snapshot) OperationsLike(digits string) (ids []uuid.UUID) {
	lo, hi, ok := idRange(digits)
	if !ok {
		return nil
	}
	return column[uuid.UUID](tx.session,
		`SELECT DISTINCT o.id FROM operations o JOIN processes p ON p.id = o.pid WHERE o.id BETWEEN ? AND ? AND ? IN (p.id, p.agent) LIMIT 2`, lo, hi, tx.id)
}

func (tx *Snapshot) members(where string, args ...any) []Member {
	return collect(tx.session, func(scan scanner) (m Member) { scan(&m.Place, &m.Name); return m },
		`SELECT id, name FROM processes WHERE `+where+` ORDER BY id`, args...)
}

// MembersWithEffectsToReverse returns, in order, the members that have an effect which is marked, or
// whose compensation failed.
func (tx *Snapshot) MembersWithEffectsToReverse() []Member {
	return tx.members(`id IN (SELECT pid FROM effects WHERE agent = ? AND open > 0 AND open IN (?, ?)) AND ? IN (id, agent)`,
		tx.agentID, effectMarked, effectStuck, tx.id)
}

// MembersWithHeldCalls returns, in order, the members that have a call which is still held.
func (tx *Snapshot) MembersWithHeldCalls() []Member {
	return tx.members(`id IN (SELECT pid FROM effects WHERE agent = ? AND open > 0 AND open = ?) AND ? IN (id, agent)`, tx.agentID, effectHeld, tx.id)
}

// MembersWithEffectLike returns, in order, the members that have an effect whose id starts with
// some hex digits.
func (tx *Snapshot) MembersWithEffectLike(digits string) []Member {
	lo, hi, ok := idRange(digits)
	if !ok {
		return nil
	}
	return tx.members(`? IN (id, agent) AND EXISTS (SELECT 1 FROM effects e WHERE e.pid = processes.id AND e.id BETWEEN ? AND ?)`, tx.id, lo, hi)
}

// MemberEffect is an effect, and the name of the member that had it.
type MemberEffect struct {
	Name string
	*record.Effect
}

// EffectsSince returns the effects of the process's agent and all its threads that left at some
// time or later, oldest first.
func (tx *Snapshot) EffectsSince(at time.Time) []MemberEffect {
	const from = ` FROM effects e JOIN processes p ON p.id = e.pid WHERE e.agent = ? AND e.at >= ? ORDER BY e.at, e.pid, e.seq`
	names := column[string](tx.session, `SELECT p.name`+from, tx.agentID, at.UnixMicro())
	effects := docs[*record.Effect](tx.session, `SELECT e.doc`+from, tx.agentID, at.UnixMicro())
	found := make([]MemberEffect, min(len(names), len(effects)))
	for i := range found {
		found[i] = MemberEffect{names[i], effects[i]}
	}
	return found
}

// FileChangers returns the names of the processes that hold an operation's changes to files. Of those
// that share a workspace, one holds them all.
func (tx *Snapshot) FileChangers(operation uuid.UUID) []string {
	// An operation's changes follow its own entry.
	return column[string](tx.session, `SELECT p.name FROM operations o JOIN processes p ON p.id = o.pid
		JOIN entries e ON e.pid = o.pid AND e.seq = o.seq + 1 WHERE o.id = ? AND e.type = ?`, operation, int(record.TypeFileChange))
}
