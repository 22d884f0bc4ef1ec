package full

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/internal/cli"
	"github.com/unstitch-dev/unstitch/internal/cli/render"
	"github.com/unstitch-dev/unstitch/internal/egress"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/guest"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/secret"
	"github.com/unstitch-dev/unstitch/internal/workspace"
)

// CallPlugin runs one tool, and shows what it did.
func (Host) CallPlugin(ctx context.Context, out cli.Output, call cli.PluginCall) error {
	t, err := newTrial(call, out.Notes)
	if err != nil {
		return cli.Misuse(err)
	}
	p, err := load(ctx, out, call.Source, call.Settings)
	if err != nil {
		return err
	}
	if err := t.call(ctx, p, call.Tool, []byte(call.Input)); err != nil {
		return err
	}
	if err := out.Print(t.tried, func() { printTried(out.Result, t.tried) }); err != nil || t.Error == "" {
		return err
	}
	return fault.New(fault.InvalidState, "%s failed: %s", call.Tool, t.Error)
}

func newTrial(o cli.PluginCall, log render.Page) (*trial, error) {
	t := &trial{options: o, log: log, variables: map[string][]byte{}, egress: egress.NewClient(nil, secret.NewStore(nil))}
	t.tried = tried{Writes: map[string]triedWrite{}, Variables: map[string]triedWrite{}, Files: []string{}, Requests: []triedRequest{}, Messages: []record.Sent{}}
	switch {
	case json.Unmarshal([]byte(o.State), &t.state) != nil || t.state == nil:
		return nil, errors.New("--state must be a JSON object")
	case o.Write && o.Workspace == "":
		return nil, errors.New("--write needs --workspace")
	case o.Send && len(o.Allow) == 0:
		return nil, errors.New("--send needs --allow")
	}
	for _, url := range o.Allow {
		t.grants = append(t.grants, manifest.Grant{URL: url})
		if err := egress.CheckGrant(manifest.Grant{URL: url}); err != nil {
			return nil, err
		}
	}
	return t, nil
}

// call runs a tool. The tool's own failure is in t.Error.
func (t *trial) call(ctx context.Context, p loaded, name string, input []byte) (err error) {
	o := t.options
	p.spec.Command, p.spec.Limits.Timeout = o.Command || p.module.IsCommand(), o.Timeout
	mounts, err := setUpCommand(o, &p.spec)
	if err != nil {
		return err
	}
	// Declaring the tool also reaches the exports of a module that describes none.
	p.spec.Tools = map[string]manifest.Tool{name: {Args: o.Argv}}
	tools, err := p.module.Tools(ctx, p.spec)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(tools, func(tool guest.Tool) bool { return tool.Name == name })
	if i < 0 {
		return fault.New(fault.InvalidPlugin, "the plugin has no tool %q", name)
	}
	input = p.runtime.DropNulls(tools[i], input)
	if err := p.runtime.CheckArgs(tools[i], input); err != nil {
		return err
	}
	call := guest.Call{Plugin: p.spec, Tool: tools[i], Input: input, Host: t, Mounts: mounts, Now: time.Now()}
	copy(call.Seed[:], rand.Text())
	if o.Workspace == "" {
		t.finish(p.module.Call(ctx, call))
		return ctx.Err()
	}

	w, err := workspace.Open(workspace.Config{Root: o.Workspace, Protect: manifest.DefaultProtect()})
	if err != nil {
		return err
	}
	overlay := w.Overlay(true)
	defer func() { err = errors.Join(err, overlay.Close(), w.Close()) }()
	call.FS = overlay.FS()
	t.finish(p.module.Call(ctx, call))
	if t.Error != "" {
		return ctx.Err()
	}
	return t.files(w, overlay)
}

