// Package database owns an agent's access to PostgreSQL and SQLite: reads that the database keeps
// read-only, writes whose rows are captured in the same transaction, and their exact reverse.
//
// Triggers capture the rows. The database's own count of what a transaction changed is then compared
// with theirs, so a statement that gets round them is rolled back. Start with write.go.
package database

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
)

// engine is one kind of database.
type engine interface {
	// tables returns all that can be queried.
	tables(ctx context.Context) ([]Table, error)
	// setup returns the statements that capture needs, and remove those that take it out.
	setup(write []Table) []string
	remove() []string
	// isSetUp reports whether the place for captured rows is there.
	isSetUp(ctx context.Context) (bool, error)
	// script runs statements in one transaction.
	script(ctx context.Context, statements []string) error
	query(ctx context.Context, s Statement) (Result, error)
	// attempt makes a write, and commits it unless judge fails. If the write has been made before, it
	// returns that one.
	attempt(ctx context.Context, w Write, judge func(audit) error) (Written, error)
	// transact gives fn a transaction in which rows can be put back.
	transact(ctx context.Context, fn func(restorer) error) error
	// prune deletes the rows that were captured before a time.
	prune(ctx context.Context, before time.Time) error
	close()
}

// DB is one of a manifest's databases. It is safe for concurrent use.
type DB struct {
	engine
	spec manifest.Database
	// pruned is when old captured rows were last deleted, in Unix seconds.
	pruned atomic.Int64
}

// Open connects when the database is first used. Address is the manifest's url, with its variables filled in.
func Open(spec manifest.Database, address string) (db *DB, err error) {
	db = &DB{spec: spec}
	if IsPostgres(address) {
		db.engine, err = openPostgres(spec, address)
	} else {
		db.engine, err = openSQLite(spec, address)
	}
	if err != nil {
		return nil, err
	}
	return db, nil
}

// IsPostgres reports whether an address is PostgreSQL's. Any other is the path of a SQLite file.
func IsPostgres(address string) bool {
	return strings.HasPrefix(address, "postgres://") || strings.HasPrefix(address, "postgresql://")
}

// LiesIn reports whether it is a file under a directory.
func (db *DB) LiesIn(dir string) bool {
	file, ok := db.engine.(*sqliteFile)
	if !ok {
		return false
	}
	relative, err := filepath.Rel(dir, file.path)
	return err == nil && filepath.IsLocal(relative)
}

// Close ends its connections.
func (db *DB) Close() { db.close() }

// Query runs one statement that only reads.
func (db *DB) Query(ctx context.Context, s Statement) (Result, error) {
	if kind, err := s.kind(); err != nil || kind > selects {
		return Result{}, cmp.Or[error](err, fault.New(fault.WriteDenied, "a query can only read").WithHint("Start it with SELECT or WITH."))
	}
	ctx, cancel := context.WithTimeout(ctx, db.spec.Timeout)
	defer cancel()
	return db.query(ctx, s)
}

// Pool keeps databases open between calls. Its zero value is ready.
type Pool struct {
	mu   sync.Mutex
	open map[string]*DB
}

// Get returns the open database with some settings.
func (p *Pool) Get(spec manifest.Database, address string) (db *DB, err error) {
	key := fmt.Sprint(address, spec.Name, spec.Dir, spec.Write, spec.MaxRows, spec.Timeout, spec.Keep)
	p.mu.Lock()
	defer p.mu.Unlock()
	if db := p.open[key]; db != nil {
		return db, nil
	}
	if db, err = Open(spec, address); err != nil {
		return nil, err
	}
	if p.open == nil {
		p.open = map[string]*DB{}
	}
	p.open[key] = db
	return db, nil
}

// Close closes them all.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, db := range p.open {
		db.Close()
	}
	clear(p.open)
}
