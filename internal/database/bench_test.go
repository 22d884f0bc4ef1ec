package database

import (
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/testdb"
)

// BenchmarkCapture compares a write and its reverse with the bare statement, on a table of 100,000 rows.
func BenchmarkCapture(b *testing.B) {
	for name, open := range map[string]func(testing.TB) testdb.DB{
		"sqlite":   func(b testing.TB) testdb.DB { return testdb.SQLite(b, filepath.Join(b.TempDir(), "shop.db")) },
		"postgres": testdb.Postgres,
	} {
		for size, sql := range map[string]string{"one": "UPDATE products SET stock = stock + 1 WHERE id = 7", "all": "UPDATE products SET stock = stock + 1"} {
			b.Run(name+"/"+size, func(b *testing.B) { benchmarkWrite(b, open(b), sql) })
		}
	}
}

func benchmarkWrite(b *testing.B, others testdb.DB, sql string) {
	others.Exec(b, `CREATE TABLE products (id integer PRIMARY KEY, name text, stock integer);
		WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100000) INSERT INTO products SELECT i, 'product ' || i, 5 FROM n`)
	db := check.Must(Open(manifest.Database{Name: "shop", Write: []string{"products"}, MaxRows: 100_000, Keep: time.Hour, Timeout: time.Minute}, others.Address))(b)
	defer db.Close()
	check.OK(b, db.Run(b.Context(), check.Must(db.Setup(b.Context()))(b)))
	times := map[string][]float64{}
	timed := func(step string, fn func()) {
		began := time.Now()
		fn()
		times[step] = append(times[step], time.Since(began).Seconds()*1000)
	}
	var written []record.Rows
	for b.Loop() {
		timed("captured", func() {
			written = append(written, *check.Must(db.Write(b.Context(), Write{ID: uuid.New(), Statement: Statement{SQL: sql}}))(b).Rows)
		})
	}
	for _, rows := range slices.Backward(written) {
		timed("reverse", func() { check.Must(db.Turn(b.Context(), []record.Rows{rows}, false))(b) })
	}
	for range written {
		timed("bare", func() { others.Exec(b, sql) })
	}
	for step, all := range times {
		slices.Sort(all)
		b.ReportMetric(all[len(all)/2], step+"-ms")
	}
}
