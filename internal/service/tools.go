package service

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/journal"
)

// Tool is a tool that a process offers.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	InputSchema json.RawMessage `json:"input_schema"`
	// ReadOnly says that its grants let it change no state or file, and have no effect. Outside says
	// that it may reach more than its own process and workspace.
	ReadOnly bool `json:"read_only,omitempty"`
	Outside  bool `json:"outside,omitempty"`
}

// Offered returns the tools that a deployment shows its model.
func Offered(d *manifest.Deployment) []Tool {
	tools := []Tool{}
	for _, tool := range d.Offered() {
		bound, _ := d.Find(tool.Name) // What is offered is there.
		tools = append(tools, Tool{
			Name: tool.Name, Description: tool.Description, InputSchema: tool.InputSchema, ReadOnly: bound.ReadOnly(), Outside: bound.Outside(),
		})
	}
	return tools
}

// Tools returns the tools that a process offers.
func (s *Service) Tools(ctx context.Context, name string) ([]Tool, error) {
	return read(ctx, s, name, func(tx *journal.Snapshot) ([]Tool, error) {
		d, err := tx.Deployment(cmp.Or(tx.P.Agent, tx.P).Deployment)
		if err != nil {
			return nil, err
		}
		return Offered(d), nil
	})
}
