package journal

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
)

func (tx *Snapshot) world() map[string]json.RawMessage { return tx.Deployed().Manifest.World }

// Pointer returns a key's last live write.
func (tx *Snapshot) Pointer(key record.Key) record.Pointer {
	p, _ := first(tx.pointers(`plugin = ? AND name = ?`, key.Plugin, key.Name))
	p.Key = key
	return p
}

// PointersIn returns the keys whose last live write is in a set.
func (tx *Snapshot) PointersIn(set span.Set) []record.Pointer {
	var found []record.Pointer
	for _, r := range set {
		found = append(found, tx.pointers(`seq BETWEEN ? AND ?`, r[0], r[1])...)
	}
	return found
}

// LastWrite returns a key's last write that is not in dead. It steps over a dead
// range in one lookup.
func (tx *Snapshot) LastWrite(key record.Key, dead span.Set) record.Pointer {
	for upTo := tx.P.Head; ; {
		p, ok := first(collect(tx.session, func(scan scanner) (p record.Pointer) { scan(&p.Seq, &p.Deleted); return p },
			`SELECT seq, deleted FROM writes WHERE pid = ? AND plugin = ? AND name = ? AND seq <= ? ORDER BY seq DESC LIMIT 1`,
			tx.id, key.Plugin, key.Name, upTo))
		r, isDead := dead.Find(p.Seq)
		if !ok || !isDead {
			p.Key = key
			return p
		}
		upTo = r[0] - 1
	}
}

// NextWrite returns a key's first write after seq that is not in dead, or End.
func (tx *Snapshot) NextWrite(key record.Key, seq int64, dead span.Set) int64 {
	for {
		seq = tx.number(`SELECT seq FROM writes WHERE pid = ? AND plugin = ? AND name = ? AND seq > ? ORDER BY seq LIMIT 1`,
			tx.id, key.Plugin, key.Name, seq)
		if seq == 0 {
			return End
		}
		r, isDead := dead.Find(seq)
		if !isDead {
			return seq
		}
		seq = r[1]
	}
}

// Value returns what a pointer stands for: its write's value, or else the
// manifest's. Nil means that the key is absent.
func (tx *Snapshot) Value(p record.Pointer) json.RawMessage {
	switch {
	case p.Deleted:
		return nil
	case p.Seq == 0 && p.Key.Plugin == "":
		return tx.world()[p.Key.Name]
	case p.Seq == 0:
		return nil
	}
	e, ok := tx.Entry(p.Seq)
	if !ok {
		tx.fail(corrupt("entry %d of %s, which holds the value of %q, is missing", p.Seq, tx.P.Name, p.Key.Name))
	}
	return Data[record.Write](tx, e).Value
}

// Moves returns, in the order of their keys, the pointers that differ when the
// state plane's dead set is another.
func (tx *Snapshot) Moves(dead span.Set) []record.Pointer {
	now := tx.Dead()[record.State]
	keys := map[record.Key]int64{}
	for _, p := range tx.PointersIn(dead.Minus(now)) {
		keys[p.Key] = p.Seq
	}
	for _, key := range tx.keysIn(now.Minus(dead)) {
		if _, seen := keys[key]; !seen {
			keys[key] = tx.Pointer(key).Seq
		}
	}
	var moves []record.Pointer
	for _, key := range slices.SortedFunc(maps.Keys(keys), func(a, b record.Key) int {
		return cmp.Or(cmp.Compare(a.Plugin, b.Plugin), cmp.Compare(a.Name, b.Name))
	}) {
		if p := tx.LastWrite(key, dead); p.Seq != keys[key] {
			moves = append(moves, p)
		}
	}
	return moves
}

// keysIn returns the keys that were written in a set, and maybe others. A long history
// often has few keys, and then listing them all is quicker than reading its writes.
func (tx *Snapshot) keysIn(set span.Set) (keys []record.Key) {
	const entriesPerKey = 50
	for last := (record.Key{}); int64(len(keys)) < set.Len()/entriesPerKey; {
		next, ok := first(collect(tx.session, func(scan scanner) (k record.Key) { scan(&k.Plugin, &k.Name); return k },
			`SELECT plugin, name FROM writes WHERE pid = ? AND (plugin, name, seq) > (?, ?, ?) ORDER BY plugin, name, seq LIMIT 1`,
			tx.id, last.Plugin, last.Name, int64(End)))
		if !ok {
			return keys
		}
		keys, last = append(keys, next), next
	}
	keys = nil
	for _, e := range tx.Within(set, record.TypeWrite) {
		write := Data[record.Write](tx, e)
		keys = append(keys, record.Key{Plugin: write.Plugin, Name: write.Key})
	}
	return keys
}

