package database

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
)

//go:embed postgres.sql
var postgresSetup string

// postgres captures with standing triggers, which act only in a transaction that has set unstitch.write.
type postgres struct {
	pool *pgxpool.Pool
	spec manifest.Database
}

func openPostgres(spec manifest.Database, address string) (*postgres, error) {
	config, err := pgxpool.ParseConfig(address)
	if err != nil {
		// Its own message would quote the address.
		return nil, fault.New(fault.InvalidManifest, "the url of the database %s cannot be read", spec.Name).
			WithHint("Write it as postgres://USER:PASSWORD@HOST/DATABASE, with special characters percent-encoded.")
	}
	config.MaxConnIdleTime = time.Minute
	config.ConnConfig.RuntimeParams["application_name"] = "unstitch"
	// Nothing outlasts a transaction, so a pooler in between does no harm.
	config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeExec
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	return &postgres{pool: pool, spec: spec}, err
}

func (p *postgres) close() { p.pool.Close() }

// explain tells the database's own refusal from a failure to reach it, whose message names the address.
func (p *postgres) explain(err error) error {
	const badLogin = "28"
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	_, conflict := errors.AsType[*Conflict](err)
	switch {
	case err == nil || conflict || fault.As(err) != nil:
		return err
	case refused && refusal.SeverityUnlocalized == "ERROR":
		return fault.New(fault.InvalidState, "the database refused it: %s", strings.TrimSpace(refusal.Message+". "+refusal.Detail)).
			WithHint("%s", refusal.Hint).Because(err)
	case refused && strings.HasPrefix(refusal.Code, badLogin):
		return fault.New(fault.InvalidState, "the database %s refuses the user or the password", p.spec.Name).WithHint("Check its url.").Because(ErrUnreachable)
	case refused:
		return fault.New(fault.InvalidState, "the database %s cannot be reached: it answered %s", p.spec.Name, refusal.Code).
			WithHint("Check its url, and the server's log.").Because(ErrUnreachable)
	}
	return fault.New(fault.InvalidState, "the database %s cannot be reached, or did not answer in time", p.spec.Name).
		WithHint("Check its url, and that the server is up.").Because(ErrUnreachable)
}

// tableJSON describes the relation c of pg_class as a [Table].
const tableJSON = `pg_catalog.jsonb_build_object(
	'name', CASE WHEN s.nspname = 'public' THEN c.relname ELSE s.nspname || '.' || c.relname END,
	'sql', pg_catalog.format('%I.%I', s.nspname, c.relname),
	'triggered', EXISTS (SELECT FROM pg_catalog.pg_trigger WHERE tgrelid = c.oid AND tgname = 'unstitch' AND tgenabled <> 'D'),
	'columns', (SELECT pg_catalog.jsonb_agg(pg_catalog.jsonb_build_object(
		'name', attname, 'type', pg_catalog.format_type(atttypid, atttypmod), 'computed', attgenerated <> '', 'fixed', attidentity = 'a',
		'key', EXISTS (SELECT FROM pg_catalog.pg_constraint WHERE conrelid = c.oid AND contype = 'p' AND attnum = ANY (conkey))) ORDER BY attnum)
		FROM pg_catalog.pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped))`

const relations = `pg_catalog.pg_class c JOIN pg_catalog.pg_namespace s ON s.oid = c.relnamespace`

func (p *postgres) tables(ctx context.Context) ([]Table, error) {
	rows, _ := p.pool.Query(ctx, `SELECT `+tableJSON+` FROM `+relations+` WHERE relkind IN ('r', 'p', 'v', 'm') AND NOT relispartition
		AND nspname NOT IN ('unstitch', 'information_schema') AND nspname NOT LIKE 'pg\_%' AND has_table_privilege(c.oid, 'SELECT') ORDER BY nspname, relname`)
	tables, err := pgx.CollectRows(rows, pgx.RowTo[Table])
	return tables, p.explain(err)
}

func (p *postgres) isSetUp(ctx context.Context) (ready bool, err error) {
	err = p.pool.QueryRow(ctx, `SELECT to_regclass('unstitch.changes') IS NOT NULL`).Scan(&ready)
	return ready, p.explain(err)
}

