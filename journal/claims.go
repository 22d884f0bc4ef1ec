package journal

import (
	"github.com/google/uuid"

	"github.com/unstitch-dev/unstitch/internal/record"
)

// Claim counts a call against its tool's limits, which an agent and its threads share. Claiming twice counts once.
func (tx *Tx) Claim(c record.Claim) {
	tx.exec(`INSERT INTO claims VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING`, tx.agentID, c.Call, c.Tool, c.Once, c.Day, tx.encode(c.Amounts))
}

// Unclaim takes back the claim of a call that changed nothing.
func (tx *Tx) Unclaim(call uuid.UUID) {
	tx.exec(`DELETE FROM claims WHERE pid = ? AND call_id = ?`, tx.agentID, call)
}

// FreeOnce lets another call have a call's once_per value, and reports whether it had one.
// The call still counts for its day.
func (tx *Tx) FreeOnce(call uuid.UUID) bool {
	return tx.exec(`UPDATE claims SET once = ? WHERE pid = ? AND call_id = ? AND length(once) > 0`, "", tx.agentID, call) > 0
}

// otherClaims picks the claims of a tool's other calls.
const otherClaims = `tool = ? AND call_id <> ?`

// OnceTaken reports whether another call has a claim's once_per value.
func (tx *Snapshot) OnceTaken(c record.Claim) bool {
	return c.Once != "" && len(tx.claims(otherClaims+` AND once = ? LIMIT 1`, c.Tool, c.Call, c.Once)) > 0
}

// CountSameDay counts the other calls of a claim's tool on its day.
func (tx *Snapshot) CountSameDay(c record.Claim) int64 {
	return tx.number(`SELECT COUNT(*) FROM claims WHERE pid = ? AND `+otherClaims+` AND day = ?`, tx.agentID, c.Tool, c.Call, c.Day)
}

// SameDay returns the claims that CountSameDay counts.
func (tx *Snapshot) SameDay(c record.Claim) []record.Claim {
	return tx.claims(otherClaims+` AND day = ?`, c.Tool, c.Call, c.Day)
}

func (tx *Snapshot) allClaims() []record.Claim { return tx.claims(`1 = 1 ORDER BY call_id`) }

func (tx *Snapshot) claims(where string, args ...any) []record.Claim {
	return collect(tx.session, func(scan scanner) (c record.Claim) {
		var amounts []byte
		scan(&c.Call, &c.Tool, &c.Once, &c.Day, &amounts)
		if len(amounts) > 0 {
			tx.decode(amounts, &c.Amounts)
		}
		return c
	}, `SELECT call_id, tool, once, day, amounts FROM claims WHERE pid = ? AND `+where, append([]any{tx.agentID}, args...)...)
}

// LockClaims keeps the agent's other threads from claiming until this transaction ends.
// Take it before looking at the claims.
func (tx *Tx) LockClaims() {
	if lock := tx.store.db.dialect().lockClaims; lock != "" {
		tx.exec(lock, tx.agentID)
	}
}

// ForgetDays lets go of a tool's claims from before a day.
func (tx *Tx) ForgetDays(tool string, day int64) {
	tx.exec(`DELETE FROM claims WHERE pid = ? AND tool = ? AND day < ?`, tx.agentID, tool, day)
}
