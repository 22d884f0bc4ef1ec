//go:build linux

package faultsuite

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

func set(value int) string { return calls(call("update_state", `{"key":"k","value":%d}`, value)) }

// One kill catches four agents, each at another point in an effect's life.
func TestAKillNeverRepeatsARequest(t *testing.T) {
	t.Parallel()
	s := newStack(t, false)
	v := s.newService()
	// This listener never finishes a TLS handshake, so a request to it has not left.
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	s.ok(err)
	t.Cleanup(func() { _ = silent.Close() })
	var dialled atomic.Int32
	go func() {
		for conn, err := silent.Accept(); err == nil; conn, err = silent.Accept() {
			defer func() { _ = conn.Close() }()
			dialled.Add(1)
		}
	}()

	post := func(url, more string) string {
		return calls(call("http", `{"method":"POST","url":%q,"save_as":"k"%s}`, url, more))
	}
	s.deploy("before", "https://"+silent.Addr().String())
	s.deploy("sent", v.url)
	s.deploy("recorded", v.url)
	s.deploy("idempotent", "{url: '"+v.url+"', idempotent: 1h}")
	events := map[string]string{
		"before":     s.send("before", post("https://"+silent.Addr().String()+"/x", "")),
		"sent":       s.send("sent", post(v.url+"/sent/stall", "")),
		"idempotent": s.send("idempotent", post(v.url+"/idempotent/stall", "")),
	}
	s.eventually("three points", func() bool {
		return dialled.Load() == 1 && len(v.saw("/sent/stall")) == 1 && len(v.saw("/idempotent/stall")) == 1
	})
	events["recorded"] = s.send("recorded", post(v.url+"/recorded", `,"sleep_ms":3000`))
	s.eventually("the fourth", func() bool { return slices.Equal(s.statuses("recorded"), []string{"done"}) })
	s.equal(s.state("recorded"), "{}")
	s.crash()

	for name, want := range map[string]string{"before": "[in_doubt]false", "sent": "[in_doubt]false", "recorded": "[done]true", "idempotent": "[done]true"} {
		s.equal(s.wait(name, events[name]).Status, "completed")
		s.equal(fmt.Sprint(s.statuses(name))+fmt.Sprint(s.state(name) != "{}"), want)
		s.verify(name)
	}
	keys := v.saw("/idempotent/stall")
	s.equal([]any{dialled.Load(), len(v.saw("/sent/stall")), len(v.saw("/recorded")), keys}, []any{1, 1, 1, []string{keys[0], keys[0]}})
}

func TestAFrozenWorkerNeitherRepeatsNorWritesLate(t *testing.T) {
	t.Parallel()
	s := newStack(t, true)
	v := s.newService()
	s.deploy("p", v.url)
	// Only the host can take the call, and only a worker its retry.
	for _, worker := range s.workers {
		worker.kill()
	}
	s.ask("p", set(1))
	event := s.send("p", calls(call("http", `{"method":"POST","url":"%s/x","save_as":"late","sleep_ms":2000}`, v.url)))
	s.eventually("the request", func() bool { return slices.Equal(s.statuses("p"), []string{"done"}) })
	s.host.signal(syscall.SIGSTOP)

	port := freePort(t)
	s.run("standby", nil, append(slices.Clone(s.host.args), "--data=standby", "--api-port="+port)...)
	frozen := s.Client
	s.Client = client(port)
	s.ready()
	s.equal(s.wait("p", event).Status, "completed")
	s.undo("p")

	s.host.signal(syscall.SIGCONT)
	// A clean shutdown waits for the old attempt to end.
	s.ok(frozen.Shutdown(s.ctx))
	<-s.host.ended
	s.equal([]any{s.state("p"), len(v.saw("/x")), s.statuses("p")}, `[{"k":1} 1 [needs_compensation]]`)
	s.verify("p")
}

func TestARewindOutlivesAKillAndTheLossOfTemporal(t *testing.T) {
	t.Parallel()
	s := newStack(t, false)
	v := s.newService()
	s.deploy("p", v.url)
	s.ask("p", set(10))
	s.ask("p", calls(call("update_state", `{"key":"k","value":"walrus"}`), call("http", `{"method":"POST","url":"%s/x"}`, v.url)))
	s.undo("p")
	s.crash()
	recalled := s.ask("p", "recall").Response
	s.equal([]bool{strings.Contains(recalled, `"value":10`), strings.Contains(recalled, "walrus")}, "[true false]")

	cut := s.send("p", calls(call("http", `{"method":"POST","url":"%s/stall"}`, v.url)))
	queued := s.send("p", set(11))
	s.eventually("the request", func() bool { return len(v.saw("/stall")) == 1 })
	s.host.kill()
	lost, err := filepath.Glob(filepath.Join(s.dir, "data", "temporal.db*"))
	s.ok(err)
	for _, file := range lost {
		s.ok(os.Remove(file))
	}
	s.ready()
	s.equal([]any{s.wait("p", cut).Status, s.wait("p", queued).Number, s.statuses("p")}, "[completed 5 [needs_compensation in_doubt]]")
	s.undo("p")
	s.equal([]any{s.state("p"), len(v.saw("/stall"))}, `[{"k":10} 1]`)
	s.verify("p")
}

// A limit on the size of files stands in for a full disk: every write of the host's,
// to the journal and to Temporal's database alike, fails.
func TestAFullDiskRefusesEventsAndLosesNone(t *testing.T) {
	t.Parallel()
	s := newStack(t, false)
	s.deploy("p", "")
	s.ask("p", set(1))
	slow := s.send("p", calls(call("set", `{"key":"j","value":2,"sleep_ms":1000}`)))
	var usual unix.Rlimit
	s.ok(unix.Prlimit(s.host.cmd.Process.Pid, unix.RLIMIT_FSIZE, nil, &usual))
	s.ok(unix.Prlimit(s.host.cmd.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 1, Max: usual.Max}, nil))

	_, err := s.Send(s.ctx, "p", set(3), "refused")
	if !fault.Is(err, fault.Unavailable) || !strings.Contains(fault.As(err).Hint, "space") {
		t.Fatalf("got %v", err)
	}
	s.equal(s.state("p"), `{"k":1}`)

	s.ok(unix.Prlimit(s.host.cmd.Process.Pid, unix.RLIMIT_FSIZE, &usual, nil))
	s.equal(s.wait("p", slow).Status, "completed")
	s.equal([]any{s.ask("p", "hello").Number, s.state("p")}, `[3 {"j":2,"k":1}]`)
	s.verify("p")
}
