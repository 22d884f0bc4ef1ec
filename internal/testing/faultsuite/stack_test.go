//go:build linux

package faultsuite

import (
	"context"
	"flag"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/unstitch-dev/unstitch/internal/api"
	"github.com/unstitch-dev/unstitch/internal/testing/testjournal"
	"github.com/unstitch-dev/unstitch/internal/testing/testwasm"
)

const token = "fault-suite-token"

var binaryDir string

func TestMain(m *testing.M) {
	// These tests mostly wait for other programs, so more of them run at once than there are cores.
	if err := flag.Set("test.parallel", strconv.Itoa(max(runtime.GOMAXPROCS(0), 5))); err != nil {
		panic(err)
	}
	var err error
	if binaryDir, err = os.MkdirTemp("", "unstitch-faults-"); err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(binaryDir) }()
	m.Run()
}

var binary = sync.OnceValues(func() (string, error) {
	path := filepath.Join(binaryDir, "unstitch-host")
	// Unlike go build, go run keeps what it links in the cache. This has it run cp on that.
	if out, err := exec.Command("go", "run", "-exec", "cp", "../../../cmd/unstitch-host", path).CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, out)
	}
	return path, nil
})

// program is a process that the test started, and may end by its id.
type program struct {
	t    *testing.T
	name string
	args []string
	env  []string
	dir  string
	user *syscall.Credential

	mu    sync.Mutex
	cmd   *exec.Cmd
	ended chan struct{}
}

func (p *program) log() string { return filepath.Join(p.dir, p.name+".log") }

func (p *program) start() {
	p.mu.Lock()
	defer p.mu.Unlock()
	log, err := os.OpenFile(p.log(), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o644)
	if err != nil {
		p.t.Fatal(err)
	}
	defer func() { _ = log.Close() }()
	cmd := exec.Command(p.args[0], p.args[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = p.dir, log, log
	cmd.Env = slices.Concat(os.Environ(), p.env, []string{"UNSTITCH_TOKEN=" + token})
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Credential: p.user}
	if err := cmd.Start(); err != nil {
		p.t.Fatal(err)
	}
	ended := make(chan struct{})
	p.cmd, p.ended = cmd, ended
	go func() {
		_ = cmd.Wait()
		close(ended)
	}()
}

func (p *program) alive() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case <-p.ended:
		return false
	default:
		return p.cmd != nil
	}
}

// revive starts a program that has ended, as a service manager would.
func (p *program) revive() {
	if !p.alive() {
		p.start()
	}
}

func (p *program) signal(signal syscall.Signal) {
	if p.alive() {
		_ = p.cmd.Process.Signal(signal)
	}
}

// kill is kill -9. PostgreSQL's children have sessions of their own, and leave when
// they find their parent gone.
func (p *program) kill() {
	p.signal(syscall.SIGKILL)
	if p.cmd != nil {
		<-p.ended
	}
}

// stack is a host with all that it needs.
type stack struct {
	*api.Client
	t        *testing.T
	ctx      context.Context
	dir, url string
	host     *program
	workers  []*program
	programs []*program
	// database is the URL of a cluster's journal, which its programs reach through proxy.
	database *url.URL
	proxy    *testjournal.Proxy
}

func freePort(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

func client(port string) *api.Client { return api.NewClient("http://127.0.0.1:"+port, token) }

func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("the fault suite is not short")
	}
}

// currentProgram returns the path of the program that this source builds.
func currentProgram(t *testing.T) string {
	skipIfShort(t)
	path, err := binary()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func newStack(t *testing.T, cluster bool) *stack { return newStackOf(t, currentProgram(t), cluster) }

// newStackOf starts a stack whose host and workers are the program at a path.
func newStackOf(t *testing.T, unstitch string, cluster bool) *stack {
	// PostgreSQL's user must be able to enter the directory, which rules out t.TempDir.
	dir, err := os.MkdirTemp("", "unstitch-stack-")
	if err != nil || os.Chmod(dir, 0o755) != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute+time.Duration(*faults)*time.Minute)
	port := freePort(t)
	s := &stack{Client: client(port), t: t, ctx: ctx, dir: dir, url: "http://127.0.0.1:" + port}
	t.Cleanup(func() {
		cancel()
		s.tearDown()
	})
	settings := []string{"--temporal-port=0", "--ui-port=0"}
	if cluster {
		settings = s.startCluster()
		pooler, pooled := testjournal.PgBouncer(t, s.proxy.URL, "pool_mode = transaction\nserver_login_retry = 1")
		s.run("pgbouncer", nil, pooler...)
		for i, journal := range []*url.URL{s.proxy.URL, pooled} {
			s.workers = append(s.workers, s.run(fmt.Sprint("worker", i), nil, unstitch, "worker", settings[0], "--journal="+journal.String()))
		}
	}
	s.host = s.run("host", nil, append([]string{unstitch, "start", "--data=data", "--api-port=" + port}, settings...)...)
	s.ready()
	return s
}

