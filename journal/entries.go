package journal

import (
	"encoding/hex"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
)

const rewindPrefix = "rewind-"

// RewindID returns the id of a rewind's entry, which is also its workflow's.
func RewindID(id uuid.UUID) string { return rewindPrefix + hex.EncodeToString(id[:]) }

// ParseID reads a whole entry id of either form.
func ParseID(id string) (uuid.UUID, bool) {
	parsed, err := uuid.Parse(strings.TrimPrefix(id, rewindPrefix))
	return parsed, err == nil
}

// Append adds an entry with a random id, and returns its seq. A run of zero means
// none.
func (tx *Tx) Append(run int64, payload record.Payload) int64 {
	return tx.AppendAs(uuid.New(), run, payload)
}

// AppendAs adds an entry with a derived id, by which a retry can find it.
func (tx *Tx) AppendAs(id uuid.UUID, run int64, payload record.Payload) int64 {
	payload = tx.gatePayload(payload)
	p := tx.P
	p.Head++
	p.Clock = max(p.Clock, time.Now().UnixMicro())
	tx.insert(p.Head, id, p.Clock, run, payload, tx.encode(payload))
	if write, ok := payload.(record.Write); ok {
		tx.point(record.Pointer{Key: record.Key{Plugin: write.Plugin, Name: write.Key}, Seq: p.Head, Deleted: write.Deleted})
		p.ViewVersion++
	}
	if isMessage(payload) {
		p.Messages++
		p.ViewVersion++
	}
	return p.Head
}

// Entry returns the entry at seq, unless it was pruned.
func (tx *Snapshot) Entry(seq int64) (Entry, bool) { return first(tx.entries(`seq = ?`, seq)) }

// Find returns the entry with an id.
func (tx *Snapshot) Find(id uuid.UUID) (Entry, bool) { return first(tx.entries(`id = ?`, id)) }

// FindPrefix returns up to limit entries whose ids start with some hex digits.
func (tx *Snapshot) FindPrefix(digits string, limit int) []Entry {
	lo, hi, ok := idRange(digits)
	if !ok {
		return nil
	}
	return tx.entries(`id BETWEEN ? AND ? ORDER BY id LIMIT ?`, lo, hi, limit)
}

// idRange returns the least and the greatest id that start with some hex digits.
func idRange(digits string) (lo, hi []byte, ok bool) {
	rest := 2*len(uuid.UUID{}) - len(digits)
	if rest < 0 {
		return nil, nil, false
	}
	lo, err := hex.DecodeString(digits + strings.Repeat("0", rest))
	hi, _ = hex.DecodeString(digits + strings.Repeat("f", rest))
	return lo, hi, err == nil
}

// FindTime returns the first entry at or after a time. Times never fall as seq
// rises, so it bisects.
func (tx *Snapshot) FindTime(t time.Time) (Entry, bool) {
	lo, hi := int64(1), tx.P.Head+1
	for lo < hi {
		mid := lo + (hi-lo)/2
		if at := tx.number(`SELECT at FROM entries WHERE pid = ? AND seq >= ? ORDER BY seq LIMIT 1`, tx.id, mid); time.UnixMicro(at).Before(t) {
			lo = mid + 1
		} else {
			hi = mid
		}
	}
	return first(tx.After(lo-1, 1))
}

// After returns the oldest entries that follow seq.
func (tx *Snapshot) After(seq int64, limit int) []Entry {
	return tx.entries(`seq > ? ORDER BY seq LIMIT ?`, seq, limit)
}

// Newest returns the newest entries in a range, oldest first. A type of zero
// means any.
func (tx *Snapshot) Newest(r span.Range, kind record.Type, limit int) []Entry {
	var found []Entry
	if kind == 0 {
		found = tx.entries(`seq BETWEEN ? AND ? ORDER BY seq DESC LIMIT ?`, r[0], r[1], limit)
	} else {
		found = tx.entries(`type = ? AND seq BETWEEN ? AND ? ORDER BY seq DESC LIMIT ?`, int(kind), r[0], r[1], limit)
	}
	slices.Reverse(found)
	return found
}

// Within returns the entries of a type in a set, oldest first.
func (tx *Snapshot) Within(set span.Set, kind record.Type) []Entry {
	var found []Entry
	for _, r := range set {
		found = append(found, tx.Newest(r, kind, math.MaxInt32)...)
	}
	return found
}

// CountType counts the entries of a type in a set.
func (tx *Snapshot) CountType(set span.Set, kind record.Type) (n int64) {
	for _, r := range set {
		n += tx.number(`SELECT COUNT(*) FROM entries WHERE pid = ? AND type = ? AND seq BETWEEN ? AND ?`, tx.id, int(kind), r[0], r[1])
	}
	return n
}

