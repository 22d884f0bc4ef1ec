package host

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/journal"
)

// serverHints passes on what servers say of their tools, as suggestions. Only the manifest counts.
func serverHints(d *manifest.Deployment) []string {
	var hints []string
	for i, spec := range d.Manifest.Servers {
		unlisted := slices.DeleteFunc(slices.Clone(d.Servers[i].SaidReadOnly), func(name string) bool {
			return slices.Contains(spec.ReadOnly, name)
		})
		if len(unlisted) > 0 {
			hints = append(hints, fmt.Sprintf("the server %s says that some tools only read. Their calls count as effects unless you add them to its read_only: [%s]",
				spec.Name, strings.Join(unlisted, ", ")))
		}
		unguarded := slices.DeleteFunc(slices.Clone(d.Servers[i].SaidDestructive), func(name string) bool {
			rules := spec.Tools[name]
			return rules.Approval != nil || rules.Hold > 0 || rules.Compensate != nil || rules.Hidden != nil && *rules.Hidden
		})
		if len(unguarded) > 0 {
			hints = append(hints, fmt.Sprintf("the server %s says that some tools may delete or overwrite, and they have no approval, hold or compensate: %s",
				spec.Name, strings.Join(unguarded, ", ")))
		}
	}
	return hints
}

// serverChanges names the tools that a server defines otherwise than in the present deployment.
func (h *Host) serverChanges(ctx context.Context, next *manifest.Deployment) []string {
	if len(next.Servers) == 0 {
		return nil
	}
	present, err := read(ctx, h, next.Manifest.Name, func(tx *journal.Snapshot) (*manifest.Deployment, error) {
		return tx.Deployment(tx.P.Deployment)
	})
	if err != nil {
		// There is no process yet, or its deployment is being mended.
		return nil
	}
	var changes []string
	for _, spec := range next.Manifest.Servers {
		before, after := present.Server(spec.Name), next.Server(spec.Name)
		if before == nil {
			continue
		}
		all := maps.Clone(after.Digests)
		maps.Copy(all, before.Digests)
		changed := slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(tool string) bool { return before.Digests[tool] == after.Digests[tool] })
		if len(changed) > 0 {
			changes = append(changes, fmt.Sprintf("since it was last deployed, the server %s has added, changed or removed: %s", spec.Name, strings.Join(changed, ", ")))
		}
	}
	return changes
}
