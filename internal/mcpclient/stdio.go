package mcpclient

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// maxUnasked is how many lines a server may write that answer nothing, between two requests.
	maxUnasked = 10_000
	// exitTime is how long a server has to exit once its input is closed.
	exitTime = time.Second
	// maxLastWords is how much of its standard error is kept.
	maxLastWords = 2 << 10
)

var errFlood = fmt.Errorf("it wrote over %d lines that answer no request", maxUnasked)

// process is a server on standard input and output, as a transport and its one connection.
// Unlike the SDK's own, it skips lines that are not messages, such as a banner.
type process struct {
	cmd           *exec.Cmd
	stdin, stdout *os.File
	lines         *bufio.Scanner
	stderr        tail
	// exited is closed once the process and its group are gone.
	exited   chan struct{}
	stopOnce sync.Once
	writing  sync.Mutex
	unasked  atomic.Int64
	// traces holds a *trace for each request that awaits its answer, by id.
	traces sync.Map
	// gaveUp holds the error for which we stopped reading.
	gaveUp atomic.Pointer[error]
}

func startProcess(a address) (*process, error) {
	// Starting would report a missing directory as a missing program.
	_, err := os.Stat(cmp.Or(a.dir, "."))
	if err != nil {
		return nil, fmt.Errorf("its cwd cannot be used: %w", err)
	}
	p := &process{cmd: exec.Command(a.command, a.args...), exited: make(chan struct{})}
	p.cmd.Dir, p.cmd.Stderr, p.cmd.WaitDelay = a.dir, &p.stderr, exitTime/4
	p.cmd.SysProcAttr = ownGroup()
	// A script finds its interpreter by PATH. The last value of a name is the one that counts.
	p.cmd.Env = []string{"PATH=" + os.Getenv("PATH")}
	for name, value := range a.env {
		p.cmd.Env = append(p.cmd.Env, name+"="+value)
	}
	itsStdin, stdin, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer itsStdin.Close()
	stdout, itsStdout, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, stdin.Close())
	}
	defer itsStdout.Close()
	p.cmd.Stdin, p.cmd.Stdout, p.stdin, p.stdout = itsStdin, itsStdout, stdin, stdout
	p.lines = bufio.NewScanner(stdout)
	p.lines.Buffer(nil, maxMessage)

	started := make(chan error)
	go p.supervise(started)
	if err := <-started; err != nil {
		return nil, errors.Join(fmt.Errorf("it cannot be started: %w", err), stdin.Close(), stdout.Close())
	}
	return p, nil
}

func (p *process) supervise(started chan<- error) {
	// Linux kills the server when the thread that started it ends, so that thread must last.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err := p.cmd.Start()
	if err != nil {
		started <- err
		return
	}
	awaitWatcher := watchGroup(p.cmd.Process)
	started <- nil
	_ = p.cmd.Wait() // ProcessState says how it ended.
	killGroup(p.cmd.Process)
	awaitWatcher()
	close(p.exited)
}

// stop asks the server to exit, and then kills it with all that it started.
func (p *process) stop() {
	if p == nil {
		return
	}
	p.stopOnce.Do(func() {
		_ = p.stdin.Close()
		select {
		case <-p.exited:
		case <-time.After(exitTime):
			killGroup(p.cmd.Process)
			<-p.exited
		}
		_ = p.stdout.Close()
	})
}

// failure returns why the connection broke, or nil if it seems sound.
func (p *process) failure() error {
	if err := p.gaveUp.Load(); err != nil {
		return *err
	}
	select {
	case <-p.exited:
		return fmt.Errorf("it exited (%s)", p.cmd.ProcessState)
	case <-time.After(exitTime):
		return nil
	}
}

// lastWords returns the end of the server's standard error, to follow a message.
func (p *process) lastWords() string {
	if p == nil || p.stderr.String() == "" {
		return ""
	}
	return ". Its last output: " + p.stderr.String()
}

func (p *process) Connect(context.Context) (mcp.Connection, error) { return p, nil }
func (p *process) SessionID() string                               { return "" }

func (p *process) Close() error {
	p.stop()
	return nil
}

func (p *process) Read(context.Context) (jsonrpc.Message, error) {
	for p.lines.Scan() {
		// The message keeps parts of its text, which the scanner would overwrite.
		message, err := jsonrpc.DecodeMessage([]byte(p.lines.Text()))
		if !p.reportsProgress(message) && p.unasked.Add(1) > maxUnasked {
			return nil, p.giveUp(errFlood)
		}
		if err != nil {
			continue
		}
		if response, ok := message.(*jsonrpc.Response); ok {
			waiting, _ := p.traces.LoadAndDelete(response.ID)
			if seen, ok := waiting.(*trace); ok {
				seen.noteResponse(response)
			}
		}
		return message, nil
	}
	if errors.Is(p.lines.Err(), bufio.ErrTooLong) {
		return nil, p.giveUp(errTooLarge)
	}
	return nil, io.EOF
}

// reportsProgress reports a notice of progress while a request awaits its answer. The request's
// own ceiling bounds those.
func (p *process) reportsProgress(message jsonrpc.Message) bool {
	notice, ok := message.(*jsonrpc.Request)
	if !ok || notice.Method != progressMethod {
		return false
	}
	for range p.traces.Range {
		return true
	}
	return false
}

func (p *process) giveUp(why error) error {
	p.gaveUp.Store(&why)
	return why
}

func (p *process) Write(ctx context.Context, message jsonrpc.Message) error {
	line, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	seen := &trace{}
	if request, ok := message.(*jsonrpc.Request); ok && request.IsCall() {
		seen = traceOf(ctx)
		p.traces.Store(request.ID, seen)
		p.unasked.Store(0)
	}
	seen.note(func(o *observed) { o.left = true })
	// A server that does not read must not hold up the caller.
	written := make(chan error, 1)
	go func() {
		p.writing.Lock()
		defer p.writing.Unlock()
		n, err := p.stdin.Write(append(line, '\n'))
		if n == 0 {
			seen.note(func(o *observed) { o.left = false })
		}
		written <- err
	}()
	select {
	case err := <-written:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// tail keeps the end of what is written to it.
type tail struct {
	mu   sync.Mutex
	text []byte
	cut  bool
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, p...)
	if extra := len(t.text) - maxLastWords; extra > 0 {
		t.text, t.cut = t.text[:copy(t.text, t.text[extra:])], true
	}
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	text := string(t.text)
	if t.cut {
		// A secret that was cut in two would not be redacted.
		_, text, _ = strings.Cut(text, "\n")
	}
	return strings.TrimSpace(strings.ToValidUTF8(text, "\uFFFD"))
}
