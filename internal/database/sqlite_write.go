package database

import (
	"cmp"
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"modernc.org/sqlite"
)

// A captured row is a JSON list with a text for each value: a letter for its type, and then its
// digits, or its bytes in hex.

func encodeValue(value string) string {
	return fmt.Sprintf(`CASE typeof(%[1]s) WHEN 'null' THEN 'n' WHEN 'integer' THEN 'i' || %[1]s WHEN 'real' THEN 'r' || quote(%[1]s)
		WHEN 'text' THEN 't' || hex(%[1]s) ELSE 'b' || hex(%[1]s) END`, value)
}

func decodeValue(text string) string {
	return fmt.Sprintf(`CASE substr(%[1]s, 1, 1) WHEN 'i' THEN CAST(substr(%[1]s, 2) AS INTEGER) WHEN 'r' THEN CAST(substr(%[1]s, 2) AS REAL)
		WHEN 't' THEN CAST(unhex(substr(%[1]s, 2)) AS TEXT) WHEN 'b' THEN unhex(substr(%[1]s, 2)) END`, text)
}

func encodeRow(row string, t Table) string {
	return "json_array(" + net{table: t}.each(", ", func(_ int, c Column) string { return encodeValue(row + "." + quoteName(c.Name)) }) + ")"
}

func decodeRow(row *string) (values []*string) {
	var texts []string
	if row == nil || json.Unmarshal([]byte(*row), &texts) != nil {
		return nil
	}
	for _, text := range texts {
		kind, rest := text[:min(1, len(text))], text[min(1, len(text)):]
		content, _ := hex.DecodeString(rest) // Only texts and blobs are in hex.
		values = append(values, map[string]*string{"i": &rest, "r": &rest, "t": new(string(content)), "b": new(`\x` + rest)}[kind])
	}
	return values
}

