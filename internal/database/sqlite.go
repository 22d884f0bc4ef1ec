package database

import (
	"context"
	"database/sql"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/lazy"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/sqlitefile"
	"modernc.org/sqlite"
)

// The tables in which a SQLite file keeps what was captured.
const (
	writesTable  = "_unstitch_writes"
	changesTable = "_unstitch_changes"
)

// sqliteFile captures with temporary triggers, which only its own connection has.
type sqliteFile struct {
	spec manifest.Database
	path string
	// mu guards the rest, which belongs to the one connection that writes.
	mu     sync.Mutex
	writer *sqliteConn
	// armed says which file and which schema the writer's triggers were made for.
	armed struct {
		file    os.FileInfo
		version string
		tables  []Table
	}
}

// sqliteConn is one connection.
type sqliteConn struct {
	db *sql.DB
	*sql.Conn
}

func openSQLite(spec manifest.Database, address string) (*sqliteFile, error) {
	if strings.Contains(address, "://") || strings.Contains(address, "password=") || address == "" {
		return nil, fault.New(fault.InvalidManifest, "the url of the database %s is neither PostgreSQL's nor a path", spec.Name).
			WithHint("Write postgres://USER:PASSWORD@HOST/DATABASE, or the path of a SQLite file.")
	}
	return &sqliteFile{spec: spec, path: spec.Path(address)}, nil
}

// connect opens the file in a mode, "ro" or "rw". Neither creates it.
func (f *sqliteFile) connect(ctx context.Context, mode string) (*sqliteConn, error) {
	db, err := sql.Open("sqlite", sqlitefile.Address(f.path, mode, f.spec.Timeout))
	if err != nil {
		return nil, err
	}
	conn, err := db.Conn(ctx)
	if err != nil {
		_ = db.Close() // It has no connection.
		return nil, fault.New(fault.InvalidState, "the file of the database %s cannot be opened", f.spec.Name).
			WithHint("Check its url. A path is relative to the manifest.").Because(ErrUnreachable)
	}
	return &sqliteConn{db: db, Conn: conn}, nil
}

func (c *sqliteConn) close() {
	if c != nil {
		// Closing rolls back what is open, and loses nothing else.
		_ = errors.Join(c.Close(), c.db.Close())
	}
}

func (f *sqliteFile) close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.writer.close()
	f.writer = nil
}

func (c *sqliteConn) exec(ctx context.Context, statement string) error {
	_, err := c.ExecContext(ctx, statement)
	return err
}

func (c *sqliteConn) texts(ctx context.Context, query string) (all [][]*string, err error) {
	rows, err := c.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	columns, _ := rows.Columns() // The rows are open.
	for rows.Next() {
		texts := make([]*string, len(columns))
		into := make([]any, len(columns))
		for i := range texts {
			into[i] = &texts[i]
		}
		if err := rows.Scan(into...); err != nil {
			return nil, err
		}
		all = append(all, texts)
	}
	return all, rows.Err()
}

func explainSQLite(err error) error {
	if refusal, ok := errors.AsType[*sqlite.Error](err); ok {
		return fault.New(fault.InvalidState, "the database refused it: %v", refusal)
	}
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		return fault.New(fault.InvalidState, "it ran past the database's timeout, and was rolled back")
	}
	return err
}

// using gives fn a connection of its own.
func (f *sqliteFile) using(ctx context.Context, mode string, fn func(*sqliteConn) error) error {
	conn, err := f.connect(ctx, mode)
	if err != nil {
		return err
	}
	defer conn.close()
	return explainSQLite(fn(conn))
}

func (f *sqliteFile) tables(ctx context.Context) (tables []Table, err error) {
	err = f.using(ctx, "ro", func(c *sqliteConn) error {
		tables, err = c.tables(ctx)
		return err
	})
	return tables, err
}

// tables leaves out generated columns, which are not stored as values of their own.
func (c *sqliteConn) tables(ctx context.Context) (tables []Table, err error) {
	rows, err := c.texts(ctx, `SELECT t.name, c.name, c.type, c.pk FROM pragma_table_list t, pragma_table_info(t.name, 'main') c
		WHERE t.schema = 'main' AND t.type IN ('table', 'view') AND t.name NOT GLOB 'sqlite_*' AND t.name NOT GLOB '_unstitch_*' ORDER BY t.name, c.cid`)
	for _, row := range rows {
		if len(tables) == 0 || tables[len(tables)-1].Name != *row[0] {
			tables = append(tables, Table{Name: *row[0], SQL: "main." + quoteName(*row[0]), Triggered: true})
		}
		t := &tables[len(tables)-1]
		t.Columns = append(t.Columns, Column{Name: *row[1], Type: *row[2], Key: *row[3] != "0"})
	}
	return tables, err
}

