package host

import (
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
)

// checkSent refuses a manifest that did not come from this host's disk and that would run
// programs on it, unless the host allows that. Instead is the caller's other way.
func (h *Host) checkSent(m *manifest.Manifest, instead string) error {
	what, runs := m.RunsCommands()
	if !runs || h.allowCommands {
		return nil
	}
	return fault.New(fault.Forbidden, "%s would run commands on the host, which takes that only from a manifest on its own disk", what).
		WithHint("%s, or start the host with --allow-commands (in Go, Options.AllowCommands).", instead)
}
