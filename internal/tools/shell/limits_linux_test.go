package shell_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/tools/shell"
)

func TestACommandPastALimitEndsWithTheCause(t *testing.T) {
	// Each script stops by itself at a few times its limit, and then waits to be killed.
	for _, c := range []struct {
		name, script, want string
		sandboxOnly        bool
	}{
		{"memory", "(head -c 200M /dev/zero; sleep 60) | tail", "64 MiB of memory", false},
		{"memory of several", "for i in 1 2 3 4; do (head -c 30M /dev/zero; sleep 60) | tail & done; wait", "64 MiB of memory", false},
		{"files in memory", "for i in 1 2 3; do head -c 15M /dev/zero | tee /tmp/$i >/dev/shm/$i; done; sleep 60", "64 MiB of memory", true},
		{"processes", "for i in $(seq 60); do sleep 60 & done; wait", "20 processes", false},
		{"processes that leave", "for i in $(seq 60); do setsid -f sleep 60; done; sleep 60", "20 processes", true},
		{"one file", "head -c 100M /dev/zero >f", "16 MiB to disk", false},
		{"many files", "for i in 1 2 3 4 5; do head -c 10M /dev/zero >$HOME/$i; done; sleep 60", "16 MiB to disk", false},
	} {
		for _, sandbox := range []string{manifest.Bubblewrap, manifest.NoSandbox} {
			if c.sandboxOnly && sandbox == manifest.NoSandbox {
				continue
			}
			t.Run(c.name+" in "+sandbox, func(t *testing.T) {
				p := newProject(t, sandbox, "work", "data")
				p.spec.Limits = manifest.ShellLimits{Memory: 64 << 20, Processes: 20, Disk: 16 << 20}
				if exit, output := p.run(c.script); !strings.Contains(exit.Exceeded, c.want) {
					t.Errorf("got %+v: %s", exit, output)
				}
				if exit, output := p.run("sleep 0.2"); exit != (shell.Exit{}) {
					t.Errorf("the next command got %+v: %s", exit, output)
				}
			})
		}
	}
}

func TestToolchainsRunWithinTheLimits(t *testing.T) {
	for _, c := range []struct{ program, script string }{
		{"/usr/bin/node", `node -e 'setTimeout(() => console.log("ran"), 200)'`},
		{"/usr/bin/python3", `python3 -c 'import multiprocessing as m; m.Pool(4).map(abs, range(9)); print("ran")'`},
		{"/usr/lib/jvm/*openjdk*/bin/javac", `echo 'class A { public static void main(String[] a) { java.util.UUID.randomUUID(); System.out.println("ran"); } }' >A.java; $(dirname $PROGRAM)/java A.java`},
	} {
		t.Run(filepath.Base(c.program), func(t *testing.T) {
			found, _ := filepath.Glob(c.program)
			if len(found) == 0 {
				t.Skip("it is not installed")
			}
			exit, output := newProject(t, manifest.Bubblewrap, "work", "data").run("PROGRAM=" + found[0] + "; " + c.script)
			if exit != (shell.Exit{}) || output != "ran\n" {
				t.Errorf("got %+v: %s", exit, output)
			}
		})
	}
}

func TestGitReadsALinkedWorktree(t *testing.T) {
	p := newProject(t, manifest.Bubblewrap, "work", "data", "main/file")
	setup := exec.CommandContext(t.Context(), "sh", "-ec",
		"git init -q; git add file; git -c user.name=n -c user.email=n@example.com commit -qm first; git worktree add -q ../work -b side")
	setup.Dir = filepath.Join(p.dir, "main")
	setup.Env = []string{"HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH")}
	if output, err := setup.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	_, output := p.run(`echo more >>file; git status -sb; git log --format=%s; git branch other 2>/dev/null || echo read-only; ls -A $PROJECT/main`)
	if want := "## side\n M file\nfirst\nread-only\n.git\n"; output != want {
		t.Errorf("got %q, want %q", output, want)
	}

	// A .git file that the repository does not answer to shows nothing.
	p.work = filepath.Join(p.dir, "other")
	check(t, os.Mkdir(p.work, 0o755))
	for _, gitDir := range []string{"main/.git/worktrees/work", "main/.git"} {
		check(t, os.WriteFile(filepath.Join(p.work, ".git"), []byte("gitdir: ../"+gitDir+"\n"), 0o644))
		if _, output := p.run("ls $PROJECT"); output != "other\n" {
			t.Errorf("with %s, a command sees %q", gitDir, output)
		}
	}
}
