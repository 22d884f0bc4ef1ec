package host

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/model"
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
	return append(hints, toolCountHints(d)...)
}

// toolCountHints names the tools past the number that many providers take.
func toolCountHints(d *manifest.Deployment) []string {
	offered := d.Offered()
	if len(offered) <= model.MaxTools || !strings.HasPrefix(d.Manifest.Model, "openai:") {
		return nil
	}
	return []string{fmt.Sprintf("%d tools are offered, and OpenAI takes %d. Where a server refuses more, those from %s to %s are called through one tool, "+
		"which models use less well. Choose tools with `only` under a server, or hide some",
		len(offered), model.MaxTools, offered[model.MaxTools-1].Name, offered[len(offered)-1].Name)}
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
	for i, spec := range next.Manifest.Servers {
		before, after := present.Server(spec.Name), next.Server(spec.Name)
		if before == nil {
			continue
		}
		earlier := slices.IndexFunc(present.Manifest.Servers, func(s manifest.Server) bool { return s.Name == spec.Name })
		if present.Servers[earlier].Instructions != next.Servers[i].Instructions {
			changes = append(changes, fmt.Sprintf("since it was last deployed, the server %s has changed its instructions to the model", spec.Name))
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
