package main

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"time"

	"github.com/google/uuid"
	_ "github.com/jackc/pgx/v5/stdlib" // The driver pgx.

	"github.com/unstitch-dev/unstitch/bench/internal/report"
	"github.com/unstitch-dev/unstitch/internal/database"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/sqlitefile"
)

// products is a table that is reached both as an agent reaches it, and directly.
type products struct {
	*bench
	captured *database.DB
	direct   *sql.DB
}

func (b *bench) newProducts(postgres bool, rows int) (p products, err error) {
	p.bench = b
	address := filepath.Join(b.scratch, "shop.db")
	driver, source := "sqlite", sqlitefile.Address(address, "rwc", time.Minute)
	if postgres {
		if address, err = b.newDatabase(); err != nil {
			return p, err
		}
		driver, source = "pgx", address
	}
	if p.direct, err = sql.Open(driver, source); err != nil {
		return p, err
	}
	b.onClose(p.direct.Close)
	_, err = p.direct.ExecContext(b.ctx, fmt.Sprintf(`CREATE TABLE products (id integer PRIMARY KEY, name text, stock integer);
		WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d)
		INSERT INTO products SELECT i, 'product ' || i, 5 FROM n`, rows))
	if err != nil {
		return p, err
	}
	spec := manifest.Database{Name: "shop", Write: []string{"products"}, MaxRows: int64(rows), Keep: time.Hour, Timeout: time.Minute}
	if p.captured, err = database.Open(spec, address); err != nil {
		return p, err
	}
	b.onClose(func() error { p.captured.Close(); return nil })
	setup, err := p.captured.Setup(b.ctx)
	if err != nil {
		return p, err
	}
	return p, p.captured.Run(b.ctx, setup)
}

func (p products) bare(statement string) (float64, error) {
	return timed(func() error {
		_, err := p.direct.ExecContext(p.ctx, statement)
		return err
	})
}

func (p products) write(statement string) (rows *record.Rows, seconds float64, err error) {
	seconds, err = timed(func() error {
		written, err := p.captured.Write(p.ctx, database.Write{ID: uuid.New(), Statement: database.Statement{SQL: statement}})
		rows = written.Rows
		return err
	})
	return rows, seconds, err
}

// reverse makes a write and times its reverse. It also returns how far that raised this process's memory.
func (p products) reverse(statement string) (seconds, grown float64, err error) {
	const sum = "SELECT sum(stock) FROM products"
	var before, after int64
	if err := p.direct.QueryRowContext(p.ctx, sum).Scan(&before); err != nil {
		return 0, 0, err
	}
	rows, _, err := p.write(statement)
	if err != nil {
		return 0, 0, err
	}
	grown, err = growth(func() (err error) {
		seconds, err = timed(func() error {
			_, err := p.captured.Turn(p.ctx, []record.Rows{*rows}, false)
			return err
		})
		return err
	})
	err = errors.Join(err, p.direct.QueryRowContext(p.ctx, sum).Scan(&after))
	if err == nil && after != before {
		err = fmt.Errorf("the stock was %d, and is %d after the reverse", before, after)
	}
	return seconds, grown, err
}

// growth returns by how many bytes some work raised this process's resident memory, at its peak.
func growth(work func() error) (float64, error) {
	const resetPeak = "5"
	debug.FreeOSMemory()
	if err := os.WriteFile("/proc/self/clear_refs", []byte(resetPeak), 0); err != nil {
		return 0, fmt.Errorf("it needs Linux: %w", err)
	}
	before, _, err := memory(os.Getpid())
	if err := errors.Join(err, work()); err != nil {
		return 0, err
	}
	_, peak, err := memory(os.Getpid())
	return peak - before, err
}

// capture holds a write to a user's database, and its reverse, against the bare statement.
func (b *bench) capture(postgres bool) error {
	const all = "UPDATE products SET stock = stock + 1"
	const one = all + " WHERE id = 7"
	size := b.size(100_000, 1000)
	p, err := b.newProducts(postgres, size)
	if err != nil {
		return err
	}
	bare := func(statement string, batch int) side {
		return side{"the bare statement", batch, func() (float64, error) { return p.bare(statement) }}
	}
	captured := func(statement string, batch int) side {
		return side{"the agent's write", batch, func() (float64, error) {
			_, seconds, err := p.write(statement)
			return seconds, err
		}}
	}
	result := report.Result{
		Title:  fmt.Sprintf("A write of one row, against the bare statement (%s)", storeName(postgres)),
		Target: report.Target{Bound: 2},
	}
	if err := b.compare(result, 9, captured(one, 100), bare(one, 100)); err != nil {
		return err
	}

	var most float64
	reverse := side{"the reverse", 1, func() (float64, error) {
		seconds, grown, err := p.reverse(all)
		most = max(most, grown)
		return seconds, err
	}}
	series, err := b.interleave(3, reverse, captured(all, 1), bare(all, 1))
	if err != nil {
		return err
	}
	for _, update := range series[1:] {
		b.results = append(b.results, report.Result{
			Title: fmt.Sprintf("The reverse of %s rows, against %s (%s)", count(size), update.Name, storeName(postgres)),
			Over:  series[0], Under: update, Target: report.Target{Bound: 10},
		})
	}
	b.note("A reverse raised this process's memory by at most %s.", report.Bytes.Format(most))
	return nil
}
