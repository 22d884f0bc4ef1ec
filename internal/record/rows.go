package record

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/google/uuid"
)

// Rows is what one statement changed in a database. The rows themselves are kept in that database,
// where they commit with the change.
type Rows struct {
	Database string `json:"database"`
	// ID names the write there.
	ID     uuid.UUID   `json:"id"`
	Tables []TableRows `json:"tables"`
	// Sample holds the first of the rows.
	Sample []RowChange `json:"sample,omitempty"`
	// Turns counts how often they have gone back, or been applied again. It is odd while they are back.
	Turns int `json:"turns,omitempty"`
}

// TableRows counts the rows of one table that a write changed, cascades included.
type TableRows struct {
	Table    string `json:"table"`
	Inserted int64  `json:"inserted,omitempty"`
	Updated  int64  `json:"updated,omitempty"`
	Deleted  int64  `json:"deleted,omitempty"`
	// Shape is a digest of its columns at the time.
	Shape string `json:"shape,omitempty"`
}

// RowChange is one row. Its sides map columns to their values as text, and for an update have only
// those that changed. A side is nil where there was no row.
type RowChange struct {
	Table  string          `json:"table"`
	Key    string          `json:"key" outside:"yes"`
	Before json.RawMessage `json:"before,omitempty" outside:"yes"`
	After  json.RawMessage `json:"after,omitempty" outside:"yes"`
}

// Total counts the table's rows.
func (t TableRows) Total() int64 { return t.Inserted + t.Updated + t.Deleted }

// Total counts the rows of all tables.
func (r Rows) Total() (n int64) {
	for _, t := range r.Tables {
		n += t.Total()
	}
	return n
}

// Counts says how many rows of each table changed, as in: orders 2 deleted, products 120 updated.
func (r Rows) Counts() string {
	var parts []string
	for _, t := range r.Tables {
		for i, n := range []int64{t.Inserted, t.Updated, t.Deleted} {
			if n > 0 {
				parts = append(parts, fmt.Sprintf("%s %d %s", t.Table, n, []string{"inserted", "updated", "deleted"}[i]))
			}
		}
	}
	return strings.Join(parts, ", ")
}

// WriteAfter names the write that a number of turns ends with. Each turn is a write of its own,
// which reverses the one before.
func (r Rows) WriteAfter(turns int) uuid.UUID {
	if turns == 0 {
		return r.ID
	}
	return uuid.NewSHA1(r.ID, fmt.Append(nil, "turn/", turns))
}
