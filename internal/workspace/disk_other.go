//go:build !unix

package workspace

import (
	"io/fs"
	"os"
)

const readFlags = os.O_RDONLY

// These systems cannot sync a directory, and have no access(2), no umask and no owners
// by number.

func (*Workspace) syncDir(string) error { return nil }

func (*Workspace) mayReplace(_, _ string, _, _ fs.FileInfo) error { return nil }

func (*Workspace) inheritOwner(string, fs.FileInfo) {}

func readUmask() fs.FileMode { return 0o022 }

func mayWriteIn(string) bool { return true }
