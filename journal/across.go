package journal

import (
	"slices"
	"strconv"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/record"
)

// located is something of an agent or of one of its threads.
type located struct {
	name         string
	number, time int64
}

func (tx *Snapshot) across(table, number, where string, before int64, limit int) []located {
	from := `FROM ` + table + ` t JOIN processes p ON p.id = t.pid WHERE t.agent = ?` + where
	return collect(tx.session, func(scan scanner) (l located) { scan(&l.name, &l.number, &l.time); return l },
		`SELECT p.name, t.`+number+`, t.at `+from+` AND t.at BETWEEN ? AND ? ORDER BY t.at DESC`, tx.id, tx.pageStart(`t.at`, from, before, limit), before-1)
}

// RunsAcross returns the newest runs of an agent and its threads that began before a cursor,
// oldest first. Pruned ones are left out.
func (tx *Snapshot) RunsAcross(before int64, limit int) []Run {
	runs := []Run{}
	for len(runs) < limit {
		page := tx.across(`runs`, `run`, ``, before, limit-len(runs))
		if len(page) == 0 {
			break
		}
		for _, l := range page {
			before = l.time
			member, ok := tx.Join(l.name)
			if !ok {
				continue
			}
			if r, _ := member.Run(l.number); r.FirstSeq >= member.P.Horizon {
				run := member.Describe(r)
				run.Cursor = l.time
				runs = append(runs, run)
			}
		}
	}
	slices.Reverse(runs)
	return runs
}

// EffectsAcross returns the newest effects of an agent and its threads from before a cursor
// that keep accepts, oldest first. Given a status, it looks only at those that may have it.
func (tx *Snapshot) EffectsAcross(status string, before int64, limit int, keep func(Effect) bool) []Effect {
	where := tx.withStatus(status)
	effects := []Effect{}
	for len(effects) < limit {
		page := tx.across(`effects`, `seq`, where, before, limit)
		if len(page) == 0 {
			break
		}
		for _, l := range page {
			member, ok := tx.Join(l.name)
			if !ok || len(effects) >= limit && l.time != before {
				continue
			}
			before = l.time
			for _, e := range member.effects(`seq = ?`, l.number) {
				shown := Show(e, member.Dead()[record.Effects])
				shown.Thread, shown.Cursor = member.P.Thread, l.time
				if keep(shown) {
					effects = append(effects, shown)
				}
			}
		}
		before = min(before, page[len(page)-1].time)
	}
	slices.Reverse(effects)
	return effects
}

// withStatus returns the condition on the effects that may have a status.
func (tx *Snapshot) withStatus(status string) string {
	if status == "" {
		return ``
	}
	number := strconv.Itoa(statusNumbers[status])
	// Only a single value lets the index give a page in order.
	if tx.number(`SELECT 1 FROM effects WHERE agent = ? AND status = 0 LIMIT 1`, tx.id) == 0 {
		return ` AND t.status = ` + number
	}
	return ` AND t.status IN (0, ` + number + `)`
}

// Found is an entry that a search across threads found.
type Found struct {
	Entry
	Text, Thread string
	Cursor       int64
}

// SearchAcross is Search in an agent and its threads, from before a cursor. It goes thread by
// thread, from the one that was begun last.
func (tx *Snapshot) SearchAcross(query string, includeUndone bool, before int64, limit int) []Found {
	terms := strings.Join(words(query), " ")
	var found []Found
	for terms != "" && len(found) < limit {
		key := tx.number(`SELECT search.rowid FROM search WHERE `+tx.store.db.dialect().matches+` AND search.rowid < ?
			AND EXISTS (SELECT 1 FROM processes WHERE id = search.rowid >> `+strconv.Itoa(seqBits)+` AND ? IN (id, agent))
			ORDER BY search.rowid DESC LIMIT 1`, text(terms), before, tx.id)
		name, _ := first(column[string](tx.session, `SELECT name FROM processes WHERE id = ?`, key>>seqBits))
		member, ok := tx.Join(name)
		if !ok {
			break
		}
		before = member.searchKey(0)
		for _, e := range slices.Backward(member.SearchUpTo(key-before, query, includeUndone, limit-len(found))) {
			found = append(found, Found{Entry: e, Text: member.Searchable(e), Thread: member.P.Thread, Cursor: member.searchKey(e.Seq)})
		}
	}
	slices.Reverse(found)
	return found
}
