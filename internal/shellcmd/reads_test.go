package shellcmd

import (
	"slices"
	"strings"
	"testing"
)

func TestWhichCommandsOnlyRead(t *testing.T) {
	for want, commands := range map[bool][]string{
		true: {
			"", "ls -la | wc -l", "cd src && cat a 2>/dev/null", "git log --oneline 2>&1", "sed -n 1,20p a",
			`bash -lc "rg x"`, "/usr/bin/unstitch undo --yes", "find . -name '*.go'", "echo $(pwd)", "cat <<E\nx\nE",
		},
		false: {
			"rm a", "ls; rm a", "echo $(rm a)", "cat <(rm a)", "echo x >a", "echo x >>a", "ls &>a", "ls >$OUT", "$CMD a",
			"find . -delete", "find . $ARGS", `find . -\delete`, "sort -o a a", "sort -uo a a", "tree -ao a", "sed -i s/a/b/ a",
			"sed -n 1p -i a", "git stash drop", "git diff --output=a", "git grep -Orm x", "git grep --open-files-in-pager=rm x",
			"sh -c 'rm a'", "unstitch record -- rm a", "ls() { rm a; }; ls", "./ls", "echo 'unclosed",
			"echo " + strings.Repeat("x", maxCommand),
		},
	} {
		for _, command := range commands {
			if OnlyReads(command) != want {
				t.Errorf("OnlyReads(%.60q) is not %v", command, want)
			}
		}
	}
}

func TestThePathsThatACommandNames(t *testing.T) {
	for command, want := range map[string]string{
		"rm /project/src/a":             "src/a",
		"rm ./src/a/":                   "src/a",
		"cd lib; rm ../src/a":           "src/a",
		`rm "my notes"`:                 "my notes",
		`rm my\ notes`:                  "my notes",
		"cc --output=bin/x":             "bin/x",
		`python -c 'open("out.csv")'`:   "out.csv",
		`{"path": "/project/docs/a.md"`: "docs/a.md",
	} {
		if paths := Paths(command, "/project"); !slices.Contains(paths, want) {
			t.Errorf("%s names %q, and not %q", command, paths, want)
		}
	}
}
