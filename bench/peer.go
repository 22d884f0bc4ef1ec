package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/unstitch-dev/unstitch/bench/internal/tools"
)

const requirements = "peers/requirements.txt"

// peer is a Python program in the directory peers, which waits for requests.
type peer struct {
	requests *json.Encoder
	answers  *json.Decoder
	turns    int
}

func (b *bench) startPeer(program string, args ...string) (*peer, error) {
	python, err := tools.Python(b.ctx, requirements)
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
	p := &peer{requests: json.NewEncoder(in), answers: json.NewDecoder(out)}
	var all []any
	for n := range replies {
		all = append(all, reply(n))
	}
	_, err = p.call("learn", all...)
	return p, err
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
