package attach

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/review"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/rig"
	"github.com/unstitch-dev/unstitch/internal/testing/testdb"
)

const (
	notesTable = "CREATE TABLE notes (body text); INSERT INTO notes VALUES ('mine')"
	allNotes   = "SELECT * FROM notes"
)

// during is a turn of one command, which does what fn does.
func (c checkout) during(command string, fn func()) {
	c.prompt(command)
	call := bash(command)
	c.pre(call)
	fn()
	c.post(call)
	c.stop()
}

func TestASQLiteFileIsRestoredWhileAServerHasItOpen(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"WAL", "DELETE"} {
		c := newCheckout(t, "true")
		server := testdb.SQLite(t, filepath.Join(c.Root, "dev.db"))
		server.Exec(t, "PRAGMA journal_mode = "+mode+"; "+notesTable)
		c.during("./reset", func() { server.Exec(t, "DROP TABLE notes; CREATE TABLE notes (other text)") })
		server.Exec(t, "PRAGMA wal_checkpoint")

		for range 2 {
			plan := c.apply(rig.Undo(1)).Plan
			equal(t, 1, len(plan.Files))
			equal(t, "mine ok", server.Rows(t, allNotes)+" "+server.Rows(t, "PRAGMA integrity_check"))
			c.apply(rig.Redo())
			equal(t, "", server.Rows(t, allNotes))
		}
		server.Exec(t, "INSERT INTO notes VALUES ('later')")
		equal(t, fault.FileConflict, c.preview(rig.Undo(1)).Refusal.Code)
		equal(t, "later", server.Rows(t, allNotes))
	}
}

func TestASQLiteFileInAnotherTransactionIsRefused(t *testing.T) {
	t.Parallel()
	c := newCheckout(t, "true")
	server := testdb.SQLite(t, filepath.Join(c.Root, "dev.db"))
	server.Exec(t, "PRAGMA journal_mode = WAL; "+notesTable)
	c.during("./reset", func() { server.Exec(t, "DELETE FROM notes") })
	server.Exec(t, "BEGIN; INSERT INTO notes VALUES ('theirs')")

	_, err := c.service.Apply(t.Context(), service.Project, rig.Undo(1))
	check.Contains(t, fmt.Sprint(err), "dev.db cannot be changed: another program is in a transaction")
	server.Exec(t, "ROLLBACK")
	c.apply(rig.Undo(1))
	equal(t, "mine", server.Rows(t, allNotes))
}

func TestADeletedSQLiteFileComesBackWithWhatItsLogHeld(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"rm dev.db", "rm dev.db*"} {
		c := newCheckout(t, "true")
		path := filepath.Join(c.Root, "dev.db")
		server := testdb.SQLite(t, path)
		server.Exec(t, "PRAGMA journal_mode = WAL; "+notesTable)
		c.run(command)
		c.apply(rig.Undo(1))
		equal(t, "dev.db", strings.TrimSpace(c.sh("ls dev.db*")))
		equal(t, "mine", testdb.SQLite(t, path).Rows(t, allNotes))
	}
}

func TestASQLiteFileThatNobodyHasOpenComesBackByteForByte(t *testing.T) {
	t.Parallel()
	c := newCheckout(t, "true")
	change := func(sql string) {
		db := testdb.SQLite(t, filepath.Join(c.Root, "fixture.db"))
		db.Exec(t, sql)
		must(t, db.Close())
	}
	change(notesTable)
	before := c.look()
	c.during("./reset", func() { change("DELETE FROM notes") })
	c.apply(rig.Undo(1))
	equal(t, before, c.look())
}

func TestADevelopmentDatabaseIsDumpedAndRestoredOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	db, c := testdb.Postgres(t), newCheckout(t, "true")
	db.Exec(t, "ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO PUBLIC; "+notesTable+"; REVOKE ALL ON notes FROM PUBLIC")
	_, err := c.CoverDatabase(t.Context(), strings.Replace(db.Address, "@", ":hunter2@", 1))
	must(t, err)
	c.run("touch first")
	db.Exec(t, "INSERT INTO notes VALUES ('a person')")
	c.during("./reset", func() {
		db.Exec(t, "DROP TABLE notes; CREATE SCHEMA new; CREATE TABLE new.one AS SELECT 1")
		c.write("migration.sql")
	})

	shown := review.OfResult(".", c.apply(rig.Undo(1)), time.Now())
	equal(t, review.Partial, shown.Outcome)
	check.Contains(t, shown.Section(review.Lasting).Rows[0].Detail, "unstitch database restore run:2")
	check.Lacks(t, fmt.Sprint(shown), "hunter2")
	equal(t, "1", db.Rows(t, "SELECT * FROM new.one"))
	check.Fails(t, fault.EntryNotFound)(c.PrepareRestore(t.Context(), "run:1"))

	restore := func(target string) int64 {
		dump := check.Must(c.PrepareRestore(t.Context(), target))(t)
		defer func() { must(t, dump.Close()) }()
		equal(t, 1, len(dump.Connected))
		return check.Must(c.Restore(t.Context(), target, dump))(t)
	}
	turn := restore("run:2")
	equal(t, "mine a person", db.Rows(t, allNotes))
	equal(t, "<nil>", db.Rows(t, "SELECT to_regnamespace('new')"))
	equal(t, "false,1", db.Rows(t, "SELECT has_table_privilege('public', 'notes', 'SELECT'), count(*) FROM pg_default_acl"))
	restore(fmt.Sprint("run:", turn))
	equal(t, "1", db.Rows(t, "SELECT * FROM new.one"))
}