// setUpCommand gives a WASI command its settings, and returns its mounts.
func setUpCommand(o cli.PluginCall, spec *manifest.Plugin) (map[string]fs.FS, error) {
	if !spec.Command && len(o.Mounts)+len(o.Env)+len(o.ExitCodes) > 0 {
		return nil, cli.Misuse(fmt.Errorf("--mount, --env and --exit-codes apply only to a WASI command"))
	}
	spec.ExitCodes, spec.Env = o.ExitCodes, map[string]string{}
	for _, variable := range o.Env {
		name, value, ok := strings.Cut(variable, "=")
		if !ok || name == "" {
			return nil, cli.Misuse(fmt.Errorf("--env takes NAME=VALUE, not %.40q", variable))
		}
		spec.Env[name] = value
	}
	mounts := map[string]fs.FS{}
	for _, mount := range o.Mounts {
		at, dir, ok := strings.Cut(mount, "=")
		if !ok || !manifest.IsMountPoint(at) {
			return nil, cli.Misuse(fmt.Errorf("--mount takes /PATH=DIR, as in /tool=./tool, not %.40q", mount))
		}
		archive, err := guest.PackMount(dir, "")
		if err == nil {
			mounts[at], err = guest.OpenMount(archive)
		}
		if err != nil {
			return nil, err
		}
	}
	return mounts, nil
}

func (t *trial) finish(output []byte, err error) {
	switch {
	case err != nil:
		t.Error = err.Error()
		clear(t.Writes)
		clear(t.Variables)
		t.Messages = t.Messages[:0]
	case json.Valid(output):
		t.Result = output
	default:
		t.Result = record.Quote(string(output))
	}
}

func (t *trial) files(w *workspace.Workspace, overlay *workspace.Overlay) error {
	changes, contents, err := overlay.Changes()
	for _, change := range changes {
		t.Files = append(t.Files, render.Change(change))
	}
	if err != nil || !t.options.Write || len(changes) == 0 {
		return err
	}
	id := "call-" + strings.ToLower(rand.Text())
	blobs := func(hash string) ([]byte, error) { return contents[hash], nil }
	if err := w.Stage(id, changes, blobs); err != nil {
		return errors.Join(err, w.Discard(id))
	}
	displaced, err := w.Place(id, changes, blobs)
	if len(displaced) > 0 {
		return fault.New(fault.FileConflict, "%s was saved while the tool replaced it", displaced[0].Path).
			WithHint("That version is kept in the workspace's staging directory %s.", id)
	}
	t.FilesWritten = err == nil
	return errors.Join(err, w.Discard(id))
}

func printTried(page render.Page, t tried) {
	in := page.Indented()
	if t.Error == "" {
		page.Linef("result:")
		in.Linef("%s", strings.TrimSuffix(record.Plain(t.Result), "\n"))
	}
	list := func(title string, lines []string) {
		if len(lines) > 0 {
			page.Linef("%s:", title)
		}
		for _, line := range lines {
			in.Linef("%s", render.Whole(line))
		}
	}
	list("state writes", describeWrites(t.Writes))
	list("variable writes", describeWrites(t.Variables))
	if t.FilesWritten {
		list("files", t.Files)
	} else {
		list("files (not written)", t.Files)
	}
	var effects, reads, messages []string
	for _, r := range t.Requests {
		line := r.Method + " " + r.URL + " " + render.Brief(r.Body)
		if !r.Sent {
			line += " (not sent)"
		}
		if c := r.Compensation; c != nil {
			line += "; reversed by " + c.Tool + " " + render.Value(c.Args)
		}
		if r.Effect {
			effects = append(effects, line)
		} else {
			reads = append(reads, line)
		}
	}
	for _, m := range t.Messages {
		messages = append(messages, m.Topic+": "+m.Text)
	}
	list("reads", reads)
	list("effects", effects)
	list("messages (not sent)", messages)
}

func describeWrites(writes map[string]triedWrite) (lines []string) {
	for _, key := range slices.Sorted(maps.Keys(writes)) {
		lines = append(lines, key+": "+render.Value(writes[key].Before)+" -> "+render.Value(writes[key].After))
	}
	return lines
}
