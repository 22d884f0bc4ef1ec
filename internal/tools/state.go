package tools

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"slices"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/journal"
)

// The bounds on one call.
const (
	maxWritten  = 16 << 20
	maxReads    = 10_000
	maxMessages = 100
	maxHops     = 32
)

func (s *session) needs(access manifest.Access) error {
	if s.Plugin.State == manifest.Write || s.Plugin.State == access {
		return nil
	}
	return fault.New(fault.WriteDenied, "the plugin %s may not %s the state", s.Plugin.Name, access).
		WithHint("Grant it `state: %s` in the manifest.", access)
}

func (s *session) overlaid(key record.Key) int {
	return slices.IndexFunc(s.writes, func(w record.Write) bool { return w.Key == key.Name && w.Plugin == key.Plugin })
}

func (s *session) get(ctx context.Context, key record.Key) (value json.RawMessage, err error) {
	if i := s.overlaid(key); i >= 0 {
		return s.writes[i].Value, nil
	}
	if process.CheckKey(key.Name) != nil {
		return nil, nil
	}
	read := record.Read{Key: key.Name, Plugin: key.Plugin}
	err = s.read(ctx, func(tx *journal.Tx) error {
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

func (s *session) set(key record.Key, value json.RawMessage) error {
	if s.readOnly != "" {
		return fault.New(fault.WriteDenied, "%s may read state, but not write it", s.readOnly)
	}
	write := record.Write{Key: key.Name, Plugin: key.Plugin, Value: value, Deleted: value == nil, Source: "tool:" + s.Tool.Name}
	if i := s.overlaid(key); i >= 0 {
		s.written -= len(s.writes[i].Value)
		s.writes[i] = write
	} else {
		s.writes = append(s.writes, write)
	}
	s.written += len(value)
	if len(s.writes) > process.MaxWrites || s.written > maxWritten {
		return fault.New(fault.TooLarge, "a call can write at most %d keys and %d MiB", process.MaxWrites, maxWritten>>20)
	}
	return nil
}

func (s *session) StateGet(ctx context.Context, key string) (json.RawMessage, error) {
	if err := s.needs(manifest.Read); err != nil {
		return nil, err
	}
	return s.get(ctx, record.Key{Name: key})
}

func (s *session) StateSet(_ context.Context, key string, value json.RawMessage) error {
	if err := s.needs(manifest.Write); err != nil {
		return err
	}
	if err := process.CheckWrite(s.manifest.Context, key, value); err != nil {
		return err
	}
	return s.set(record.Key{Name: key}, slices.Clone(value))
}

func (s *session) StateKeys(ctx context.Context) (keys []string, err error) {
	if err := s.needs(manifest.Read); err != nil {
		return nil, err
	}
	err = s.read(ctx, func(tx *journal.Tx) error {
		keys = tx.ContextKeys()
		return nil
	})
	for _, w := range s.writes {
		if w.Plugin != "" {
			continue
		}
		i, found := slices.BinarySearch(keys, w.Key)
		switch {
		case found && w.Deleted:
			keys = slices.Delete(keys, i, i+1)
		case !found && !w.Deleted:
			keys = slices.Insert(keys, i, w.Key)
		}
	}
	return keys, err
}

func (s *session) VarGet(ctx context.Context, name string) ([]byte, error) {
	value, err := s.get(ctx, record.Key{Plugin: s.Plugin.Name, Name: name})
	if err != nil || value == nil {
		return nil, err
	}
	return base64.StdEncoding.DecodeString(record.Plain(value))
}

func (s *session) VarSet(_ context.Context, name string, value []byte) error {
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

func (s *session) MessageSend(_ context.Context, topic, text string) error {
	switch {
	case s.readOnly != "":
		return fault.New(fault.WriteDenied, "%s may not send messages", s.readOnly)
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
