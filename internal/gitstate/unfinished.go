package gitstate

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// rewrittenPrefix holds the labels of `git rebase --rebase-merges`.
const rewrittenPrefix = "refs/rewritten/"

// What git keeps while a merge, rebase, cherry-pick or revert has stopped.
var (
	unfinishedFiles = []string{"MERGE_HEAD", "MERGE_MODE", "MERGE_MSG", "MERGE_RR", "SQUASH_MSG"}
	unfinishedDirs  = []string{"rebase-merge", "rebase-apply", "sequencer"}
	unfinishedRefs  = []string{"CHERRY_PICK_HEAD", "REVERT_HEAD", "MERGE_AUTOSTASH", "REBASE_HEAD", "AUTO_MERGE", "ORIG_HEAD"}

	// leftovers outlive an operation, so they count only beside one of the others.
	leftovers = []string{"MERGE_RR", "REBASE_HEAD", "AUTO_MERGE", "ORIG_HEAD"}

	rebasedBranchFiles = []string{"rebase-merge/head-name", "rebase-apply/head-name"}
)

func isUnfinishedFile(name string) bool {
	dir, _, nested := strings.Cut(name, "/")
	if nested {
		return slices.Contains(unfinishedDirs, dir) && isInside(name)
	}
	return slices.Contains(unfinishedFiles, name)
}

func isUnfinishedRef(name string) bool {
	return slices.Contains(unfinishedRefs, name) || strings.HasPrefix(name, rewrittenPrefix) && isInside(name)
}

func inProgress(unfinished map[string]string) bool {
	for name := range unfinished {
		if !slices.Contains(leftovers, name) {
			return true
		}
	}
	return false
}

// operation names what has stopped, or returns "" if only a prepared message is left.
func operation(unfinished map[string]string) string {
	has := func(name string) bool {
		_, ok := unfinished[name]
		return ok
	}
	switch {
	case has("rebase-apply/applying"):
		return "am"
	case rebasedBranch(unfinished) != "":
		return "rebase"
	case has("MERGE_HEAD"):
		return "merge"
	case has("REVERT_HEAD"), strings.HasPrefix(unfinished["sequencer/todo"], "revert"):
		return "revert"
	case has("CHERRY_PICK_HEAD"), has("sequencer/todo"):
		return "cherry-pick"
	}
	return ""
}

func rebasedBranch(unfinished map[string]string) string {
	return strings.TrimSpace(cmp.Or(unfinished[rebasedBranchFiles[0]], unfinished[rebasedBranchFiles[1]]))
}

func (r Repo) readUnfinishedFiles() (map[string]string, error) {
	files := map[string]string{}
	size := 0
	visit := func(path string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil {
			return err
		}
		name, err := filepath.Rel(r.GitDir, path)
		if err != nil || !entry.Type().IsRegular() || !isUnfinishedFile(name) {
			return err
		}
		data, err := readFile(path)
		if err != nil {
			return err
		}
		size += len(name) + len(data)
		if size > MaxEncoded {
			return tooLarge()
		}
		files[name] = string(data)
		return nil
	}
	for _, name := range slices.Concat(unfinishedFiles, unfinishedDirs) {
		if err := filepath.WalkDir(filepath.Join(r.GitDir, name), visit); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// isBetween reports whether every part of now is as in from or as in want. If not, someone
// has gone on with the operation or begun another.
func isBetween(from, want, now map[string]string) bool {
	notAsWanted := differing(now, want)
	return !slices.ContainsFunc(differing(now, from), func(name string) bool {
		return slices.Contains(notAsWanted, name) && !slices.Contains(leftovers, name)
	})
}

// applyUnfinished makes the operation's files and refs those of want.
func (r Repo) applyUnfinished(ctx context.Context, want, now map[string]string) error {
	root, err := os.OpenRoot(r.GitDir)
	if err != nil {
		return err
	}
	defer root.Close()
	var refs []refMove
	for _, name := range differing(now, want) {
		content, wanted := want[name]
		switch {
		case isUnfinishedRef(name):
			refs = append(refs, refMove{ref: name, from: now[name], to: content})
		case wanted:
			err = writeWhole(root, name, content)
		default:
			err = root.Remove(name)
		}
		if err != nil {
			return err
		}
	}
	// To git, even an empty directory means that a rebase is in progress.
	wantedDirs := map[string]bool{}
	for name := range want {
		dir, _, _ := strings.Cut(name, "/")
		wantedDirs[dir] = true
	}
	for _, dir := range unfinishedDirs {
		if wantedDirs[dir] {
			continue
		}
		if err := root.RemoveAll(dir); err != nil {
			return err
		}
	}
	return r.moveRefs(ctx, refs)
}

// writeWhole replaces a file so that a kill leaves the old content or the new.
func writeWhole(root *os.Root, name, content string) error {
	const temporary = "unstitch-new-file"
	if err := root.MkdirAll(path.Dir(name), 0o777); err != nil {
		return err
	}
	if err := root.RemoveAll(temporary); err != nil {
		return err
	}
	if err := root.WriteFile(temporary, []byte(content), 0o666); err != nil {
		return err
	}
	return root.Rename(temporary, name)
}
