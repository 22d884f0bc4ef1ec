package database

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
)

// named is how many rows a refusal names.
const named = 5

// restorer is a transaction in which rows are put back, by statements that [net] writes.
type restorer interface {
	dialect
	exec(ctx context.Context, statement string) error
	// texts returns the rows of a query, whose values are text or NULL.
	texts(ctx context.Context, query string) ([][]*string, error)
	// captured returns the tables that a write has changed, as they are now. It reports false if the
	// database has no such write.
	captured(ctx context.Context, write uuid.UUID) (tables []Table, known bool, err error)
	// gather makes a temporary table of a write's net changes to a table.
	gather(ctx context.Context, write uuid.UUID, n net) error
	// apply puts the rows back, as a write with an id, and with the tables' own triggers off: what those
	// did was captured too. It returns the rows that this would change or orphan besides.
	apply(ctx context.Context, as uuid.UUID, nets []net) (others []string, err error)
	// decode reads a row as it was captured.
	decode(row *string) []*string
}

// Conflict refuses a reverse, and names the rows that stand in its way.
type Conflict struct {
	// Changed holds the rows that have changed since. Others holds those that the reverse would
	// delete, change or orphan, although the write did not touch them.
	Changed []record.Field
	Others  []string
}

func (c *Conflict) Error() string {
	if len(c.Others) > 0 {
		return "no row went back, since that would reach into later rows: " + strings.Join(c.Others, "; ")
	}
	var rows []string
	for _, f := range c.Changed {
		rows = append(rows, f.Path)
	}
	return "no row went back, since some have changed since: " + strings.Join(rows, "; ")
}

// Turn reverses the latest write of each of some rows, in their order and in one transaction. That
// puts them back, or applies them again. It changes only the columns that the write did, and skips
// what it has done before. With overwrite it goes over later changes, and returns the first of those.
func (db *DB) Turn(ctx context.Context, writes []record.Rows, overwrite bool) (overwrote []record.Field, err error) {
	err = db.transact(ctx, func(r restorer) error {
		for i, rows := range writes {
			changed, err := turn(ctx, r, rows, i, overwrite)
			if err != nil {
				return err
			}
			overwrote = append(overwrote, changed...)
		}
		return nil
	})
	return overwrote, err
}

func turn(ctx context.Context, r restorer, rows record.Rows, step int, overwrite bool) (changed []record.Field, err error) {
	as := rows.WriteAfter(rows.Turns + 1)
	if _, done, err := r.captured(ctx, as); done || err != nil {
		return nil, err
	}
	nets, err := gatherAll(ctx, r, rows, step)
	if err != nil {
		return nil, err
	}
	for _, n := range nets {
		found, err := r.texts(ctx, n.conflicts())
		if err != nil {
			return nil, err
		}
		for _, row := range found {
			changed = append(changed, n.field(r.decode(row[0]), r.decode(row[1]), r.decode(row[2])))
		}
	}
	if len(changed) > 0 && !overwrite {
		return nil, &Conflict{Changed: changed}
	}
	others, err := r.apply(ctx, as, nets)
	if err != nil {
		return nil, err
	}
	if len(others) > 0 {
		return nil, &Conflict{Others: others}
	}
	for _, n := range nets {
		if left, err := r.texts(ctx, n.notBack()); err != nil || len(left) > 0 {
			return nil, cmp.Or[error](err, fault.New(fault.InvalidState, "no row went back, since %s did not take the old values", n.table.Name))
		}
	}
	return changed, nil
}

func gatherAll(ctx context.Context, r restorer, rows record.Rows, step int) (nets []net, err error) {
	write := rows.WriteAfter(rows.Turns)
	tables, known, err := r.captured(ctx, write)
	if err != nil {
		return nil, err
	}
	if !known {
		return nil, fault.New(fault.EntryPruned, "the database %s no longer has the rows of that write", rows.Database).
			WithHint("They are kept for the manifest's keep, and go if capture is removed or the database is restored.")
	}
	for i, t := range tables {
		if !slices.ContainsFunc(rows.Tables, func(then record.TableRows) bool { return then.Table == t.Name && then.Shape == t.shape() }) {
			return nil, fault.New(fault.InvalidState, "no row went back, since a table has been dropped, renamed or altered: %s", rows.Counts()).
				WithHint("Give it its old name and columns again, or put the rows right by hand.")
		}
		n := net{dialect: r, table: t, name: fmt.Sprintf("unstitch_net_%d_%d", step, i)}
		if err := r.gather(ctx, write, n); err != nil {
			return nil, err
		}
		nets = append(nets, n)
	}
	return nets, nil
}

// field describes a row that someone has changed since.
func (n net) field(was, became, now []*string) record.Field {
	ours := image{table: n.table, was: was, became: became}
	return record.Field{Path: n.table.Name + " " + ours.key(), Before: ours.side(was), After: ours.side(became), Found: ours.side(now)}
}
