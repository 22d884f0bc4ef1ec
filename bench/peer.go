package main

import (
	"encoding/json"
	"fmt"
	"os"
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
	// Tracing would time the network.
	env := append(os.Environ(), "LANGSMITH_TRACING=false", "LANGCHAIN_TRACING_V2=false")
	env = append(env, "PYTHONPATH=../clients/python/src:../examples/langgraph")
	script, err := tools.StartScript(b.ctx, requirements, env, append([]string{filepath.Join("peers", program)}, args...)...)
	if err != nil {
		return nil, err
	}
	b.onClose(script.Stop)
	p := &peer{requests: json.NewEncoder(script.In), answers: json.NewDecoder(script.Out)}
	var all []any
	for n := range replies {
		all = append(all, reply(n))
	}
	_, err = p.call("learn", all...)
	return p, err
}

// call returns the seconds that an operation took, by the peer's own clock.
func (p *peer) call(op string, args ...any) (seconds float64, err error) {
	err = p.requests.Encode(map[string]any{"op": op, "args": args})
	if err == nil {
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
