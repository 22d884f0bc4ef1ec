package database

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/record"
)

const (
	// sampled is how many of a write's rows the journal keeps for plans, each value cut at sampledValue.
	sampled      = 20
	sampledValue = 200
	// sampledRow is the size of the largest row that is among them.
	sampledRow = 1 << 20
)

// Write is a statement that may change rows.
type Write struct {
	Statement
	// ID makes it happen once, however often it is tried.
	ID uuid.UUID
	// Unasked is how many rows it may change with no approval, or nil for any number.
	Unasked *int64
	// Irreversible lets it through although it cannot be captured.
	Irreversible bool
}

// Written is a write that has committed.
type Written struct {
	Result
	// Rows is nil if it could not be captured.
	Rows *record.Rows
	// Replayed says that it had committed before, and so its own result is lost.
	Replayed bool
}

// The ways in which a write is rolled back, besides the database's own refusal. Each is in a [fault.Error].
var (
	ErrUncaptured = errors.New("it cannot be captured")
	// ErrNoChange comes with the statement's result.
	ErrNoChange = errors.New("it changed no row")
	// ErrUnreachable means that nothing was sent, and ErrUnknown that the database was lost during the commit.
	ErrUnreachable = errors.New("the database cannot be reached")
	ErrUnknown     = errors.New("the database went away during the commit")
	errTrial       = errors.New("it was only tried")
)

// UnaskedError is another. It has how many rows the write would change.
type UnaskedError struct{ Rows int64 }

func (UnaskedError) Error() string { return "it needs approval" }

// audit is what a transaction has done, before it commits.
type audit struct {
	tables []audited
	sample []image
	// tampered says that it changed the captured rows themselves, or the catalog.
	tampered bool
}

// audited is a table that a transaction has changed.
type audited struct {
	Table
	Inserted, Updated, Deleted int64
	// Touched is the database's own count, and Allowed says that the manifest lists the table.
	Touched int64
	Allowed bool
}

// image is one row's change. A side that is nil has no row, and a nil value is NULL.
type image struct {
	table       Table
	was, became []*string
}

// Write makes a write in one transaction. If the answer to its commit is lost, it asks the database.
func (db *DB) Write(ctx context.Context, w Write) (Written, error) {
	const pause = 250 * time.Millisecond
	if err := w.check(); err != nil {
		return Written{}, err
	}
	db.pruneIfDue(ctx)
	ctx, cancel := context.WithTimeout(ctx, 2*db.spec.Timeout)
	defer cancel()
	for lost := false; ; lost = true {
		written, err := db.attempt(ctx, w, func(a audit) error { return db.judge(w, a) })
		if !errors.Is(err, ErrUnknown) && (!lost || !errors.Is(err, ErrUnreachable)) {
			return written, err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return Written{}, fault.New(fault.InvalidState, "%v, and has not come back", ErrUnknown).Because(ErrUnknown)
		}
	}
}

// Try returns the error that a write would have, and changes nothing.
func (db *DB) Try(ctx context.Context, w Write) error {
	if err := w.check(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*db.spec.Timeout)
	defer cancel()
	_, err := db.attempt(ctx, w, func(a audit) error { return cmp.Or(db.judge(w, a), errTrial) })
	if errors.Is(err, errTrial) {
		return nil
	}
	return err
}

func (w Write) check() error {
	kind, err := w.kind()
	switch {
	case err != nil:
		return err
	case kind == inspects:
		return fault.New(fault.InvalidField, "that statement only reads").WithHint("Send it as a query.")
	case kind == changesSchema && !w.Irreversible:
		return uncaptured("Use INSERT, UPDATE or DELETE.",
			"it changes the schema, or truncates a table")
	}
	return nil
}

func uncaptured(hint, format string, args ...any) error {
	return fault.New(fault.WriteDenied, "nothing was changed, since it could not be taken back: "+format, args...).WithHint("%s", hint).Because(ErrUncaptured)
}

