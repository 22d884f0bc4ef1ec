package journal_test

import (
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/unstitch-dev/unstitch/internal/dsn"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/testing/testjournal"
	"github.com/unstitch-dev/unstitch/internal/testing/testwasm"
	"github.com/unstitch-dev/unstitch/journal"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func at(address *url.URL) *dsn.DSN { return new(must(dsn.Parse(address.String(), ""))) }

// logBuffer collects a log that several goroutines write.
type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func logOf(s *journal.Store) *logBuffer {
	log := &logBuffer{}
	s.LogTo(hclog.New(&hclog.LoggerOptions{Output: log}))
	return log
}

func TestTheURLSetsThePoolsSize(t *testing.T) {
	address := must(url.Parse(testjournal.Postgres(t)))
	if size := testjournal.Open(t, at(address)).PoolSize(); size != 10 {
		t.Errorf("the default is %d", size)
	}
	query := address.Query()
	query.Set("pool_max_conns", "1")
	address.RawQuery = query.Encode()
	s := testjournal.Open(t, at(address))
	testjournal.Deploy(t, s, "name: p").Set("a", "1")
	if s.PoolSize() != 1 {
		t.Errorf("the size is %d", s.PoolSize())
	}
	query.Set("pool_max_conns", "0")
	address.RawQuery = query.Encode()
	if _, err := journal.Open(t.Context(), at(address)); !fault.Is(err, fault.InvalidField) {
		t.Errorf("a size of zero gave %v", err)
	}
}

// silencer is a proxy whose open connections can be made to swallow all that they get.
type silencer struct {
	address    string
	generation atomic.Int64
}

func newSilencer(t *testing.T, target string) *silencer {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = listener.Close() })
	s := &silencer{address: listener.Addr().String()}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", target)
			if err != nil {
				_ = client.Close()
				continue
			}
			born := s.generation.Load()
			go s.carry(client, server, born)
			go s.carry(server, client, born)
		}
	}()
	return s
}

func (s *silencer) carry(from io.Reader, to io.WriteCloser, born int64) {
	defer to.Close()
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		if s.generation.Load() == born {
			_, _ = to.Write(buffer[:n])
		}
	}
}

func TestASilentConnectionIsGivenUpAndLogged(t *testing.T) {
	address := must(url.Parse(testjournal.Postgres(t)))
	proxy := newSilencer(t, address.Host)
	address.Host = proxy.address
	p := testjournal.Deploy(t, testjournal.Open(t, at(address)), "name: p")
	log := logOf(p.Store)

	p.Store.SetPatience(2 * time.Second)
	err := p.Store.Write(t.Context(), "p", func(tx *journal.Tx) error {
		proxy.generation.Add(1)
		tx.Append(0, record.Write{Key: "lost", Deleted: true})
		return nil
	})
	if !fault.Is(err, fault.Unavailable) || !strings.Contains(log.String(), "did not answer in time") {
		t.Fatalf("got %v, and logged %q", err, log)
	}

	p.Store.SetPatience(giveUp)
	p.Set("a", "1")
	p.Read(func(tx *journal.Tx) {
		if tx.P.Runs != 1 || tx.Pointer(record.Key{Name: "lost"}).Seq != 0 {
			t.Errorf("there are %d runs, or the lost write was kept", tx.P.Runs)
		}
	})
}

// pgBouncer starts a pooler in front of a database, and returns its address and its log.
func pgBouncer(t *testing.T, database *url.URL, settings string) (*url.URL, *logBuffer) {
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program, err = exec.LookPath("/usr/sbin/pgbouncer")
	}
	if err != nil {
		testwasm.Unavailable(t, "pgbouncer is not installed")
	}
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	pooled := *database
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
	log := &logBuffer{}
	cmd := exec.Command(program, config)
	cmd.Stderr = log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	eventually(t, "pgbouncer", func() bool { return strings.Contains(log.String(), "process up") })
	return &pooled, log
}

func TestPgBouncerWithItsDefaults(t *testing.T) {
	pooled, _ := pgBouncer(t, must(url.Parse(testjournal.Postgres(t))), "")
	p := testjournal.Deploy(t, testjournal.Open(t, at(pooled)), "name: p")
	a := follow(t, otherHost(t, p, at(pooled)), journal.End)
	p.Write(func(tx *journal.Tx) { p.Begin(tx, "hello") })
	p.Store.SendDelta("p", journal.Delta{Run: 1, Attempt: "a", Text: "Hi"})
	a.expect("a@0 Hi")
}

func TestPgBouncerInTransactionMode(t *testing.T) {
	pooled, poolerLog := pgBouncer(t, must(url.Parse(testjournal.Postgres(t))), "pool_mode = transaction\ndefault_pool_size = 2")
	p := testjournal.Deploy(t, testjournal.Open(t, at(pooled)), "name: p")
	other := testjournal.Open(t, at(pooled))
	log := logOf(other)
	a := follow(t, other, journal.End)
	eventually(t, "the warning", func() bool { return strings.Contains(log.String(), "pooler in transaction mode") })

	const writers, runs = 8, 5
	var writing sync.WaitGroup
	for range writers {
		writing.Go(func() {
			for range runs {
				p.Set("a", "1")
			}
		})
	}
	writing.Wait()
	for range writers * runs {
		a.expect("update_state")
		a.expect(`"a"`)
	}
	p.Read(func(tx *journal.Tx) {
		if problems := tx.Verify().Problems; len(problems) > 0 {
			t.Error(problems)
		}
	})
	// Each host's probe may cost one warning.
	if n := strings.Count(poolerLog.String(), "when not linked"); n > 2 {
		t.Errorf("the pooler warned of %d notifications", n)
	}
}