func (s *stack) run(name string, user *syscall.Credential, args ...string) *program {
	p := &program{t: s.t, name: name, args: args, dir: s.dir, user: user}
	p.start()
	s.programs = append(s.programs, p)
	return p
}

func (s *stack) tearDown() {
	for _, p := range s.programs {
		// PostgreSQL frees its shared memory on SIGQUIT.
		if p.name == "postgres" && p.alive() {
			p.signal(syscall.SIGQUIT)
			<-p.ended
		}
		p.kill()
		if log, _ := os.ReadFile(p.log()); s.t.Failed() {
			s.t.Logf("the end of %s's log:\n%s", p.name, log[max(0, len(log)-3000):])
		} else if strings.Contains(string(log), "panic: ") || strings.Contains(string(log), "TMPRL1100") {
			s.t.Errorf("%s panicked, or a workflow did not replay:\n%s", p.name, log)
		}
	}
	_ = os.RemoveAll(s.dir)
}

// startCluster starts PostgreSQL and Temporal, and returns the flags that name them.
func (s *stack) startCluster() []string {
	bin := os.Getenv("UNSTITCH_TEST_PGBIN")
	temporal, err := exec.LookPath("temporal")
	if bin == "" || err != nil {
		testwasm.Unavailable(s.t, "the cluster needs `temporal` on the PATH, and UNSTITCH_TEST_PGBIN set to the directory of initdb and postgres")
	}
	data := filepath.Join(s.dir, "postgres")
	s.ok(os.Mkdir(data, 0o700))
	var owner *syscall.Credential
	if os.Getuid() == 0 {
		nobody, err := user.Lookup("nobody")
		s.ok(err)
		uid, _ := strconv.Atoi(nobody.Uid)
		gid, _ := strconv.Atoi(nobody.Gid)
		owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		s.ok(os.Chown(data, uid, gid))
	}
	initdb := exec.Command(filepath.Join(bin, "initdb"), "--auth=trust", "--username=unstitch", "--no-sync", data)
	initdb.Dir, initdb.SysProcAttr = s.dir, &syscall.SysProcAttr{Credential: owner}
	if out, err := initdb.CombinedOutput(); err != nil {
		s.t.Fatalf("%v: %s", err, out)
	}
	pgPort, temporalPort := freePort(s.t), freePort(s.t)
	s.run("postgres", owner, filepath.Join(bin, "postgres"), "-D", data, "-p", pgPort, "-h", "127.0.0.1", "-k", data)
	s.run("temporal", nil, temporal, "server", "start-dev", "--headless", "--ip=127.0.0.1", "--port="+temporalPort, "--log-level=error",
		"--db-filename=temporal.db", "--sqlite-pragma=journal_mode=wal", "--dynamic-config-value=history.transferProcessorMaxPollRPS=1000")
	s.database = &url.URL{Scheme: "postgres", User: url.User("unstitch"), Host: "127.0.0.1:" + pgPort, Path: "/postgres"}
	s.proxy = testjournal.NewProxy(s.t, s.database)
	return []string{"--temporal=127.0.0.1:" + temporalPort, "--journal=" + s.proxy.URL.String()}
}

func (s *stack) ok(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *stack) equal(got, want any) {
	s.t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		s.t.Fatalf("got  %v\nwant %v", got, want)
	}
}

func (s *stack) eventually(what string, done func() bool) {
	s.t.Helper()
	for !done() {
		select {
		case <-s.ctx.Done():
			s.t.Fatalf("never: %s", what)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func (s *stack) revive() {
	for _, p := range s.programs {
		p.revive()
	}
}

// ready starts whatever is down, and waits until the host serves.
func (s *stack) ready() {
	s.t.Helper()
	s.eventually("a ready host", func() bool {
		s.revive()
		ctx, cancel := context.WithTimeout(s.ctx, 2*time.Second)
		defer cancel()
		return s.Ready(ctx) == nil
	})
}

func (s *stack) crash() {
	s.t.Helper()
	s.host.kill()
	s.ready()
}

func (s *stack) write(path, content string) string {
	path = filepath.Join(s.dir, path)
	s.ok(os.MkdirAll(filepath.Dir(path), 0o755))
	s.ok(os.WriteFile(path, []byte(content), 0o644))
	return path
}
