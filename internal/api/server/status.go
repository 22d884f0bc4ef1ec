package server

import (
	"net/http"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

// methodNotAllowed is the one code that only HTTP has.
const methodNotAllowed fault.Code = "METHOD_NOT_ALLOWED"

// StatusOf returns the HTTP status of an error's code.
func StatusOf(code fault.Code) int {
	switch code {
	case fault.InvalidJSON:
		return http.StatusBadRequest
	case fault.Unauthorized:
		return http.StatusUnauthorized
	case fault.Forbidden, fault.WriteDenied:
		return http.StatusForbidden
	case fault.NotFound, fault.ProcessNotFound, fault.EntryNotFound, fault.EffectNotFound, fault.EventNotFound:
		return http.StatusNotFound
	case methodNotAllowed:
		return http.StatusMethodNotAllowed
	case fault.ProcessExists, fault.ProcessStopped, fault.InvalidState, fault.RewindBusy, fault.RewindAborted,
		fault.PlanStale, fault.FileConflict, fault.EffectStands, fault.NothingToUndo, fault.NothingToRedo:
		return http.StatusConflict
	case fault.EntryPruned:
		return http.StatusGone
	case fault.TooLarge:
		return http.StatusRequestEntityTooLarge
	case fault.MissingField, fault.InvalidField, fault.UnknownField, fault.InvalidManifest, fault.InvalidPlugin, fault.NewerFormat:
		return http.StatusUnprocessableEntity
	case fault.QueueFull, fault.Unavailable:
		return http.StatusServiceUnavailable
	default:
		return http.StatusInternalServerError
	}
}
