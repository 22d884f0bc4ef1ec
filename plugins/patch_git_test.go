//go:build unix

package plugins_test

import (
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/testing/testwasm"
)

// project is a tree of files by path. Each value is a mode as git writes it, a space, and
// the content or a symlink's target.
type project map[string]string

// gitGame makes random trees, and has git write and apply the patches between them.
type gitGame struct {
	*testing.T
	random *rand.Rand
}

func TestPatchAgreesWithGitApply(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		testwasm.Unavailable(t, "git is not installed")
	}
	seeds := uint64(120)
	if testing.Short() {
		seeds = 12
	}
	formats := [][]string{
		{"diff", "HEAD~1", "HEAD"},
		{"diff", "-U1", "--find-copies-harder", "HEAD~1", "HEAD"},
		{"format-patch", "--stdout", "HEAD~1"},
		{"show", "--no-renames"},
	}
	for seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			g := gitGame{t, rand.New(rand.NewPCG(seed, 3))}
			before := g.change(g.change(project{}))
			after := g.change(before)
			repository := t.TempDir()
			g.git(repository, "", "init", "--quiet")
			g.commit(repository, before)
			g.commit(repository, after)
			patch := g.git(repository, "", formats[int(seed)%len(formats)]...)
			if !strings.Contains(patch, "diff --git") {
				return
			}

			p, theirs := loadFiles(t, nil), t.TempDir()
			g.write(p.dir, before)
			g.write(theirs, before)
			g.git(theirs, patch, "apply", "--whitespace=nowarn")
			_, dryErr := p.try(t.Context(), "patch_apply", object("patch", patch, "dry_run", true))
			_, err := p.try(t.Context(), "patch_apply", object("patch", patch))
			got, want := g.read(p.dir), g.read(theirs)
			if dryErr != nil || err != nil || !maps.Equal(got, want) {
				t.Fatalf("%v, %v\nfrom %q\n got %q\nwant %q\n%s", dryErr, err, before, got, want, patch)
			}
		})
	}
}

func (g gitGame) pick(from ...string) string { return from[g.random.IntN(len(from))] }

func (g gitGame) check(err error) {
	g.Helper()
	if err != nil {
		g.Fatal(err)
	}
}

func (g gitGame) git(dir, input string, args ...string) string {
	g.Helper()
	var stderr strings.Builder
	cmd := exec.Command("git", slices.Concat([]string{"-c", "user.name=Test", "-c", "user.email=test@example.com"}, args)...)
	cmd.Dir, cmd.Stdin, cmd.Stderr = dir, strings.NewReader(input), &stderr
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_CEILING_DIRECTORIES=" + filepath.Dir(dir)}
	output, err := cmd.Output()
	if err != nil {
		g.Fatalf("git %s: %v\n%s\n%s", args, err, &stderr, input)
	}
	return string(output)
}

func (g gitGame) commit(repository string, files project) {
	g.git(repository, "", "rm", "-r", "--quiet", "--ignore-unmatch", ".")
	g.write(repository, files)
	g.git(repository, "", "add", "--all")
	g.git(repository, "", "commit", "--quiet", "--allow-empty", "--message", "Change\n\n- one thing\n+ another")
}

// lines returns text whose lines repeat, and look like parts of a patch.
func (g gitGame) lines(most int, end string) (lines []string) {
	for range g.random.IntN(most + 1) {
		text := g.pick("a", "b", "c", "a longer line of text", "", " ", "- ", "-", "-- a/f", "++ b/f", "@@ -1 +1 @@", `\ x`, "```", "é")
		lines = append(lines, text+end)
	}
	return lines
}

func (g gitGame) edit(text string) string {
	lines := slices.Collect(strings.Lines(text))
	for range 1 + g.random.IntN(3) {
		start := g.random.IntN(len(lines) + 1)
		end := min(start+g.random.IntN(3), len(lines))
		lines = slices.Replace(lines, start, end, g.lines(2, g.pick("\n", "\n", "\r\n"))...)
	}
	return strings.Join(lines, "")
}

// change returns a tree with a few random changes.
func (g gitGame) change(from project) project {
	to := maps.Clone(from)
	for range 5 {
		names := slices.Sorted(maps.Keys(to))
		name := g.pick("f", "g", "a/f", "b/f", "d", "d/e", "d/x/y", "with space", "caf\u00e9", `quo"te`)
		var file string
		if len(names) == 0 || g.random.IntN(3) == 0 {
			file = g.newFile()
		} else {
			source := g.pick(names...)
			file = g.changeFile(to[source])
			switch g.pick("stay", "stay", "stay", "copy", "move", "delete") {
			case "stay":
				name = source
			case "move":
				delete(to, source)
			case "delete":
				delete(to, source)
				continue
			}
		}
		// Git cannot apply its own patch that turns a symlink into a directory.
		if name == "d" && strings.HasPrefix(file, "120000") {
			continue
		}
		maps.DeleteFunc(to, func(other, _ string) bool {
			return strings.HasPrefix(other, name+"/") || strings.HasPrefix(name, other+"/")
		})
		to[name] = file
	}
	return to
}

func (g gitGame) newFile() string {
	if g.random.IntN(6) == 0 {
		return "120000 " + g.pick("target", "other/target")
	}
	return g.pick("100644 ", "100644 ", "100755 ") + g.pick("", "", "", "\uFEFF") + strings.Join(g.lines(30, g.pick("\n", "\n", "\r\n")), "")
}

func (g gitGame) changeFile(file string) string {
	mode, text, _ := strings.Cut(file, " ")
	if mode == "120000" {
		return g.pick(file, "120000 elsewhere", g.newFile())
	}
	switch g.random.IntN(8) {
	case 0:
		mode = g.pick("100644", "100755")
	case 1:
		text = strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\n", g.pick("\n", "\r\n"))
	case 2:
		text = strings.TrimSuffix(text, "\n")
	default:
		text = g.edit(text)
	}
	return mode + " " + text
}

func (g gitGame) write(dir string, files project) {
	for name, file := range files {
		path := filepath.Join(dir, name)
		g.check(os.MkdirAll(filepath.Dir(path), 0o777))
		switch mode, content, _ := strings.Cut(file, " "); mode {
		case "120000":
			g.check(os.Symlink(content, path))
		case "100755":
			g.check(os.WriteFile(path, []byte(content), 0o777))
		default:
			g.check(os.WriteFile(path, []byte(content), 0o666))
		}
	}
}

// read returns the whole mode and the content of all that is under dir.
func (g gitGame) read(dir string) map[string]string {
	found := map[string]string{}
	g.check(filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		g.check(err)
		info, err := os.Lstat(path)
		g.check(err)
		target, _ := os.Readlink(path)
		content, _ := os.ReadFile(path)
		found[strings.TrimPrefix(path, dir)] = fmt.Sprint(info.Mode(), " ", target, string(content))
		return nil
	}))
	return found
}
