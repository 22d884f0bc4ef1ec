package record

import "github.com/unstitch-dev/unstitch/internal/tree"

// Scan is what a scan of the workspace found that is not a change of the run's own. In a run,
// it names what cannot be undone. Outside one, it names what a person changed.
type Scan struct {
	// Edited holds the first of the paths that changed with no entry to account for it.
	Edited []string `json:"edited,omitempty" outside:"yes"`
	// Unsaved holds the first of the paths that the run changed and that were not saved.
	Unsaved []tree.Unsaved `json:"unsaved,omitempty"`
	// Command marks the scan with which a native command starts. Ignored is only in entries of
	// schema 2, and holds the first of the directories in which its changes went unseen.
	Command bool     `json:"command,omitempty"`
	Ignored []string `json:"ignored,omitempty" outside:"yes"`
	// More counts the paths that are left out of the list.
	More int `json:"more,omitempty"`
	// Gap says why the changes may not be exactly the run's. Missed says that this holds for
	// earlier runs too, since something was not recorded at all.
	Gap    string `json:"gap,omitempty" outside:"yes"`
	Missed bool   `json:"missed,omitempty"`
}

// Type implements Payload.
func (Scan) Type() Type { return TypeScan }

// Command is a native command that the open run has started, and whose call has not ended.
type Command struct {
	Workspace string `json:"workspace"`
	// Scanned says that its changes are journaled.
	Scanned bool `json:"scanned,omitempty"`
	// Interrupted says that the run ends with this call, for Reason.
	Interrupted bool   `json:"interrupted,omitempty"`
	Reason      string `json:"reason,omitempty" outside:"yes"`
}

// Command returns the native command in flight, or nil.
func (p *Process) Command() *Command {
	if p.Open == nil {
		return nil
	}
	return p.Open.Command
}
