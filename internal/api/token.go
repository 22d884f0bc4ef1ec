package api

import (
	"slices"

	"github.com/unstitch-dev/unstitch/internal/record"
)

// Token is a bearer token that the server accepts.
type Token struct {
	// Name, if set, is the actor of every call, whatever its body says.
	Name  string
	Value string
	Role  Role
	// Agents limits it to some agents, with their threads. None means all.
	Agents []string
}

// Covers reports whether the token is for a process.
func (t Token) Covers(name string) bool {
	return len(t.Agents) == 0 || slices.Contains(t.Agents, record.AgentOf(name))
}

// Role limits what a token may do. The zero value has every right.
type Role string

// The roles.
const (
	// Reader may only look, and ask for dry runs.
	Reader Role = "ro"
	// Sender may only send messages, and wait for their replies.
	Sender Role = "send"
	// Approver may look, and decide on the calls that wait or are held.
	Approver Role = "approve"
)

// Roles lists those that a token can be given.
var Roles = []Role{Reader, Sender, Approver}
