package record

import (
	"encoding/json"
	"time"

	"github.com/google/uuid"
)

// The outcomes of a request, the settlements of an effect, and the one status
// that is derived.
const (
	Pending            = "pending"
	Done               = "done"
	Refused            = "failed"
	InDoubt            = "in_doubt"
	Compensated        = "compensated"
	CompensationFailed = "compensation_failed"
	Resolved           = "resolved"
	NeedsCompensation  = "needs_compensation"
)

// Statuses lists every status of an effect.
var Statuses = []string{Pending, Done, Refused, InDoubt, NeedsCompensation, Compensated, CompensationFailed, Resolved}

// Effect is a row of the ledger, which is never undone or pruned.
type Effect struct {
	ID   uuid.UUID `json:"id"`
	Seq  int64     `json:"seq"`
	Run  int64     `json:"run"`
	Tool string    `json:"tool"`
	// Args are those of the tool call.
	Args       json.RawMessage `json:"args"`
	Deployment string          `json:"deployment"`
	Exchange   Exchange        `json:"exchange"`

	Compensation *Compensation `json:"compensation,omitempty"`
	// Reversal holds the requests that the compensation has made, in order.
	Reversal []Exchange `json:"reversal,omitempty"`
	// ReversalClock is the time that the compensation sees, also when it is retried.
	ReversalClock time.Time `json:"reversal_clock,omitzero"`
	Settlement    string    `json:"settlement,omitempty"`
	Actor         string    `json:"actor,omitempty" outside:"yes"`
	Note          string    `json:"note,omitempty" outside:"yes"`
}

// Exchange is one request that may change the world, and what came of it.
type Exchange struct {
	Request Request `json:"request"`
	Host    string  `json:"host"`
	// Fingerprint is equal for equal requests.
	Fingerprint string `json:"fingerprint"`
	// Sent is when the request first left, and Sends how often it has.
	Sent     time.Time `json:"sent"`
	Sends    int       `json:"sends"`
	Outcome  string    `json:"outcome"`
	Response *Response `json:"response,omitempty"`
	Error    string    `json:"error,omitempty"`
}

// Unknown reports whether the service may or may not have acted.
func (x Exchange) Unknown() bool { return x.Outcome == Pending || x.Outcome == InDoubt }

// Compensation is the call that reverses an effect.
type Compensation struct {
	Tool string          `json:"tool"`
	Args json.RawMessage `json:"args" outside:"yes"`
}

// Status returns the effect's status, given whether its entry is live.
func (e *Effect) Status(live bool) string {
	switch {
	case e.Settlement != "":
		return e.Settlement
	case !live && e.Exchange.Outcome != Refused:
		return NeedsCompensation
	}
	return e.Exchange.Outcome
}

// Stands reports whether the world may still hold what the effect did.
func (e *Effect) Stands() bool {
	return e.Exchange.Outcome != Refused && e.Settlement != Compensated && e.Settlement != Resolved
}

// Reversible reports whether compensation can be tried.
func (e *Effect) Reversible() bool {
	return e.Stands() && e.Exchange.Outcome == Done && e.Compensation != nil
}

// Description names the effect's request.
func (e *Effect) Description() string {
	return e.Exchange.Request.Method + " " + e.Exchange.Request.URL
}

// EffectSent is written before a request leaves. Its entry's id is the effect's.
type EffectSent struct {
	ID          uuid.UUID `json:"id"`
	Tool        string    `json:"tool"`
	Description string    `json:"description"`
}

// EffectUpdate is a later step in an effect's life.
type EffectUpdate struct {
	ID uuid.UUID `json:"id"`
	// Step is an outcome, a settlement, "resent", "compensation_declared", or
	// "reversal_" and the outcome of one of the compensation's requests.
	Step        string `json:"step"`
	Description string `json:"description,omitempty"`
	HTTPStatus  int    `json:"http_status,omitempty"`
	Actor       string `json:"actor,omitempty" outside:"yes"`
	Note        string `json:"note,omitempty" outside:"yes"`
}

// Claim counts one call against its tool's once_per and max_per_day.
type Claim struct {
	Call uuid.UUID `json:"call"`
	Tool string    `json:"tool"`
	// Once is the hash of the once_per value, if there is one.
	Once string `json:"once,omitempty"`
	Day  int64  `json:"day"`
}

// Day numbers the days in UTC, by which budgets count.
func Day(t time.Time) int64 { return t.Unix() / (24 * 60 * 60) }
