// Package toolcall owns a tool call as a transaction. It serves the plugin's host
// calls from an overlay, journals each effect before it leaves, and commits the
// writes with the result or not at all. It knows nothing of Temporal.
package toolcall

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/hashicorp/go-hclog"

	"github.com/unstitch-dev/unstitch/internal/egress"
	"github.com/unstitch-dev/unstitch/internal/engine/process"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/guest"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/workspace"
	"github.com/unstitch-dev/unstitch/journal"
)

// The bounds on one call.
const (
	maxWritten  = 16 << 20
	maxReads    = 10_000
	maxMessages = 100
	maxHops     = 32
)

// sandbox is the guest.Host of one attempt at a call.
type sandbox struct {
	env     *Env
	name    string
	context manifest.Context
	manifest.Binding
	seed [32]byte
	book book
	// reversing reports a compensation, which may read state but change none.
	reversing bool
	// isolated reports a fork that may not reach other processes.
	isolated bool
	hops     int

	writes   []record.Write
	written  int
	reads    []record.Read
	messages []record.Sent
	// sent counts the requests that were effects, and last is the latest response.
	sent int
	last *egress.Response
	// broken is a failure of ours rather than of the tool, for which the call is
	// tried again.
	broken error
}

// seed gives a retried call the same random bytes.
func seed(id uuid.UUID) [32]byte { return sha256.Sum256(id[:]) }

// execute runs the tool. An error is the tool's own unless broken is set.
func (s *sandbox) execute(ctx context.Context, args json.RawMessage, overlay *workspace.Overlay, now time.Time) ([]byte, error) {
	module, err := s.env.Sandbox.Load(ctx, s.Digest, func() ([]byte, error) { return s.env.Store.Blob(context.WithoutCancel(ctx), s.Digest) })
	if err != nil {
		return nil, s.own(err)
	}
	if s.Rules.Request != nil {
		if args, err = declared(*s.Rules.Request, args); err != nil {
			return nil, err
		}
	}
	call := guest.Call{Plugin: s.Plugin, Tool: s.Tool, Input: args, Host: s, Seed: s.seed, Now: now}
	if overlay != nil {
		call.FS = overlay.FS()
	}
	output, err := module.Call(ctx, call)
	if ctx.Err() != nil {
		s.broken = ctx.Err()
	}
	if err != nil || s.Rules.Request == nil || s.last == nil {
		return output, err
	}
	if why := refusal(s.Rules, *s.last); why != "" {
		return nil, fault.New(fault.InvalidState, "the request did not succeed: %s\n%s", why, output)
	}
	return output, nil
}

