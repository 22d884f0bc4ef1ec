package record

import (
	"encoding/json"
	"slices"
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
	// Held and Cancelled take the place of an outcome for a call that has not been made.
	Held      = "held"
	Cancelled = "cancelled"
)

// Statuses lists every status of an effect.
var Statuses = []string{Pending, Done, Refused, InDoubt, NeedsCompensation, Compensated, CompensationFailed, Resolved, Held, Cancelled}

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
	// Call is the id of the tool_call. Effects of schema 1 lack it.
	Call uuid.UUID `json:"call,omitzero"`
	// Before is the result of the tool that the manifest runs first.
	Before json.RawMessage `json:"before,omitempty" outside:"yes"`
	// After is what the same read gave once the effect had happened, if it was made and answered.
	After *Reading `json:"after,omitempty"`
	// Things holds digests of what the call acted on, as far as its templates show.
	Things []string `json:"things,omitempty"`
	// Made holds those of what only its reverse names, such as a record that it created.
	Made  []string `json:"made,omitempty"`
	Delay *Delay   `json:"delay,omitempty"`

	// Rows is set for a write to a database that was captured.
	Rows *Rows `json:"rows,omitempty"`

	Compensation *Compensation `json:"compensation,omitempty"`
	// Reversal holds the requests that the compensation has made, in order.
	Reversal []Exchange `json:"reversal,omitempty"`
	// ReversalClock is the time that the compensation sees, also when it is retried.
	ReversalClock time.Time `json:"reversal_clock,omitzero"`
	// Round counts the compensations that failed and were begun anew, each under keys of its own.
	Round int `json:"round,omitempty"`
	// Check is what reads showed of the latest compensation.
	Check Check `json:"check,omitzero"`
	// Deferred is set while its compensation waits for a client to connect.
	Deferred *Deferral `json:"deferred,omitempty"`
	// SettledBy is the id of the operation that last tried the compensation.
	SettledBy string `json:"settled_by,omitempty"`

	Settlement string `json:"settlement,omitempty"`
	Actor      string `json:"actor,omitempty" outside:"yes"`
	Note       string `json:"note,omitempty" outside:"yes"`
}

// Deferral is an operator's request for a compensation that could not be tried yet.
type Deferral struct {
	Overwrite bool `json:"overwrite,omitempty"`
}

// Reading is a record as a read found it.
type Reading struct {
	Result json.RawMessage `json:"result,omitempty" outside:"yes"`
	// Missing says that the service has no such record.
	Missing bool `json:"missing,omitempty"`
}

// Check is what reads showed of a compensation.
type Check struct {
	// Back says that the old values were seen again.
	Back bool `json:"back,omitempty"`
	// Changed holds the fields for which it was not sent, since someone had changed them.
	Changed []Field `json:"changed,omitempty"`
	// Overwrote holds such fields, if it was sent all the same.
	Overwrote []Field `json:"overwrote,omitempty"`
	// NotBack holds the fields that lacked their old values after the service had accepted it.
	NotBack []Field `json:"not_back,omitempty"`
}

// Field is one value of a record, at three times. A value that is nil was absent.
type Field struct {
	Path string `json:"path" outside:"yes"`
	// Before is from before the effect, After is what the effect left, and Found is the latest.
	Before json.RawMessage `json:"before,omitempty" outside:"yes"`
	After  json.RawMessage `json:"after,omitempty" outside:"yes"`
	Found  json.RawMessage `json:"found,omitempty" outside:"yes"`
}

// Delay is the part of an effect that belongs to a held call.
type Delay struct {
	For time.Duration `json:"for"`
	Due time.Time     `json:"due"`
	// Asked is the time that the tool sees.
	Asked time.Time `json:"asked"`
	// Paused is a time before which it does not leave, set for the request with the ticket PausedBy.
	Paused   time.Time `json:"paused,omitzero"`
	PausedBy string    `json:"paused_by,omitempty"`
	// Released says that an operator wants the call made now.
	Released bool `json:"released,omitempty"`
	// Undone says that it was an operation that cancelled the call, so another can bring it back.
	Undone bool `json:"undone,omitempty"`
	// Requests holds all that the call has sent. The effect's Exchange is the one among them
	// that an operator most needs to see.
	Requests []Exchange `json:"requests,omitempty"`
	Ended    bool       `json:"ended,omitempty"`
}

