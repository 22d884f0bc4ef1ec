package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

const requirements = "peers/requirements.txt"

// peer is a Python program in the directory peers, which waits for requests.
type peer struct {
	requests *json.Encoder
	answers  *json.Decoder
	turns    int
}

func (b *bench) startPeer(program string, args ...string) (*peer, error) {
	python, err := b.python()
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(b.ctx, python, append([]string{"-B", filepath.Join("peers", program)}, args...)...)
	// Tracing would time the network.
	cmd.Stderr, cmd.Env = os.Stderr, append(os.Environ(), "LANGSMITH_TRACING=false", "LANGCHAIN_TRACING_V2=false")
	in, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	b.onClose(cmd.Wait)
	b.onClose(in.Close)
	return &peer{requests: json.NewEncoder(in), answers: json.NewDecoder(out)}, nil
}

// call returns the seconds that an operation took, by the peer's own clock.
func (p *peer) call(op string, args ...any) (seconds float64, err error) {
	if err = p.requests.Encode(map[string]any{"op": op, "args": args}); err == nil {
		err = p.answers.Decode(&seconds)
	}
	if err != nil {
		return 0, fmt.Errorf("the peer did not answer %s: %w", op, err)
	}
	return seconds, nil
}

func (p *peer) next() string {
	p.turns++
	text, _, _ := message(p.turns)
	return text
}

func (p *peer) turn() (float64, error) { return p.call("turn", p.next()) }

// seed brings the peer's history up to some turns, in one request.
func (p *peer) seed(turns int) error {
	var messages []any
	for p.turns < turns {
		messages = append(messages, p.next())
	}
	_, err := p.call("seed", messages...)
	return err
}

// python returns an interpreter that has the peers, and installs them the first time.
func (b *bench) python() (string, error) {
	pins, err := os.ReadFile(requirements)
	if err != nil {
		return "", err
	}
	dir, err := cacheDir(fmt.Sprintf("python-%.6x", sha256.Sum256(pins)))
	if err != nil {
		return "", err
	}
	python, done := filepath.Join(dir, "bin", "python"), filepath.Join(dir, "installed")
	if _, err := os.Stat(done); err == nil {
		return python, nil
	}
	fmt.Fprintln(os.Stderr, "installing the peers in", dir)
	if err := b.command(nil, "python3", "-m", "venv", "--clear", dir); err != nil {
		return "", err
	}
	if err := b.command(nil, python, "-m", "pip", "install", "--quiet", "--requirement", requirements); err != nil {
		return "", err
	}
	return python, os.WriteFile(done, nil, 0o644)
}

func cacheDir(name string) (string, error) {
	dir, err := os.UserCacheDir()
	return filepath.Join(dir, "unstitch-bench", name), err
}

// command runs a program, and shows its output only in an error.
func (b *bench) command(env []string, program string, args ...string) error {
	cmd := exec.CommandContext(b.ctx, program, args...)
	cmd.Env = append(os.Environ(), env...)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return nil
}
