package attach

import (
	"bytes"
	"context"
	"encoding/json"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"

	"github.com/tailscale/hujson"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

// A script gets round the guard, and only the program's own sandbox confines it.

// claudeSandbox leaves the model no way out of the sandbox, and the user's permissions as they are.
const claudeSandbox = `{"enabled": true, "allowUnsandboxedCommands": false, "autoAllowBashIfSandboxed": false}`

// The states of a sandbox, as a program's settings have it. A flag at its start can say otherwise.
const (
	SandboxOn  = "on"
	SandboxOff = "off"
)

var codexUnconfined = regexp.MustCompile(`(?m)^\s*sandbox_mode\s*=\s*["']danger-full-access`)

// Sandbox returns the state of the program's own sandbox in a project, or "" if that is not known.
func (p Program) Sandbox(place *Place) string {
	user, _ := p.SettingsFile()
	switch p.Name {
	case "claude":
		for _, file := range []string{filepath.Join(place.Root, p.ownSettings), filepath.Join(place.Root, ".claude", "settings.json"), user} {
			var settings struct{ Sandbox struct{ Enabled *bool } }
			readCommented(file, &settings)
			if settings.Sandbox.Enabled != nil {
				return onOrOff(*settings.Sandbox.Enabled)
			}
		}
		return SandboxOff
	case "codex":
		config, _ := readSettings(filepath.Join(filepath.Dir(user), "config.toml")) // Without one, its default holds.
		return onOrOff(!codexUnconfined.Match(config))
	}
	return ""
}

func onOrOff(on bool) string {
	if on {
		return SandboxOn
	}
	return SandboxOff
}

// readCommented reads settings that may have comments. Those that cannot be read set nothing.
func readCommented(file string, value any) {
	content, _ := readSettings(file)
	if plain, err := hujson.Standardize(bytes.TrimPrefix(content, []byte(byteOrderMark))); err == nil {
		_ = json.Unmarshal(plain, value)
	}
}

// CheckSandbox says why attach cannot turn the program's sandbox on here, or returns nil.
func (p Program) CheckSandbox(ctx context.Context) error {
	cannot := func(why string) *fault.Error {
		return fault.New(fault.InvalidState, "attach cannot turn on a sandbox for %s: %s", p.Title(), why)
	}
	switch {
	case p.Name == "codex":
		return cannot("its own is on unless its config.toml turns it off").WithHint(`Set sandbox_mode = "workspace-write" there.`)
	case p.Name != "claude":
		return cannot("it knows no setting for one").WithHint("Leave out --sandbox, and run the program in a container.")
	case runtime.GOOS == "darwin":
		return nil
	}
	_, noSocat := exec.LookPath("socat")
	if noSocat != nil || exec.CommandContext(ctx, "bwrap", append(p.sandboxTrial(), "true")...).Run() != nil {
		return cannot("that needs socat, and a bubblewrap that works").
			WithHint("Install both, or leave out --sandbox. In a container, Claude Code may need its setting sandbox.enableWeakerNestedSandbox.")
	}
	return nil
}

// sandboxTrial returns the arguments for bubblewrap that ask as much of the system as Claude Code will.
func (p Program) sandboxTrial() []string {
	var settings struct {
		Sandbox struct{ EnableWeakerNestedSandbox bool }
	}
	user, _ := p.SettingsFile()
	trial := []string{"--ro-bind", "/", "/", "--unshare-net", "--unshare-pid"}
	readCommented(user, &settings)
	if settings.Sandbox.EnableWeakerNestedSandbox {
		return trial
	}
	return append(trial, "--proc", "/proc")
}

// WithSandbox has attaching turn on the program's sandbox in the project's own settings, unless it is on.
func (c *Change) WithSandbox(ctx context.Context) error {
	if c.program.Sandbox(c.place) == SandboxOn {
		return nil
	}
	if err := c.program.CheckSandbox(ctx); err != nil {
		return err
	}
	taken := false
	err := c.editOwnSettings(func(top *hujson.Object) {
		taken = slices.ContainsFunc(top.Members, isSandbox)
		child(top, "sandbox", claudeSandbox, 1)
	})
	if taken {
		return fault.New(fault.FileConflict, "%s has settings for the sandbox already, and they leave it off", c.program.ownSettings).
			WithHint(`Set "enabled": true there, or remove them.`)
	}
	c.sandbox = err == nil
	return err
}

// withoutSandbox has detaching take out the settings that attach added, unless someone has changed them.
func (c *Change) withoutSandbox() error {
	ours, _ := hujson.Parse([]byte(claudeSandbox)) // It is a constant.
	if !c.place.Programs[c.program.Name].Sandbox || !exists(filepath.Join(c.place.Root, c.program.ownSettings)) {
		return nil
	}
	return c.editOwnSettings(func(top *hujson.Object) {
		top.Members = slices.DeleteFunc(top.Members, func(m hujson.ObjectMember) bool { return isSandbox(m) && same(m.Value, ours) })
	})
}

func isSandbox(member hujson.ObjectMember) bool { return nameOf(member) == "sandbox" }

// editOwnSettings adds a change to the project's own settings, on top of one that is planned already.
func (c *Change) editOwnSettings(change func(top *hujson.Object)) error {
	path := filepath.Join(c.place.Root, c.program.ownSettings)
	planned, err := removalFrom(path, c.program.isOwnHook)
	if err != nil {
		return err
	}
	edit, err := editContent(planned.Path, planned.after, func(top *hujson.Object) bool {
		change(top)
		return true
	})
	edit.before = planned.before
	edit = edit.removingIfEmpty(path)
	c.Edits = slices.DeleteFunc(c.Edits, func(e Edit) bool { return e.Path == edit.Path })
	if err == nil && edit.Changes() {
		c.Edits = append(c.Edits, edit)
	}
	return err
}