// judge returns why a write must be rolled back, or nil.
func (db *DB) judge(w Write, a audit) error {
	if w.Irreversible {
		return nil
	}
	if err := a.gap(); err != nil {
		return err
	}
	switch total := a.rows().Total(); {
	case total > db.spec.MaxRows:
		return uncaptured("Change them in parts.",
			"it changes %d rows, and the limit is %d", total, db.spec.MaxRows)
	case w.Unasked != nil && total > *w.Unasked:
		return fault.New(fault.Forbidden, "nothing was changed: it changes %d rows, and over %d need approval", total, *w.Unasked).Because(UnaskedError{Rows: total})
	case total == 0:
		return ErrNoChange
	}
	return nil
}

// gap returns what a transaction has changed that may not be, or that was not captured.
func (a audit) gap() error {
	if a.tampered {
		return uncaptured("Use INSERT, UPDATE or DELETE on the listed tables.", "it changes the schema, or the record of changes")
	}
	for _, t := range a.tables {
		switch {
		case !t.Allowed:
			return uncaptured("A cascade or a trigger can reach a table that the statement does not name.",
				"it changes %s, which the manifest does not list under write", t.Name)
		case !t.hasKey():
			return uncaptured("An operator can give it one.", "%s has no primary key", t.Name)
		case t.Touched != t.Inserted+t.Updated+t.Deleted:
			return uncaptured("In place of REPLACE, use ON CONFLICT DO UPDATE. If the table was made anew, run unstitch database setup again.",
				"not all of its changes to %s were captured", t.Name)
		}
	}
	return nil
}

// rows returns what was captured, in short.
func (a audit) rows() *record.Rows {
	rows := &record.Rows{}
	for _, t := range a.tables {
		rows.Tables = append(rows.Tables, record.TableRows{Table: t.Name, Inserted: t.Inserted, Updated: t.Updated, Deleted: t.Deleted, Shape: t.shape()})
	}
	for _, i := range a.sample {
		rows.Sample = append(rows.Sample, record.RowChange{Table: i.table.Name, Key: i.key(), Before: i.side(i.was), After: i.side(i.became)})
	}
	return rows
}

// written returns a write that has committed.
func (a audit) written(spec manifest.Database, w Write, result Result) Written {
	if w.Irreversible {
		return Written{Result: result}
	}
	rows := a.rows()
	rows.Database = spec.Name
	rows.ID = w.ID
	return Written{Result: result, Rows: rows}
}

// key names the row, as in: id=7.
func (i image) key() string {
	row := i.was
	if row == nil {
		row = i.became
	}
	var parts []string
	for n, c := range i.table.Columns[:min(len(row), len(i.table.Columns))] {
		if c.Key && row[n] != nil {
			parts = append(parts, c.Name+"="+printable.Line(*row[n], sampledValue))
		}
	}
	return strings.Join(parts, ", ")
}

// side returns a row's values by column, but for those that are the same on both sides of the change.
func (i image) side(row []*string) json.RawMessage {
	if row == nil {
		return nil
	}
	values := map[string]any{}
	for n, c := range i.table.Columns[:min(len(row), len(i.table.Columns))] {
		switch {
		case n < len(i.was) && n < len(i.became) && reflect.DeepEqual(i.was[n], i.became[n]):
		case row[n] == nil:
			values[c.Name] = nil
		default:
			values[c.Name] = printable.Clip(*row[n], sampledValue)
		}
	}
	encoded, _ := record.Encode(values) // It holds only text.
	return encoded
}

func (db *DB) pruneIfDue(ctx context.Context) {
	const every = 60 * 60
	now := time.Now()
	if last := db.pruned.Load(); now.Unix()-last > every && db.pruned.CompareAndSwap(last, now.Unix()) {
		ctx, cancel := context.WithTimeout(ctx, db.spec.Timeout)
		defer cancel()
		// The write reports a database that is not ready, and old rows can wait.
		_ = db.prune(ctx, now.Add(-db.spec.Keep))
	}
}
