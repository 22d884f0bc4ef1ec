package manifest

import (
	"cmp"
	"path"
	"path/filepath"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/lazy"
	"github.com/unstitch-dev/unstitch/internal/record"
)

var (
	threadReference = lazy.Regexp(`\{\{\s*thread\s*\}\}`)
	// plainKey matches a key that is the same directory's name on every file system.
	plainKey = lazy.Regexp(`^[a-z0-9]([a-z0-9_@.+-]*[a-z0-9])?$`)
)

// newWorkspace reads a workspace's path, and splits it before the part that names a thread.
func (m *Manifest) newWorkspace(n node) *Workspace {
	w := &Workspace{Protect: DefaultProtect()}
	fixed := n.Text()
	if at := threadReference().FindStringIndex(fixed); at != nil {
		cut := strings.LastIndex(fixed[:at[0]], "/") + 1
		fixed, w.PerThread = cmp.Or(fixed[:cut], "."), strings.TrimSuffix(fixed[cut:], "/")
		if path.Clean(w.PerThread) != w.PerThread {
			n.Fail(`has "." or ".." after {{thread}}`).Hint("Write the path that it stands for.")
		}
	}
	w.Path = m.resolve(n, fixed)
	return w
}

// For returns the deployment as a thread has it, or as the agent itself does for no key.
func (d *Deployment) For(key string) *Deployment {
	w := d.Manifest.Workspace
	if w == nil || w.PerThread == "" {
		return d
	}
	dir := key
	if key == "" {
		dir = "~agent"
	} else if !plainKey().MatchString(key) {
		dir = record.ThreadName("", key)
	}
	own := *d
	own.stored = d
	own.Manifest.Workspace = &Workspace{Path: filepath.Join(w.Path, threadReference().ReplaceAllLiteralString(w.PerThread, dir)), Protect: w.Protect, Within: w.Path}
	return &own
}

// Stored returns the deployment that For was called on.
func (d *Deployment) Stored() *Deployment { return cmp.Or(d.stored, d) }
