package database

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/testdb"
	"github.com/unstitch-dev/unstitch/internal/testing/testjournal"
)

const shopSchema = `
CREATE TABLE products (id integer PRIMARY KEY, name text UNIQUE, stock integer, updated_at text);
CREATE TABLE orders (id integer PRIMARY KEY, product integer REFERENCES products ON DELETE CASCADE);
CREATE TABLE staff (id integer PRIMARY KEY, pay integer);
CREATE TABLE notes (body text);
INSERT INTO products VALUES (1, 'kettle', 5, 'a'), (2, 'mug', 7, 'a');
INSERT INTO orders VALUES (10, 1);
INSERT INTO staff VALUES (1, 100);`

const allProducts = "SELECT id, name, stock FROM products ORDER BY id"

// shop is a database that is set up for an agent, and the way in that its other users have.
type shop struct {
	*DB
	t      *testing.T
	others testdb.DB
}

func setUp(t *testing.T, others testdb.DB, address string, tables ...string) shop {
	t.Helper()
	spec := manifest.Database{Name: "shop", Write: tables, MaxRows: 1000, Keep: time.Hour, Timeout: 20 * time.Second}
	db := check.Must(Open(spec, address))(t)
	t.Cleanup(db.Close)
	check.OK(t, db.Run(t.Context(), check.Must(db.Setup(t.Context()))(t)))
	return shop{DB: db, t: t, others: others}
}

func eachShop(t *testing.T, test func(*testing.T, shop)) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, others testdb.DB) {
		others.Exec(t, shopSchema)
		test(t, setUp(t, others, others.Address, "products", "orders", "notes"))
	})
}

func (s shop) try(sql string, params ...json.RawMessage) (Written, error) {
	return s.Write(s.t.Context(), Write{ID: uuid.New(), Statement: Statement{SQL: sql, Params: params}})
}

func (s shop) do(sql string, params ...json.RawMessage) *record.Rows {
	s.t.Helper()
	return check.Must(s.try(sql, params...))(s.t).Rows
}

// turn reverses a write, or applies it again.
func (s shop) turn(rows *record.Rows, overwrite bool) error {
	_, err := s.Turn(s.t.Context(), []record.Rows{*rows}, overwrite)
	if err == nil {
		rows.Turns++
	}
	return err
}

func (s shop) holds(query, want string) {
	s.t.Helper()
	check.Equal(s.t, s.others.Rows(s.t, query), want)
}

func TestAReverseKeepsLaterWorkInOtherColumnsAndRows(t *testing.T) {
	eachShop(t, func(t *testing.T, s shop) {
		rows := s.do("UPDATE products SET stock = $1, updated_at = 'b'", json.RawMessage("0"))
		check.Equal(t, rows.Total(), 2)
		s.others.Exec(t, "UPDATE products SET name = 'cup', updated_at = 'c' WHERE id = 2; INSERT INTO products VALUES (3, 'pan', 1, 'c')")
		check.OK(t, s.turn(rows, false))
		s.holds("SELECT * FROM products ORDER BY id", "1,kettle,5,a 2,cup,7,c 3,pan,1,c")
		check.OK(t, s.turn(rows, false))
		s.holds(allProducts, "1,kettle,0 2,cup,0 3,pan,1")
	})
}

func TestAConflictRefusesAllOfAReverseAndNamesTheRow(t *testing.T) {
	eachShop(t, func(t *testing.T, s shop) {
		rows := s.do("UPDATE products SET stock = 0")
		s.others.Exec(t, "UPDATE products SET stock = 3 WHERE id = 2")
		check.Contains(t, fmt.Sprint(s.turn(rows, false)), "changed since: products id=2")
		s.holds(allProducts, "1,kettle,0 2,mug,3")
		check.OK(t, s.turn(rows, true))
		s.holds(allProducts, "1,kettle,5 2,mug,7")
	})
}

