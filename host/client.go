package host

import (
	"context"

	"github.com/google/uuid"
	"github.com/unstitch-dev/unstitch/internal/agent"
	"github.com/unstitch-dev/unstitch/internal/tools"
	"github.com/unstitch-dev/unstitch/journal"
)

// Clients is what serves the programs that take their own turns. The HTTP API is built on it.
type Clients interface {
	Register(ctx context.Context, name string, registration []byte) (deployment int64, err error)
	BeginTurn(ctx context.Context, name string, turn agent.Turn) (agent.BegunTurn, error)
	RenewTurn(ctx context.Context, name string, run int64) error
	BeginCall(ctx context.Context, name string, run int64, call agent.ReportedCall) (tools.Admission, error)
	EndCall(ctx context.Context, name string, run int64, callID string, report tools.CallReport) error
	EndTurn(ctx context.Context, name string, run int64, end agent.TurnEnd) error
	TakeWork(ctx context.Context, agent string, functions []string) ([]journal.Work, error)
	AnswerWork(ctx context.Context, agent string, id uuid.UUID, returned journal.Returned) error
}

// Clients returns this host's.
func (h *Host) Clients() Clients { return h.runner }
