//go:build linux

package faultsuite

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/dsn"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

func TestAKillInTheMiddleOfARestore(t *testing.T) {
	t.Parallel()
	s := newStack(t, false)
	s.deploy("p", "")
	// Whichever end a restore starts from, it reaches the directory halfway.
	ops := []string{`{"op":"mkdir","path":"middle"}`}
	for _, path := range []string{"alpha", "middle/file", "omega"} {
		ops = append(ops, fmt.Sprintf(`{"op":"write","path":%q,"content":"x"}`, path))
	}
	s.ask("p", calls(call("files", `{"ops":[%s]}`, strings.Join(ops, ","))))
	s.equal(s.files("p"), "[alpha middle omega]")

	s.killOnRemovalFrom(filepath.Join(s.dir, "work", "p", "middle"))
	go func() { _, _ = s.Apply(s.ctx, "p", wire.Request{Operation: wire.Undo}) }()
	s.eventually("the kill", func() bool { return !s.host.alive() })
	left := strings.Join(s.files("p"), " ")
	if strings.Contains(left, "alpha") == strings.Contains(left, "omega") {
		t.Fatalf("the kill did not come halfway: the workspace holds %s", left)
	}

	s.ready()
	run := s.ask("p", calls(call("files", `{"ops":[{"op":"list","path":"."}]}`)))
	s.equal([]any{run.Number, run.Status, s.files("p")}, "[2 completed []]")
	results, err := s.Journal(s.ctx, "p", host.JournalQuery{Type: "tool_result", Limit: 1})
	s.ok(err)
	for _, name := range []string{"alpha", "middle", "omega"} {
		if strings.Contains(string(results[0].Data), name) {
			t.Errorf("the next run saw a half-restored workspace: %s", results[0].Data)
		}
	}
	s.verify("p")
}

func TestAKillAfterARestoreLeavesNoStagingDirectory(t *testing.T) {
	t.Parallel()
	s := newStack(t, false)
	s.write("work/p/notes/old", "x")
	s.deploy("p", "")
	s.ask("p", calls(call("files", `{"ops":[{"op":"write","path":"notes/new","content":"x"}]}`)))

	// All that the undo takes out of the root is its own staging directory.
	s.killOnRemovalFrom(filepath.Join(s.dir, "work", "p"))
	undo := wire.Request{Operation: wire.Undo, RequestID: "once"}
	go func() { _, _ = s.Apply(s.ctx, "p", undo) }()
	s.eventually("the kill", func() bool { return !s.host.alive() })
	s.equal(len(s.files("p")), 2)

	s.ready()
	s.ask("p", set(1))
	s.equal([]any{s.files("p"), s.files("p/notes")}, "[[notes] [old]]")
}

func TestARunThatIsInterruptedAfterAKillLeavesNoStagingDirectory(t *testing.T) {
	t.Parallel()
	s := newStack(t, false)
	s.write("work/p/notes/old", "x")
	s.deploy("p", "")

	s.killOnRemovalFrom(filepath.Join(s.dir, "work", "p"))
	go func() {
		_, _ = s.Send(s.ctx, "p", calls(call("files", `{"ops":[{"op":"write","path":"notes/new","content":"x"}]}`)), "")
	}()
	s.eventually("the kill", func() bool { return !s.host.alive() })
	s.equal(len(s.files("p")), 2)

	// An interrupt through the next host would race with the run's next attempt.
	where, err := dsn.Parse("sqlite", filepath.Join(s.dir, "data"))
	s.ok(err)
	store, err := journal.Open(s.ctx, &where)
	s.ok(err)
	s.ok(store.Write(s.ctx, "p", func(tx *journal.Tx) error {
		process.Interrupt(tx, "by an operator")
		return nil
	}))
	s.ok(store.Close())

	s.ready()
	s.ask("p", set(1))
	s.equal([]any{len(s.entries("p", "error")), s.files("p"), s.files("p/notes")}, "[1 [notes] [new old]]")
}

// killOnRemovalFrom has the kernel kill the host inside the system call that first
// takes a file out of dir, so there is no race to lose. An inotify descriptor in
// asynchronous mode signals its owner at each event, and both can be chosen.
func (s *stack) killOnRemovalFrom(dir string) {
	watcher, err := unix.InotifyInit1(unix.IN_CLOEXEC)
	s.ok(err)
	s.t.Cleanup(func() { _ = unix.Close(watcher) })
	_, err = unix.InotifyAddWatch(watcher, dir, unix.IN_MOVED_FROM|unix.IN_DELETE)
	s.ok(err)
	for _, setting := range []struct{ command, value int }{
		{unix.F_SETOWN, s.host.cmd.Process.Pid},
		{unix.F_SETSIG, int(unix.SIGKILL)},
		{unix.F_SETFL, unix.O_ASYNC},
	} {
		_, err = unix.FcntlInt(uintptr(watcher), setting.command, setting.value)
		s.ok(err)
	}
}