func TestCascadesAreCapturedAndNeverCausedByAReverse(t *testing.T) {
	eachShop(t, func(t *testing.T, s shop) {
		deleted := s.do("DELETE FROM products")
		check.Equal(t, deleted.Total(), 3)
		check.OK(t, s.turn(deleted, false))
		s.holds("SELECT * FROM orders", "10,1")

		added := s.do("INSERT INTO products (id, name) VALUES (3, 'pan')")
		s.others.Exec(t, "INSERT INTO orders VALUES (11, 3)")
		for _, overwrite := range []bool{false, true} {
			check.Contains(t, fmt.Sprint(s.turn(added, overwrite)), "later rows: orders", "id=11")
		}
		s.holds("SELECT * FROM orders ORDER BY id", "10,1 11,3")
	})
}

func TestAKeyGetsItsOwnSpellingBack(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, others testdb.DB) {
		kind, first, second := "text COLLATE NOCASE", "Bob", "bob"
		if others.Postgres {
			kind, first, second = "numeric", "1.0", "1.00"
		}
		others.Exec(t, fmt.Sprintf("CREATE TABLE users (id %s PRIMARY KEY); INSERT INTO users VALUES ('%s')", kind, first))
		s := setUp(t, others, others.Address, "users")
		rows := s.do(fmt.Sprintf("UPDATE users SET id = '%s'", second))
		for _, want := range []string{first, second} {
			check.OK(t, s.turn(rows, false))
			s.holds("SELECT CAST(id AS text) FROM users", want)
		}
	})
}

func TestWhatCannotBeTakenBackIsRolledBack(t *testing.T) {
	eachShop(t, func(t *testing.T, s shop) {
		refused := map[string]string{
			"UPDATE staff SET pay = 0":                   "does not list",
			"INSERT INTO notes VALUES ('x')":             "no primary key",
			"DROP TABLE orders":                          "schema",
			"COMMIT":                                     "cannot start",
			"/* a */ set session_replication_role = 0":   "cannot start",
			"UPDATE products SET stock = 0; COMMIT":      "",
			"UPDATE products SET stock = 0 WHERE id > 9": "changed no row",
			"WITH RECURSIVE n(i) AS (SELECT 100 UNION ALL SELECT i + 1 FROM n WHERE i < 1100) INSERT INTO products (id) SELECT i FROM n": "the limit is 1000",
		}
		if s.others.Postgres {
			refused["UPDATE products SET stock = length(set_config('unstitch.write', '', true))"] = "not all of its changes"
			refused["INSERT INTO unstitch.changes (write, relation) VALUES (gen_random_uuid(), 'products')"] = "by_trigger"
			refused["SELECT * INTO copied FROM products"] = "schema"
			refused["TRUNCATE orders"] = "truncates"
		} else {
			refused["INSERT INTO _unstitch_changes (write, relation) VALUES (1, 'products')"] = "record of changes"
			refused["REPLACE INTO products VALUES (3, 'mug', 0, '')"] = "not all of its changes"
			refused["PRAGMA foreign_keys = OFF"] = "cannot start"
		}
		for sql, why := range refused {
			if _, err := s.try(sql); err == nil || !strings.Contains(err.Error(), why) {
				t.Errorf("%s: got %v, want %q", sql, err, why)
			}
		}
		s.holds(allProducts, "1,kettle,5 2,mug,7")
		s.holds("SELECT pay, (SELECT count(*) FROM notes), (SELECT count(*) FROM orders) FROM staff", "100,0,1")
		check.Equal(t, s.do("UPDATE products SET stock = 1").Total(), 2)
	})
}