// declared returns the input of builtin:http for a tool that the manifest declares.
func declared(template manifest.Request, args json.RawMessage) (json.RawMessage, error) {
	req, err := egress.Render(template, args)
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

func (s *sandbox) own(err error) error {
	if fault.Transient(err) {
		s.broken = err
	}
	return err
}

// look reads the journal. The plugin's own time-out does not cut that short, since
// it would pass for a failure of ours.
func (s *sandbox) look(ctx context.Context, fn func(*journal.Tx) error) error {
	return s.own(s.env.Store.Read(context.WithoutCancel(ctx), s.name, fn))
}

func (s *sandbox) change(ctx context.Context, fn func(*journal.Tx) error) error {
	return s.own(s.env.Store.Write(context.WithoutCancel(ctx), s.name, fn))
}

func (s *sandbox) needs(access manifest.Access) error {
	if s.Plugin.State == manifest.Write || s.Plugin.State == access {
		return nil
	}
	return fault.New(fault.WriteDenied, "the plugin %s may not %s the state", s.Plugin.Name, access).
		WithHint("Grant it `state: %s` in the manifest.", access)
}

func (s *sandbox) overlaid(key record.Key) int {
	return slices.IndexFunc(s.writes, func(w record.Write) bool { return w.Key == key.Name && w.Plugin == key.Plugin })
}

func (s *sandbox) get(ctx context.Context, key record.Key) (value json.RawMessage, err error) {
	if i := s.overlaid(key); i >= 0 {
		return s.writes[i].Value, nil
	}
	if process.CheckKey(key.Name) != nil {
		return nil, nil
	}
	read := record.Read{Key: key.Name, Plugin: key.Plugin}
	err = s.look(ctx, func(tx *journal.Tx) error {
		pointer := tx.Pointer(key)
		value, read.Seq = tx.Value(pointer), pointer.Seq
		return nil
	})
	if !slices.Contains(s.reads, read) {
		if len(s.reads) == maxReads {
			return nil, fault.New(fault.TooLarge, "a call can read at most %d keys", maxReads)
		}
		s.reads = append(s.reads, read)
	}
	return value, err
}

func (s *sandbox) set(key record.Key, value json.RawMessage) error {
	if s.reversing {
		return fault.New(fault.WriteDenied, "a compensation may read state, but not write it")
	}
	write := record.Write{Key: key.Name, Plugin: key.Plugin, Value: value, Deleted: value == nil, Source: "tool:" + s.Tool.Name}
	if i := s.overlaid(key); i >= 0 {
		s.written -= len(s.writes[i].Value)
		s.writes[i] = write
	} else {
		s.writes = append(s.writes, write)
	}
	if s.written += len(value); len(s.writes) > process.MaxWrites || s.written > maxWritten {
		return fault.New(fault.TooLarge, "a call can write at most %d keys and %d MiB", process.MaxWrites, maxWritten>>20)
	}
	return nil
}

func (s *sandbox) StateGet(ctx context.Context, key string) (json.RawMessage, error) {
	if err := s.needs(manifest.Read); err != nil {
		return nil, err
	}
	return s.get(ctx, record.Key{Name: key})
}

func (s *sandbox) StateSet(_ context.Context, key string, value json.RawMessage) error {
	if err := s.needs(manifest.Write); err != nil {
		return err
	}
	if err := process.CheckWrite(s.context, key, value); err != nil {
		return err
	}
	return s.set(record.Key{Name: key}, slices.Clone(value))
}

func (s *sandbox) StateKeys(ctx context.Context) (keys []string, err error) {
	if err := s.needs(manifest.Read); err != nil {
		return nil, err
	}
	err = s.look(ctx, func(tx *journal.Tx) error {
		keys = tx.ContextKeys()
		return nil
	})
	for _, w := range s.writes {
		if i, found := slices.BinarySearch(keys, w.Key); w.Plugin == "" && found && w.Deleted {
			keys = slices.Delete(keys, i, i+1)
		} else if w.Plugin == "" && !found && !w.Deleted {
			keys = slices.Insert(keys, i, w.Key)
		}
	}
	return keys, err
}

func (s *sandbox) VarGet(ctx context.Context, name string) ([]byte, error) {
	value, err := s.get(ctx, record.Key{Plugin: s.Plugin.Name, Name: name})
	if err != nil || value == nil {
		return nil, err
	}
	return base64.StdEncoding.DecodeString(record.Plain(value))
}

func (s *sandbox) VarSet(_ context.Context, name string, value []byte) error {
	if err := process.CheckKey(name); err != nil {
		return err
	}
	if len(value) > process.MaxValue {
		return fault.New(fault.TooLarge, "the variable %q is over %d MiB", name, process.MaxValue>>20)
	}
	var encoded json.RawMessage
	if value != nil {
		encoded = record.Quote(base64.StdEncoding.EncodeToString(s.env.Secrets.RedactBytes(value)))
	}
	return s.set(record.Key{Plugin: s.Plugin.Name, Name: name}, encoded)
}

func (s *sandbox) MessageSend(_ context.Context, topic, text string) error {
	switch {
	case s.reversing:
		return fault.New(fault.WriteDenied, "a compensation may not send messages")
	case s.isolated:
		return fault.New(fault.Forbidden, "%s is a fork, so the message was not sent", s.name).
			WithHint("A fork reaches other processes only if it is made with --effects.")
	case !slices.Contains(s.Plugin.Topics, "*") && !slices.Contains(s.Plugin.Topics, topic):
		return fault.New(fault.Forbidden, "the plugin %s may not publish to %.60q", s.Plugin.Name, topic).
			WithHint("List the topic under its `topics` in the manifest.")
	case len(s.messages) == maxMessages || len(text) > process.MaxEvent || len(topic) > process.MaxKey:
		return fault.New(fault.TooLarge, "a call can send at most %d messages of %d MiB", maxMessages, process.MaxEvent>>20)
	case s.hops >= maxHops:
		return fault.New(fault.TooLarge, "%d messages in a row led to this run, so the agents seem to be in a loop", s.hops)
	}
	s.messages = append(s.messages, record.Sent{Topic: topic, Text: text})
	return nil
}

func (s *sandbox) Log(level hclog.Level, message string) {
	s.env.Log.Log(level, "a tool logged", "process", s.name, "tool", s.Tool.Name, "text", hclog.Quote(s.env.Secrets.Redact(message)))
}
