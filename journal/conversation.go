package journal

import (
	"math"
	"slices"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
)

// Live returns the entries that were live on a plane just before seq.
func (tx *Snapshot) Live(plane record.Plane, before int64) span.Set {
	return span.Of(1, min(before-1, tx.P.Head)).Minus(tx.DeadBefore(before)[plane])
}

// Conversation returns the newest messages that were live just before seq, oldest
// first. A limit of zero means all.
func (tx *Snapshot) Conversation(before int64, limit int) []Message {
	entries := tx.MessageEntries(before, limit)
	messages := make([]Message, len(entries))
	for i, e := range entries {
		messages[i], _ = tx.Message(e)
	}
	return messages
}

// MessageEntries returns the entries behind Conversation.
func (tx *Snapshot) MessageEntries(before int64, limit int) []Entry {
	return tx.messagesIn(tx.Live(record.Conversation, before), limit)
}

func (tx *Snapshot) messagesIn(set span.Set, limit int) []Entry {
	if limit == 0 {
		limit = math.MaxInt32
	}
	var found []Entry
	for _, r := range slices.Backward(set) {
		found = append(found, tx.entries(
			`seq IN (SELECT seq FROM messages WHERE pid = ? AND seq BETWEEN ? AND ? ORDER BY seq DESC LIMIT ?) ORDER BY seq DESC`,
			tx.id, r[0], r[1], limit-len(found))...)
		if len(found) == limit {
			break
		}
	}
	slices.Reverse(found)
	return found
}

// Message returns the message that an entry holds, and its event if it has one.
func (tx *Snapshot) Message(e Entry) (Message, *record.Trigger) {
	m := Message{Run: e.Run, Seq: e.Seq}
	var event *record.Trigger
	switch p := tx.payload(e).(type) {
	case record.Trigger:
		m.Role, event = "user", &p
	case record.Reply:
		m.Role, m.Content = "assistant", p.Response
	case record.Rewind:
		m.Role, m.Content = "system", p.Note
	case record.Inherited:
		m.Role, m.Content, event = p.Role, p.Content, p.Event
	}
	if event != nil {
		m.Content, m.Trigger = event.Text(), event.TriggerType
	}
	return m, event
}

// Ordinals returns the messages in a set, numbered in the order of their writing.
// It takes two lookups a range, however many they are.
func (tx *Snapshot) Ordinals(set span.Set) span.Set {
	const query = `SELECT ordinal FROM messages WHERE pid = ? AND seq BETWEEN ? AND ? ORDER BY seq`
	var ranges []span.Range
	for _, r := range set {
		if lo := tx.number(query+` LIMIT 1`, tx.id, r[0], r[1]); lo != 0 {
			ranges = append(ranges, span.Range{lo, tx.number(query+` DESC LIMIT 1`, tx.id, r[0], r[1])})
		}
	}
	return span.Merge(ranges)
}

// RunsIn returns the newest runs that have a message in a set, oldest first. A
// limit of zero means all.
func (tx *Snapshot) RunsIn(set span.Set, limit int) []int64 {
	if limit == 0 {
		limit = math.MaxInt32
	}
	var runs []int64
	for _, r := range slices.Backward(set) {
		// A run has at most two messages.
		runs = slices.Compact(append(runs, column[int64](tx.session,
			`SELECT run FROM messages WHERE pid = ? AND seq BETWEEN ? AND ? AND run > 0 ORDER BY seq DESC LIMIT ?`,
			tx.id, r[0], r[1], 2*int64(limit))...))
		if len(runs) >= limit {
			runs = runs[:limit]
			break
		}
	}
	slices.Reverse(runs)
	return runs
}

// windowFrom returns the oldest of the newest limit live messages.
func (tx *Snapshot) windowFrom(limit int) int64 {
	if limit == 0 {
		return 1
	}
	left := int64(limit)
	for _, r := range slices.Backward(tx.Live(record.Conversation, End)) {
		const query = `SELECT seq FROM messages WHERE pid = ? AND seq BETWEEN ? AND ? ORDER BY seq DESC LIMIT 1 OFFSET ?`
		if seq := tx.number(query, tx.id, r[0], r[1], left-1); seq != 0 {
			return seq
		}
		left -= tx.Ordinals(span.Set{r}).Len()
	}
	return 1
}

// Summary returns the newest summary that is still valid, and its seq, or zero if there
// is none.
func (tx *Snapshot) Summary() (record.Summary, int64) {
	// The newest nearly always is. After a revert, one from before that run may be.
	for _, depth := range []int{1, 200} {
		for _, e := range slices.Backward(tx.Newest(span.Range{1, tx.P.Head}, record.TypeSummary, depth)) {
			summary := Data[record.Summary](tx, e)
			if slices.Equal(summary.Covers, tx.LiveThrough(summary.Through)) {
				return summary, e.Seq
			}
		}
	}
	return record.Summary{}, 0
}

// LiveThrough returns the entries up to seq that are now live in the conversation.
func (tx *Snapshot) LiveThrough(seq int64) span.Set {
	return span.Of(1, seq).Minus(tx.Dead()[record.Conversation])
}

// MessagesBetween returns the entries of the newest messages from seq on that were live
// just before another, oldest first. A limit of zero means all.
func (tx *Snapshot) MessagesBetween(from, before int64, limit int) []Entry {
	return tx.messagesIn(tx.Live(record.Conversation, before).Intersect(span.Of(from, before)), limit)
}