// PointersBefore returns every written key's pointer as it was just before seq.
func (tx *Snapshot) PointersBefore(seq int64) map[record.Key]record.Pointer {
	all := map[record.Key]record.Pointer{}
	for _, p := range tx.PointersIn(span.Of(1, tx.P.Head)) {
		all[p.Key] = p
	}
	for _, p := range tx.Moves(tx.DeadBefore(seq)[record.State].Union(span.Of(seq, tx.P.Head))) {
		if all[p.Key] = p; p.Seq == 0 {
			delete(all, p.Key)
		}
	}
	return all
}

// State returns the context state as it was just before seq.
func (tx *Snapshot) State(before int64) map[string]json.RawMessage {
	state := map[string]json.RawMessage{}
	maps.Copy(state, tx.world())
	for key, p := range tx.PointersBefore(before) {
		if key.Plugin != "" {
			continue
		}
		if state[key.Name] = tx.Value(p); p.Deleted {
			delete(state, key.Name)
		}
	}
	return state
}

// Recent returns the pointers of up to limit context keys as they were just before
// seq: the last written first, then the manifest's. No operation may have been
// applied since seq. It also reports whether keys were left out.
func (tx *Snapshot) Recent(before int64, limit int) (recent []record.Pointer, more bool) {
	dead := tx.Dead()[record.State].Union(span.Of(before, tx.P.Head))
	// The condition is that of the index state_shown.
	recent = tx.pointers(`seq < ? AND length(plugin) = 0 AND deleted = 0 ORDER BY seq DESC LIMIT ?`, before, limit+1)
	for _, p := range tx.PointersIn(span.Of(before, tx.P.Head)) {
		last := tx.LastWrite(p.Key, dead)
		if last.Key.Plugin == "" && last.Seq != 0 && !last.Deleted {
			recent = append(recent, last)
		}
	}
	slices.SortFunc(recent, func(a, b record.Pointer) int { return cmp.Compare(b.Seq, a.Seq) })
	for _, name := range slices.Sorted(maps.Keys(tx.world())) {
		if len(recent) > limit {
			break
		}
		if p := tx.LastWrite(record.Key{Name: name}, dead); p.Seq == 0 {
			recent = append(recent, p)
		}
	}
	return recent[:min(len(recent), limit)], len(recent) > limit
}

func (tx *Tx) point(p record.Pointer) {
	if p.Seq == 0 {
		tx.exec(`DELETE FROM state WHERE pid = ? AND plugin = ? AND name = ?`, tx.id, p.Key.Plugin, p.Key.Name)
		return
	}
	tx.exec(`INSERT INTO state VALUES (?, ?, ?, ?, ?)
		ON CONFLICT (pid, plugin, name) DO UPDATE SET seq = excluded.seq, deleted = excluded.deleted`,
		tx.id, p.Key.Plugin, p.Key.Name, p.Seq, p.Deleted)
}

func (tx *Snapshot) pointers(where string, args ...any) []record.Pointer {
	return collect(tx.session, func(scan scanner) (p record.Pointer) {
		scan(&p.Key.Plugin, &p.Key.Name, &p.Seq, &p.Deleted)
		return p
	}, `SELECT plugin, name, seq, deleted FROM state WHERE pid = ? AND `+where, append([]any{tx.id}, args...)...)
}

// Reader is a run that read what the entry at Written wrote.
type Reader struct {
	Written, Seq, Run int64
}

// Readers returns the reads of the writes in a set.
func (tx *Snapshot) Readers(set span.Set) []Reader {
	var found []Reader
	for _, r := range set {
		found = append(found, collect(tx.session, func(scan scanner) (r Reader) { scan(&r.Written, &r.Seq, &r.Run); return r },
			`SELECT written, seq, run FROM reads WHERE pid = ? AND written BETWEEN ? AND ? ORDER BY written, seq`, tx.id, r[0], r[1])...)
	}
	return found
}

// ContextKeys returns the keys of the present state, sorted.
func (tx *Snapshot) ContextKeys() []string {
	keys := map[string]bool{}
	for key := range tx.world() {
		keys[key] = true
	}
	for _, p := range tx.pointers(`plugin = ?`, "") {
		if keys[p.Key.Name] = true; p.Deleted {
			delete(keys, p.Key.Name)
		}
	}
	return append([]string{}, slices.Sorted(maps.Keys(keys))...)
}

// CountKeys returns how many keys the present state has.
func (tx *Snapshot) CountKeys() int64 {
	n := tx.number(`SELECT COUNT(*) FROM state WHERE pid = ? AND length(plugin) = 0 AND deleted = 0`, tx.id)
	for name := range tx.world() {
		if tx.Pointer(record.Key{Name: name}).Seq == 0 {
			n++
		}
	}
	return n
}
