package full

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/hashicorp/go-hclog"

	"github.com/unstitch-dev/unstitch/internal/cli"
	"github.com/unstitch-dev/unstitch/internal/cli/render"
	"github.com/unstitch-dev/unstitch/internal/egress"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
)

// tried is what a call did. After an error it holds only the requests.
type tried struct {
	Result       json.RawMessage       `json:"result,omitempty"`
	Error        string                `json:"error,omitempty"`
	Writes       map[string]triedWrite `json:"writes"`
	Variables    map[string]triedWrite `json:"variables"`
	Files        []string              `json:"files"`
	FilesWritten bool                  `json:"files_written"`
	Requests     []triedRequest        `json:"requests"`
	Messages     []record.Sent         `json:"messages"`
}

// triedWrite is a key that changed. A nil side means that it is absent.
type triedWrite struct {
	Before json.RawMessage `json:"before,omitempty"`
	After  json.RawMessage `json:"after,omitempty"`
}

type triedRequest struct {
	Method       string               `json:"method"`
	URL          string               `json:"url"`
	Body         string               `json:"body,omitempty"`
	Effect       bool                 `json:"effect"`
	Sent         bool                 `json:"sent"`
	Compensation *record.Compensation `json:"compensation,omitempty"`
}

// trial is the guest.Host of plugin call. It keeps all in memory, and takes notes.
type trial struct {
	tried
	options   cli.PluginCall
	log       render.Page
	state     map[string]json.RawMessage
	variables map[string][]byte
	egress    *egress.Client
	grants    []manifest.Grant
}

func (t *trial) StateGet(_ context.Context, key string) (json.RawMessage, error) {
	return t.state[key], nil
}

func (t *trial) StateSet(_ context.Context, key string, value json.RawMessage) error {
	if err := process.CheckWrite(manifest.Context{}, key, value); err != nil {
		return err
	}
	write, again := t.Writes[key]
	if !again {
		write.Before = t.state[key]
	}
	write.After = slices.Clone(value)
	t.Writes[key], t.state[key] = write, write.After
	if value == nil {
		delete(t.state, key)
	}
	return nil
}

func (t *trial) StateKeys(context.Context) ([]string, error) {
	return slices.Sorted(maps.Keys(t.state)), nil
}

func (t *trial) VarGet(_ context.Context, name string) ([]byte, error) { return t.variables[name], nil }

func (t *trial) VarSet(_ context.Context, name string, value []byte) error {
	t.variables[name] = slices.Clone(value)
	t.Variables[name] = triedWrite{After: record.Quote(string(value))}
	if value == nil {
		delete(t.Variables, name)
	}
	return process.CheckKey(name)
}

func (t *trial) HTTP(ctx context.Context, req egress.Request) (egress.Response, error) {
	method := strings.ToUpper(cmp.Or(req.Method, http.MethodGet))
	r := triedRequest{Method: method, URL: req.URL, Body: string(req.Body), Effect: method != http.MethodGet && method != http.MethodHead}
	permit, refused := t.egress.Authorize(t.grants, req)
	r.Sent = refused == nil && (!permit.Effect || t.options.Send)
	t.Requests = append(t.Requests, r)
	if !r.Sent {
		return egress.Response{Status: http.StatusOK, Headers: map[string]string{"content-type": "application/json"}, Body: []byte(t.options.Response)}, nil
	}
	key := ""
	if permit.Effect {
		key = uuid.NewString()
	}
	return t.egress.Send(ctx, permit, key)
}

func (t *trial) CompensateWith(_ context.Context, tool string, args json.RawMessage) error {
	for i, r := range slices.Backward(t.Requests) {
		if r.Effect {
			t.Requests[i].Compensation = &record.Compensation{Tool: tool, Args: slices.Clone(args)}
			return nil
		}
	}
	return errors.New("the call has had no effect to compensate")
}

func (t *trial) MessageSend(_ context.Context, topic, text string) error {
	t.Messages = append(t.Messages, record.Sent{Topic: topic, Text: text, To: []string{}})
	return nil
}

func (t *trial) Log(level hclog.Level, message string) {
	t.log.Linef("log (%s): %s", level, render.Whole(message))
}

var errNoDatabase = errors.New("plugin call has no database; try the tool with its manifest, by unstitch drill")

func (*trial) DatabaseQuery(context.Context, string, json.RawMessage) (json.RawMessage, error) {
	return nil, errNoDatabase
}

func (*trial) DatabaseExecute(context.Context, string, json.RawMessage) (json.RawMessage, error) {
	return nil, errNoDatabase
}
