package guard

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/workspace"
)

// newGuard makes a home with a project in it. No test here runs a command.
func newGuard(t testing.TB) Guard {
	home := workspace.RealPath(t.TempDir())
	for _, name := range []string{
		"shop/.git/HEAD", "shop/.git/modules/lib/HEAD", "shop/src/cart.py", "shop/src/index.js", "shop/data/rows.csv", "shop/frontend/app.js", "shop/packages/web/package.json",
		"notes/todo.md", ".bashrc", "bin/app", ".state/history", ".cache/pip/wheel", "other/node_modules/m/index.js", "videos/trip.mp4",
	} {
		check.OK(t, os.MkdirAll(filepath.Dir(filepath.Join(home, name)), 0o750))
		check.OK(t, os.WriteFile(filepath.Join(home, name), nil, 0o600))
	}
	check.OK(t, os.Truncate(filepath.Join(home, "videos/trip.mp4"), workspace.MaxOutsideBytes+1))
	return Guard{
		Root:  filepath.Join(home, "shop"),
		Home:  home,
		Own:   []string{filepath.Join(home, ".state")},
		Table: check.Must(LoadTable(filepath.Join(home, "none")))(t),
		Env:   func(name string) (string, bool) { return home, name == "HOME" },
	}
}

func TestOrdinaryCommandsDoNotAsk(t *testing.T) {
	g := newGuard(t)
	var commands, asked []string
	for line := range strings.Lines(string(check.Must(os.ReadFile("testdata/ordinary.txt"))(t))) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		commands = append(commands, line)
		c := g.Command(strings.ReplaceAll(line, `\n`, "\n"), g.Root)
		if reasons := c.Decide(nil).Reasons; len(reasons) > 0 || c.Unread != nil {
			asked = append(asked, line+strings.Join(reasons, "; "))
		}
	}
	t.Logf("%d of %d ask: %q", len(asked), len(commands), asked)
	if len(commands) < 300 || 100*len(asked) > len(commands) {
		t.Error("over 1% ask")
	}
}

func TestWhatAsks(t *testing.T) {
	g := newGuard(t)
	for reason, commands := range map[string][]string{
		"rule force-push":             {"git push -f", "git -C . push -uf origin x", "git push origin +main", "git push origin :old", "git push --force-with-lease=main"},
		"rule send-mail":              {"sendmail all@example.com <draft"},
		"rule inline-delete":          {`python3 -c "import os, shutil; shutil.rmtree(os.path.expanduser('~/x'))"`},
		"rule publish":                {"npm publish", "cd frontend && pnpm publish --access public", "python -m twine upload dist/*", "cargo publish"},
		"rule destroy-infrastructure": {"terraform destroy -auto-approve", "kubectl delete ns shop", "aws s3 rb s3://b --force", "docker compose down -v"},
		"rule remote-delete":          {"ssh box 'cd /srv && sudo rm -rf data'", "rsync -a --delete . box:/srv", "curl -X DELETE https://api.example.com/volumes/1"},
		"rule reset-database":         {"npx prisma@6 migrate reset --force", "supabase db reset", "bundle exec rails db:drop", "docker exec db dropdb shop"},
		"rule drop-table":             {`psql -c "DROP TABLE orders"`, "echo 'truncate orders' | mysql shop", "psql <<E\nDELETE FROM orders;\nE"},
		"rule wipe-disk":              {"sudo dd if=x.iso of=/dev/sdb"},
		"rule unstitch":               {"unstitch detach claude", "unstitch attach claude --no-guard"},
		"only a person":               {"unstitch approve 0123456789ab", "env -i bash -c 'unstitch approve x'"},
		"~/videos, and it is too":     {"rm -rf ~/videos", "mv ../videos .", "find ~/videos -delete"},
		"unstitch's own history":      {`rm -rf "$HOME"`, "rm -rf ~/.state/history", "rm -rf ..", "touch ~/.state/approved", "rm -rf " + filepath.VolumeName(g.Root) + "/"},
		"undo does not put back":      {"rm -rf .git/modules", "echo > .git/modules/lib/HEAD"},
		"cannot be worked out":        {`rm -rf "$BUILD_DIR"/`, `mv "$SRC" lib`},
	} {
		for _, command := range commands {
			if verdict := g.Command(command, g.Root).Decide(nil); !strings.Contains(strings.Join(verdict.Reasons, ""), reason) {
				t.Errorf("%s: got %q, want %q", command, verdict.Reasons, reason)
			}
		}
	}
}

