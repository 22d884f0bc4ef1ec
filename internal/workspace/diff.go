package workspace

import (
	"fmt"

	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/internal/workspace/merge"
)

// Diff returns a change as a unified diff, given the content of its two sides.
func Diff(c tree.Change, before, after []byte) string {
	return modeChange(c, "") + contentDiff(c, before, after)
}

// Patch is [Diff] with the headers that git needs for empty files, modes and symlinks.
func Patch(c tree.Change, before, after []byte) string {
	header := fmt.Sprintf("diff --git %s %s\n", printable.Path("a/"+c.Path), printable.Path("b/"+c.Path))
	switch {
	case !c.Before.IsFile() && !c.After.IsFile():
		return ""
	case !c.Before.IsFile():
		header += "new file mode " + modeText(c.After, gitFile) + "\n"
	case !c.After.IsFile():
		header += "deleted file mode " + modeText(c.Before, gitFile) + "\n"
	case c.Before.Link != c.After.Link:
		return Patch(tree.Change{Path: c.Path, Before: c.Before}, before, nil) + Patch(tree.Change{Path: c.Path, After: c.After}, nil, after)
	}
	return header + modeChange(c, gitFile) + contentDiff(c, before, after)
}

// gitFile is what git puts before the permissions of a regular file.
const gitFile = "10"

func modeChange(c tree.Change, prefix string) string {
	if !c.Before.IsFile() || !c.After.IsFile() || c.Before.Mode == c.After.Mode {
		return ""
	}
	return fmt.Sprintf("old mode %s\nnew mode %s\n", modeText(c.Before, prefix), modeText(c.After, prefix))
}

// modeText gives a symlink the mode that git does.
func modeText(v tree.Version, prefix string) string {
	if v.Link {
		return "120000"
	}
	return fmt.Sprintf("%s%04o", prefix, v.Mode)
}

func contentDiff(c tree.Change, before, after []byte) string {
	from, to := "/dev/null", "/dev/null"
	if c.Before.IsFile() {
		from = printable.Path("a/" + c.Path)
	}
	if c.After.IsFile() {
		to = printable.Path("b/" + c.Path)
	}
	switch {
	case c.Before.Hash == c.After.Hash || len(before)+len(after) == 0:
		return ""
	case !merge.IsText(before) || !merge.IsText(after):
		return fmt.Sprintf("Binary files %s and %s differ\n", from, to)
	}
	return fmt.Sprintf("--- %s\n+++ %s\n%s", from, to, merge.Hunks(before, after))
}
