package reverse

import (
	"cmp"
	"encoding/json"

	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/journal"
)

// Latest returns the digest of the newest deployment, which a thread follows only from its next run.
func Latest(p *record.Process) string {
	if p.Agent != nil {
		return p.Agent.Deployment
	}
	return p.Deployment
}

// CallOf returns the call that had an effect, as a deployment defines its tool.
func CallOf(tx *journal.Snapshot, e *record.Effect, digest string) (Call, error) {
	d, err := tx.Deployment(digest)
	if err != nil {
		return Call{}, err
	}
	tool, _ := d.Find(e.Tool)
	return Call{Deployment: d, Tool: tool, Scope: Scope(e.Args, Facts(tx, e.Run)), Before: e.Before}, nil
}

// Anew returns the reverse with which a compensation that failed begins again, or nil if it goes
// on from where it was. It begins again under a corrected manifest if nothing of it took effect. One
// that the service accepted, and that brought nothing back, does so only if it was named by its id.
func Anew(tx *journal.Snapshot, e *record.Effect, named bool) *record.Compensation {
	if e.Settlement != record.CompensationFailed || e.Compensation == nil {
		return nil
	}
	if len(e.Check.NotBack) > 0 && named {
		return cmp.Or(corrected(tx, e), e.Compensation)
	}
	if e.MayBeReversed() {
		return nil
	}
	return corrected(tx, e)
}

// corrected returns the reverse as the newest manifest has it, or nil if that is the one in use or
// has none.
func corrected(tx *journal.Snapshot, e *record.Effect) *record.Compensation {
	latest := Latest(tx.P)
	if latest == cmp.Or(e.Compensation.Deployment, e.Deployment) {
		return nil
	}
	call, err := CallOf(tx, e, latest)
	if err != nil {
		return nil
	}
	filled, _ := call.Fill(resultOf(call.Tool, e))
	if filled == nil {
		// The tool itself declared the reverse, or its result is gone. The reversing tool may still be new.
		filled = new(*e.Compensation)
	}
	if _, offered := call.Deployment.Find(filled.Tool); !offered {
		return nil
	}
	filled.Deployment = latest
	return filled
}

// resultOf returns the result of a call as far as the ledger has it. A module's is its own.
func resultOf(tool manifest.Binding, e *record.Effect) json.RawMessage {
	switch response := e.Exchange.Response; {
	case response != nil && tool.Rules.Request != nil:
		return response.JSON()
	case response != nil && tool.Server != nil:
		return response.Body
	}
	return nil
}
