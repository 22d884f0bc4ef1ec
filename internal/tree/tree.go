// Package tree owns the words that the journal, the planner and the workspace
// share about files: versions and changes. It imports nothing of ours.
package tree

import (
	"crypto/sha256"
	"encoding/hex"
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
}

// Absent reports whether nothing stands at the path.
func (v Version) Absent() bool { return v == Version{} }

// IsFile reports whether the version has content, as a symlink does too.
func (v Version) IsFile() bool { return v.Hash != "" }

// Change is one path going from one version to another. Paths are relative to
// the workspace, clean, and separated by slashes.
type Change struct {
	Path   string  `json:"path"`
	Before Version `json:"before,omitzero"`
	After  Version `json:"after,omitzero"`
	// Private says that the content on both sides is restored, and never shown or exported.
	Private bool `json:"private,omitempty"`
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
	// Keep marks a later live change that must survive. Other steps are undone.
	Keep bool
}

// History is what an operation asks of one path: its steps, oldest first. The
// first step is never kept.
type History struct {
	Path  string
	Steps []Step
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
}
