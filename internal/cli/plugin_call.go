package cli

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/unstitch-dev/unstitch/internal/cli/render"
	"github.com/unstitch-dev/unstitch/internal/egress"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/guest"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/secret"
	"github.com/unstitch-dev/unstitch/internal/workspace"
)

// callOptions holds the flags of plugin call.
type callOptions struct {
	settings, allow, argv      []string
	mounts, env                []string
	exitCodes                  []int
	state, response, workspace string
	command, send, write       bool
	timeout                    duration
}

func (a *app) pluginCallCommand() *cobra.Command {
	o := callOptions{timeout: duration(manifest.DefaultLimits().Timeout)}
	cmd := &cobra.Command{
		Use:   "call FILE TOOL [JSON]",
		Short: "Run one tool, and show its result, writes and effects",
		Long: `Run one tool with no host, and show its result, writes and effects. No file changes
without --write. No request leaves unless --allow covers it, and no effect without
--send as well. A request that stays here is answered with 200 and --response.`,
		Example: `  unstitch plugin call greeter.wasm greet '{"name": "Ada"}' --state '{"greetings": 2}'
  unstitch plugin call billing.wasm charge '{"amount": 500}' --response '{"id": "ch_1"}'
  unstitch plugin call builtin:files read_file '{"path": "README.md"}' --workspace .
  unstitch plugin call python.wasm greet '{"name": "Ada"}' --mount /tool=tool --arg /tool/main.py`,
		Args: takes(2, 3),
		RunE: func(cmd *cobra.Command, args []string) error {
			t, err := newTrial(o, a.notes)
			if err != nil {
				return usageError{err}
			}
			p, err := a.load(cmd.Context(), args[0], o.settings)
			if err != nil {
				return err
			}
			input := "{}"
			if len(args) == 3 {
				input = args[2]
			}
			if err := t.call(cmd.Context(), p, args[1], []byte(input)); err != nil {
				return err
			}
			if err := a.print(t.tried, func() { a.printTried(t.tried) }); err != nil || t.Error == "" {
				return err
			}
			return fault.New(fault.InvalidState, "%s failed: %s", args[1], t.Error)
		},
	}
	flags := cmd.Flags()
	configFlag(cmd, &o.settings)
	flags.StringVar(&o.state, "state", "{}", "the state to begin with, as a JSON `object`")
	flags.StringVar(&o.workspace, "workspace", "", "a `directory` that the tool sees at /")
	flags.BoolVar(&o.write, "write", false, "make the tool's changes to the workspace; they cannot be undone")
	flags.StringArrayVar(&o.allow, "allow", nil, "send the reads under this `URL`")
	flags.BoolVar(&o.send, "send", false, "send the effects that --allow covers too")
	flags.StringVar(&o.response, "response", "{}", "the `body` that answers a request which is not sent")
	flags.BoolVar(&o.command, "command", false, "run the module as a WASI command, even if it looks like a plugin")
	flags.StringArrayVar(&o.argv, "arg", nil, "an `argument` for the command line of a WASI command")
	flags.StringArrayVar(&o.mounts, "mount", nil, "a directory that a WASI command can read, as `/PATH=DIR`")
	flags.StringArrayVar(&o.env, "env", nil, "a variable of a WASI command, as `NAME=VALUE`")
	flags.IntSliceVar(&o.exitCodes, "exit-codes", nil, "the `statuses` with which a WASI command succeeds, besides 0")
	flags.Var(&o.timeout, "timeout", "how long the call may take")
	return cmd
}

func newTrial(o callOptions, log render.Page) (*trial, error) {
	t := &trial{options: o, log: log, variables: map[string][]byte{}, egress: egress.NewClient(nil, secret.NewStore(nil))}
	t.tried = tried{Writes: map[string]triedWrite{}, Variables: map[string]triedWrite{}, Files: []string{}, Requests: []triedRequest{}, Messages: []record.Sent{}}
	switch {
	case json.Unmarshal([]byte(o.state), &t.state) != nil || t.state == nil:
		return nil, errors.New("--state must be a JSON object")
	case o.write && o.workspace == "":
		return nil, errors.New("--write needs --workspace")
	case o.send && len(o.allow) == 0:
		return nil, errors.New("--send needs --allow")
	}
	for _, url := range o.allow {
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
	p.spec.Command, p.spec.Limits.Timeout = o.command || p.module.IsCommand(), time.Duration(o.timeout)
	mounts, err := o.setUpCommand(&p.spec)
	if err != nil {
		return err
	}
	// Declaring the tool also reaches the exports of a module that describes none.
	p.spec.Tools = map[string]manifest.Tool{name: {Args: o.argv}}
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
	if o.workspace == "" {
		t.finish(p.module.Call(ctx, call))
		return ctx.Err()
	}

	w, err := workspace.Open(workspace.Config{Root: o.workspace, Protect: manifest.DefaultProtect()})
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
func (o callOptions) setUpCommand(spec *manifest.Plugin) (map[string]fs.FS, error) {
	if !spec.Command && len(o.mounts)+len(o.env)+len(o.exitCodes) > 0 {
		return nil, usagef("--mount, --env and --exit-codes apply only to a WASI command")
	}
	spec.ExitCodes, spec.Env = o.exitCodes, map[string]string{}
	for _, variable := range o.env {
		name, value, ok := strings.Cut(variable, "=")
		if !ok || name == "" {
			return nil, usagef("--env takes NAME=VALUE, not %.40q", variable)
		}
		spec.Env[name] = value
	}
	mounts := map[string]fs.FS{}
	for _, mount := range o.mounts {
		at, dir, ok := strings.Cut(mount, "=")
		if !ok || !manifest.IsMountPoint(at) {
			return nil, usagef("--mount takes /PATH=DIR, as in /tool=./tool, not %.40q", mount)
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
	if err != nil || !t.options.write || len(changes) == 0 {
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

func (a *app) printTried(t tried) {
	in := a.out.Indented()
	if t.Error == "" {
		a.out.Linef("result:")
		in.Linef("%s", strings.TrimSuffix(record.Plain(t.Result), "\n"))
	}
	list := func(title string, lines []string) {
		if len(lines) > 0 {
			a.out.Linef("%s:", title)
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
