package journal

import (
	"context"
	"encoding/json"

	"github.com/google/uuid"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
)

// database is what differs between SQLite and PostgreSQL.
type database interface {
	begin(ctx context.Context, write bool) (connection, error)
	dialect() dialect
	// collided reports whether a transaction failed only because of another.
	collided(err error) bool
	// explain gives a failure of the database a cause and a hint.
	explain(err error) error
	close() error
}

// dialect holds the SQL that the two databases do not share.
type dialect struct {
	name string
	// types turns the migrations' types into the database's own.
	types []string
	// lockRow ends a SELECT that locks what it reads, and tryRow one that fails
	// rather than wait. lockSchema keeps other hosts from migrating.
	lockRow, tryRow, lockSchema string
	// lockClaims takes an agent's id, and keeps other transactions from its claims.
	lockClaims string
	// words is the value to index, and matches the condition that finds it.
	words, matches string
	// inNumbers ends a condition that a column is in a JSON array of integers.
	inNumbers string
}

// connection is an open transaction. Queries have ? for their arguments.
type connection interface {
	script(sql string) error
	exec(query string, args []any) (changed int64, err error)
	// query calls each for every row, until it returns an error.
	query(query string, args []any, each func(row) error) error
	commit() error
	// release rolls back, unless the transaction was committed.
	release()
}

type row interface{ Scan(into ...any) error }

// session is one transaction. Its first failure unwinds the code within it, and the
// transaction ends with that failure. So that code reads straight through.
type session struct {
	store  *Store
	conn   connection
	write  bool
	err    error
	joined map[string]*Tx
	// wanted holds the processes that it has tried to lock.
	wanted []string
	events []Event
	freed  freed
	// running is set while there is a [session.try] to unwind to.
	running bool
	// progress is nil unless someone follows the walks over entries.
	progress func(done, total int64)
}

// text is an argument that goes to the database as text. Strings go as bytes.
type text string

func bind(args []any) []any {
	for i, arg := range args {
		switch v := arg.(type) {
		case string:
			args[i] = []byte(v)
		case text:
			args[i] = string(v)
		case json.RawMessage:
			args[i] = []byte(v)
		case uuid.UUID:
			args[i] = v[:]
		case bool:
			args[i] = int64(0)
			if v {
				args[i] = int64(1)
			}
		}
	}
	return args
}

// unwinding is the panic that carries a transaction from its failure to [session.try].
type unwinding struct{ from *session }

// fail ends the transaction, unless err is nil.
func (q *session) fail(err error) {
	if err == nil {
		return
	}
	if q.err == nil {
		q.err = err
	}
	if q.running {
		panic(unwinding{q})
	}
}

// try returns the failure that unwound fn, or else fn's own result. Any other panic goes on.
func (q *session) try(fn func() error) (err error) {
	wasRunning := q.running
	q.running = true
	defer func() {
		q.running = wasRunning
		if q.err == nil {
			return
		}
		err = q.err
		if cause := recover(); cause != nil && cause != any(unwinding{q}) {
			panic(cause)
		}
	}()
	return fn()
}

// exec returns the number of rows that the statement changed.
func (q *session) exec(query string, args ...any) int64 {
	q.fail(q.err)
	changed, err := q.conn.exec(query, bind(args))
	q.fail(err)
	return changed
}

// scanner fills its arguments from the current row.
type scanner func(into ...any)

// each calls read for every row. read must not query.
func (q *session) each(read func(scanner), query string, args ...any) {
	q.fail(q.err)
	q.fail(q.conn.query(query, bind(args), func(r row) error {
		read(func(into ...any) { q.fail(r.Scan(into...)) })
		return q.err
	}))
}

// collect returns what read makes of each row. read must not query.
func collect[T any](q *session, read func(scanner) T, query string, args ...any) []T {
	var out []T
	q.each(func(scan scanner) { out = append(out, read(scan)) }, query, args...)
	return out
}

// column returns the one column of each row.
func column[T any](q *session, query string, args ...any) []T {
	return collect(q, func(scan scanner) (value T) { scan(&value); return value }, query, args...)
}

// docs returns the one column of each row, decoded from JSON.
func docs[T any](q *session, query string, args ...any) []T {
	return collect(q, func(scan scanner) (value T) {
		var doc []byte
		scan(&doc)
		q.decode(doc, &value)
		return value
	}, query, args...)
}

func first[T any](all []T) (value T, ok bool) {
	if len(all) == 0 {
		return value, false
	}
	return all[0], true
}

// number returns the query's one value, or zero if it finds no row.
func (q *session) number(query string, args ...any) int64 {
	n, _ := first(column[int64](q, query, args...))
	return n
}

func (q *session) encode(value any) json.RawMessage {
	doc, err := record.Encode(value)
	q.fail(err)
	return doc
}

func (q *session) decode(doc []byte, into any) {
	if err := json.Unmarshal(doc, into); err != nil {
		q.fail(corrupt("the journal holds a record that cannot be read: %v", err))
	}
}

func corrupt(format string, args ...any) *fault.Error {
	return fault.New(fault.Corrupt, format, args...).
		WithHint("See what is damaged with `unstitch verify`, and restore the journal from a backup.")
}