func TestAQueryOnlyReadsAndIsBounded(t *testing.T) {
	eachShop(t, func(t *testing.T, s shop) {
		for _, sql := range []string{
			"DELETE FROM orders", "WITH x AS (SELECT 1) DELETE FROM orders", "WITH x AS (DELETE FROM orders RETURNING 1) SELECT * FROM x", "SELECT 1; DELETE FROM orders",
		} {
			if _, err := s.Query(t.Context(), Statement{SQL: sql}); err == nil {
				t.Errorf("%s was let through", sql)
			}
		}
		s.holds("SELECT * FROM orders", "10,1")
		endless := check.Must(s.Query(t.Context(), Statement{SQL: "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n"}))(t)
		check.Equal(t, endless.Truncated && len(endless.Rows) == maxResultRows, true)
		byName := Statement{SQL: "SELECT stock FROM products WHERE name = $1", Params: []json.RawMessage{[]byte(`"mug' OR '1'='1"`)}}
		check.Empty(t, check.Must(s.Query(t.Context(), byName))(t).Rows)
		check.Contains(t, strings.ToLower(check.Must(s.Pin(t.Context()))(t).Tables), "products(id integer key, name text")
	})
}

func TestAWriteAndItsReverseHappenOnce(t *testing.T) {
	eachShop(t, func(t *testing.T, s shop) {
		w := Write{ID: uuid.New(), Statement: Statement{SQL: "UPDATE products SET stock = stock + 1"}}
		first, second := check.Must(s.Write(t.Context(), w))(t), check.Must(s.Write(t.Context(), w))(t)
		check.Equal(t, []bool{first.Replayed, second.Replayed}, []bool{false, true})
		check.Equal(t, second.Rows.Tables, first.Rows.Tables)
		s.holds(allProducts, "1,kettle,6 2,mug,8")
		check.OK(t, s.turn(first.Rows, false))
		s.others.Exec(t, "UPDATE products SET stock = stock + 1")
		check.OK(t, s.turn(second.Rows, false))
		s.holds(allProducts, "1,kettle,6 2,mug,8")
	})
}

func TestALostCommitIsLookedUp(t *testing.T) {
	t.Parallel()
	others := testdb.Postgres(t)
	others.Exec(t, shopSchema)
	proxy := testjournal.NewProxy(t, check.Must(url.Parse(others.Address))(t))
	s := setUp(t, others, proxy.URL.String(), "products")
	for i, loss := range []testjournal.Loss{testjournal.LostAnswer, testjournal.LostCommit} {
		var met atomic.Bool
		proxy.Lose(func() testjournal.Loss {
			if met.Swap(true) {
				return testjournal.NoLoss
			}
			return loss
		})
		check.Equal(t, s.do("UPDATE products SET stock = stock + 1 WHERE id = 1").Total(), 1)
		s.holds("SELECT stock FROM products WHERE id = 1", fmt.Sprint(6+i))
	}
	check.Equal(t, proxy.Lost.Load(), 2)
}

func TestEveryTypeMakesTheRoundTrip(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, others testdb.DB) {
		schema := `CREATE TABLE odd (id INTEGER PRIMARY KEY, "a ""b" ANY, twice AS (id * 2));
			INSERT INTO odd VALUES (1, NULL), (2, ''), (3, x''), (4, x'00ff'), (5, 0.1), (6, 9007199254740993), (7, 1e999), (8, 5e-324),
			(9, 1.7976931348623157e308), (10, 'a' || char(0) || 'é'), (11, 0.30000000000000004), (12, CAST(x'ff' AS TEXT))`
		whole := `SELECT id, typeof("a ""b"), hex("a ""b"), "a ""b", twice FROM odd ORDER BY id`
		if others.Postgres {
			schema = `CREATE TYPE mood AS ENUM ('ok'); CREATE TYPE pair AS (a int, b text);
				CREATE TABLE odd (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, "a ""b" text, f float8, n numeric, j json, jb jsonb, by bytea, ts timestamptz,
				iv interval, arr int[], m mood, p pair, pt point, r tstzrange, mo money, bits varbit, ip inet, v tsvector, twice int GENERATED ALWAYS AS (id * 2) STORED);
				INSERT INTO odd VALUES (DEFAULT, E'(",\\)', 0.30000000000000004, 1.500, '{"b": 1,  "b":2}', 'null', '\x00ff', '2020-01-01 01:02:03.456789+05:45',
				'1 mon -2 days', '[2:3]={1,NULL}', 'ok', '(,"")', '(1,2)', 'empty', 1.5, '101', '::1/64', 'a:1');
				INSERT INTO odd (f, n, ts, p) VALUES ('-0', 'NaN', '-infinity', '(,)'); INSERT INTO odd ("a ""b") VALUES ('')`
			whole = "SELECT odd::text FROM odd ORDER BY id"
		}
		others.Exec(t, schema)
		s, before := setUp(t, others, others.Address, "odd"), others.Rows(t, whole)
		for _, sql := range []string{"DELETE FROM odd", `UPDATE odd SET "a ""b" = 'x'`} {
			check.OK(t, s.turn(s.do(sql), false))
			s.holds(whole, before)
		}
	})
}

