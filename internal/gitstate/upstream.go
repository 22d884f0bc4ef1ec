package gitstate

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// upstreamKeys returns the settings that say what a branch tracks. A tag has none.
func upstreamKeys(ref string) []string {
	name, isBranch := strings.CutPrefix(ref, branchPrefix)
	if !isBranch {
		return nil
	}
	return []string{"branch." + name + ".remote", "branch." + name + ".merge"}
}

func (r Repo) readUpstreams(ctx context.Context) (map[string]string, error) {
	output, err := r.git(ctx, "config", "--local", "-z", "--get-regexp", `^branch\..*\.(remote|merge)$`)
	if err != nil && !answeredNo(err) {
		return nil, err
	}
	settings := map[string]string{}
	for _, setting := range split(output, "\x00") {
		key, value, _ := strings.Cut(setting, "\n")
		settings[key] = value
	}
	return settings, nil
}

// applyUpstreams gives a branch that is to come back what it tracked, and takes that from one that
// is to go, as `git branch -D` does.
func (r Repo) applyUpstreams(ctx context.Context, moves []refMove, want State) error {
	if len(moves) == 0 {
		return nil
	}
	now, err := r.readUpstreams(ctx)
	if err != nil {
		return err
	}
	for _, move := range moves {
		for _, key := range upstreamKeys(move.ref) {
			switch {
			case move.to == "" && now[key] != "":
				err = r.write(ctx, command{args: []string{"config", "--local", "--unset-all", key}})
			case move.from == "" && now[key] == "" && want.Upstreams[key] != "":
				err = r.write(ctx, command{args: []string{"config", "--local", "--", key, want.Upstreams[key]}})
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// HeadMoved returns when HEAD or its branch last moved, or the zero time if no reflog file says.
func (r Repo) HeadMoved() time.Time {
	info, err := os.Stat(filepath.Join(r.GitDir, "logs", "HEAD"))
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}
