package demo

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/unstitch-dev/unstitch/examples/orders"
	"github.com/unstitch-dev/unstitch/internal/database"
	"github.com/unstitch-dev/unstitch/internal/manifest"
)

// stockFile is the SQLite file that stock.agent names.
const stockFile = "shop.db"

// openStock makes the table of the third act, and sets it up as `unstitch database setup` would.
func (d *Demo) openStock(ctx context.Context) error {
	schema, err := orders.Files.ReadFile("products.sql")
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(d.dir, stockFile), nil, 0o600); err != nil {
		return err
	}
	if d.stock, err = database.Open(manifest.Database{Name: "shop", Dir: d.dir, Write: []string{"products"}, Timeout: time.Minute}, stockFile); err != nil {
		return err
	}
	if err := d.stock.Run(ctx, []string{string(schema)}); err != nil {
		return err
	}
	setup, err := d.stock.Setup(ctx)
	if err != nil {
		return err
	}
	return d.stock.Run(ctx, setup)
}

// showStock reads the table itself, and not the journal.
func (d *Demo) showStock(ctx context.Context, s *Scene) error {
	found, err := d.stock.Query(ctx, database.Statement{SQL: "SELECT name, stock FROM products ORDER BY id"})
	s.Products = found.Rows
	var rows [][]string
	for _, row := range found.Rows {
		rows = append(rows, []string{fmt.Sprint(row[0]), fmt.Sprint(row[1], " in stock")})
	}
	d.page.Indented().Table(nil, rows)
	return err
}
