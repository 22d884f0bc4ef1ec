package workspace_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/internal/workspace"
)

// side is what stands at a path: nothing, a file, an executable or a symlink.
type side struct{ kind, content string }

func randomSide(random *rand.Rand) side {
	s := side{kind: []string{"", "file", "file", "file", "executable", "link"}[random.IntN(6)]}
	switch s.kind {
	case "":
	case "link":
		s.content = fmt.Sprint("target", random.IntN(2))
	default:
		for line := range random.IntN(4) * 15 {
			if random.IntN(12) > 0 {
				s.content += []string{fmt.Sprintln("line", line), "}\n", "-- a\r\n"}[max(0, random.IntN(24)-21)]
			}
		}
		s.content += []string{"", "", "no end"}[random.IntN(3)]
	}
	return s
}

func (s side) version() tree.Version {
	if s.kind == "" {
		return tree.Version{}
	}
	return tree.Version{Hash: tree.Hash([]byte(s.content)), Link: s.kind == "link", Mode: map[string]uint32{"file": 0o644, "executable": 0o755}[s.kind]}
}

func (s side) write(path string) error {
	switch s.kind {
	case "":
		return nil
	case "link":
		return os.Symlink(s.content, path)
	}
	return os.WriteFile(path, []byte(s.content), os.FileMode(s.version().Mode))
}

func sideAt(path string) side {
	if target, err := os.Readlink(path); err == nil {
		return side{"link", target}
	}
	content, _ := os.ReadFile(path)
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return side{}
	case info.Mode()&0o100 != 0:
		return side{"executable", string(content)}
	}
	return side{"file", string(content)}
}

func TestGitAppliesPatches(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("its files have names and modes that Windows does not allow")
	}
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	dir, random := t.TempDir(), rand.New(rand.NewPCG(5, 5))
	var patch strings.Builder
	want := map[string]side{}
	for i := range 300 {
		name := fmt.Sprintf([]string{"f%d", "a %d b", "é%d", "q\"%d\\", "new\n+line%d", "\x1b[2J\u202e%d", "end%d "}[i%7], i)
		before, after := randomSide(random), randomSide(random)
		if err := before.write(filepath.Join(dir, name)); err != nil {
			t.Fatal(err)
		}
		want[name] = after
		if before != after {
			patch.WriteString(workspace.Patch(tree.Change{Path: name, Before: before.version(), After: after.version()}, []byte(before.content), []byte(after.content)))
		}
	}
	git := exec.CommandContext(t.Context(), "git", "apply", "--verbose", "--whitespace=nowarn")
	git.Dir, git.Stdin, git.Env = dir, strings.NewReader(patch.String()), []string{"HOME=" + dir, "GIT_CEILING_DIRECTORIES=" + filepath.Dir(dir)}
	out, err := git.CombinedOutput()
	if err != nil || strings.Contains(string(out), "offset") {
		t.Fatalf("%v\n%s", err, out)
	}
	for name, after := range want {
		if got := sideAt(filepath.Join(dir, name)); got != after {
			t.Errorf("%q is %q, want %q", name, got, after)
		}
	}
}
