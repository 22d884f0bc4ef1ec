//go:build linux

package faultsuite

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

func TestADiskThatIsReallyFull(t *testing.T) {
	t.Parallel()
	s := newStack(t, false)
	s.host.kill()
	data := filepath.Join(s.dir, "data")
	if err := unix.Mount("tmpfs", data, "tmpfs", 0, "size=48m,mode=0700"); err != nil {
		t.Skipf("a tmpfs cannot be mounted here: %v", err)
	}
	t.Cleanup(func() { _ = unix.Unmount(data, unix.MNT_DETACH) })
	s.ready()
	s.deploy("p", "")
	s.ask("p", set(1))

	filler := filepath.Join(data, "filler")
	if os.WriteFile(filler, make([]byte, 48<<20), 0o600) == nil {
		t.Fatal("the disk is not full")
	}
	// SQLite goes on for as long as it has pages to use again.
	var accepted []string
	var refusal error
	for refusal == nil {
		var id string
		if id, refusal = s.Send(s.ctx, "p", strings.Repeat("long ", 20_000), ""); refusal == nil {
			accepted = append(accepted, id)
		}
	}
	if !fault.Is(refusal, fault.Unavailable) || !strings.Contains(fault.Explain(refusal), "full") {
		t.Fatalf("got %v", refusal)
	}
	s.eventually("the host to say so", func() bool {
		unready := s.Ready(s.ctx)
		status, err := s.Status(s.ctx, "p")
		return unready != nil && err == nil && strings.Contains(status.Problem, "full")
	})

	s.ok(os.Remove(filler))
	s.ready()
	for _, id := range accepted {
		s.equal(s.wait("p", id).Status, "completed")
	}
	s.equal([]any{s.ask("p", set(2)).Number, s.state("p")}, []any{len(accepted) + 2, `{"k":2}`})
	s.verify("p")
}

func TestARestoreFromADumpGoesOn(t *testing.T) {
	t.Parallel()
	s := newStack(t, true)
	s.deploy("p", "")
	s.ask("p/t", set(1))
	s.ask("p", set(2))
	dump := filepath.Join(s.dir, "journal.dump")
	s.postgres("pg_dump", "--format=custom", "--file="+dump)
	s.ask("p", set(3))

	for _, p := range append(slices.Clone(s.workers), s.host) {
		p.kill()
	}
	s.postgres("pg_restore", "--clean", "--single-transaction", dump)
	s.ready()
	s.equal([]string{s.state("p"), s.state("p/t")}, `[{"k":2} {"k":1}]`)
	s.equal(s.ask("p", set(4)).Number, 2)
	s.undo("p")
	s.undo("p/t")
	s.equal([]string{s.state("p"), s.state("p/t")}, `[{"k":2} {}]`)
	s.verify("p")
}

// postgres runs one of PostgreSQL's clients on the journal.
func (s *stack) postgres(program string, args ...string) {
	s.t.Helper()
	args = append([]string{"--dbname=" + s.database.String()}, args...)
	if out, err := exec.CommandContext(s.ctx, filepath.Join(os.Getenv("UNSTITCH_TEST_PGBIN"), program), args...).CombinedOutput(); err != nil {
		s.t.Fatalf("%s: %v: %s", program, err, out)
	}
}
