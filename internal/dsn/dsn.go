// Package dsn owns the ways to say where a journal is. Opening a journal takes
// one of its values, which keeps the store out of reach of other modules.
package dsn

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

// DSN is where a journal is. The zero DSN is in memory.
type DSN struct {
	file, url string
}

// Parse reads the value of --journal. A SQLite journal lives in dataDir.
func Parse(journal, dataDir string) (DSN, error) {
	switch {
	case journal == "memory", journal == "" && dataDir == "":
		return DSN{}, nil
	case journal == "sqlite" && dataDir == "":
		return DSN{}, fault.New(fault.MissingField, "a SQLite journal needs a data directory").
			WithHint("Name one, or use the journal \"memory\".")
	case journal == "", journal == "sqlite":
		file, err := filepath.Abs(filepath.Join(dataDir, "journal.db"))
		return DSN{file: file}, err
	case strings.HasPrefix(journal, "postgres://"), strings.HasPrefix(journal, "postgresql://"):
		return DSN{url: journal}, nil
	}
	// The value is not repeated, since a mistyped URL may hold a password.
	return DSN{}, fault.New(fault.InvalidField, "the journal is not one of the known kinds").
		WithHint("Use sqlite, memory or a postgres:// URL.")
}

// File returns the path of a SQLite journal, or "".
func (d DSN) File() string { return d.file }

// Marker returns the path of the file that says that a SQLite journal has been made.
func (d DSN) Marker() string { return filepath.Join(filepath.Dir(d.file), "journal.exists") }

// Marked reports whether a SQLite journal has been made, even if it has since been lost.
func (d DSN) Marked() bool {
	_, err := os.Stat(d.Marker())
	return d.file != "" && err == nil
}

// URL returns the address of a PostgreSQL journal, or "".
func (d DSN) URL() string { return d.url }
