// Package sqlitefile owns how another program's SQLite file is opened and copied while that program
// may have it open.
package sqlitefile

import (
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	_ "modernc.org/sqlite"
) // It registers the driver.

// Address returns the name under which the driver opens a file, in the mode "ro" or "rw". It waits
// for others' locks for as long as patience.
func Address(path, mode string, patience time.Duration) string {
	query := url.Values{"mode": {mode}, "_pragma": {fmt.Sprintf("busy_timeout(%d)", patience.Milliseconds())}}
	address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: query.Encode()}
	return address.String()
}
