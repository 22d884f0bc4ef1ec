package main

import (
	"bufio"
	"cmp"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/unstitch-dev/unstitch/examples/orders"
	"github.com/unstitch-dev/unstitch/internal/api"
	"github.com/unstitch-dev/unstitch/internal/hostfile"
	"github.com/unstitch-dev/unstitch/internal/testing/testjournal"
	"github.com/unstitch-dev/unstitch/internal/testing/testshell"
	"github.com/unstitch-dev/unstitch/internal/testing/testwasm"
)

var commands = map[string]func(*testscript.TestScript, bool, []string){
	"await":        plain(await),
	"capture":      plain(capture),
	"converse":     plain(converse),
	"esbuild":      plain(func(ts *testscript.TestScript, args []string) { install(ts, testwasm.Esbuild(testOf(ts)), args[0]) }),
	"example":      plain(example),
	"exits":        plain(exits),
	"gapless":      plain(gapless),
	"guard":        plain(guard),
	"guest":        plain(guest),
	"hostinfo":     plain(hostinfo),
	"loseblobs":    plain(loseblobs),
	"needshell":    plain(func(ts *testscript.TestScript, args []string) { testshell.Need(testOf(ts), args...) }),
	"occupy":       plain(occupy),
	"postgres":     plain(postgres),
	"pythonclient": plain(pythonclient),
	"session":      plain(session),
	"setkeys":      plain(setkeys),
	"setup":        plain(setup),
	"shop":         plain(shop),
	"signal":       plain(signal),
}

func plain(run func(*testscript.TestScript, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated {
			ts.Fatalf("this command cannot be negated")
		}
		run(ts, args)
	}
}

// exits STATUS PROGRAM ARGS… runs a program that must end with a status.
func exits(ts *testscript.TestScript, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("it ended with %v, not status %s", err, args[0])
	}
}

// await PATTERN PROGRAM ARGS… repeats a program until its output matches.
func await(ts *testscript.TestScript, args []string) {
	pattern, deadline := regexp.MustCompile("(?m)"+args[0]), time.Now().Add(patience)
	for tick := time.Tick(50 * time.Millisecond); ts.Exec(args[1], args[2:]...) != nil || !pattern.MatchString(ts.ReadFile("stdout")); <-tick {
		if time.Now().After(deadline) {
			ts.Fatalf("the output never matched %s", pattern)
		}
	}
}

