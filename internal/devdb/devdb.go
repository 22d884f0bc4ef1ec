// Package devdb owns the dumps of an attached project's development database on PostgreSQL: when one
// is taken, how many are kept, and how one is put back. It runs pg_dump and psql.
package devdb

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/tree"
)

const stateFile = "state.json"

// Store is a directory that only its owner can read, with a database's address and its dumps.
type Store struct {
	Dir string
	// The dumps are kept within MaxBytes, and for MaxAge.
	MaxBytes int64
	MaxAge   time.Duration
}

// covered is a store that is locked, with what it last saw.
type covered struct {
	Store `json:"-"`
	URL   string `json:"url"`
	// Tools is the directory of pg_dump and psql, since a hook may have another PATH.
	Tools string `json:"tools"`
	// Mark moves with every write to the server. Dump is the database as it was then, or "" if
	// that is not known.
	Mark string `json:"mark"`
	Dump string `json:"dump"`
	// InCall says that a command has begun since, and has not been seen to end.
	InCall bool `json:"in_call,omitempty"`
}

// absent is the mark and the dump of a database that has been dropped.
const absent = "absent"

// Covers reports whether the store has been given a database.
func (s Store) Covers() bool {
	_, err := os.Stat(filepath.Join(s.Dir, stateFile))
	return err == nil
}

// Cover takes the first dump of a database, and returns its name. It changes nothing if that fails.
func (s Store) Cover(ctx context.Context, address string) (name string, err error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "postgres" && parsed.Scheme != "postgresql" || len(parsed.Path) < 2 {
		return "", fault.New(fault.InvalidField, "the database's URL cannot be read").
			WithHint("Write postgres://USER:PASSWORD@HOST/DATABASE. A SQLite file in the project is saved without it.")
	}
	dumper, err := exec.LookPath("pg_dump")
	if err != nil {
		return "", fault.New(fault.NotFound, "pg_dump is not on the PATH").WithHint("Install PostgreSQL's client programs, no older than the server.")
	}
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return "", err
	}
	c := &covered{Store: s, URL: address, Tools: filepath.Dir(dumper)}
	if err := c.sync(ctx); err != nil {
		return "", err
	}
	if c.Dump == absent {
		return "", fault.New(fault.NotFound, "the server has no database %q", c.name()).WithHint("Check the URL.")
	}
	return c.name(), c.save()
}

// with gives fn the store, which no other process has meanwhile, and saves what fn has seen.
func (s Store) with(ctx context.Context, fn func(*covered) error) error {
	if !s.Covers() {
		return fault.New(fault.NotFound, "no database is covered here").WithHint("Cover one with: unstitch attach PROGRAM --database URL")
	}
	lock := flock.New(filepath.Join(s.Dir, "lock"))
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	content, err := os.ReadFile(filepath.Join(s.Dir, stateFile))
	c := &covered{Store: s}
	if err != nil || json.Unmarshal(content, c) != nil {
		return fault.New(fault.Corrupt, "%s cannot be read", filepath.Join(s.Dir, stateFile)).WithHint("Attach again, with --database.")
	}
	return errors.Join(fn(c), c.save())
}

func (c *covered) save() error {
	content, err := json.Marshal(c)
	if err != nil {
		return err
	}
	path := filepath.Join(c.Dir, stateFile)
	if err := os.WriteFile(path+".new", content, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// Moment is when the database is looked at.
type Moment int

// The moments.
const (
	Between Moment = iota
	BeforeCommand
	AfterCommand
)

// Look dumps the database if it may have changed, and returns the change since the last look, or nil.
// Between commands it looks only if one was not seen to end.
func (s Store) Look(ctx context.Context, at Moment) (change *tree.Unsaved, err error) {
	err = s.with(ctx, func(c *covered) error {
		if at == Between && !c.InCall {
			return nil
		}
		mark, dump := c.Mark, c.Dump
		failure := c.sync(ctx)
		c.InCall = at == BeforeCommand
		switch {
		case c.Mark == mark || dump != "" && c.Dump == dump:
		case dump == "":
			change = &tree.Unsaved{Path: "the database " + c.name(), Why: "it could not be dumped beforehand"}
		default:
			change = &tree.Unsaved{Path: "the database " + c.name(), Why: "it was dumped beforehand", Dump: dump}
		}
		return failure
	})
	return change, err
}

// sync brings the mark and the dump up to date. A server that is down has not changed.
func (c *covered) sync(ctx context.Context) error {
	mark, err := c.mark(ctx)
	if err != nil || mark == c.Mark && c.Dump != "" {
		return err
	}
	c.Mark = mark
	c.Dump = absent
	if mark != absent {
		c.Dump, err = c.dump(ctx)
	}
	return err
}

func (c *covered) mark(ctx context.Context) (mark string, err error) {
	const noSuchDatabase = "3D000"
	conn, err := c.connect(ctx, "")
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == noSuchDatabase {
		return absent, nil
	}
	if err != nil {
		return "", c.explain("reached", err.Error())
	}
	defer func() { _ = conn.Close(ctx) }()
	return mark, conn.QueryRow(ctx, `SELECT pg_postmaster_start_time() || ' ' || txid_current_snapshot()`).Scan(&mark)
}

// connect opens the database, or another on its server.
func (c *covered) connect(ctx context.Context, other string) (*pgx.Conn, error) {
	config, err := pgx.ParseConfig(c.URL)
	if err != nil {
		return nil, errors.New("its URL cannot be read")
	}
	config.Database = cmp.Or(other, config.Database)
	config.ConnectTimeout = 3 * time.Second
	config.DefaultQueryExecMode = pgx.QueryExecModeSimpleProtocol
	return pgx.ConnectConfig(ctx, config)
}

func (c *covered) name() string {
	parsed, _ := url.Parse(c.URL) // Cover has read it.
	return strings.TrimPrefix(parsed.Path, "/")
}

// command returns a run of one of PostgreSQL's programs. The password stays off its command line.
func (c *covered) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	parsed, _ := url.Parse(c.URL) // Cover has read it.
	query := parsed.Query()
	password, _ := parsed.User.Password()
	password = cmp.Or(query.Get("password"), password)
	query.Del("password")
	parsed.RawQuery = strings.ReplaceAll(query.Encode(), "+", "%20")
	if parsed.User != nil {
		parsed.User = url.User(parsed.User.Username())
	}
	cmd := exec.CommandContext(ctx, filepath.Join(c.Tools, program), append(args, "--no-password", "--dbname", parsed.String())...)
	if password != "" {
		cmd.Env = append(cmd.Environ(), "PGPASSWORD="+password)
	}
	return cmd
}

func (c *covered) explain(verb, cause string) error {
	return fault.New(fault.Unavailable, "the database %s could not be %s: %s", c.name(), verb, printable.Line(cause, 400))
}