// arm gives a connection the triggers that capture a table. They file each change under the newest
// write, which is the connection's own while it holds the lock. A row with no key is left out.
func (c *sqliteConn) arm(ctx context.Context, t Table) error {
	for event, rows := range map[string][2]string{"INSERT": {"", "NEW"}, "UPDATE": {"OLD", "NEW"}, "DELETE": {"OLD", ""}} {
		sides := [2]string{"NULL", "NULL"}
		var keyed []string
		for i, row := range rows {
			if row != "" {
				sides[i] = encodeRow(row, t)
				keyed = append(keyed, net{table: t}.keys(" AND ", row+".%[1]s IS NOT NULL"))
			}
		}
		err := c.exec(ctx, fmt.Sprintf(`CREATE TEMP TRIGGER IF NOT EXISTS %s AFTER %s ON %s WHEN %s
			BEGIN INSERT INTO %s VALUES ((SELECT max(n) FROM %s), %s, %s, %s); END`,
			quoteName("_unstitch_"+event+"_"+t.Name), event, t.SQL, strings.Join(keyed, " AND "),
			changesTable, writesTable, quoteText(t.Name), sides[0], sides[1]))
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *sqliteConn) openWrite(ctx context.Context, id uuid.UUID) (fresh bool, err error) {
	result, err := c.ExecContext(ctx, "INSERT INTO "+writesTable+" (id, at) VALUES (?, unixepoch()) ON CONFLICT DO NOTHING", id.String())
	if err != nil {
		return false, err
	}
	n, err := result.RowsAffected()
	return n > 0, err
}

func ofWrite(id uuid.UUID) string {
	return fmt.Sprintf("%s WHERE write = (SELECT n FROM %s WHERE id = '%s')", changesTable, writesTable, id)
}

// begin takes the write lock on a connection whose triggers fit the file as it is now.
func (f *sqliteFile) begin(ctx context.Context) error {
	const attempts = 3
	for range attempts {
		info, _ := os.Stat(f.path) // Connecting reports a file that is gone.
		if f.writer == nil || info == nil || !os.SameFile(info, f.armed.file) {
			if err := f.reconnect(ctx); err != nil {
				return err
			}
			f.armed.file = info
		}
		if err := f.writer.exec(ctx, "BEGIN IMMEDIATE"); err != nil {
			return err
		}
		version, err := f.writer.texts(ctx, "PRAGMA main.schema_version")
		if err != nil || *version[0][0] == f.armed.version {
			return err
		}
		f.writer.close()
		f.writer = nil
	}
	return fault.New(fault.InvalidState, "the schema of the database %s keeps changing", f.spec.Name)
}

func (f *sqliteFile) reconnect(ctx context.Context) (err error) {
	f.writer.close()
	if f.writer, err = f.connect(ctx, "rw"); err != nil {
		return err
	}
	version, err := f.writer.texts(ctx, "PRAGMA main.schema_version")
	if err != nil {
		return err
	}
	if ready, err := f.writer.isSetUp(ctx); !ready {
		return cmp.Or(err, errNotSetUp(f.spec.Name))
	}
	f.armed.version = *version[0][0]
	if f.armed.tables, err = f.writer.tables(ctx); err != nil {
		return err
	}
	for _, t := range f.armed.tables {
		if slices.Contains(f.spec.Write, t.Name) && t.hasKey() {
			err = errors.Join(err, f.writer.arm(ctx, t))
		}
	}
	return errors.Join(err, f.writer.exec(ctx, "PRAGMA foreign_keys = ON"))
}

func (f *sqliteFile) attempt(ctx context.Context, w Write, judge func(audit) error) (written Written, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	written, err = f.write(ctx, w, judge)
	// A statement that was let through may have changed the connection too.
	if err != nil || w.Irreversible {
		f.writer.close()
		f.writer = nil
	}
	return written, explainSQLite(err)
}

func (f *sqliteFile) write(ctx context.Context, w Write, judge func(audit) error) (Written, error) {
	if err := f.begin(ctx); err != nil {
		return Written{}, err
	}
	fresh, err := f.writer.openWrite(ctx, w.ID)
	if err != nil {
		return Written{}, err
	}
	var result Result
	var counted tally
	if fresh {
		if result, counted, err = f.writer.runCounted(ctx, w.Statement); err != nil {
			return Written{}, err
		}
	}
	found, err := f.audit(ctx, w.ID, counted)
	if err == nil && fresh {
		err = judge(found)
	}
	if err != nil {
		return Written{Result: result}, err
	}
	written := found.written(f.spec, w, result)
	written.Replayed = !fresh
	// A commit that is interrupted would leave a doubt.
	return written, f.writer.exec(context.WithoutCancel(ctx), "COMMIT")
}

// tally is SQLite's own count of the rows that a statement changed, by table.
type tally map[string]int64

func (c *sqliteConn) runCounted(ctx context.Context, s Statement) (Result, tally, error) {
	counted := tally{}
	hook := func(fn sqlite.PreUpdateHookFn) error {
		return c.Raw(func(conn any) error {
			conn.(sqlite.HookRegisterer).RegisterPreUpdateHook(fn)
			return nil
		})
	}
	err := hook(func(change sqlite.SQLitePreUpdateData) {
		if change.TableName != changesTable || change.Depth() == 0 {
			counted[change.TableName]++
		}
	})
	if err != nil {
		return Result{}, nil, err
	}
	result, err := c.run(ctx, s, true)
	return result, counted, errors.Join(err, hook(nil))
}

func (f *sqliteFile) audit(ctx context.Context, id uuid.UUID, counted tally) (found audit, err error) {
	counts, err := f.writer.texts(ctx, `SELECT relation, sum(was IS NULL), sum(was IS NOT NULL AND became IS NOT NULL), sum(became IS NULL)
		FROM `+ofWrite(id)+` GROUP BY relation`)
	if err != nil {
		return found, err
	}
	number := func(text *string) int64 {
		n, _ := strconv.ParseInt(*text, 10, 64) // It is a sum of ones.
		return n
	}
	byName := map[string]audited{}
	for name := range counted {
		byName[name] = audited{}
	}
	for _, row := range counts {
		byName[*row[0]] = audited{Inserted: number(row[1]), Updated: number(row[2]), Deleted: number(row[3])}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		t := byName[name]
		t.Table, _ = findTable(f.armed.tables, name)
		t.Name = name
		t.Touched = counted[name]
		t.Allowed = slices.Contains(f.spec.Write, name)
		found.tampered = found.tampered || name == changesTable || name == writesTable
		found.tables = append(found.tables, t)
	}
	sample, err := f.writer.texts(ctx, fmt.Sprintf(`SELECT relation, was, became FROM %s
		AND ifnull(length(was), 0) + ifnull(length(became), 0) < %d LIMIT %d`, ofWrite(id), sampledRow, sampled))
	for _, row := range sample {
		t, _ := findTable(f.armed.tables, *row[0])
		found.sample = append(found.sample, image{table: t, was: decodeRow(row[1]), became: decodeRow(row[2])})
	}
	return found, err
}