// capture VARIABLE PATTERN keeps the pattern's first group, from the last output.
func capture(ts *testscript.TestScript, args []string) {
	match := regexp.MustCompile("(?m)" + args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if match == nil {
		ts.Fatalf("the output does not match %s", args[1])
	}
	ts.Setenv(args[0], match[1])
}

func dataDir(ts *testscript.TestScript) string {
	return ts.MkAbs(cmp.Or(ts.Getenv("UNSTITCH_DATA"), ".unstitch"))
}

func findHost(ts *testscript.TestScript) *hostfile.Info {
	info, err := hostfile.Find(testOf(ts).Context(), dataDir(ts))
	if info == nil {
		ts.Fatalf("no host runs: %v", err)
	}
	return info
}

func clientOf(ts *testscript.TestScript) *api.Client {
	info := findHost(ts)
	return api.NewClient(info.APIURL, info.Token)
}

// hostinfo sets $API, $TOKEN and $TEMPORAL from host.json, which must be private.
func hostinfo(ts *testscript.TestScript, _ []string) {
	info := findHost(ts)
	file, err := os.Stat(filepath.Join(dataDir(ts), "host.json"))
	if ts.Check(err); file.Mode() != 0o600 {
		ts.Fatalf("host.json has the mode %s", file.Mode())
	}
	ts.Setenv("API", info.APIURL)
	ts.Setenv("TOKEN", info.Token)
	ts.Setenv("TEMPORAL", info.TemporalAddress)
}

// signal KILL|TERM signals the host, and waits until it has gone.
func signal(ts *testscript.TestScript, args []string) {
	findHost(ts)
	ts.Check(signalHost(dataDir(ts), map[string]os.Signal{"KILL": os.Kill, "TERM": syscall.SIGTERM}[args[0]]))
}

// occupy VARIABLE takes a free port, and hangs up on whoever calls it.
func occupy(ts *testscript.TestScript, args []string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	ts.Check(err)
	ts.Defer(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
	ts.Setenv(args[0], strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
}

// rewrite replaces text in the manifests of the current directory.
func rewrite(ts *testscript.TestScript, old, replacement string) {
	manifests, err := filepath.Glob(ts.MkAbs("*.agent"))
	ts.Check(err)
	for _, path := range manifests {
		ts.Check(os.WriteFile(path, []byte(strings.ReplaceAll(ts.ReadFile(path), old, replacement)), 0o644))
	}
}

// example NAME copies an example's sources here, with its webhook on a free port.
func example(ts *testscript.TestScript, args []string) {
	source := filepath.Join(ts.Getenv("REPO"), "examples", args[0])
	entries, err := os.ReadDir(source)
	ts.Check(err)
	for _, entry := range entries {
		// The rest is what someone left by following the README in the checkout.
		switch name := entry.Name(); {
		case strings.HasPrefix(name, "project"):
			ts.Check(os.CopyFS(ts.MkAbs(name), os.DirFS(filepath.Join(source, name))))
		case slices.Contains([]string{".agent", ".yaml", ".py", ".sql"}, filepath.Ext(name)), name == "package.json":
			install(ts, filepath.Join(source, name), name)
		}
	}
	rewrite(ts, "webhook_port: 9783", "webhook_port: 0")
}

// shop serves the orders example's service at $SHOP, and aims the manifests at it.
func shop(ts *testscript.TestScript, _ []string) {
	const key = "a-key-for-the-shop"
	server := httptest.NewServer(orders.NewService(key))
	ts.Defer(server.Close)
	ts.Setenv(orders.KeyVariable, key)
	ts.Setenv("SHOP", server.Listener.Addr().String())
	rewrite(ts, orders.Address, ts.Getenv("SHOP"))
}

// guest DIR FILE builds the Go plugin in a directory of the repository.
func guest(ts *testscript.TestScript, args []string) {
	install(ts, testwasm.Build(testOf(ts), filepath.Join(ts.Getenv("REPO"), args[0])), args[1])
}

func install(ts *testscript.TestScript, from, to string) {
	content, err := os.ReadFile(from)
	ts.Check(errors.Join(err, os.WriteFile(ts.MkAbs(to), content, 0o644)))
}

// converse NAME COUNT TEXT sends a message many times, and waits for the last reply.
func converse(ts *testscript.TestScript, args []string) {
	ctx, client := testOf(ts).Context(), clientOf(ts)
	n, err := strconv.Atoi(args[1])
	for ; err == nil && n > 1; n-- {
		_, err = client.Send(ctx, args[0], args[2], "")
	}
	ts.Check(err)
	_, err = client.Ask(ctx, args[0], args[2])
	ts.Check(err)
}

// setkeys NAME COUNT writes keys in one commit.
func setkeys(ts *testscript.TestScript, args []string) {
	n, err := strconv.Atoi(args[1])
	ts.Check(err)
	values := map[string]json.RawMessage{}
	for i := range n {
		values[fmt.Sprintf("key%04d", i)] = json.RawMessage("1")
	}
	_, err = clientOf(ts).SetState(testOf(ts).Context(), args[0], values, "test")
	ts.Check(err)
}

// gapless FILE checks that a file of entries holds each seq once, from the first.
func gapless(ts *testscript.TestScript, args []string) {
	lines := bufio.NewScanner(strings.NewReader(ts.ReadFile(args[0])))
	for want := int64(1); lines.Scan(); want++ {
		var entry struct{ Seq int64 }
		if ts.Check(json.Unmarshal(lines.Bytes(), &entry)); entry.Seq != want {
			ts.Fatalf("line %d has the seq %d", want, entry.Seq)
		}
	}
	ts.Check(lines.Err())
}

// postgres VARIABLE makes an empty database, or skips the script.
func postgres(ts *testscript.TestScript, args []string) {
	ts.Setenv(args[0], testjournal.Postgres(testOf(ts)))
}

// loseblobs FILE damages a SQLite journal.
func loseblobs(ts *testscript.TestScript, args []string) {
	db, err := sql.Open("sqlite", ts.MkAbs(args[0]))
	ts.Check(err)
	_, err = db.Exec("DELETE FROM blobs")
	ts.Check(errors.Join(err, db.Close()))
}
