package database

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/printable"
)

// postgresRestorer puts all of a write's rows back in one statement, since foreign keys are checked
// only at its end.
type postgresRestorer struct {
	*postgres
	tx pgx.Tx
}

func (p *postgres) transact(ctx context.Context, fn func(restorer) error) error {
	return p.explain(pgx.BeginFunc(ctx, p.pool, func(tx pgx.Tx) error {
		// Values are read as they were written. Compiling these long expressions costs more than it saves.
		_, err := tx.Exec(ctx, fmt.Sprintf(`SET LOCAL lock_timeout = %d; SET LOCAL jit = off;
			SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = postgres; SET LOCAL extra_float_digits = 3`, p.spec.Timeout.Milliseconds()))
		if err != nil {
			return err
		}
		return fn(postgresRestorer{postgres: p, tx: tx})
	}))
}

func (postgresRestorer) value(row string, t Table, column int) string {
	return "(" + row + ")." + quoteName(t.Columns[column].Name)
}

func (r postgresRestorer) spelling(row string, t Table, column int) string {
	return "ROW(" + r.value(row, t, column) + ")::text"
}

func (postgresRestorer) live(t Table, column int) string {
	return "ROW(t." + quoteName(t.Columns[column].Name) + ")::text"
}

func (postgresRestorer) whole(Table) string { return "ROW(t.*)::text" }

func (postgresRestorer) only(t Table) string { return "ONLY " + t.SQL }

func (postgresRestorer) binary() string { return "" }

func (postgresRestorer) decode(row *string) []*string { return decodeRecord(row) }

func (r postgresRestorer) exec(ctx context.Context, statement string) error {
	_, err := r.tx.Exec(ctx, statement)
	return err
}

func (r postgresRestorer) texts(ctx context.Context, query string) (rows [][]*string, err error) {
	found := r.tx.Conn().PgConn().ExecParams(ctx, query, nil, nil, nil, nil).Read()
	for _, row := range found.Rows {
		texts := make([]*string, len(row))
		for i, value := range row {
			if value != nil {
				texts[i] = new(string(value))
			}
		}
		rows = append(rows, texts)
	}
	return rows, found.Err
}

func (r postgresRestorer) captured(ctx context.Context, write uuid.UUID) (tables []Table, known bool, err error) {
	var server serverAudit
	var relationCount int
	err = r.tx.QueryRow(ctx, `SELECT unstitch.audit($1), (SELECT count(DISTINCT relation) FROM unstitch.changes WHERE write = $1)
		FROM unstitch.writes WHERE id = $1`, write.String()).Scan(&server, &relationCount)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, false, nil
	}
	if err != nil {
		return nil, false, r.explainWrite(err)
	}
	// One that has been dropped is left with no name.
	tables = make([]Table, relationCount)
	for i, t := range server.Tables {
		tables[i] = t.Table
	}
	return tables, true, nil
}

func (r postgresRestorer) gather(ctx context.Context, write uuid.UUID, n net) error {
	err := r.exec(ctx, fmt.Sprintf(`CREATE TEMP TABLE %[1]s ON COMMIT DROP AS
		WITH c AS (SELECT was, became FROM unstitch.changes WHERE write = '%[2]s' AND relation = %[3]s::regclass),
		b AS MATERIALIZED (SELECT x::%[4]s AS r FROM (SELECT was FROM c WHERE was IS NOT NULL EXCEPT ALL SELECT became FROM c) s(x)),
		a AS MATERIALIZED (SELECT x::%[4]s AS r FROM (SELECT became FROM c WHERE became IS NOT NULL EXCEPT ALL SELECT was FROM c) s(x))
		SELECT b.r AS was, a.r AS became, %[5]s AS had, %[6]s AS has, %[7]s FROM b FULL JOIN a ON %[8]s;
		ANALYZE %[1]s (had, has, %[9]s);
		SELECT count(*) FROM (SELECT FROM ONLY %[4]s t JOIN %[1]s n ON %[10]s FOR UPDATE OF t) locked`,
		n.name, write, quoteText(n.table.SQL), n.table.SQL,
		n.keys(" AND ", "(b.r).%[1]s IS NOT NULL"), n.keys(" AND ", "(a.r).%[1]s IS NOT NULL"),
		n.keys(", ", "COALESCE((b.r).%[1]s, (a.r).%[1]s) AS k%[2]d"), n.keys(" AND ", "(b.r).%[1]s = (a.r).%[1]s"),
		n.keys(", ", "k%[2]d"), n.matches()))
	if err != nil {
		return err
	}
	// A row that is hidden would pass for one that someone has deleted already.
	hidden, err := r.texts(ctx, fmt.Sprintf("SELECT 'x' FROM %s WHERE row_security_active(%s) AND n.has AND NOT %s LIMIT 1",
		n.joined(), quoteText(n.table.SQL), n.exists()))
	if len(hidden) > 0 {
		return fault.New(fault.InvalidState, "no row went back, since row-level security may hide some of those in %s", n.table.Name).
			WithHint("Give the url a role that can see them, or put them right by hand.")
	}
	return err
}

