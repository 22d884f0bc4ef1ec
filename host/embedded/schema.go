package embedded

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"go.temporal.io/server/schema"
	sqliteschema "go.temporal.io/server/schema/sqlite"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

const schemaRoot = "sqlite/v3"

// schemaVersions holds the version that the linked server needs of each part of
// its schema. The table unstitch_schema holds the versions that a file has.
var schemaVersions = map[string]string{"temporal": sqliteschema.Version, "visibility": sqliteschema.VisibilityVersion}

func createSchema(ctx context.Context, db *sql.DB) error {
	return eachPart(ctx, db, func(tx *sql.Tx, part, version string) error {
		if err := runAsset(ctx, tx, path.Join(schemaRoot, part, "schema.sql")); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `CREATE TABLE IF NOT EXISTS unstitch_schema (part TEXT PRIMARY KEY, version TEXT NOT NULL)`); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `INSERT INTO unstitch_schema VALUES (?, ?)`, part, version)
		return err
	})
}

func migrate(ctx context.Context, db *sql.DB) error {
	return eachPart(ctx, db, func(tx *sql.Tx, part, want string) error {
		var have string
		if err := tx.QueryRowContext(ctx, `SELECT version FROM unstitch_schema WHERE part = ?`, part).Scan(&have); err != nil {
			return fmt.Errorf("read its schema version: %w", err)
		}
		if have == want {
			return nil
		}
		if compareVersions(have, want) > 0 {
			return fault.New(fault.NewerFormat, "%s has %s schema %s, and this release knows only %s", fileName, part, have, want).
				WithHint("Use the newer release again. Or: %s", startOverHint)
		}
		if err := upgrade(ctx, tx, part, have, want); err != nil {
			return fmt.Errorf("upgrade its %s schema from %s to %s: %w", part, have, want, err)
		}
		_, err := tx.ExecContext(ctx, `UPDATE unstitch_schema SET version = ? WHERE part = ?`, want, part)
		return err
	})
}

// eachPart uses one transaction, so a crash leaves the old schema or the new.
func eachPart(ctx context.Context, db *sql.DB, apply func(tx *sql.Tx, part, version string) error) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	for part, version := range schemaVersions {
		if err := apply(tx, part, version); err != nil {
			return err
		}
	}
	return tx.Commit()
}

// migration is a manifest.json of the server's schema directory.
type migration struct {
	Version string   `json:"CurrVersion"`
	Files   []string `json:"SchemaUpdateCqlFiles"`
	dir     string
}

func upgrade(ctx context.Context, tx *sql.Tx, part, have, want string) error {
	migrations, err := readMigrations(part)
	if err != nil {
		return err
	}
	for _, m := range migrations {
		if compareVersions(m.Version, have) <= 0 {
			continue
		}
		for _, file := range m.Files {
			if err := runAsset(ctx, tx, path.Join(m.dir, file)); err != nil {
				return err
			}
		}
		if m.Version == want {
			return nil
		}
	}
	return fmt.Errorf("the server ships no migration to %s", want)
}

// readMigrations returns a part's migrations, oldest first.
func readMigrations(part string) ([]migration, error) {
	manifests, err := fs.Glob(schema.Assets(), path.Join(schemaRoot, part, "versioned/*/manifest.json"))
	if err != nil {
		return nil, err
	}
	migrations := make([]migration, len(manifests))
	for i, name := range manifests {
		data, err := fs.ReadFile(schema.Assets(), name)
		if err != nil {
			return nil, err
		}
		if err := json.Unmarshal(data, &migrations[i]); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		migrations[i].dir = path.Dir(name)
	}
	slices.SortFunc(migrations, func(a, b migration) int { return compareVersions(a.Version, b.Version) })
	return migrations, nil
}

func runAsset(ctx context.Context, tx *sql.Tx, name string) error {
	statements, err := fs.ReadFile(schema.Assets(), name)
	if err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, string(statements)); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// compareVersions orders "0.9" before "0.10". What is not a version comes first.
func compareVersions(a, b string) int {
	parse := func(version string) []int {
		var major, minor int
		_, _ = fmt.Sscanf(version, "%d.%d", &major, &minor)
		return []int{major, minor}
	}
	return slices.Compare(parse(a), parse(b))
}
