package embedded

import (
	"database/sql"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

func TestAZeroedPageNamesTheFileAndTheCure(t *testing.T) {
	sound := filepath.Join(t.TempDir(), fileName)
	must(t, prepareFile(t.Context(), sound))
	data, err := os.ReadFile(sound)
	must(t, err)
	for _, table := range []string{"shards", "executions", "cluster_metadata_info"} {
		var page, size int
		must(t, withDatabase(sound, func(db *sql.DB) error {
			return db.QueryRow(`SELECT rootpage, page_size FROM sqlite_schema, pragma_page_size WHERE name = ?`, table).Scan(&page, &size)
		}))
		damaged, dir := slices.Clone(data), t.TempDir()
		clear(damaged[(page-1)*size : page*size])
		must(t, os.WriteFile(filepath.Join(dir, fileName), damaged, 0o600))
		_, err := Start(t.Context(), Options{Dir: dir, NoUI: true})
		if e := fault.As(err); e == nil || !strings.Contains(e.Message, filepath.Join(dir, fileName)) || e.Hint != startOverHint {
			t.Errorf("%s: %v", table, err)
		}
	}
}
