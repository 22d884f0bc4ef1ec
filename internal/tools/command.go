package tools

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/internal/datadir"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/secret"
	"github.com/unstitch-dev/unstitch/internal/strictjson"
	"github.com/unstitch-dev/unstitch/internal/tools/shell"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/internal/undo/placing"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/internal/workspace"
	"github.com/unstitch-dev/unstitch/journal"
)

// This file makes a call of run_command. That is no transaction: the command writes to the
// disk, and a scan afterwards journals what it finds. So the call is marked as started before
// it starts, and is never made twice.

// stopGrace is how long a worker that is stopping goes on journaling a command's end.
const stopGrace = 5 * time.Second

// runCommand holds the workspace from the scan before the command until the one after it.
func (c *Call) runCommand(ctx context.Context) error {
	command, refused := c.command()
	if refused != nil {
		return c.Fail(ctx, refused)
	}
	ws, err := c.env.Files.Workspace(c.deployment)
	if err != nil {
		return c.failUnlessTransient(ctx, err)
	}
	defer func() { _ = ws.Close() }()
	unlock, err := c.env.Files.Lock(ctx, ws)
	if err != nil {
		return err
	}
	defer unlock()
	if err := c.startCommand(ctx, ws, &command); err != nil {
		return c.failUnlessTransient(ctx, err)
	}
	// A host that closes waits for the scan. Done later, it would take in what people edit meanwhile.
	scanned := make(chan struct{})
	defer close(scanned)
	c.env.Go(func(context.Context) { <-scanned })
	ended := c.awaitCommand(ctx, command)

	finishing, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, cancel) })()
	ended.unknown, err = c.env.Files.ScanCommand(finishing, c.name)
	if err != nil {
		return err
	}
	return c.endCommand(finishing, ended)
}

func (c *Call) failUnlessTransient(ctx context.Context, err error) error {
	if fault.Transient(err) || errors.Is(err, errEnded) {
		return err
	}
	return c.Fail(ctx, err)
}

// command reads the call's arguments.
func (c *Call) command() (shell.Command, error) {
	var args struct{ Command string }
	spec := c.binding.Shell
	switch err := json.Unmarshal(c.args, &args); {
	case err != nil || strictjson.Ambiguous(c.args):
		return shell.Command{}, fault.New(fault.InvalidField, "the arguments do not hold exactly one command")
	case len(args.Command) > shell.MaxScript:
		return shell.Command{}, fault.New(fault.TooLarge, "the command is over %d KiB", shell.MaxScript>>10).WithHint("Put it in a file, and run that.")
	case strings.TrimSpace(args.Command) == "" || strings.ContainsRune(args.Command, 0):
		return shell.Command{}, fault.New(fault.InvalidField, "the command is empty, or holds a NUL")
	}
	dataDir := c.env.Files.DataDir
	command := shell.Command{Spec: spec, Script: args.Command, DataDir: dataDir, Home: datadir.ShellHome(dataDir, c.owner.UUID.String())}
	for _, name := range slices.Sorted(maps.Keys(spec.Env)) {
		value, err := c.env.Secrets.Expand(spec.Env[name])
		if err != nil {
			return command, err
		}
		command.Env = append(command.Env, name+"="+value)
	}
	return command, nil
}

// startCommand scans the workspace, and journals that the command starts, with its effect if
// it is one.
func (c *Call) startCommand(ctx context.Context, ws *workspace.Workspace, command *shell.Command) error {
	code, err := c.env.Files.Code(ctx, c.name)
	if err != nil {
		return err
	}
	command.Dir = ws.Path()
	if command.Guards, err = ws.Guards(ctx, code); err != nil {
		return err
	}
	scan, err := c.env.Files.Scan(ctx, ws, placing.ScanRequest{
		Process:      c.name,
		IndexOwner:   placing.IndexOwner(c.owner, c.deployment),
		BetweenTurns: c.index == 0,
		Progress:     func(files int) { c.showProgress(ctx, files) },
	})
	if err != nil {
		return err
	}
	var refused error
	err = c.env.Store.Write(ctx, c.name, func(tx *journal.Tx) error {
		if err := c.fence(tx); err != nil {
			return err
		}
		if tx.P.Command() != nil {
			return fault.New(fault.Unavailable, "another attempt has started the command")
		}
		if err := scan.Commit(tx); err != nil {
			return err
		}
		if command.Spec.Irreversible() {
			// A refusal still commits, for the event that reports it.
			if refused = c.add(tx, 0, commandExchange(command.Script)); refused != nil {
				return nil
			}
		}
		return process.StartCommand(tx, ws.Path())
	})
	return errors.Join(err, refused)
}

func commandExchange(script string) record.Exchange {
	const described = 200
	return record.Exchange{
		Request:     record.Request{Method: "RUN", URL: printable.Line(script, described)},
		Fingerprint: tree.Hash([]byte("RUN " + script)), Sent: time.Now().UTC(), Sends: 1, Outcome: record.Pending,
	}
}

func (c *Call) showProgress(ctx context.Context, files int) {
	c.env.Log.Info("saving the workspace's files before a command", "process", c.name, "saved", files)
	// The scan reports a journal that cannot be written.
	_ = c.env.Store.Write(ctx, c.name, func(tx *journal.Tx) error {
		process.CountSaved(tx, files)
		return nil
	})
}

// recoverCommand ends a call whose command an earlier attempt started.
func (c *Call) recoverCommand(ctx context.Context) error {
	ws, err := c.env.Files.Workspace(c.deployment)
	if err == nil {
		defer func() { _ = ws.Close() }()
		var unlock func()
		if unlock, err = c.env.Files.Lock(ctx, ws); err != nil {
			return err
		}
		defer unlock()
	} else if fault.Transient(err) && !c.owner.Command().Interrupted {
		// Another worker may see the workspace.
		return err
	}
	ended := ending{lost: true}
	if ended.unknown, err = c.env.Files.ScanCommand(ctx, c.name); err != nil {
		return err
	}
	return c.endCommand(ctx, ended)
}

func (c *Call) endCommand(ctx context.Context, ended ending) error {
	return c.env.Store.Write(ctx, c.name, func(tx *journal.Tx) error {
		if err := c.fence(tx); err != nil {
			return err
		}
		if e, x := c.find(tx, 0); e != nil && x.Outcome == record.Pending {
			x.Outcome = ended.outcome()
			if ended.failed() {
				x.Error = ended.verdict()
			}
			c.save(tx, e, x, x.Outcome)
		}
		text := ended.text()
		if strings.Contains(text, secret.Redacted) {
			process.NoteRedaction(tx)
		}
		return process.EndCall(tx, c.index, record.ToolResult{Tool: c.asked.Tool, Result: record.Quote(text), Text: true, IsError: ended.failed()})
	})
}