func (r postgresRestorer) apply(ctx context.Context, as uuid.UUID, nets []net) (others []string, err error) {
	off, on, err := r.triggerSwitches(ctx, nets)
	if err != nil {
		return nil, err
	}
	var baseline, after []byte
	var applied int64
	id := as.String()
	batch := &pgx.Batch{}
	for _, statement := range off {
		batch.Queue(statement)
	}
	batch.Queue(openWrite, id)
	batch.Queue(nameWrite, id).QueryRow(func(row pgx.Row) error { return row.Scan(&baseline, nil) })
	batch.Queue(oneStatement(nets)).QueryRow(func(row pgx.Row) error { return row.Scan(&applied) })
	batch.Queue(runDeferred)
	batch.Queue(auditWrite, id).QueryRow(func(row pgx.Row) error { return row.Scan(&after) })
	for _, statement := range on {
		batch.Queue(statement)
	}
	if err := r.tx.SendBatch(ctx, batch).Close(); err != nil {
		return nil, err
	}
	found, err := r.readAudit(ctx, r.tx.Conn().PgConn(), baseline, after)
	if err != nil {
		return nil, err
	}
	return r.beyond(ctx, as, nets, found, applied)
}

// triggerSwitches returns the statements that turn the tables' own triggers off, and on again.
func (r postgresRestorer) triggerSwitches(ctx context.Context, nets []net) (off, on []string, err error) {
	for _, n := range nets {
		triggers, err := r.texts(ctx, fmt.Sprintf(`SELECT tgname, CASE tgenabled WHEN 'A' THEN 'ALWAYS' ELSE '' END FROM pg_catalog.pg_trigger
			WHERE tgrelid = %s::regclass AND NOT tgisinternal AND tgname <> 'unstitch' AND tgenabled IN ('O', 'A')`, quoteText(n.table.SQL)))
		if err != nil {
			return nil, nil, err
		}
		for _, trigger := range triggers {
			off = append(off, fmt.Sprintf("ALTER TABLE %s DISABLE TRIGGER %s", n.table.SQL, quoteName(*trigger[0])))
			on = append(on, fmt.Sprintf("ALTER TABLE %s ENABLE %s TRIGGER %s", n.table.SQL, *trigger[1], quoteName(*trigger[0])))
		}
	}
	return off, on, nil
}

// oneStatement joins the statements of all tables, and counts their rows. Each waits for the count of
// the one before, so that a unique value is free before it is taken again.
func oneStatement(nets []net) string {
	var parts []string
	counts := []string{"0"}
	for _, n := range nets {
		for _, statement := range []string{n.deletion(), n.update("UPDATE"), n.insertion("INSERT", "OVERRIDING SYSTEM VALUE")} {
			if statement != "" {
				name := fmt.Sprint("unstitch_step_", len(parts))
				parts = append(parts, fmt.Sprintf("%s AS (%s AND %s >= 0 RETURNING 1)", name, statement, counts[len(counts)-1]))
				counts = append(counts, "(SELECT count(*) FROM "+name+")")
			}
		}
	}
	if len(parts) == 0 {
		return "SELECT 0"
	}
	return "WITH " + strings.Join(parts, ",\n") + "\nSELECT " + strings.Join(counts, " + ")
}

// beyond names the rows that a cascade has reached, if the statement changed more than its own.
func (r postgresRestorer) beyond(ctx context.Context, as uuid.UUID, nets []net, found audit, applied int64) (others []string, err error) {
	var touched int64
	for _, t := range found.tables {
		touched += t.Touched
	}
	if touched == applied {
		if slices.ContainsFunc(found.tables, func(t audited) bool { return t.Touched != t.Inserted+t.Updated+t.Deleted }) {
			return nil, errNotSetUp(r.spec.Name)
		}
		return nil, nil
	}
	for _, t := range found.tables {
		own := "FALSE"
		if i := slices.IndexFunc(nets, func(n net) bool { return n.table.SQL == t.SQL }); i >= 0 {
			own = fmt.Sprintf("EXISTS (SELECT FROM %s n WHERE %s)", nets[i].name, nets[i].matches())
		} else if !t.Triggered {
			others = append(others, fmt.Sprintf("%s of %s", printable.Count(int(t.Touched), "row"), t.Name))
			continue
		}
		rows, err := r.texts(ctx, fmt.Sprintf(`SELECT c.was FROM (SELECT was FROM unstitch.changes
			WHERE write = '%s' AND relation = %s::regclass AND was IS NOT NULL OFFSET 0) c, LATERAL (SELECT (c.was::%s).*) t WHERE NOT %s LIMIT %d`,
			as, quoteText(t.SQL), t.SQL, own, named))
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			others = append(others, t.Name+" "+image{table: t.Table, was: decodeRecord(row[0])}.key())
		}
	}
	if len(others) == 0 {
		others = []string{"rows of its own that a cascade would change twice"}
	}
	return others, nil
}
