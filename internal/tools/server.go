package tools

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest/template"
	"github.com/unstitch-dev/unstitch/internal/mcpclient"
	"github.com/unstitch-dev/unstitch/internal/record"
)

// runServer is the executor of an MCP server's tool. MCP has no idempotency keys, so a call
// whose outcome is unknown is never sent again.
func runServer(ctx context.Context, s *session, args json.RawMessage) ([]byte, error) {
	// The server starts before the call is journaled, so that a crash meanwhile leaves no doubt.
	ready, unready := s.env.Servers.Prepare(ctx, s.Server, s.name, s.Tool.Export)
	if unready == nil {
		defer ready.Close()
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	// The ledger keeps no images. This is read only once send has returned.
	var images [][]byte
	send := func(ctx context.Context, _ string) answer {
		if unready != nil {
			return s.unsent(unready)
		}
		result := ready.Call(ctx, args)
		images = result.Images
		return judgeServer(result, s.Rules.Success)
	}

	if slices.Contains(s.Server.ReadOnly, s.Tool.Name) {
		a := send(ctx, "")
		if a.verdict != accepted {
			return nil, fault.New(fault.InvalidState, "%s", a.why)
		}
		s.note = a.response.Note
		s.images = images
		return a.response.Body, nil
	}
	request := record.Request{Method: "MCP", URL: s.Server.Name + "/" + s.Tool.Export, Body: withSortedKeys(args)}
	// The server's own limit must run out first, since only that has it started again.
	x, err := s.effect(ctx, outgoing{request: request, host: s.Server.Name, timeout: s.Server.LongestCall() + time.Second, send: send})
	switch {
	case err != nil:
		return nil, err
	case x.Unknown():
		return nil, inDoubt(x.Error)
	case x.Outcome != record.Done || x.Response == nil:
		return nil, fault.New(fault.InvalidState, "%s", x.Error)
	}
	s.note = x.Response.Note
	s.images = images
	return x.Response.Body, nil
}

func (s *session) unsent(cause error) answer {
	s.env.Log.Warn("a server's tool cannot be called", "process", s.name, "server", s.Server.Name, "tool", s.Tool.Name, "error", cause)
	a := answer{verdict: notSent, why: fmt.Sprintf("%s was not called. The server %s: %v", s.Tool.Name, s.Server.Name, cause)}
	if errors.Is(cause, mcpclient.ErrChanged) {
		a.verdict = rejected
	}
	return a
}

// judgeServer says what came of one call. Success holds the tool's own rules, whose keys are
// paths into its result.
func judgeServer(result mcpclient.Result, success map[string]json.RawMessage) answer {
	switch result.Outcome {
	case mcpclient.NotSent:
		return answer{verdict: notSent, why: result.Why}
	case mcpclient.Refused:
		return answer{verdict: rejected, why: result.Why}
	case mcpclient.Failed:
		return answer{verdict: verdictOfError(result.Words), why: result.Why}
	case mcpclient.Unknown:
		return answer{verdict: unclear, why: result.Why}
	}
	response := &record.Response{Body: result.Output, Note: result.Note}
	if len(success) > 0 && !json.Valid(result.Output) {
		return answer{verdict: unclear, response: response, why: "the server answered, but with nothing that the success rule can read"}
	}
	for _, path := range slices.Sorted(maps.Keys(success)) {
		got, _ := template.Lookup(result.Output, path)
		if !template.Equal(got, success[path]) {
			return answer{verdict: rejected, response: response, why: fmt.Sprintf("%s should be %s in the result: %.2000s", path, success[path], result.Output)}
		}
	}
	return answer{verdict: accepted, response: response}
}

// withSortedKeys gives equal arguments one spelling, so that a repeated call is recognised.
func withSortedKeys(args json.RawMessage) []byte {
	decoder := json.NewDecoder(bytes.NewReader(args))
	decoder.UseNumber()
	var value any
	if decoder.Decode(&value) != nil {
		return args
	}
	sorted, err := record.Encode(value)
	if err != nil {
		return args
	}
	return sorted
}
