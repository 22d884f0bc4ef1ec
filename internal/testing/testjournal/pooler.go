package testjournal

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/testing/testwasm"
)

// PgBouncer returns the command of a pooler for a database, and the database's URL through it.
func PgBouncer(t testing.TB, database *url.URL, settings string) (command []string, pooled *url.URL) {
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program, err = exec.LookPath("/usr/sbin/pgbouncer")
	}
	if err != nil {
		testwasm.Unavailable(t, "pgbouncer is not installed")
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	pooled = new(*database)
	pooled.Host = free.Addr().String()
	_ = free.Close()

	server := fmt.Sprintf("host=%s port=%s user=%s", database.Hostname(), database.Port(), database.User.Username())
	if password, ok := database.User.Password(); ok {
		server += " password=" + password
	}
	if os.Geteuid() == 0 {
		settings += "\nuser = nobody"
	}
	config := filepath.Join(t.TempDir(), "pgbouncer.ini")
	text := fmt.Sprintf("[databases]\n* = %s\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = %s\nunix_socket_dir =\nauth_type = any\n%s\n",
		server, pooled.Port(), settings)
	if err := os.WriteFile(config, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return []string{program, config}, pooled
}