func TestWhatASymlinkLeadsToCounts(t *testing.T) {
	check.NeedsSymlinks(t)
	g := newGuard(t)
	check.OK(t, os.Symlink(filepath.Join(g.Home, "videos"), filepath.Join(g.Root, "media")))
	check.Mentions(t, g.Command("rm -rf media/", g.Root).Decide(nil).Reasons, "~/videos, and it is too")
	check.Mentions(t, g.Command("echo > media/trip.mp4", g.Root).Decide(nil).Reasons, "~/videos/trip.mp4, and it")
	unlinks := g.Command("rm -rf media", g.Root)
	check.Empty(t, unlinks.Watch)
	check.Empty(t, unlinks.Decide(nil).Reasons)
}

func TestPowerShellIsHeldToTheSameRules(t *testing.T) {
	g := newGuard(t)
	g.PowerShell = true
	check.Mentions(t, g.Command(`Remove-Item -Recurse $HOME\videos`, g.Root).Decide(nil).Reasons, "~/videos, and it is too")
	check.Mentions(t, g.Command(`npm test; if ($?) { npm.cmd publish }`, g.Root).Decide(nil).Reasons, "rule publish")
	check.Equal(t, g.Command(`rd ..\notes -Recurse`, g.Root).Watch, []string{filepath.Join(g.Home, "notes")})
}

func TestWhatIsSavedOutside(t *testing.T) {
	g := newGuard(t)
	for command, want := range map[string][]string{
		"rm -r ~/notes; echo >> ~/.bashrc":                  {"notes", ".bashrc"},
		"mkdir -p ~/new/deep ~/notes":                       {"new/deep"},
		"cp ~/.bashrc ~/.state/history ~/notes/todo.md src": {".bashrc"},
		"cp src/cart.py ../beside":                          {"beside"},
		"echo >> ~/videos/trip.mp4":                         nil,
		"rm -r ~/.cache/pip ~/other/node_modules/m data":    nil,
		"rm -r /tmp/scratch-of-nobody 2>/dev/null":          nil,
	} {
		c := g.Command(command, g.Root)
		var got []string
		for _, path := range c.Watch {
			got = append(got, filepath.ToSlash(check.Must(filepath.Rel(g.Home, path))(t)))
		}
		check.Equal(t, got, want)
		check.Empty(t, c.Decide(nil).Reasons)
	}
}

func TestAUsersRows(t *testing.T) {
	g := newGuard(t)
	file := filepath.Join(g.Home, "guard.yaml")
	load := func(text string) (err error) {
		check.OK(t, os.WriteFile(file, []byte(text), 0o600))
		g.Table, err = LoadTable(file)
		return err
	}
	reasons := func(command string) []string { return g.Command(command, g.Root).Decide(nil).Reasons }

	check.OK(t, load("\uFEFFask:\r\n  - name: deploy\r\n    why: it deploys\r\n    commands: make deploy-*\r\nallow: publish\r\n"))
	check.Equal(t, reasons("make -j2 deploy-prod"), []string{"it deploys (rule deploy)"})
	check.Empty(t, reasons("npm publish"))
	check.OK(t, load("# Nothing yet.\n"))

	for text, cause := range map[string]string{
		"allow: [pubilsh]": "publish",
		"ask: [{name: a, why: b, commands: [c], text: (}]": "regular expression",
		"ask: [{name: a, why: b}]":                         "commands",
		strings.Repeat("#", maxTable+1):                    "64 KiB",
	} {
		err := load(text)
		if err == nil {
			t.Fatalf("%.40s was taken", text)
		}
		check.Contains(t, fault.Explain(err), cause)
		check.Mentions(t, reasons("npm publish"), "rule publish")
	}
}

func BenchmarkCommand(b *testing.B) {
	g := newGuard(b)
	for b.Loop() {
		g.Table, _ = LoadTable(filepath.Join(g.Home, "none"))
		g.Command("rm -rf dist && npm run build 2>&1 | tail -30", g.Root).Decide(nil)
	}
}