// Count returns how many entries in a set count as conversation and as code.
func (tx *Snapshot) Count(set span.Set) (talk, code int64) {
	upTo := func(seq int64) record.Tally {
		tally, _ := first(collect(tx.session, func(scan scanner) (t record.Tally) { scan(&t.Talk, &t.Code); return t },
			`SELECT talk, code FROM entries WHERE pid = ? AND seq <= ? ORDER BY seq DESC LIMIT 1`, tx.id, seq))
		return tally
	}
	for _, r := range set {
		// The first entry's own part is worked out, since the one before it may be pruned.
		start, ok := first(tx.entries(`seq BETWEEN ? AND ? ORDER BY seq LIMIT 1`, r[0], r[1]))
		if !ok {
			continue
		}
		kind, _ := record.ParseType(start.Type)
		from, to := upTo(start.Seq), upTo(r[1])
		count(&to, kind)
		talk, code = talk+to.Talk-from.Talk, code+to.Code-from.Code
	}
	return talk, code
}

// decoder is a [Tx] or a [Snapshot].
type decoder interface{ decode(doc []byte, into any) }

// Data returns an entry's payload.
func Data[T record.Payload](tx decoder, e Entry) (payload T) {
	tx.decode(e.Data, &payload)
	return payload
}

// Mark fills in which of the entries are undone, and makes them fit to be shown.
func (tx *Snapshot) Mark(entries []Entry) []Entry {
	dead := tx.Dead()
	for i, e := range entries {
		kind, _ := record.ParseType(e.Type)
		switch kind {
		case record.TypeTrigger, record.TypeReply, record.TypeFailure, record.TypeInherited:
			entries[i].Undone = dead[record.Conversation].Has(e.Seq)
		case record.TypeToolCall, record.TypeToolResult, record.TypeWrite:
			entries[i].Undone = dead[record.State].Has(e.Seq)
		case record.TypeFileChange:
			entries[i] = tx.Shown(e)
			entries[i].Undone = dead[record.Files].Has(e.Seq)
		case record.TypeEffect, record.TypeSent:
			entries[i].Undone = dead[record.Effects].Has(e.Seq)
		case record.TypeStart, record.TypeRewind:
			entries[i].Undone = dead[record.Conversation].Has(e.Seq) && dead[record.State].Has(e.Seq)
		default:
		}
	}
	return entries
}

func (tx *Snapshot) entries(where string, args ...any) []Entry {
	return collect(tx.session, tx.scanEntry, selectEntries+where, append([]any{tx.id}, args...)...)
}

// afterWithin is After, but ends with the entry that brings their data to so many bytes.
func (tx *Snapshot) afterWithin(seq int64, limit, bytes int) (page []Entry) {
	tx.each(func(scan scanner) {
		if bytes > 0 {
			e := tx.scanEntry(scan)
			bytes -= len(e.Data)
			page = append(page, e)
		}
	}, selectEntries+`seq > ? ORDER BY seq LIMIT ?`, tx.id, seq, limit)
	return page
}

const selectEntries = `SELECT seq, id, at, type, run, data FROM entries WHERE pid = ? AND `

func (tx *Snapshot) scanEntry(scan scanner) Entry {
	e := Entry{Process: tx.P.Title()}
	var id, data []byte
	var at int64
	var kind record.Type
	scan(&e.Seq, &id, &at, &kind, &e.Run, &data)
	parsed, err := uuid.FromBytes(id)
	if err != nil || kind < 1 || int(kind) > len(record.TypeNames) {
		tx.fail(corrupt("entry %d of %s is damaged", e.Seq, tx.P.Name))
	}
	e.ID, e.Timestamp, e.Type, e.Data = parsed.String(), time.UnixMicro(at).UTC(), kind.String(), unpack(data)
	if kind == record.TypeRewind {
		e.ID = RewindID(parsed)
	}
	return e
}

// TypesAfter returns the type of each entry after seq.
func (tx *Snapshot) TypesAfter(seq int64) []record.Type {
	// With DISTINCT, SQLite would read the whole index of types.
	return column[record.Type](tx.session, `SELECT type FROM entries WHERE pid = ? AND seq > ? ORDER BY seq`, tx.id, seq)
}

// timeOf returns when an entry was written, in Unix microseconds, or zero if it is pruned.
func (tx *Snapshot) timeOf(seq int64) int64 {
	return tx.number(`SELECT at FROM entries WHERE pid = ? AND seq = ?`, tx.id, seq)
}
