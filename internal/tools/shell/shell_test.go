//go:build unix

package shell_test

import (
	"context"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/datadir"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/testing/testshell"
	"github.com/unstitch-dev/unstitch/internal/tools/shell"
	"github.com/unstitch-dev/unstitch/internal/workspace"
)

// project is a directory with a workspace and a data directory in it.
type project struct {
	*testing.T
	dir, work, data string
	spec            manifest.Shell
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newProject writes files, each of which holds "private".
func newProject(t *testing.T, sandbox, work, data string, files ...string) *project {
	if sandbox == manifest.Bubblewrap {
		testshell.Need(t)
	}
	dir, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	p := &project{T: t, dir: dir, work: filepath.Join(dir, work), data: filepath.Join(dir, data), spec: manifest.Shell{Sandbox: sandbox}}
	check(t, os.MkdirAll(p.work, 0o755))
	for _, name := range append(files, data+"/journal.db") {
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		check(t, os.WriteFile(filepath.Join(dir, name), []byte("private"), 0o644))
	}
	return p
}

func (p *project) command(script string, output io.Writer) shell.Command {
	w, err := workspace.Open(workspace.Config{Root: p.work, Protect: []string{"*.pem", "secrets/**", "conf/db/key"}, Hidden: []string{p.data}})
	check(p.T, err)
	defer func() { _ = w.Close() }()
	guards, err := w.Guards(p.Context(), []string{filepath.Join(p.work, "tool.wasm"), filepath.Join(p.work, "mount")})
	check(p.T, err)
	return shell.Command{
		Spec: &p.spec, Script: script, Dir: p.work, Guards: guards, DataDir: p.data, Home: datadir.ShellHome(p.data, "id"),
		Env: []string{"PROJECT=" + p.dir}, Stdout: output, Stderr: output,
	}
}

func (p *project) run(script string) (shell.Exit, string) {
	p.Helper()
	var output strings.Builder
	exit, err := p.command(script, &output).Run(p.Context())
	if err != nil {
		p.Fatalf("%s: %v: %s", script, err, &output)
	}
	return exit, output.String()
}

func (p *project) expect(succeeds bool, scripts ...string) {
	p.Helper()
	for _, script := range scripts {
		exit, output := p.run(script)
		if exit.Killed || exit.Status == 0 != succeeds || strings.Contains(output, "private") {
			p.Errorf("%s: %+v: %s", script, exit, output)
		}
	}
}

func TestOnlyTheWorkspaceAndHomeAreOpen(t *testing.T) {
	t.Setenv("HOST_VARIABLE", "private")
	p := newProject(t, manifest.Bubblewrap, "work", "work/.unstitch", "beside", "lib/x", "work/.env", "work/.git/HEAD", "work/secrets/a",
		"work/node_modules/deep/k.PEM", "work/conf/db/key", "work/other.agent", "work/tool.wasm")
	p.spec.Read = []string{filepath.Join(p.dir, "lib")}
	p.expect(true, "echo x >new && mkdir d && mv new d/", "echo kept >~/cache", "grep -q kept ~/cache", "touch /tmp/t", "test ! -e /tmp/t",
		"test -s .git/HEAD", "test -s ../lib/x", "touch conf/db/other", "env", "cat .env node_modules/deep/k.PEM conf/db/key")
	p.expect(false, "cat ../beside", "cat secrets/a", "cat .unstitch/journal.db", "echo >../lib/x", "echo >.env", "rm .env", "touch secrets/b",
		"echo >.git/HEAD", "mv .git g", "touch .unstitch/x", "echo >other.agent", "echo >tool.wasm", "mv conf c", "mv conf/db conf/d", "test -w /")
	if content, err := os.ReadFile(filepath.Join(p.work, "d/new")); string(content) != "x\n" {
		t.Errorf("got %q, %v", content, err)
	}
}

func TestReadingTheProjectShowsNeitherItsDataNorItsProtectedFiles(t *testing.T) {
	for _, work := range []string{"work", "data/forks/f"} {
		p := newProject(t, manifest.Bubblewrap, work, "data", work+"/.env")
		alias := filepath.Join(t.TempDir(), "alias")
		check(t, os.Symlink(p.dir, alias))
		p.spec.Read = []string{p.dir, alias, filepath.Join(p.work, ".env")}
		p.expect(true, "touch new", `test -d "$PROJECT/data"`, `! grep -rs private "$PROJECT" `+alias+"/")
	}
}

func TestAReadOnlyDirectoryStillHidesItsProtectedFiles(t *testing.T) {
	p := newProject(t, manifest.Bubblewrap, "work", "data", "work/mount/main.py", "work/mount/.env", "work/mount/lib/k.pem")
	p.expect(true, "test -s mount/main.py", "cat mount/.env mount/lib/k.pem")
	p.expect(false, "echo >mount/main.py", "touch mount/lib/new", "mv mount m")
}

func TestAPathThatIsMissingStaysMissing(t *testing.T) {
	p := newProject(t, manifest.Bubblewrap, "work", "data")
	p.spec.Read, p.data = []string{filepath.Join(p.dir, "gone")}, ""
	p.expect(true, `test ! -e "$PROJECT/gone"`)
}

func TestTheNetworkIsOffUnlessAskedFor(t *testing.T) {
	p := newProject(t, manifest.Bubblewrap, "work", "data")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer func() { _ = listener.Close() }()
	connect := ": >/dev/tcp/" + strings.Replace(listener.Addr().String(), ":", "/", 1)
	p.expect(false, connect)
	p.spec.Network = true
	p.expect(true, connect)
}

type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) {
	f(p)
	return len(p), nil
}

func TestNothingOutlivesACommand(t *testing.T) {
	for sandbox, background := range map[string]string{manifest.Bubblewrap: "setsid sleep 600", manifest.NoSandbox: "sleep 600"} {
		t.Run(sandbox, func(t *testing.T) {
			p := newProject(t, sandbox, "work", "data")
			if exit, output := p.run("echo out; echo err >&2; cat; exit 3"); exit != (shell.Exit{Status: 3}) || output != "out\nerr\n" {
				t.Errorf("got %+v, %q", exit, output)
			}
			for script, killed := range map[string]bool{background + " &": false, background + " & echo go >&2; wait": true} {
				// The pipe stays open for as long as any of the command's processes lives.
				reader, writer, err := os.Pipe()
				check(t, err)
				ctx, cancel := context.WithCancel(t.Context())
				command := p.command(script, writerFunc(func([]byte) { cancel() }))
				command.Stdout = writer
				exit, err := command.Run(ctx)
				if err != nil || exit.Killed != killed {
					t.Errorf("%s: %+v, %v", script, exit, err)
				}
				check(t, writer.Close())
				_, err = io.ReadAll(reader)
				check(t, err)
				cancel()
			}
		})
	}
}

func TestCheckNamesTheCure(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	refused := func(spec manifest.Shell, want string) {
		t.Helper()
		if err := shell.Check(t.Context(), &spec, dir); err == nil || !strings.Contains(fault.Explain(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	confined := manifest.Shell{Sandbox: manifest.Bubblewrap}
	refused(confined, "sandbox: none")
	check(t, os.WriteFile(filepath.Join(dir, "bwrap"), []byte("#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1"), 0o755))
	refused(confined, "bubblewrap")
	refused(manifest.Shell{Read: []string{dir + "/absent"}}, "does not exist")
	refused(manifest.Shell{Read: []string{dir}}, "the host's own data")
	check(t, shell.Check(t.Context(), &manifest.Shell{Sandbox: manifest.NoSandbox}, dir))
}