// AtOnce is the due time of a held call that goes ahead also in a suspended process.
const AtOnce = 1

// Due returns when a held call is to be made, in Unix microseconds, or zero if it is not.
func (e *Effect) Due() int64 {
	switch d := e.Delay; {
	case d == nil || d.Ended || e.Exchange.Outcome == Cancelled:
		return 0
	case d.Released || len(d.Requests) > 0:
		return AtOnce
	}
	return e.Delay.Leaves().UnixMicro()
}

// Leaves returns when the call is made, unless an operator steps in.
func (d *Delay) Leaves() time.Time {
	if d.Paused.After(d.Due) {
		return d.Paused
	}
	return d.Due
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
	Error    string    `json:"error,omitempty" outside:"yes"`
	// Busy says that a refusal was for the moment only.
	Busy bool `json:"busy,omitempty"`
	// Reported says that a refusal is only the word of a tool that ran, and may have acted.
	Reported bool `json:"reported,omitempty"`
	// Renewals counts the keys that the request had before, each refused for good.
	Renewals int `json:"renewals,omitempty"`
}

// Unknown reports whether the service may or may not have acted.
func (x Exchange) Unknown() bool { return x.Outcome == Pending || x.Outcome == InDoubt }

// Compensation is the call that reverses an effect.
type Compensation struct {
	Tool string          `json:"tool"`
	Args json.RawMessage `json:"args" outside:"yes"`
	// Deployment defines the tool, if that is a corrected one and not the effect's own.
	Deployment string `json:"deployment,omitempty"`
}

// Status returns the effect's status, given whether its entry is live.
func (e *Effect) Status(live bool) string {
	switch {
	case e.Settlement != "":
		return e.Settlement
	case !live && e.Stands():
		return NeedsCompensation
	}
	return e.Exchange.Outcome
}

// Stands reports whether the world may still hold what the effect did, or is about to.
func (e *Effect) Stands() bool {
	return e.Exchange.Outcome != Refused && e.Exchange.Outcome != Cancelled && e.Settlement != Compensated && e.Settlement != Resolved
}

// Reversible reports whether compensation can be tried.
func (e *Effect) Reversible() bool {
	return e.Stands() && e.Exchange.Outcome == Done && e.Compensation != nil
}

// MayBeReversed reports whether any request of its compensation may have taken effect.
func (e *Effect) MayBeReversed() bool {
	return slices.ContainsFunc(e.Reversal, func(x Exchange) bool { return x.Outcome != Refused })
}

// RowsAreBack reports a write to a database that has been reversed, and so can be applied again.
func (e *Effect) RowsAreBack() bool { return e.Rows != nil && e.Settlement == Compensated }

// Description names the effect's request.
func (e *Effect) Description() string {
	if e.Delay != nil && len(e.Delay.Requests) == 0 {
		return "a held call, with no request made"
	}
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
	// Step is an outcome, a settlement, "resent", "released", "allowed", "compensation_declared", or
	// "reversal_" and the outcome of one of the compensation's requests.
	Step        string `json:"step"`
	Description string `json:"description,omitempty"`
	HTTPStatus  int    `json:"http_status,omitempty"`
	Actor       string `json:"actor,omitempty" outside:"yes"`
	Note        string `json:"note,omitempty" outside:"yes"`
}

// Claim counts one call against its tool's once_per and daily limits.
type Claim struct {
	Call uuid.UUID `json:"call"`
	Tool string    `json:"tool"`
	// Once is the hash of the once_per value, if there is one.
	Once string `json:"once,omitempty"`
	Day  int64  `json:"day"`
	// Amounts holds the arguments that max_total_per_day adds up, by path.
	Amounts map[string]json.Number `json:"amounts,omitempty"`
}

// Day numbers the days in UTC, by which budgets count.
func Day(t time.Time) int64 { return t.Unix() / (24 * 60 * 60) }