func (f *sqliteFile) isSetUp(ctx context.Context) (ready bool, err error) {
	err = f.using(ctx, "ro", func(c *sqliteConn) error {
		ready, err = c.isSetUp(ctx)
		return err
	})
	return ready, err
}

func (c *sqliteConn) isSetUp(ctx context.Context) (bool, error) {
	found, err := c.texts(ctx, `SELECT name FROM main.sqlite_schema WHERE name = '`+changesTable+`'`)
	return len(found) > 0, err
}

func (f *sqliteFile) setup([]Table) []string {
	return []string{
		"CREATE TABLE IF NOT EXISTS " + writesTable + " (n INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, at INTEGER NOT NULL)",
		"CREATE TABLE IF NOT EXISTS " + changesTable + " (write INTEGER NOT NULL, relation TEXT NOT NULL, was TEXT, became TEXT)",
		"CREATE INDEX IF NOT EXISTS " + changesTable + "_by_write ON " + changesTable + " (write)",
	}
}

func (f *sqliteFile) remove() []string {
	return []string{"DROP TABLE IF EXISTS " + changesTable, "DROP TABLE IF EXISTS " + writesTable}
}

func (f *sqliteFile) script(ctx context.Context, statements []string) error {
	return f.using(ctx, "rw", func(c *sqliteConn) error {
		return c.exec(ctx, "BEGIN IMMEDIATE;"+strings.Join(statements, ";")+";COMMIT")
	})
}

func (f *sqliteFile) prune(ctx context.Context, before time.Time) error {
	old := fmt.Sprintf("FROM %s WHERE at < %d", writesTable, before.Unix())
	return f.script(ctx, []string{"DELETE FROM " + changesTable + " WHERE write IN (SELECT n " + old + ")", "DELETE " + old})
}

func (f *sqliteFile) query(ctx context.Context, s Statement) (result Result, err error) {
	err = f.using(ctx, "ro", func(c *sqliteConn) error {
		result, err = c.run(ctx, s, false)
		return err
	})
	return result, err
}

// quoted matches what SQLite does not read as SQL: texts, names in quotes, and comments.
var quoted = lazy.Regexp("'[^']*'|\"[^\"]*\"|`[^`]*`|\\[[^\\]]*\\]|--[^\\n]*|(?s:/\\*.*?(?:\\*/|$))")

// oddParameter matches a parameter such as $a(…), inside which quotes count for nothing.
var oddParameter = lazy.Regexp(`[$@:#][^\s(),;=<>+*/|'"-]*\(`)

// run runs a statement of the model's. With toEnd it goes on past the rows for which there is no room.
func (c *sqliteConn) run(ctx context.Context, s Statement, toEnd bool) (result Result, err error) {
	// The driver would run each of several statements.
	bare := quoted().ReplaceAllString(s.SQL, " ")
	if strings.Contains(strings.TrimRight(bare, "; \t\r\n"), ";") || oddParameter().MatchString(bare) {
		return result, fault.New(fault.InvalidField, "that is more than one statement").WithHint("Send one at a time.")
	}
	rows, err := c.QueryContext(ctx, s.SQL, sqliteParams(s.Params)...)
	if err != nil {
		return result, fault.New(fault.InvalidState, "the database refused it: %v", err)
	}
	defer func() { _ = rows.Close() }()
	result.Columns, _ = rows.Columns() // The rows are open.
	result.Rows = [][]any{}
	for rows.Next() {
		row := make([]any, len(result.Columns))
		into := make([]any, len(row))
		for i := range row {
			into[i] = &row[i]
		}
		if err := rows.Scan(into...); err != nil {
			return result, err
		}
		for i, value := range row {
			row[i] = sqliteValue(value)
		}
		if !result.add(row) && !toEnd {
			break
		}
	}
	return result, rows.Err()
}

func sqliteValue(value any) any {
	switch value := value.(type) {
	case []byte:
		return `\x` + hex.EncodeToString(value[:min(len(value), maxCell)])
	case float64:
		if math.IsInf(value, 0) {
			return fmt.Sprint(value)
		}
	}
	return value
}

func sqliteParams(params []json.RawMessage) []any {
	values := make([]any, len(params))
	for i, param := range params {
		text := string(param)
		whole, notWhole := strconv.ParseInt(text, 10, 64)
		number, notNumber := strconv.ParseFloat(text, 64)
		switch {
		case text == "null":
		case text == "true" || text == "false":
			values[i] = text == "true"
		case notWhole == nil:
			values[i] = whole
		case notNumber == nil:
			values[i] = number
		default:
			values[i] = record.Plain(param)
		}
	}
	return values
}