func (p *postgres) setup(write []Table) []string {
	statements := strings.Split(strings.TrimSuffix(postgresSetup, ";\n"), ";\n\n")
	statements = append(statements, auditFunction)
	for _, t := range write {
		statements = append(statements, "CREATE OR REPLACE TRIGGER unstitch AFTER INSERT OR UPDATE OR DELETE ON "+t.SQL+
			"\nFOR EACH ROW WHEN (current_setting('unstitch.write', true) <> '') EXECUTE FUNCTION unstitch.capture()")
	}
	return statements
}

func (p *postgres) remove() []string { return []string{"DROP SCHEMA IF EXISTS unstitch CASCADE"} }

func (p *postgres) script(ctx context.Context, statements []string) error {
	return p.explain(pgx.BeginFunc(ctx, p.pool, func(tx pgx.Tx) error {
		// Making a trigger locks its table, and others must not queue behind that for long.
		_, err := tx.Exec(ctx, "SET LOCAL lock_timeout = '10s';\n"+strings.Join(statements, ";\n"))
		return err
	}))
}

func (p *postgres) prune(ctx context.Context, before time.Time) error {
	_, err := p.pool.Exec(ctx, `WITH old AS (DELETE FROM unstitch.writes WHERE at < $1 RETURNING id)
		DELETE FROM unstitch.changes WHERE write IN (SELECT id FROM old)`, before)
	return err
}

// limit has the server end a statement, which a client that has gone away could not.
func (p *postgres) limit() string {
	return fmt.Sprintf("SET LOCAL statement_timeout = %d", p.spec.Timeout.Milliseconds())
}

func (p *postgres) query(ctx context.Context, s Statement) (result Result, err error) {
	conn, err := p.pool.Acquire(ctx)
	if err != nil {
		return result, p.explain(err)
	}
	// The pool closes a connection that is still in a transaction, which also stops a result that was cut.
	defer conn.Release()
	link := conn.Conn().PgConn()
	if err := link.Exec(ctx, "BEGIN READ ONLY; "+p.limit()).Close(); err != nil {
		return result, p.explain(err)
	}
	reader := link.ExecParams(ctx, s.SQL, textParams(s.Params), nil, nil, nil)
	if result, cut := readResult(reader); cut {
		// It may have no end, and closing the reader would wait for that.
		_ = link.Conn().Close()
		_, _ = reader.Close()
		return result, nil
	} else if _, err = reader.Close(); err == nil {
		return result, p.explain(link.Exec(ctx, "ROLLBACK; "+resetSession).Close())
	}
	return result, p.explain(err)
}

// resetSession takes back what a statement may have left on its connection.
const resetSession = "RESET ALL; SELECT pg_catalog.pg_advisory_unlock_all()"

// textParams leaves it to the server to read each value as the type that its place calls for.
func textParams(params []json.RawMessage) [][]byte {
	texts := make([][]byte, len(params))
	for i, param := range params {
		if string(param) != "null" {
			texts[i] = append([]byte{}, record.Plain(param)...)
		}
	}
	return texts
}

// readResult stops at the first row for which there is no room, and reports that.
func readResult(reader *pgconn.ResultReader) (result Result, cut bool) {
	result.Rows = [][]any{}
	fields := reader.FieldDescriptions()
	for _, field := range fields {
		result.Columns = append(result.Columns, field.Name)
	}
	for reader.NextRow() {
		row := make([]any, len(fields))
		for i, text := range reader.Values() {
			row[i] = jsonValue(fields[i].DataTypeOID, text)
		}
		if !result.add(row) {
			return result, true
		}
	}
	return result, false
}

func jsonValue(kind uint32, text []byte) any {
	numbers := []uint32{pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.Float4OID, pgtype.Float8OID, pgtype.NumericOID}
	switch {
	case text == nil:
		return nil
	case kind == pgtype.BoolOID:
		return string(text) == "t"
	case slices.Contains(numbers, kind) && len(text) < 100 && json.Valid(text):
		return json.Number(text)
	}
	return string(text)
}

// decodeRecord reads a row in PostgreSQL's own text form.
func decodeRecord(row *string) (values []*string) {
	if row == nil {
		return nil
	}
	for scanner := pgtype.NewCompositeTextScanner(nil, []byte(*row)); scanner.Next(); {
		var value *string
		if text := scanner.Bytes(); text != nil {
			value = new(string(text))
		}
		values = append(values, value)
	}
	return values
}
