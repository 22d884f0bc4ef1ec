package plugins

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/unstitch-dev/unstitch/internal/egress"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/guest"
	"github.com/unstitch-dev/unstitch/internal/manifest"
)

const (
	describeExport  = "describe"
	describeTimeout = 10 * time.Second
	// maxDescribed bounds the configs whose tools one module remembers.
	maxDescribed = 1024
)

// describe returns the tools that the module lists itself, which callers must
// not change. The config is all that a guest can see while it lists them, so
// agents with the same config share one answer.
func (m *Module) describe(ctx context.Context, spec manifest.Plugin) ([]guest.Tool, error) {
	if _, ok := m.exports[describeExport]; !ok || spec.Command {
		return nil, nil
	}
	key, err := json.Marshal(spec.Config)
	if err != nil {
		return nil, err
	}
	select {
	case m.describing <- struct{}{}:
		defer func() { <-m.describing }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if tools, ok := m.described[string(key)]; ok {
		return tools, nil
	}
	output, err := m.Call(ctx, guest.Call{
		Plugin: manifest.Plugin{
			Config: spec.Config,
			Limits: manifest.Limits{Timeout: describeTimeout, Memory: max(spec.Limits.Memory, manifest.DefaultLimits().Memory)},
		},
		Tool: guest.Tool{Name: describeExport, Export: describeExport},
		Host: refusingHost{m.runtime.logger.With("plugin", spec.Name)},
	})
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case m.runtime.life.Err() != nil:
		return nil, errClosed()
	case err != nil:
		return nil, fault.New(fault.InvalidPlugin, "the module's describe export failed: %v", err).
			WithHint("It must list the tools using nothing but the plugin's config.")
	}
	tools, err := parseDescription(output)
	if err != nil {
		return nil, err
	}
	if len(m.described) >= maxDescribed {
		clear(m.described)
	}
	m.described[string(key)] = tools
	return tools, nil
}

func parseDescription(output []byte) ([]guest.Tool, error) {
	var description struct {
		Tools []guest.Tool `json:"tools"`
	}
	if err := json.Unmarshal(output, &description); err != nil || description.Tools == nil {
		return nil, fault.New(fault.InvalidPlugin, "the module's describe export returned %.80q, which is not a list of tools", output).
			WithHint(`It must return {"tools":[{"name":…,"description":…,"input_schema":…}]}.`)
	}
	return description.Tools, nil
}

// refusingHost serves `describe`, which runs for no process and so may touch nothing.
type refusingHost struct{ logger hclog.Logger }

var errDescribing = errors.New("state, variables, HTTP and messages are not available while describing")

func (refusingHost) StateGet(context.Context, string) (json.RawMessage, error) {
	return nil, errDescribing
}
func (refusingHost) StateSet(context.Context, string, json.RawMessage) error { return errDescribing }
func (refusingHost) StateKeys(context.Context) ([]string, error)             { return nil, errDescribing }
func (refusingHost) VarGet(context.Context, string) ([]byte, error)          { return nil, errDescribing }
func (refusingHost) VarSet(context.Context, string, []byte) error            { return errDescribing }
func (refusingHost) HTTP(context.Context, egress.Request) (egress.Response, error) {
	return egress.Response{}, errDescribing
}
func (refusingHost) CompensateWith(context.Context, string, json.RawMessage) error {
	return errDescribing
}
func (refusingHost) MessageSend(context.Context, string, string) error { return errDescribing }
func (h refusingHost) Log(level hclog.Level, message string)           { h.logger.Log(level, message) }

func (refusingHost) DatabaseQuery(context.Context, string, json.RawMessage) (json.RawMessage, error) {
	return nil, errDescribing
}

func (refusingHost) DatabaseExecute(context.Context, string, json.RawMessage) (json.RawMessage, error) {
	return nil, errDescribing
}
