package undo_test

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/unstitch-dev/unstitch/internal/review"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/rig"
	"github.com/unstitch-dev/unstitch/internal/testing/testdb"
	"github.com/unstitch-dev/unstitch/internal/testing/testwasm"
)

const stock = "SELECT stock FROM products ORDER BY id"

// eachStore deploys an agent with a table of two products. More goes among the database's keys.
func eachStore(t *testing.T, more string, test func(*testing.T, rig.Agent, testdb.DB)) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		db.Exec(t, "CREATE TABLE products (id integer PRIMARY KEY, stock integer); INSERT INTO products VALUES (1, 5), (2, 7)")
		r := rig.New(t, rig.Options{Secrets: map[string]string{"SHOP_DB": db.Address}})
		test(t, r.DeployWithTables("shop", db.Address, more, "products"), db)
	})
}

func execute(a rig.Agent, sql string) string { return a.Call("shop_execute", `{"sql":%q}`, sql) }

func TestRowsGoBackWithTheirRunAndComeBackWithIt(t *testing.T) {
	eachStore(t, "", func(t *testing.T, a rig.Agent, db testdb.DB) {
		check.Contains(t, execute(a, "UPDATE products SET stock = stock + 1"), `"changed":2`)
		execute(a, "UPDATE products SET stock = 0")
		execute(a, "UPDATE products SET stock = 0 WHERE id = 9")
		shown := review.OfPlan("shop", a.Plan(rig.Rewind("run:2"), rig.Compensate), time.Now()).Section(review.Rows).Rows
		check.Equal(t, shown[0].Subject+" "+shown[0].Detail, `products id=1 {"stock":"0"} -> {"stock":"6"}`)

		result := a.Apply(rig.Rewind("run:1"), rig.Compensate)
		check.Equal(t, db.Rows(t, stock), "5 7")
		check.Equal(t, review.OfResult("shop", result, time.Now()).Outcome, review.Complete)
		a.Apply(rig.Redo())
		check.Equal(t, db.Rows(t, stock), "0 0")
		a.Apply(rig.Revert("run:2"))
		check.Equal(t, db.Rows(t, stock), "0 0")
		check.Must(a.Compensate())(t)
		check.Equal(t, db.Rows(t, stock), "6 8")
		check.Contains(t, a.Call("shop_query", `{"sql":%q}`, stock), "[[6],[8]]")
		check.Lacks(t, a.Export().String(), db.Address)
	})
}

func TestAConflictInOneWriteLeavesAllOfAnOperationsRows(t *testing.T) {
	eachStore(t, "", func(t *testing.T, a rig.Agent, db testdb.DB) {
		execute(a, "UPDATE products SET stock = 1 WHERE id = 1")
		execute(a, "UPDATE products SET stock = 2 WHERE id = 2")
		db.Exec(t, "UPDATE products SET stock = 3 WHERE id = 1")
		shown := review.OfResult("shop", a.Apply(rig.Rewind("run:1"), rig.Compensate), time.Now())
		check.Equal(t, db.Rows(t, stock), "3 2")
		check.Equal(t, shown.Outcome, review.Partial)
		check.Contains(t, shown.Section(review.Failed).Rows[0].Detail, "products id=1")

		db.Exec(t, "UPDATE products SET stock = 1 WHERE id = 1")
		check.Must(a.Compensate())(t)
		db.Exec(t, "UPDATE products SET stock = 4 WHERE id = 2")
		check.Equal(t, review.OfResult("shop", a.Apply(rig.Redo()), time.Now()).Outcome, review.Partial)
		check.Equal(t, db.Rows(t, stock), "5 4")
	})
}

func TestManyRowsAndWhatCannotBeCapturedWaitForAPerson(t *testing.T) {
	eachStore(t, "approval: {above: {rows: 1}}, uncaptured: approval", func(t *testing.T, a rig.Agent, db testdb.DB) {
		execute(a, "UPDATE products SET stock = 6 WHERE id = 1")
		for _, sql := range []string{"UPDATE products SET stock = 0", "CREATE TABLE more (id integer)"} {
			before := db.Rows(t, stock)
			event := a.Send(fmt.Sprintf(`call shop_execute {"sql":%q}`, sql))
			a.Approval()
			check.Equal(t, db.Rows(t, stock), before)
			a.Approve()
			a.Wait(event)
		}
		check.Equal(t, db.Rows(t, "SELECT count(*) FROM more"), "0")
		a.Apply(rig.Rewind("run:2"), rig.Compensate)
		check.Equal(t, db.Rows(t, stock), "6 7")
		check.Equal(t, a.Statuses(), []string{"done", "compensated", "needs_compensation"})
	})
}

func TestAnApprovalIsForTheRowsThatWereCounted(t *testing.T) {
	eachStore(t, "approval: {above: {rows: 1}}", func(t *testing.T, a rig.Agent, db testdb.DB) {
		event := a.Send(`call shop_execute {"sql":"UPDATE products SET stock = 0"}`)
		a.Approval()
		db.Exec(t, "INSERT INTO products (id, stock) VALUES (3, 9)")
		a.Approve()
		check.Contains(t, a.Wait(event).Response, "it now changes 3 rows, and 2 were approved")
		check.Equal(t, db.Rows(t, stock), "5 7 9")
	})
}

func TestAPluginWritesOnlyTheDatabasesThatItIsGranted(t *testing.T) {
	t.Parallel()
	t.Run("go", func(t *testing.T) { restock(t, testwasm.Conformance(t)) })
	t.Run("rust", func(t *testing.T) { restock(t, testwasm.RustConformance(t)) })
}

func restock(t *testing.T, plugin string) {
	db := testdb.SQLite(t, filepath.Join(t.TempDir(), "shop.db"))
	db.Exec(t, "CREATE TABLE products (id integer PRIMARY KEY, stock integer); INSERT INTO products VALUES (1, 5)")
	r := rig.New(t, rig.Options{Secrets: map[string]string{"SHOP_DB": db.Address}})
	r.DeployWithTables("shop", db.Address, "", "products")
	a := r.Deploy("shop", fmt.Sprintf(`databases: {shop: {url: "${SHOP_DB}", write: [products]}, other: {url: "${SHOP_DB}", write: [products]}}
plugins: [{wasm: %q, databases: [shop]}]`, plugin))
	check.Contains(t, a.Call("restock", `{"database":"other"}`), "may not use")
	check.Contains(t, a.Call("restock", `{"database":"shop"}`), "[[15]]")
	a.Apply(rig.Undo(1), rig.Compensate)
	check.Equal(t, db.Rows(t, stock), "5")
}
