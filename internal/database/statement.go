package database

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/lazy"
	"github.com/unstitch-dev/unstitch/internal/printable"
)

// The bounds on a statement, and on its result.
const (
	maxSQL         = 256 << 10
	maxParams      = 10_000
	maxResultRows  = 500
	maxResultBytes = 256 << 10
	maxCell        = 16 << 10
)

// Statement is one statement with the values of its parameters.
type Statement struct {
	SQL    string            `json:"sql"`
	Params []json.RawMessage `json:"params,omitempty"`
}

// kind is what a statement may do, as far as its first word shows. The database has the last word.
type kind int

const (
	inspects kind = iota
	selects
	changesRows
	changesSchema
)

// kinds leaves out whatever ends a transaction, changes a session, or reaches a file.
var kinds = map[string]kind{
	"explain": inspects, "show": inspects, "values": inspects, "table": inspects,
	"select": selects, "with": selects,
	"insert": changesRows, "update": changesRows, "delete": changesRows, "merge": changesRows, "replace": changesRows, "call": changesRows,
	"create": changesSchema, "alter": changesSchema, "drop": changesSchema, "truncate": changesSchema, "comment": changesSchema, "refresh": changesSchema,
}

// firstWord passes over comments, but for one inside another, which the two databases read differently.
var firstWord = lazy.Regexp(`^(?:[\s(]|--[^\r\n]*\r?\n|/\*(?:[^*/]|\*+[^*/]|/+[^*/])*\*+/)*([a-zA-Z]+)\b`)

func (s Statement) kind() (kind, error) {
	switch {
	case len(s.SQL) > maxSQL || len(s.Params) > maxParams:
		return 0, fault.New(fault.TooLarge, "a statement can have %d KiB and %d parameters", maxSQL>>10, maxParams)
	case strings.ContainsRune(s.SQL, 0):
		return 0, fault.New(fault.InvalidField, "the statement holds a NUL")
	}
	var word string
	if match := firstWord().FindStringSubmatch(s.SQL); match != nil {
		word = strings.ToLower(match[1])
	}
	found, ok := kinds[word]
	if !ok {
		return 0, fault.New(fault.WriteDenied, "a statement cannot start with %.20q", cmp.Or(word, s.SQL)).
			WithHint("Send one SELECT, INSERT, UPDATE or DELETE. Each is a transaction of its own.")
	}
	return found, nil
}

// Result is the rows that a statement gave.
type Result struct {
	Columns []string `json:"columns,omitempty"`
	Rows    [][]any  `json:"rows"`
	// Truncated says that it gave more than these, or that a value was cut.
	Truncated bool `json:"truncated,omitempty"`

	size int
}

// add keeps a row, and reports false once there is no room for it.
func (r *Result) add(row []any) bool {
	for i, value := range row {
		text, ok := value.(string)
		if ok && len(text) > maxCell {
			text = printable.Clip(text, maxCell)
			row[i] = text
			r.Truncated = true
		}
		r.size += max(len(text), len(`"null",`))
	}
	if len(r.Rows) == maxResultRows || r.size > maxResultBytes && len(r.Rows) > 0 {
		r.Truncated = true
		return false
	}
	r.Rows = append(r.Rows, row)
	return true
}

func quoteName(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func quoteText(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
