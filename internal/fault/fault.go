// Package fault owns the one error type that reaches users: a stable code, a
// cause and a hint. It imports nothing of ours.
package fault

import (
	"errors"
	"fmt"
	"strings"
)

// Code names a kind of failure. Codes are part of the HTTP API.
type Code string

// The codes that callers can tell apart.
const (
	InvalidJSON     Code = "INVALID_JSON"
	Unauthorized    Code = "UNAUTHORIZED"
	Forbidden       Code = "FORBIDDEN"
	WriteDenied     Code = "WRITE_DENIED"
	NotFound        Code = "NOT_FOUND"
	ProcessNotFound Code = "PROCESS_NOT_FOUND"
	EntryNotFound   Code = "ENTRY_NOT_FOUND"
	EffectNotFound  Code = "EFFECT_NOT_FOUND"
	EventNotFound   Code = "EVENT_NOT_FOUND"
	ProcessExists   Code = "PROCESS_EXISTS"
	ProcessStopped  Code = "PROCESS_STOPPED"
	InvalidState    Code = "INVALID_STATE"
	RewindBusy      Code = "REWIND_BUSY"
	RewindAborted   Code = "REWIND_ABORTED"
	PlanStale       Code = "PLAN_STALE"
	FileConflict    Code = "FILE_CONFLICT"
	EffectStands    Code = "EFFECT_STANDS"
	NothingToUndo   Code = "NOTHING_TO_UNDO"
	NothingToRedo   Code = "NOTHING_TO_REDO"
	EntryPruned     Code = "ENTRY_PRUNED"
	TooLarge        Code = "TOO_LARGE"
	MissingField    Code = "MISSING_FIELD"
	InvalidField    Code = "INVALID_FIELD"
	UnknownField    Code = "UNKNOWN_FIELD"
	InvalidManifest Code = "INVALID_MANIFEST"
	InvalidPlugin   Code = "INVALID_PLUGIN"
	QueueFull       Code = "QUEUE_FULL"
	Corrupt         Code = "CORRUPT"
	NewerFormat     Code = "NEWER_FORMAT"
	Unavailable     Code = "UNAVAILABLE"
	Internal        Code = "INTERNAL"
)

// Error is a failure that a person can act on. Trying again unchanged does not
// help, unless the code is RewindBusy, QueueFull or Unavailable.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	Hint    string `json:"hint,omitempty"`
}

// New returns an error with a formatted cause.
func New(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// WithHint says what to do about the error, in one or two sentences.
func (e *Error) WithHint(format string, args ...any) *Error {
	e.Hint = fmt.Sprintf(format, args...)
	return e
}

func (e *Error) Error() string { return e.Message }

// Because returns e with the error that caused it. errors.Is and errors.As find both,
// and the message stays e's own.
func (e *Error) Because(cause error) error { return &caused{fault: e, cause: cause} }

type caused struct {
	fault *Error
	cause error
}

func (c *caused) Error() string   { return c.fault.Message }
func (c *caused) Unwrap() []error { return []error{c.fault, c.cause} }

// As returns the Error in err's chain, or nil.
func As(err error) *Error {
	e, _ := errors.AsType[*Error](err)
	return e
}

// Is reports whether err carries the code.
func Is(err error, code Code) bool {
	e := As(err)
	return e != nil && e.Code == code
}

// Transient reports whether trying again may help: the error is not one that a
// person has to act on.
func Transient(err error) bool {
	e := As(err)
	return err != nil && (e == nil || e.Code == Unavailable)
}

// Explain returns an error's cause and hint as one text.
func Explain(err error) string {
	text := err.Error()
	if e := As(err); e != nil && e.Hint != "" {
		text = fmt.Sprintf("%s. %s", strings.TrimSuffix(text, "."), e.Hint)
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}
