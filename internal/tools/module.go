package tools

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"

	"github.com/hashicorp/go-hclog"

	"github.com/unstitch-dev/unstitch/internal/egress"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/guest"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/manifest/template"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo/reverse"
)

// moduleHost serves the host calls of a wasm module.
type moduleHost struct {
	*session
	// last is the latest answer that it got.
	last answer
}

// runModule is the executor of a plugin's own tool.
func runModule(ctx context.Context, s *session, args json.RawMessage) ([]byte, error) {
	return (&moduleHost{session: s}).call(ctx, args)
}

// runRequest is the executor of a request that the manifest declares. The module builtin:http
// makes it, and an answer that is not a success is the tool's error.
func runRequest(ctx context.Context, s *session, args json.RawMessage) ([]byte, error) {
	input, err := requestInput(*s.Rules.Request, reverse.Scope(args, s.facts))
	if err != nil {
		return nil, err
	}
	h := &moduleHost{session: s}
	output, err := h.call(ctx, input)
	switch {
	case err != nil:
		return nil, err
	case len(s.sent) > 0 && s.sent[0].Unknown():
		return nil, inDoubt(fmt.Sprintf("%s\n%s", s.sent[0].Error, output))
	case h.last.verdict != accepted:
		return nil, fault.New(fault.InvalidState, "the request did not succeed: %s\n%s", h.last.why, output)
	}
	return output, nil
}

func requestInput(declared manifest.Request, scope template.Scope) (json.RawMessage, error) {
	req, err := egress.Render(declared, scope)
	if err != nil {
		return nil, err
	}
	return record.Encode(struct {
		Method  string            `json:"method"`
		URL     string            `json:"url"`
		Headers map[string]string `json:"headers,omitempty"`
		Body    string            `json:"body,omitempty"`
	}{req.Method, req.URL, req.Headers, string(req.Body)})
}

func (h *moduleHost) call(ctx context.Context, input json.RawMessage) ([]byte, error) {
	module, err := h.env.Sandbox.Load(ctx, h.Digest, func() ([]byte, error) { return h.env.Store.Blob(context.WithoutCancel(ctx), h.Digest) })
	if err != nil {
		return nil, h.noteIfTransient(err)
	}
	call := guest.Call{Plugin: h.Plugin, Tool: h.Tool, Input: input, Facts: h.facts, Host: h, Seed: sha256.Sum256(h.id[:]), Now: h.now}
	if h.files != nil {
		call.FS = h.files.FS()
	}
	call.Mounts = map[string]fs.FS{}
	for at, digest := range h.Mounts {
		call.Mounts[at], err = h.env.Mounts.Load(digest, func() ([]byte, error) { return h.env.Store.Blob(context.WithoutCancel(ctx), digest) })
		if err != nil {
			return nil, h.noteIfTransient(err)
		}
	}
	return module.Call(ctx, call)
}

// HTTP makes a request that a grant covers, through the ledger if it is an effect.
func (h *moduleHost) HTTP(ctx context.Context, req egress.Request) (egress.Response, error) {
	permit, err := h.env.Egress.Authorize(h.Plugin.HTTP, req)
	if err != nil {
		return egress.Response{}, err
	}
	if !permit.Effect {
		resp, err := h.env.Egress.Send(ctx, permit, "")
		h.last = judgeRead(resp, h.Rules.Success)
		h.readStatus = resp.Status
		return resp, err
	}
	x, err := h.effect(ctx, outgoing{
		request: permit.Request, host: permit.Host, keyLife: permit.Idempotent,
		send: func(ctx context.Context, key string) answer {
			resp, err := h.env.Egress.Send(ctx, permit, key)
			return judge(resp, err, h.Rules.Success)
		},
	})
	switch {
	case err != nil:
		return egress.Response{}, err
	case x.Response != nil:
		h.last = judge(*x.Response, nil, h.Rules.Success)
		return *x.Response, nil
	case x.Unknown():
		return egress.Response{}, inDoubt(x.Error)
	}
	return egress.Response{}, fault.New(fault.InvalidState, "%s", x.Error)
}

func (h *moduleHost) Log(level hclog.Level, message string) {
	h.env.Log.Log(level, "a tool logged", "process", h.name, "tool", h.Tool.Name, "text", hclog.Quote(h.env.Secrets.Redact(message)))
}
