package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/unstitch-dev/unstitch/bench/internal/tools"
	"github.com/unstitch-dev/unstitch/internal/api"
	"github.com/unstitch-dev/unstitch/internal/hostfile"
)

// server is the real program with one agent, for rows that measure it as a whole.
type server struct {
	*bench
	*api.Client
	program, home, journal string
	info                   *hostfile.Info
	cmd                    *exec.Cmd
}

const serverAgent = "desk"

// binary builds one of the two programs. It is kept between rows and runs, since linking is slow.
func (b *bench) binary(name string) (string, error) {
	path, err := tools.CacheDir(name)
	if err != nil {
		return "", err
	}
	return path, tools.Run(b.ctx, nil, "go", "-C", "..", "build", "-o", path, "./cmd/"+name)
}

// newServer starts the program, on a journal of its own, with some lines of manifest for the model.
func (b *bench) newServer(postgres bool, model string) (s *server, err error) {
	s = &server{bench: b, journal: "sqlite"}
	if s.program, err = b.binary("unstitch-host"); err != nil {
		return nil, err
	}
	if s.home, err = os.MkdirTemp(b.scratch, "server-"); err != nil {
		return nil, err
	}
	if postgres {
		if s.journal, err = b.newDatabase(); err != nil {
			return nil, err
		}
	}
	manifest := fmt.Sprintf("name: %s\n%s\ninstructions: Keep notes.\ncontext: {state_tool: true}\n", serverAgent, model)
	if err := errors.Join(
		os.WriteFile(filepath.Join(s.home, "model.yaml"), []byte(script()), 0o644),
		os.WriteFile(filepath.Join(s.home, "desk.agent"), []byte(manifest), 0o644),
	); err != nil {
		return nil, err
	}
	b.onClose(s.stop)
	return s, s.start()
}

func (s *server) data() string { return filepath.Join(s.home, ".unstitch") }

// start returns once the host is ready.
func (s *server) start() error {
	s.cmd = exec.CommandContext(s.ctx, s.program, "start", "desk.agent", "--journal", s.journal,
		"--api-port", "0", "--temporal-port", "0", "--ui-port", "0", "--log-level", "error")
	s.cmd.Dir, s.cmd.Stderr, s.cmd.Env = s.home, os.Stderr, []string{"HOME=" + s.home}
	if err := s.cmd.Start(); err != nil {
		return err
	}
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		info, err := hostfile.Find(s.ctx, s.data())
		if err != nil {
			return err
		}
		if info != nil {
			s.info = info
			s.Client = api.NewClient(s.info.APIURL, s.info.Token)
			return s.Ready(s.ctx)
		}
	}
	return errors.New("the host was not ready within a minute")
}

func (s *server) stop() error {
	cmd := s.cmd
	s.cmd = nil
	if cmd == nil || cmd.Process == nil {
		return nil
	}
	return errors.Join(cmd.Process.Signal(os.Interrupt), cmd.Wait())
}

func (s *server) metrics() error {
	req, err := http.NewRequestWithContext(s.ctx, http.MethodGet, s.info.APIURL+"/metrics", nil)
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "Bearer "+s.info.Token)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if err == nil && !strings.Contains(string(text), `"`+serverAgent+`"`) {
		err = fmt.Errorf("/metrics answered %s, and named no agent", resp.Status)
	}
	return err
}

// cores returns how much of a core the program uses over some time.
func (s *server) cores(over time.Duration) (float64, error) {
	before, err := cpuSeconds(s.info.PID)
	if err != nil {
		return 0, err
	}
	time.Sleep(over)
	after, err := cpuSeconds(s.info.PID)
	return (after - before) / over.Seconds(), err
}

// awaitQuiet waits until the program has finished what earlier work left it to do, such as closing workflows.
func (s *server) awaitQuiet() error {
	for range 120 {
		if cores, err := s.cores(time.Second / 2); err != nil || cores < 0.1 {
			return err
		}
	}
	return errors.New("the host was not quiet within a minute")
}

// newDatabase returns the URL of a new database in PostgreSQL, which is dropped with the row.
func (b *bench) newDatabase() (string, error) {
	if b.postgres == "" {
		return "", errors.New("it needs -postgres")
	}
	address, err := url.Parse(b.postgres)
	if err != nil {
		return "", err
	}
	run := func(statement string) error {
		conn, err := pgx.Connect(b.ctx, b.postgres)
		if err != nil {
			return err
		}
		_, err = conn.Exec(b.ctx, statement)
		return errors.Join(err, conn.Close(b.ctx))
	}
	address.Path = "bench_" + strings.ToLower(rand.Text())
	if err := run("CREATE DATABASE " + address.Path); err != nil {
		return "", err
	}
	b.onClose(func() error { return run("DROP DATABASE " + address.Path + " WITH (FORCE)") })
	return address.String(), nil
}
