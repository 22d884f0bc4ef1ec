// Package workspace owns the directory that tools work in: what a call sees of
// it, what undoing a change means for the files as they are now, and how changes
// reach the disk all or nothing. It knows nothing of the journal or Temporal.
//
// A tool writes to an Overlay, and a rewind gets its changes from Resolve. Both
// then take the same steps: Stage, commit to the journal, Place, Discard.
package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/tree"
)

// MaxFileSize is the size of the largest file that is held in memory: to be merged, shown, or
// written by a tool. A scan and an operation stream larger ones.
const MaxFileSize = 16 << 20

// The modes of what a tool creates, before the umask is taken off. WASI gives a guest no
// way to choose them.
const (
	newFileMode = 0o666
	newDirMode  = 0o777
)

// Config says where a workspace is and what is off limits in it.
type Config struct {
	Root string
	// Protect holds globs for paths that are neither read nor written, with all
	// that is under them. One without a slash matches at any depth. One that starts
	// with "!" makes an exception to those before it.
	Protect []string
	// Hidden holds absolute paths that are neither read nor written. One that
	// contains Root has no effect, so a workspace may live in the data directory.
	Hidden []string
	// ReadOnly holds absolute paths that are not written.
	ReadOnly []string
	// Attached says that another program works here, and reaches protected files and git's own.
	// So those are saved and restored too, as private files.
	Attached bool
	// Large is nil where files over [MaxFileSize] cannot be restored.
	Large Large
}

// Workspace is an open directory. It is safe for concurrent use.
type Workspace struct {
	root   *os.Root
	policy policy
	config Config
	// only is the one name at the root that a scan looks at, for a path outside a project.
	only string
	// given is the root as it was configured, made absolute. It may pass through symlinks.
	given string
	umask func() fs.FileMode
	// links holds the paths at which a symlink is treated as a file; see withLinks.
	links map[string]bool
	// hardLinks holds the hashes under which a file is known by its inode; see [tree.Version].
	hardLinks map[string]bool
	// twins holds the paths that an operation has in two cases; see twins.go.
	twins map[string]bool
	large Large
	// keepEdits has Place leave a file that someone has changed since it was planned on.
	keepEdits bool
	// pause runs between the steps of Place. Tests stop the process in it.
	pause func()
}

// Open opens a workspace. It reads none of its files.
func Open(cfg Config) (*Workspace, error) {
	if cfg.Root == "" {
		return nil, fault.New(fault.MissingField, "the process has no workspace").
			WithHint("Set workspace.path in its manifest.")
	}
	given, err := filepath.Abs(cfg.Root)
	if err != nil {
		return nil, unavailable(cfg.Root, err)
	}
	dir := RealPath(given)
	rules, err := newPolicy(dir, cfg)
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, unavailable(cfg.Root, err)
	}
	return &Workspace{root: root, policy: rules, config: cfg, given: given, large: cfg.Large, umask: sync.OnceValue(readUmask), pause: func() {}}, nil
}

// Close releases the directory. Close its overlays first.
func (w *Workspace) Close() error { return w.root.Close() }

func unavailable(root string, err error) error {
	return fault.New(fault.Unavailable, "this worker does not see the workspace %s: %v", root, cause(err)).
		WithHint("Create the directory, or mount it at that path on every worker.")
}

// Contents holds the bytes of files by their hash.
type Contents map[string][]byte

// Blobs returns saved content by its hash. It fails with fault.TooLarge for what only [Large]
// can give, and with [ErrLost].
type Blobs func(hash string) ([]byte, error)

// load returns the content of a version of name, checked against its hash.
func (b Blobs) load(name, hash string) ([]byte, error) {
	const hint = "Run unstitch verify, and restore the journal from a backup if it finds damage."
	content, err := b(hash)
	switch {
	case fault.Is(err, fault.NotFound):
		return nil, fault.New(fault.Corrupt, "a saved version of %s is missing", name).WithHint(hint)
	case fault.Is(err, fault.TooLarge), errors.Is(err, ErrLost):
		return nil, err
	case err != nil:
		return nil, fmt.Errorf("load a saved version of %s: %w", name, err)
	case tree.Hash(content) != hash:
		return nil, fault.New(fault.Corrupt, "a saved version of %s is corrupt", name).WithHint(hint)
	}
	return content, nil
}
