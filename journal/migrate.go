package journal

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"strings"

	"github.com/google/uuid"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

// schemaVersion is the number of the last migration. A migration is every file
// NNN_*.sql, less those named for the other dialect. A released one never changes.
const schemaVersion = 3

//go:embed migrations/*.sql
var migrations embed.FS

// prepareSchema only reads a SQLite journal that is up to date, since each hook opens one.
func (s *Store) prepareSchema(ctx context.Context) error {
	if s.home() != "" {
		err := s.transact(ctx, false, func(q *session) error {
			made := q.number(`SELECT 1 FROM sqlite_schema WHERE name = 'schema_version'`) != 0
			if made && q.storedVersion() == schemaVersion {
				s.readIdentity(q)
			}
			return nil
		})
		if err != nil || s.identity != "" {
			return err
		}
	}
	return s.transact(ctx, true, s.migrate)
}

func (q *session) storedVersion() int64 {
	return q.number(`SELECT COALESCE(MAX(version), 0) FROM schema_version`)
}

func (s *Store) readIdentity(q *session) {
	s.identity, _ = first(column[string](q, `SELECT id FROM identity`))
}

func (s *Store) migrate(q *session) error {
	d := s.db.dialect()
	if d.lockSchema != "" {
		q.exec(d.lockSchema)
	}
	q.exec(`CREATE TABLE IF NOT EXISTS schema_version (version INTEGER NOT NULL PRIMARY KEY)`)
	have := q.storedVersion()
	if have > schemaVersion {
		return newerFormat("the journal", have, schemaVersion)
	}
	for version := have + 1; version <= schemaVersion; version++ {
		files, err := fs.Glob(migrations, fmt.Sprintf("migrations/%03d_*.sql", version))
		q.fail(err)
		for _, file := range files {
			if parts := strings.Split(file, "."); len(parts) == 3 && parts[1] != d.name {
				continue
			}
			script, err := migrations.ReadFile(file)
			q.fail(err)
			q.fail(q.conn.script(strings.NewReplacer(d.types...).Replace(string(script))))
		}
		q.exec(`INSERT INTO schema_version VALUES (?)`, version)
	}
	if have == 0 {
		q.exec(`INSERT INTO identity VALUES (?)`, uuid.NewString())
	}
	s.readIdentity(q)
	return nil
}

func newerFormat(what string, have, known int64) error {
	return fault.New(fault.NewerFormat, "%s has format version %d, and this unstitch knows up to %d", what, have, known).
		WithHint("Use the newer unstitch that wrote it. Nothing was changed.")
}
