package embedded

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"go.temporal.io/server/common/config"
	sqliteplugin "go.temporal.io/server/common/persistence/sql/sqlplugin/sqlite"
	sqliteschema "go.temporal.io/server/schema/sqlite"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

const (
	fileName = "temporal.db"
	// retention is how long a closed workflow stays in the web UI.
	retention = 90 * 24 * time.Hour
)

// store is the server's database. In memory it has no path and no lock.
type store struct {
	config *config.SQL
	path   string
	lock   *flock.Flock
}

func openStore(ctx context.Context, dir, namespace string) (*store, error) {
	// One connection: more give SQLITE_BUSY, which the server does not retry well.
	s := &store{config: &config.SQL{PluginName: sqliteplugin.PluginName, MaxConns: 1, MaxIdleConns: 1}}
	if dir == "" {
		s.config.DatabaseName = rand.Text()
		s.config.ConnectAttributes = map[string]string{"mode": "memory", "cache": "shared"}
	} else if err := s.openFile(ctx, dir); err != nil {
		return nil, err
	}
	if err := s.addNamespace(namespace); err != nil {
		return nil, errors.Join(unusable(s.path, err), s.close())
	}
	return s, nil
}

func (s *store) openFile(ctx context.Context, dir string) error {
	dir, err := filepath.Abs(dir)
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return fault.New(fault.Unavailable, "cannot make the data directory: %v", err).WithHint("Choose another with --data.")
	}
	s.path = filepath.Join(dir, fileName)
	// SQLite would let a second server in, and the two would fight over the shard.
	s.lock = flock.New(filepath.Join(dir, "temporal.lock"))
	if locked, err := s.lock.TryLock(); err != nil {
		return fault.New(fault.Unavailable, "cannot lock %s: %v", dir, err).WithHint("Choose another directory with --data.")
	} else if !locked {
		return fault.New(fault.Unavailable, "another Temporal server is using %s", s.path).
			WithHint("Stop it with `unstitch shutdown`, or choose another directory with --data.")
	}
	if err := prepareFile(ctx, s.path); err != nil {
		return errors.Join(unusable(s.path, err), s.lock.Unlock())
	}
	s.config.DatabaseName = uriPath(s.path)
	s.config.ConnectAttributes = map[string]string{
		"mode": "rw", "journal_mode": "wal", "synchronous": "full", "busy_timeout": "10000",
		// A history that is deleted leaves no bytes behind.
		"secure_delete": "on",
		// The plugin keeps one connection per set of attributes for as long as the
		// process lives. SQLite ignores this pragma, which keeps a later start from
		// getting the connection to a file that has since been replaced.
		"unstitch_start": "x" + rand.Text(),
	}
	return nil
}

func (s *store) addNamespace(name string) error {
	namespace, err := sqliteschema.NewNamespaceConfig(clusterName, name, false, nil)
	if err != nil {
		return err
	}
	namespace.Detail.Config.Retention = durationpb.New(retention)
	return sqliteschema.CreateNamespaces(s.config, namespace)
}

// close moves the write-ahead log into the file, so that a copy of it is whole.
func (s *store) close() error {
	if s.lock == nil {
		return nil
	}
	err := withDatabase(s.path, func(db *sql.DB) error {
		_, err := db.Exec("PRAGMA wal_checkpoint(TRUNCATE)")
		return err
	})
	if _, statErr := os.Stat(s.path); errors.Is(statErr, fs.ErrNotExist) {
		err = nil // The directory was removed first, so there is nothing to keep.
	}
	return errors.Join(err, s.lock.Unlock())
}

// prepareFile leaves a database of the current schema at path. The server checks
// none of this, and hangs on a schema that is old or half made.
func prepareFile(ctx context.Context, path string) error {
	if _, err := os.Stat(path); err == nil {
		if smallEnoughToCheck(path) {
			if err := findDamage(ctx, path); err != nil {
				return err
			}
		}
		return withDatabase(path, func(db *sql.DB) error { return migrate(ctx, db) })
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// A log left by a deleted database would be replayed into the new one.
	draft := path + ".new"
	for _, stale := range []string{draft, draft + "-journal", path + "-wal", path + "-shm"} {
		if err := os.Remove(stale); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := os.WriteFile(draft, nil, 0o600); err != nil {
		return err
	}
	if err := withDatabase(draft, func(db *sql.DB) error { return createSchema(ctx, db) }); err != nil {
		return err
	}
	return os.Rename(draft, path)
}

func withDatabase(path string, use func(*sql.DB) error) error {
	db, err := sql.Open("sqlite", fmt.Sprintf("file:%s?mode=rw&_pragma=busy_timeout(10000)", uriPath(path)))
	if err != nil {
		return err
	}
	return errors.Join(use(db), db.Close())
}

// uriPath escapes the characters, such as "?" and "#", that would end a file: URI.
func uriPath(path string) string { return (&url.URL{Path: filepath.ToSlash(path)}).EscapedPath() }

const startOverHint = "Move the file away to start with an empty one. Processes carry on from the journal; only the web UI's past is lost."

func unusable(path string, err error) error {
	if fault.As(err) != nil {
		return err
	}
	return fault.New(fault.Corrupt, "cannot use Temporal's database %s: %v", path, err).WithHint(startOverHint)
}
