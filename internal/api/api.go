// Package api owns the shapes of the HTTP API, and the client that the command line, the chat
// and the MCP server use. It links no host: package server answers the requests.
package api

import (
	"net/url"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/service"
)

// Prefix goes before every route.
const Prefix = "/api/v1"

// JSONLines is the content type of an export.
const JSONLines = "application/jsonl"

// The names of server-sent events.
const (
	EntryEvent  = "entry"
	DeltaEvent  = "delta"
	StatusEvent = "status"
	ResultEvent = "result"
	ErrorEvent  = "error"
)

// The bounds on a body.
const (
	// MaxBody has room for a message of 1 MiB, which can take six times that as JSON.
	MaxBody = 8 << 20
	// maxMessage adds room for a message's images, in base64.
	maxMessage = MaxBody + 16<<20
)

// LimitOf returns the most bytes that a request of some type can take.
func LimitOf(body any) int64 {
	switch body.(type) {
	case MessageRequest, *MessageRequest:
		return maxMessage
	}
	return MaxBody
}

// ErrOver refuses a body that is past its limit.
func ErrOver(limit int64) error {
	return fault.New(fault.TooLarge, "the body is over %d MiB", limit>>20)
}

// ConsoleRoot goes before every page of the console.
const ConsoleRoot = "/console/"

// ConsolePath returns the path of a process's timeline in the console.
func ConsolePath(name string) string {
	if name == service.Project {
		return ConsoleRoot + "p/" + ConsoleProject
	}
	return ConsoleRoot + "p/" + url.PathEscape(record.StoredName(name))
}

// ConsoleProject stands for an attached project in the console's paths, which cannot hold a dot.
const ConsoleProject = "~"
