package record

import (
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/internal/wire"
)

// MaxThreadKey is the length in bytes of the longest key.
const MaxThreadKey = 200

// ThreadName returns the name under which a thread is stored. It holds a digest of the key,
// so the key itself stays out of workflow ids, logs and file names.
func ThreadName(agent, key string) string {
	return agent + wire.ThreadMark + wire.ThreadID(key)
}

// SplitName reads NAME/KEY, by which users name a thread.
func SplitName(name string) (agent, key string, isThread bool) { return strings.Cut(name, "/") }

// StoredName returns the name under which a process is stored, given that or NAME/KEY.
func StoredName(name string) string {
	if agent, key, isThread := SplitName(name); isThread {
		return ThreadName(agent, key)
	}
	return name
}

// AgentOf returns the agent's name, given either name of the agent or of one of its threads.
func AgentOf(name string) string {
	agent, _, _ := strings.Cut(StoredName(name), wire.ThreadMark)
	return agent
}

// IsThread reports whether a name, of either kind, is a thread's.
func IsThread(name string) bool { return AgentOf(name) != name }

// Title returns the name by which users know the process.
func (p *Process) Title() string {
	if p.Thread == "" {
		return p.Name
	}
	return AgentOf(p.Name) + "/" + p.Thread
}

// HeldBack reports a thread whose agent is suspended or stopped, which covers it too.
func (p *Process) HeldBack() bool {
	return p.Agent != nil && (p.Agent.Paused || p.Agent.Stop || p.Agent.Broken)
}

// Troubled reports that the process makes no progress, and that no operator asked for that.
// It suspends itself after maxFailures in a row, unless that is zero.
func (p *Process) Troubled(maxFailures int) bool {
	waitsForProvider := p.Open != nil && p.Open.Outage != nil
	blocked := p.Placing != nil && p.Placing.Blocked != ""
	gaveUp := p.Paused && !p.Stop && maxFailures > 0 && p.Failures >= maxFailures
	return p.Broken || p.Stuck != nil || waitsForProvider || blocked || gaveUp
}

// Stopping reports that the process, or its agent, has been told to stop.
func (p *Process) Stopping() bool { return p.Stop || p.Agent != nil && p.Agent.Stop }

// Version is one of an agent's deployments. They are numbered from 1.
type Version struct {
	Number int64  `json:"number"`
	Digest string `json:"digest"`
	// At is zero for the deployment that a process had in schema 1.
	At     time.Time `json:"at,omitzero"`
	Reason string    `json:"reason"`
}

// Within names the process that an item of a list belongs to, given the list's process and the item's
// thread, which only a list across threads has.
func Within(name, key string) string {
	if key == "" {
		return name
	}
	return AgentOf(name) + "/" + key
}
