// Package tree owns the words that the journal, the planner and the workspace
// share about files: versions and changes. It imports nothing of ours.
package tree

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"time"
)

// Version is what stands at a path. The zero Version means that nothing does.
type Version struct {
	// Hash names a file's content. It is empty for a directory.
	Hash string `json:"hash,omitempty"`
	// Mode holds the permission bits.
	Mode uint32 `json:"mode,omitempty"`
	Dir  bool   `json:"dir,omitempty"`
	// Link marks a symlink. Its content is its target, and it has no mode.
	Link bool `json:"link,omitempty"`
	// Hard says that the file was kept by a hard link and not copied. Its hash is then that of
	// its inode, size and time.
	Hard bool `json:"hard,omitempty"`
}

// Absent reports whether nothing stands at the path.
func (v Version) Absent() bool { return v == Version{} }

// IsFile reports whether the version has content, as a symlink does too.
func (v Version) IsFile() bool { return v.Hash != "" }

// Change is one path going from one version to another. Paths are relative to
// the workspace, clean, and separated by slashes. One outside an attached project is absolute.
type Change struct {
	Path   string  `json:"path"`
	Before Version `json:"before,omitzero"`
	After  Version `json:"after,omitzero"`
	// Private says that the content on both sides is restored, and never shown or exported.
	Private bool `json:"private,omitempty"`
	// BeforeTime and AfterTime are the times of the sides' last writes, in Unix nanoseconds. Only
	// a private file has them. Any other is restored as new, so that a build sees what is stale.
	BeforeTime int64 `json:"before_time,omitempty"`
	AfterTime  int64 `json:"after_time,omitempty"`
	// Arrived says that the file was moved here from where nothing is saved.
	Arrived bool `json:"arrived,omitempty"`
}

// Site is where a change was made.
type Site struct {
	Workspace string `json:"workspace,omitempty"`
	// Head is what git had checked out there, such as "main at 1a2b3c4d5e6f", if known.
	Head string `json:"head,omitempty"`
}

// Read is a file version that a call looked at.
type Read struct {
	Path string
	Hash string
}

// Step is one journaled change to a path, as an operation sees it.
type Step struct {
	Before, After Version
	// BeforeTime is the change's own.
	BeforeTime int64
	// At is when it was journaled, which orders the steps of several processes.
	At time.Time
	// Keep marks a later live change that must survive. Other steps are undone.
	Keep bool
	// Operation is the id of the operation that made it, if one did, and Reverses that of the one which
	// that took back.
	Operation, Reverses string
	// Origin is what is known of how an undone step came about.
	Origin Origin
}

// History is what an operation asks of one path: its steps, oldest first. The
// first step is never kept.
type History struct {
	Path    string
	Steps   []Step
	Private bool
	// Origin joins those of the undone steps.
	Origin Origin
}

// Origin says how far some changes to a path are known to be a turn's own. Its zero value means
// that a tool named the path.
type Origin struct {
	// By is the command during which the path last changed, if it was one.
	By string
	// Unnamed says that no call named the path, so a person or another program may have changed it.
	Unnamed bool
	// Unended says that the call's end was not seen, so the change may have come after it.
	Unended bool
	// Arrived is as in [Change].
	Arrived bool
	// Unsaved holds the paths that the same turns changed, and that were not saved.
	Unsaved []string
}

// Join returns the origin of two sets of changes together, of which other is the later.
func (o Origin) Join(other Origin) Origin {
	return Origin{
		By:      cmp.Or(other.By, o.By),
		Unnamed: o.Unnamed && other.Unnamed,
		Unended: o.Unended && other.Unended,
		Arrived: o.Arrived || other.Arrived,
		Unsaved: slices.Concat(o.Unsaved, other.Unsaved),
	}
}

// Hash returns the name under which content is stored.
func Hash(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}

// Unsaved is a path that changed and of which no version was saved, so nothing can undo it.
type Unsaved struct {
	Path string `json:"path" outside:"yes"`
	Why  string `json:"why"`
	// Dump is set for a database, and names its dump from before. Only a person puts that back.
	Dump string `json:"dump,omitempty"`
}

// The reasons for which a path is left out on purpose, so that its loss is none.
const (
	Rebuildable = "can be rebuilt"
	Special     = "not a regular file"
	Temporary   = "temporary"
)

// IsLoss reports whether anything may have been lost with the path.
func (u Unsaved) IsLoss() bool { return u.Why != Rebuildable && u.Why != Special && u.Why != Temporary }
