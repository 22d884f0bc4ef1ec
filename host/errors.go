package host

import "github.com/unstitch-dev/unstitch/internal/fault"

// Error is a failure that a person can act on. It has a Code, such as [CodePlanStale], a
// Message with the cause, and often a Hint. Find it with [errors.As].
type Error = fault.Error

// The codes of an [Error]. The HTTP API gives the same ones, and its manual explains them.
const (
	CodeInvalidJSON     = fault.InvalidJSON
	CodeUnauthorized    = fault.Unauthorized
	CodeForbidden       = fault.Forbidden
	CodeWriteDenied     = fault.WriteDenied
	CodeNotFound        = fault.NotFound
	CodeProcessNotFound = fault.ProcessNotFound
	CodeEntryNotFound   = fault.EntryNotFound
	CodeEffectNotFound  = fault.EffectNotFound
	CodeEventNotFound   = fault.EventNotFound
	CodeProcessExists   = fault.ProcessExists
	CodeProcessStopped  = fault.ProcessStopped
	CodeInvalidState    = fault.InvalidState
	CodeRewindBusy      = fault.RewindBusy
	CodeRewindAborted   = fault.RewindAborted
	CodePlanStale       = fault.PlanStale
	CodeFileConflict    = fault.FileConflict
	CodeEffectStands    = fault.EffectStands
	CodeNothingToUndo   = fault.NothingToUndo
	CodeNothingToRedo   = fault.NothingToRedo
	CodeEntryPruned     = fault.EntryPruned
	CodeTooLarge        = fault.TooLarge
	CodeMissingField    = fault.MissingField
	CodeInvalidField    = fault.InvalidField
	CodeUnknownField    = fault.UnknownField
	CodeInvalidManifest = fault.InvalidManifest
	CodeInvalidPlugin   = fault.InvalidPlugin
	CodeQueueFull       = fault.QueueFull
	CodeCorrupt         = fault.Corrupt
	CodeNewerFormat     = fault.NewerFormat
	CodeUnavailable     = fault.Unavailable
	CodeInternal        = fault.Internal
)
