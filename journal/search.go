package journal

import (
	"encoding/json"
	"slices"
	"strings"
	"unicode"

	"github.com/unstitch-dev/unstitch/internal/record"
)

const (
	// maxIndexed is how many distinct words of an entry can be searched for.
	maxIndexed = 10_000
	maxWord    = 64
	// searchPage is the fewest candidates that are fetched at a time.
	searchPage = 100
	// seqBits leaves 23 bits of a search key for the process.
	seqBits      = 40
	maxProcesses = 1<<(63-seqBits) - 1
)

func (tx *Snapshot) searchKey(seq int64) int64 { return tx.id<<seqBits | seq }

// words returns the distinct words of a text, in lower case. In scripts that are
// written without spaces, each character is a word.
func words(content string) []string {
	var found []string
	seen := map[string]bool{}
	var word []rune
	flush := func() {
		if w := string(word[:min(len(word), maxWord)]); w != "" && !seen[w] && len(found) < maxIndexed {
			seen[w], found = true, append(found, w)
		}
		word = word[:0]
	}
	for _, r := range content {
		switch {
		case wordByItself(r):
			flush()
			word = append(word, r)
			flush()
		case inWord(r):
			word = append(word, unicode.ToLower(r))
		default:
			flush()
		}
	}
	flush()
	return found
}

// prose returns the keys and values of a JSON document without their escapes.
func prose(doc json.RawMessage) string {
	var out strings.Builder
	dec := json.NewDecoder(strings.NewReader(string(doc)))
	dec.UseNumber()
	for {
		token, err := dec.Token()
		if err != nil {
			return out.String()
		}
		switch t := token.(type) {
		case string:
			out.WriteString(t + " ")
		case json.Number:
			out.WriteString(t.String() + " ")
		}
	}
}

// searchable returns the text by which an entry is found: a message, or a tool's
// call or result.
func searchable(payload record.Payload) string {
	switch p := payload.(type) {
	case record.Trigger:
		if p.TriggerType == record.TriggerManual || p.TriggerType == "message" {
			return p.Text()
		}
		return prose(p.Payload)
	case record.Reply:
		return p.Response
	case record.ToolCall:
		return p.Tool + " " + prose(p.Args)
	case record.ToolResult:
		return prose(p.Result)
	case record.Inherited:
		if p.Event != nil {
			return searchable(*p.Event)
		}
		return p.Content
	}
	return ""
}

// Searchable returns the text by which an entry is found.
func (tx *Snapshot) Searchable(e Entry) string { return searchable(tx.payload(e)) }

func (tx *Tx) indexWords(seq int64, payload record.Payload) {
	if found := words(searchable(payload)); len(found) > 0 {
		tx.exec(`INSERT INTO search (rowid, words) VALUES (?, `+tx.store.db.dialect().words+`)`, tx.searchKey(seq), text(strings.Join(found, " ")))
	}
}

// Search returns the newest entries that hold every word of a query, oldest first.
// An id or a quoted phrase must be there as it is written. Undone turns are left out unless asked for.
func (tx *Snapshot) Search(query string, includeUndone bool, limit int) []Entry {
	return tx.SearchUpTo(tx.P.Head, query, includeUndone, limit)
}

// SearchUpTo is Search among the entries up to one.
func (tx *Snapshot) SearchUpTo(upTo int64, query string, includeUndone bool, limit int) []Entry {
	// Keys beyond the head may be another process's.
	upTo = min(upTo, tx.P.Head)
	terms := strings.Join(words(query), " ")
	exact := exactParts(query)
	dead := tx.Dead()[record.Conversation]
	var found []Entry
	for terms != "" && len(found) < limit {
		keys := column[int64](tx.session, `SELECT rowid FROM search WHERE `+tx.store.db.dialect().matches+
			` AND rowid BETWEEN ? AND ? ORDER BY rowid DESC LIMIT ?`, text(terms), tx.searchKey(0), tx.searchKey(upTo), max(limit, searchPage))
		if len(keys) == 0 {
			break
		}
		for _, key := range keys {
			if len(found) == limit {
				break
			}
			seq := key - tx.searchKey(0)
			r, undone := dead.Find(seq)
			if undone && !includeUndone {
				upTo = r[0] - 1
			} else if e, ok := tx.Entry(seq); ok && (len(exact) == 0 || holdsAll(tx.Searchable(e), exact)) {
				e.Undone = undone
				found = append(found, e)
			}
			upTo = min(upTo, seq-1)
		}
	}
	slices.Reverse(found)
	return found
}
