package devdb

import (
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/unstitch-dev/unstitch/internal/fault"
)

// Restoration is a dump that is ready to be put back. Close it.
type Restoration struct {
	Name string
	// Connected describes the other sessions in the database.
	Connected []string

	store Store
	// file stays open, so that no newer dump can push it out.
	file *os.File
}

// Prepare finds a dump, and who would be affected by its restore.
func (s Store) Prepare(ctx context.Context, dump string) (r Restoration, err error) {
	err = s.with(ctx, func(c *covered) (err error) {
		r = Restoration{Name: c.name(), store: s}
		if dump == absent {
			return fault.New(fault.NotFound, "the database %s did not exist before that turn", r.Name).WithHint("Drop it yourself, if that is what you want.")
		}
		if r.file, err = os.Open(s.path(dump)); err != nil {
			return fault.New(fault.EntryPruned, "that dump of %s is no longer kept", r.Name).WithHint("Dumps are kept within the bounds on history.")
		}
		r.Connected = c.connected(ctx)
		return nil
	})
	return r, err
}

// connected returns none for a database that is gone or cannot be reached. The restore says which.
func (c *covered) connected(ctx context.Context) []string {
	conn, err := c.connect(ctx, "")
	if err != nil {
		return nil
	}
	defer func() { _ = conn.Close(ctx) }()
	rows, _ := conn.Query(ctx, `SELECT format('%s as %s, from %s', coalesce(nullif(application_name, ''), 'a program'), usename, coalesce(host(client_addr), 'this machine'))
		FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid() AND usename IS NOT NULL GROUP BY 1 ORDER BY 1 LIMIT 20`)
	sessions, _ := pgx.CollectRows(rows, pgx.RowTo[string])
	return sessions
}

// Close lets go of the dump.
func (r Restoration) Close() error { return r.file.Close() }

// emptying takes a database back to how a new one is, which is what a dump expects.
const emptying = `BEGIN;
SET LOCAL lock_timeout = '30s';
SET LOCAL client_min_messages = warning;
DO $$ DECLARE name text; rule record; BEGIN
  -- Default privileges would be added to all that the dump makes. It has them too, and sets them last.
  FOR rule IN SELECT defaclrole::regrole AS owner, defaclacl AS acl, CASE defaclobjtype WHEN 'r' THEN 'TABLES' WHEN 'S' THEN 'SEQUENCES'
      WHEN 'f' THEN 'FUNCTIONS' WHEN 'T' THEN 'TYPES' WHEN 'n' THEN 'SCHEMAS' ELSE 'LARGE OBJECTS' END AS kind
      FROM pg_default_acl WHERE defaclnamespace = 0 AND pg_has_role(defaclrole, 'USAGE') LOOP
    FOR name IN SELECT DISTINCT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END FROM aclexplode(rule.acl) LOOP
      EXECUTE format('ALTER DEFAULT PRIVILEGES FOR ROLE %s REVOKE ALL ON %s FROM %s', rule.owner, rule.kind, name);
    END LOOP;
    EXECUTE format('ALTER DEFAULT PRIVILEGES FOR ROLE %1$s GRANT ALL ON %2$s TO %1$s%3$s', rule.owner, rule.kind,
      CASE WHEN rule.kind IN ('FUNCTIONS', 'TYPES') THEN ', PUBLIC' END);
  END LOOP;
  FOR name IN SELECT nspname FROM pg_namespace WHERE nspname !~ '^pg_' AND nspname <> 'information_schema' LOOP
    EXECUTE format('DROP SCHEMA IF EXISTS %I CASCADE', name);
  END LOOP;
  PERFORM lo_unlink(oid) FROM pg_largeobject_metadata;
  CREATE SCHEMA public;
  COMMENT ON SCHEMA public IS 'standard public schema';
  IF current_setting('server_version_num')::int >= 150000 THEN
    ALTER SCHEMA public OWNER TO pg_database_owner;
    GRANT USAGE ON SCHEMA public TO PUBLIC;
  ELSE
    GRANT ALL ON SCHEMA public TO PUBLIC;
  END IF;
END $$;
`

// Apply replaces all that the database holds, in one transaction. It refuses unless that is saved.
func (r Restoration) Apply(ctx context.Context) error {
	return r.store.with(ctx, func(c *covered) error {
		// The look after this command is what notes the change, so the mark must stay.
		now := *c
		if err := now.sync(ctx); err != nil {
			return err
		}
		if now.Dump == absent {
			if err := c.create(ctx); err != nil {
				return c.explain("created", err.Error())
			}
		}
		sql, err := gzip.NewReader(r.file)
		if err != nil {
			return c.explain("restored", "the dump is damaged")
		}
		var complaint strings.Builder
		cmd := c.command(ctx, "psql", "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", "--file=-")
		// A dump that cannot be read to its end never gets its commit.
		cmd.Stdin = io.MultiReader(strings.NewReader(emptying), sql, strings.NewReader("\nCOMMIT;\n"))
		cmd.Stderr = &complaint
		if err := cmd.Run(); err != nil {
			return c.explain("restored, so it is as it was", cmp.Or(complaint.String(), err.Error()))
		}
		return nil
	})
}

func (c *covered) create(ctx context.Context) error {
	conn, err := c.connect(ctx, "postgres")
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, "CREATE DATABASE "+pgx.Identifier{c.name()}.Sanitize())
	return errors.Join(err, conn.Close(ctx))
}
