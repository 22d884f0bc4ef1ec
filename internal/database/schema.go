package database

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/tree"
)

// maxDescribed is how many bytes of tables and columns the model is told.
const maxDescribed = 16 << 10

// Table is a table or a view.
type Table struct {
	// Name is as a person writes it, and SQL as a statement must.
	Name    string   `json:"name"`
	SQL     string   `json:"sql"`
	Columns []Column `json:"columns"`
	// Triggered says that its changes are captured, where that takes a standing trigger.
	Triggered bool `json:"triggered"`
}

// Column is one of a table's.
type Column struct {
	Name string `json:"name"`
	Type string `json:"type"`
	Key  bool   `json:"key"`
	// Computed is for one that cannot be given a value, and Fixed for one that cannot be updated.
	Computed bool `json:"computed"`
	Fixed    bool `json:"fixed"`
}

func (t Table) hasKey() bool {
	return slices.ContainsFunc(t.Columns, func(c Column) bool { return c.Key })
}

// shape changes when a captured row would no longer be read as it was written.
func (t Table) shape() string { return tree.Hash(fmt.Append(nil, t.Columns))[:16] }

func findTable(tables []Table, name string) (Table, bool) {
	i := slices.IndexFunc(tables, func(t Table) bool { return t.Name == name || t.SQL == name })
	if i < 0 {
		return Table{}, false
	}
	return tables[i], true
}

// writable returns the tables that the manifest lists under write.
func (db *DB) writable(all []Table) (tables []Table, err error) {
	var names []string
	for _, t := range all {
		names = append(names, t.Name)
	}
	for _, name := range db.spec.Write {
		t, ok := findTable(all, name)
		if !ok {
			t, ok = findTable(all, strings.TrimPrefix(name, "public."))
		}
		if !ok {
			return nil, fault.New(fault.InvalidManifest, "the database %s has no table %q", db.spec.Name, name).
				WithHint("It has: %s.", printable.Line(cmp.Or(strings.Join(names, ", "), "none"), 300))
		}
		tables = append(tables, t)
	}
	return tables, nil
}

// Setup returns the statements that capture needs.
func (db *DB) Setup(ctx context.Context) ([]string, error) {
	if len(db.spec.Write) == 0 {
		return nil, fault.New(fault.InvalidState, "the database %s is only read, so it needs no setup", db.spec.Name).WithHint("List tables under its write first.")
	}
	all, err := db.tables(ctx)
	if err != nil {
		return nil, err
	}
	write, err := db.writable(all)
	return db.setup(slices.DeleteFunc(write, func(t Table) bool { return !t.hasKey() })), err
}

// Remove returns the statements that take capture out, with all the rows that it has kept.
func (db *DB) Remove() []string { return db.remove() }

// Run runs the statements of [DB.Setup] or [DB.Remove], all or none.
func (db *DB) Run(ctx context.Context, statements []string) error { return db.script(ctx, statements) }

// Pin checks that the database is ready, and returns what the model is told of it.
func (db *DB) Pin(ctx context.Context) (pinned manifest.PinnedDatabase, err error) {
	ctx, cancel := context.WithTimeout(ctx, db.spec.Timeout)
	defer cancel()
	all, err := db.tables(ctx)
	if err != nil {
		return pinned, err
	}
	write, err := db.writable(all)
	if err != nil {
		return pinned, err
	}
	ready, err := db.isSetUp(ctx)
	if err != nil {
		return pinned, err
	}
	if len(write) > 0 && (!ready || slices.ContainsFunc(write, func(t Table) bool { return t.hasKey() && !t.Triggered })) {
		return pinned, errNotSetUp(db.spec.Name)
	}
	_, pinned.Postgres = db.engine.(*postgres)
	pinned.Tables = describe(slices.Concat(write, all))
	return pinned, nil
}

func errNotSetUp(name string) error {
	return fault.New(fault.InvalidState, "the database %s is not set up to capture its changes", name).
		WithHint("Run: unstitch database setup FILE %s", name)
}

func describe(tables []Table) string {
	var lines []string
	size := 0
	for _, t := range tables {
		var columns []string
		for _, c := range t.Columns {
			columns = append(columns, strings.TrimSpace(c.Name+" "+c.Type+map[bool]string{true: " KEY"}[c.Key]))
		}
		line := t.Name + "(" + strings.Join(columns, ", ") + ")"
		if slices.Contains(lines, line) {
			continue
		}
		if size += len(line); size > maxDescribed {
			lines = append(lines, "There are more, which the database's own catalog lists.")
			break
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}