func TestATablesOwnTriggersDoNotFireAgain(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, others testdb.DB) {
		trigger := "CREATE TRIGGER bonus AFTER UPDATE ON products BEGIN UPDATE staff SET pay = pay + 1; END"
		if others.Postgres {
			trigger = `CREATE FUNCTION bonus() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN UPDATE staff SET pay = pay + 1; RETURN NULL; END';
				CREATE TRIGGER bonus AFTER UPDATE ON products FOR EACH ROW EXECUTE FUNCTION bonus()`
		}
		others.Exec(t, shopSchema+trigger)
		s := setUp(t, others, others.Address, "products", "staff")
		check.OK(t, s.turn(s.do("UPDATE products SET stock = 0"), false))
		s.holds("SELECT pay FROM staff", "100")
		others.Exec(t, "UPDATE products SET stock = 1")
		s.holds("SELECT pay FROM staff", "102")
	})
}

func TestRemoveTakesCaptureOut(t *testing.T) {
	eachShop(t, func(t *testing.T, s shop) {
		rows := s.do("UPDATE products SET stock = 0")
		s.others.Exec(t, "ALTER TABLE products ADD COLUMN colour text")
		check.Contains(t, fmt.Sprint(s.turn(rows, false)), "altered")
		check.OK(t, s.Run(t.Context(), s.Remove()))
		s.others.Exec(t, "UPDATE products SET stock = 2")
		_, err := s.try("UPDATE products SET stock = 3")
		check.Contains(t, fmt.Sprint(err), "not set up")
		s.holds(allProducts, "1,kettle,2 2,mug,2")
	})
}

func TestAnOwnerNeedsNoSuperuser(t *testing.T) {
	t.Parallel()
	others := testdb.Postgres(t)
	address := check.Must(url.Parse(others.Address))(t)
	role := "owner_" + strings.ToLower(rand.Text())
	others.Exec(t, fmt.Sprintf(`CREATE ROLE %[1]s; GRANT CREATE ON DATABASE %[2]q TO %[1]s; GRANT ALL ON SCHEMA public TO %[1]s; SET ROLE %[1]s; %[3]s RESET ROLE`,
		role, address.Path[1:], shopSchema))
	t.Cleanup(func() { others.Exec(t, fmt.Sprintf("DROP OWNED BY %[1]s CASCADE; DROP ROLE %[1]s", role)) })
	address.RawQuery += "&role=" + role
	s := setUp(t, others, address.String(), "products", "orders")
	check.Equal(t, check.Must(s.Query(t.Context(), Statement{SQL: "SELECT current_user::text"}))(t).Rows, [][]any{{role}})
	check.OK(t, s.turn(s.do("DELETE FROM products"), false))
	s.holds(allProducts, "1,kettle,5 2,mug,7")

	others.Exec(t, "ALTER TABLE products ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY; CREATE POLICY few ON products USING (id < 3) WITH CHECK (true)")
	check.OK(t, s.turn(s.do("UPDATE products SET stock = 0"), false))
	check.Contains(t, fmt.Sprint(s.turn(s.do("INSERT INTO products (id) VALUES (3)"), false)), "row-level security")
}
