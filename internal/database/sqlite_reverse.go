package database

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"
)

// sqliteRestorer puts rows back with foreign keys off, so that their order does not matter and nothing
// cascades. It then looks for rows that have lost their parents.
type sqliteRestorer struct{ *sqliteConn }

func (f *sqliteFile) transact(ctx context.Context, fn func(restorer) error) error {
	return f.using(ctx, "rw", func(c *sqliteConn) error {
		if ready, err := c.isSetUp(ctx); !ready {
			return cmp.Or(err, errNotSetUp(f.spec.Name))
		}
		if err := c.exec(ctx, "PRAGMA foreign_keys = OFF; BEGIN IMMEDIATE"); err != nil {
			return err
		}
		if err := fn(sqliteRestorer{c}); err != nil {
			return err
		}
		return c.exec(context.WithoutCancel(ctx), "COMMIT")
	})
}

// The temporary table has each captured value in a column of its own, such as n.was2.
func (r sqliteRestorer) value(row string, t Table, column int) string {
	return decodeValue(r.spelling(row, t, column))
}

func (sqliteRestorer) spelling(row string, _ Table, column int) string {
	return fmt.Sprint(row, column)
}

func (sqliteRestorer) live(t Table, column int) string {
	return encodeValue("t." + quoteName(t.Columns[column].Name))
}

func (sqliteRestorer) whole(t Table) string { return encodeRow("t", t) }

func (sqliteRestorer) only(t Table) string { return t.SQL }

func (sqliteRestorer) binary() string { return " COLLATE BINARY" }

func (sqliteRestorer) decode(row *string) []*string { return decodeRow(row) }

func (r sqliteRestorer) captured(ctx context.Context, write uuid.UUID) (tables []Table, known bool, err error) {
	found, err := r.texts(ctx, fmt.Sprintf("SELECT n FROM %s WHERE id = '%s'", writesTable, write))
	if err != nil || len(found) == 0 {
		return nil, false, err
	}
	all, err := r.tables(ctx)
	if err != nil {
		return nil, false, err
	}
	names, err := r.texts(ctx, "SELECT DISTINCT relation FROM "+ofWrite(write))
	for _, name := range names {
		// One that has been dropped is left with no name.
		t, _ := findTable(all, *name[0])
		tables = append(tables, t)
	}
	return tables, true, err
}

func (r sqliteRestorer) gather(ctx context.Context, write uuid.UUID, n net) error {
	changes := ofWrite(write) + " AND relation = " + quoteText(n.table.Name)
	values := n.each(", ", func(i int, c Column) string {
		both := fmt.Sprintf("was ->> %[1]d AS was%[1]d, became ->> %[1]d AS became%[1]d", i)
		if !c.Key {
			return both
		}
		return fmt.Sprintf("%s, %s AS k%d", both, decodeValue(fmt.Sprintf("ifnull(was, became) ->> %d", i)), i)
	})
	return r.exec(ctx, fmt.Sprintf(`CREATE TEMP TABLE %[1]s AS
		WITH images (image, sign) AS (SELECT was, -1 FROM %[2]s AND was IS NOT NULL UNION ALL SELECT became, 1 FROM %[2]s AND became IS NOT NULL),
		sums AS (SELECT image, sum(sign) AS sign FROM images GROUP BY image HAVING sum(sign) <> 0),
		pairs AS MATERIALIZED (SELECT max(image) FILTER (WHERE sign < 0) AS was, max(image) FILTER (WHERE sign > 0) AS became FROM sums GROUP BY %[3]s)
		SELECT was, became, was IS NOT NULL AS had, became IS NOT NULL AS has, %[4]s FROM pairs`,
		n.name, changes, n.keys(", ", "image ->> %[2]d"), values))
}

func (r sqliteRestorer) apply(ctx context.Context, as uuid.UUID, nets []net) (others []string, err error) {
	if _, err := r.openWrite(ctx, as); err != nil {
		return nil, err
	}
	orphans, err := r.orphanQuery(ctx, nets)
	if err != nil {
		return nil, err
	}
	if err := r.exec(ctx, "DROP TABLE IF EXISTS temp.unstitch_orphans; CREATE TEMP TABLE unstitch_orphans AS "+orphans); err != nil {
		return nil, err
	}
	for _, n := range nets {
		if err := r.restore(ctx, n); err != nil {
			return nil, err
		}
	}
	found, err := r.texts(ctx, fmt.Sprintf("%s EXCEPT SELECT * FROM unstitch_orphans LIMIT %d", orphans, named))
	for _, row := range found {
		others = append(others, fmt.Sprintf("%s rowid=%s, which needs a row of %s", *row[0], *cmp.Or(row[1], new("?")), *row[2]))
	}
	return others, err
}

func (r sqliteRestorer) restore(ctx context.Context, n net) error {
	triggers, err := r.texts(ctx, "SELECT name, sql FROM main.sqlite_schema WHERE type = 'trigger' AND tbl_name = "+quoteText(n.table.Name)+" COLLATE NOCASE ORDER BY rowid")
	if err != nil {
		return err
	}
	if err := r.arm(ctx, n.table); err != nil {
		return err
	}
	// SQLite cannot turn a trigger off, so it is dropped and made again.
	statements := []string{n.deletion(), n.update("UPDATE OR ABORT"), n.insertion("INSERT OR ABORT", "")}
	for _, trigger := range triggers {
		statements = slices.Concat([]string{"DROP TRIGGER main." + quoteName(*trigger[0])}, statements, []string{*trigger[1]})
	}
	for _, statement := range slices.DeleteFunc(statements, func(s string) bool { return s == "" }) {
		if err := r.exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// orphanQuery selects the rows that lack a parent, in the tables that are restored and in their children.
func (r sqliteRestorer) orphanQuery(ctx context.Context, nets []net) (string, error) {
	var names []string
	for _, n := range nets {
		names = append(names, quoteText(n.table.Name))
	}
	related, err := r.texts(ctx, fmt.Sprintf(`SELECT DISTINCT t.name FROM main.sqlite_schema t, pragma_foreign_key_list(t.name, 'main') k
		WHERE t.type = 'table' AND (t.name IN (%[1]s) OR k."table" COLLATE NOCASE IN (%[1]s))`, strings.Join(names, ", ")))
	checks := []string{"SELECT '' AS child, '' AS row, '' AS parent WHERE FALSE"}
	for _, table := range related {
		checks = append(checks, fmt.Sprintf(`SELECT "table", rowid, parent FROM pragma_foreign_key_check(%s, 'main')`, quoteText(*table[0])))
	}
	return strings.Join(checks, " UNION ALL "), err
}
