package attach

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

func TestDetachLeavesTheSettingsAsTheyWere(t *testing.T) {
	for name, before := range map[string]string{
		"no directory":   "",
		"no file":        "",
		"empty":          "",
		"blank":          " \r\n",
		"empty object":   "{}",
		"empty lists":    `{"hooks": {"SessionEnd": []}}`,
		"on one line":    `{"z":1e400,"a":"\u00e9 <&> é"}`,
		"trailing comma": "{\n  \"key\": \"3f9a1c\",\n}\n",
		"BOM":            "\uFEFF{\"theme\": \"dark\",}\r\n",
		"only a BOM":     "\uFEFF",
		"comments":       "// Mine.\n{\n    \"theme\": \"dark\" // Always.\n}\n",
		"other hooks":    "{\r\n\t\"hooks\": {\r\n\t\t\"SessionEnd\": [{\"hooks\": [{\"command\": \"my hook gemini\"}]},],\r\n\t\t\"disabled\": []\r\n\t}\r\n}",
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			s, err := userState()
			must(t, err)
			for _, program := range programs {
				if slices.Contains([]string{"copilot", "opencode"}, program.Name) {
					// Their hooks go in a file of our own.
					continue
				}
				path, err := program.SettingsFile()
				must(t, err)
				if name == "no file" {
					must(t, os.MkdirAll(filepath.Dir(path), 0o700))
				} else if name != "no directory" {
					save(t, path, before)
				}
				dir := filepath.Base(filepath.Dir(path))
				want := u.files(dir)

				var edits []int
				for _, executable := range []string{"/old/unstitch", "/new place/it's", "/new place/it's"} {
					change, err := program.PlanAttach(&Place{Root: u.path("p")}, executable)
					must(t, err)
					must(t, change.applyAttach())
					edits = append(edits, len(change.Edits))
				}
				equal(t, []int{1, 1, 0}, edits)
				after := u.files(dir)[path]
				if strings.Count(after, " hook "+program.Name+" --user") != len(program.events) || strings.Contains(after, "/old/") {
					t.Errorf("the hooks are not there once each:\n%s", after)
				}
				if json.Valid([]byte(before)) && !json.Valid([]byte(after)) {
					t.Errorf("the file is no longer JSON:\n%s", after)
				}
				if strings.Contains(u.files("state")[s.path(originalsDir, path)], "3f9a1c") {
					t.Error("a key was copied")
				}

				edit, err := s.restoration(program, path)
				must(t, err)
				must(t, edit.Apply())
				equal(t, want, u.files(dir))
			}
		})
	}
}

func TestTheHooksGoWithTheLastProject(t *testing.T) {
	u := newUser(t)
	path := u.path(".claude/settings.json")
	u.attach(claude, "a", "")
	equal(t, 0, len(u.attach(claude, "b", u.path("named")).Edits))
	save(t, path, strings.Replace(u.files(".claude")[path], "{", `{"theme": "dark",`, 1))

	u.detach(claude, "a")
	u.turn("a", "x")
	u.turn("b", "y")
	u.wantRuns("a", "no thread")
	u.wantRuns("b", "completed[y]")
	equal(t, "", claude.brokenHooks(path))

	u.detach(claude, "b")
	equal(t, "{\"theme\": \"dark\"\n}\n", u.files(".claude")[path])
}

func TestSettingsThatCannotBeUnderstoodAreRefused(t *testing.T) {
	for _, content := range []string{`{"a":`, `[]`, `{"hooks": []}`, `{"hooks": {"Stop": "x"}}`, strings.Repeat(" ", maxSettings+1)} {
		path := filepath.Join(t.TempDir(), "settings.json")
		save(t, path, content)
		if _, err := claude.addHooks(path, "hook"); fault.As(err) == nil {
			t.Errorf("%.20q gave %v", content, err)
		}
	}
}

func TestAnEditKeepsWhatWasSavedMeanwhile(t *testing.T) {
	edit, err := claude.addHooks(filepath.Join(t.TempDir(), "settings.json"), "hook")
	must(t, err)
	save(t, edit.Path, `{"new": 1}`)
	if err := edit.Apply(); !fault.Is(err, fault.FileConflict) {
		t.Errorf("got %v", err)
	}
}

func TestAHooksCommandAlwaysSucceeds(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the stand-in for the program is a script")
	}
	for name, language := range map[string]shell{"sh": posix, "pwsh": powerShell} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), `it's $a "b" ‘c’ %s [d]`)
			command := language.command(path, "claude")
			equal(t, path, claude.executableIn(command))
			if _, err := exec.LookPath(name); err != nil {
				t.Skipf("%s is not installed", name)
			}
			run := func() string {
				cmd := exec.CommandContext(t.Context(), name, "-c", command)
				cmd.Stdin = strings.NewReader("event\n")
				out, err := cmd.CombinedOutput()
				must(t, err)
				return string(out)
			}
			equal(t, "", run())
			must(t, os.WriteFile(path, []byte("#!/bin/sh\necho \"$@\"; cat; exit 2"), 0o700))
			equal(t, "hook claude --user\nevent\n", run())
		})
	}
}

func TestHooksNameTheLinkThatOutlastsAnUpgrade(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("making a link needs a privilege")
	}
	self, err := os.Executable()
	must(t, err)
	link := filepath.Join(t.TempDir(), "unstitch")
	must(t, os.Symlink(self, link))
	t.Setenv("PATH", filepath.Dir(link))
	got, err := Executable()
	must(t, err)
	equal(t, link, got)
}
