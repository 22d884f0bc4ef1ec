package embedded

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"strings"
)

// maxCheckedAtStart keeps the check from slowing a start. A larger file is checked only
// after a start has failed.
const maxCheckedAtStart = 256 << 20

func smallEnoughToCheck(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Size() <= maxCheckedAtStart
}

// findDamage runs SQLite's own check. The server would meet the damage only later, and
// would not name the file.
func findDamage(ctx context.Context, path string) error {
	return withDatabase(path, func(db *sql.DB) error {
		var finding string
		err := db.QueryRowContext(ctx, `PRAGMA quick_check(1)`).Scan(&finding)
		if err != nil || finding == "ok" {
			return err
		}
		return errors.New("it is damaged: " + strings.Join(strings.Fields(finding), " "))
	})
}

// blame returns the damage to the store's file, if there is any, and otherwise err.
func (s *store) blame(ctx context.Context, err error) error {
	if s.path == "" || smallEnoughToCheck(s.path) || errors.Is(ctx.Err(), context.Canceled) {
		return err
	}
	damage := findDamage(context.WithoutCancel(ctx), s.path)
	if damage == nil {
		return err
	}
	return unusable(s.path, damage)
}
