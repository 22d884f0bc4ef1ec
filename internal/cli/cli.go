// Package cli owns the command line of both programs, with one file for each command. A command
// reaches a journal in one of two ways, which have the same methods: by HTTP through the host that
// runs, or directly through package service. What only unstitch-host can do is behind [Host].
package cli

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/unstitch-dev/unstitch/internal/attach"
	"github.com/unstitch-dev/unstitch/internal/cli/render"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/service"
)

// The exit statuses.
const (
	exitDone = iota
	exitFailed
	exitUsage
)

// app is one use of the command line.
type app struct {
	// host is nil in the small program.
	host Host

	// The flags that every command takes.
	data, journal, url, token string
	json                      bool
	// namedData is data if the user has named it. Place is the attached project that the command
	// is run in, if any, and project is set while one is open.
	namedData string
	place     *attach.Place
	project   *attach.Project

	// out is the result, and notes is all else.
	out, notes render.Page
	// began reports that the command line was understood, and printed that a result
	// is on standard output.
	began, printed bool
	// closers run in reverse order when the command has ended.
	closers []func() error
}

// Main runs a command line, and returns the exit status. The small program has no host.
func Main(args []string, host Host) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal ends the program at once.
	context.AfterFunc(ctx, stop)

	a := &app{host: host, out: render.New(os.Stdout), notes: render.New(os.Stderr)}
	if isTerminal(os.Stdout) && os.Getenv("NO_COLOR") == "" {
		a.out = a.out.Coloured()
	}
	if err := a.checkCaller(); err != nil {
		a.json = slices.Contains(args, "--json")
		a.report(explain(err, fault.Internal, ""))
		return exitFailed
	}
	root := a.root()
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	err = errors.Join(err, a.close(), a.out.Err())
	if errors.Is(err, errHandOver) {
		err = handOver(ctx, args)
	}
	if err == nil {
		return exitDone
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		err = fault.New(fault.Unavailable, "interrupted").WithHint("What a host had already accepted goes on.")
	}
	if _, misused := errors.AsType[usageError](err); misused || !a.began {
		a.report(explain(err, fault.InvalidField, "See: "+cmd.CommandPath()+" --help"))
		return exitUsage
	}
	a.report(byKey(explain(err, fault.Internal, ""), args))
	return exitFailed
}

func (a *app) root() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "unstitch",
		Short: "Host AI agents, and take back what they did",
		Long: `Host AI agents, and take back what they did.

NAME may be left out where only one process can be meant. In an attached project, runs,
undo, redo, revert, rewind, search, diff and blame then cover all sessions, and the other
commands take the session that ran last.`,
		Example: `  unstitch demo
  unstitch init && unstitch start assistant.agent --detach
  unstitch send assistant "set discount_pct to 90"
  unstitch undo assistant`,
		Version:       buildVersion().Version,
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			// These two have no default in the help text, which would show their secrets.
			a.journal = cmp.Or(a.journal, os.Getenv("UNSTITCH_JOURNAL"), "sqlite")
			if a.url != "" {
				a.token = cmp.Or(a.token, os.Getenv("UNSTITCH_TOKEN"))
			}
			err := cmd.ValidateFlagGroups()
			a.began = err == nil
			if err != nil {
				return err
			}
			if a.host == nil && cmd.Annotations[needsHost] != "" {
				return errHandOver
			}
			return a.findProject(cmd)
		},
	}
	flags := root.PersistentFlags()
	flags.StringVar(&a.data, "data", defaultData(), "the data `directory` (UNSTITCH_DATA)")
	flags.StringVar(&a.journal, "journal", "", "the `store`: sqlite (the default), memory or a postgres:// URL (UNSTITCH_JOURNAL)")
	flags.StringVar(&a.url, "url", os.Getenv("UNSTITCH_URL"), "the `address` of a remote host (UNSTITCH_URL)")
	flags.StringVar(&a.token, "token", "", "the API's token (UNSTITCH_TOKEN)")
	flags.BoolVar(&a.json, "json", false, "print JSON")

	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			a.nameOptional(cmd)
			root.AddCommand(cmd)
		}
	}
	group("Begin", a.demoCommand(), a.initCommand(), a.validateCommand(), a.drillCommand())
	group("Other agents", a.attachCommand(), a.detachCommand(), a.projectsCommand(), a.recordCommand(), a.hookCommand())
	group("Run", a.startCommand(), a.statusCommand(), a.sendCommand(), a.chatCommand(), a.suspendCommand(), a.resumeCommand(),
		a.stopCommand(), a.shutdownCommand(), a.workerCommand())
	group("Look", a.consoleCommand(), a.logsCommand(), a.runsCommand(), a.diffCommand(), a.historyCommand(), a.showCommand(), a.threadsCommand(), a.stateCommand(), a.searchCommand(), a.blameCommand(), a.usageCommand())
	group("Take back", a.rewindCommand(), a.revertCommand(), a.undoCommand(), a.redoCommand())
	approve := a.approveCommand()
	group("Events and effects", a.queueCommand(), a.retryCommand(), a.effectsCommand(), a.compensateCommand(),
		a.resolveCommand(), a.releaseCommand(), a.cancelCommand(), a.allowCommand(), approve, a.denyCommand(), a.alarmCommand())
	a.approveStopped(approve)
	group("History", a.deploymentsCommand(), a.rollbackCommand(), a.deleteCommand(), a.forkCommand(), a.exportCommand(), a.importCommand(), a.pruneCommand(), a.verifyCommand())
	group("Tools", a.pluginCommand(), a.databaseCommand(), a.mcpCommand())
	root.AddCommand(a.versionCommand())
	return root
}

func defaultData() string { return cmp.Or(os.Getenv("UNSTITCH_DATA"), ".unstitch") }

func (a *app) onClose(closer func() error) { a.closers = append(a.closers, closer) }

func (a *app) close() (err error) {
	for _, closer := range slices.Backward(a.closers) {
		err = errors.Join(err, closer())
	}
	a.closers = nil
	return err
}

// usageError is a command line that makes no sense, whatever the host holds.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// Misuse marks an error as that of such a command line, which ends the program with status 2.
func Misuse(err error) error { return usageError{err} }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// failure is the JSON form of an error, as the HTTP API has it.
type failure struct {
	Error *fault.Error `json:"error"`
}

// explain returns an error as a cause and a hint. The code and hint are for one that
// has none.
func explain(err error, code fault.Code, hint string) *fault.Error {
	if f := fault.As(err); f != nil {
		code, hint = f.Code, cmp.Or(f.Hint, hint)
	}
	return &fault.Error{Code: code, Message: strings.TrimSpace(err.Error()), Hint: hint}
}

// byKey names a thread as the user did. An error has its digest, since it may pass through Temporal.
func byKey(f *fault.Error, args []string) *fault.Error {
	for _, arg := range args {
		if stored := record.StoredName(arg); stored != arg {
			f.Message = strings.ReplaceAll(f.Message, stored, arg)
			f.Hint = strings.ReplaceAll(f.Hint, stored, render.ShellWord(arg))
		}
	}
	return f
}

func (a *app) report(f *fault.Error) {
	a.notes.Linef("error: %s", f.Message)
	if f.Hint != "" {
		a.notes.Indented().Linef("%s", f.Hint)
	}
	if a.json && !a.printed {
		// The error is on standard error already, and there is nowhere to report another.
		_ = a.print(failure{f}, nil)
	}
}

// print gives a command's result: the value with --json, and otherwise the text.
func (a *app) print(value any, text func()) error {
	a.printed = true
	if !a.json {
		text()
		return nil
	}
	enc := jsonEncoder()
	enc.SetIndent("", "  ")
	return enc.Encode(value)
}

// prose is the page for text that comes before a result. With --json it is standard error.
func (a *app) prose() render.Page {
	if a.json {
		return a.notes
	}
	return a.out
}

func jsonEncoder() *json.Encoder {
	enc := json.NewEncoder(os.Stdout)
	enc.SetEscapeHTML(false)
	return enc
}

// confirm asks a question, and fails unless standard input answers yes.
func confirm(ctx context.Context, question string) error {
	if slices.Contains([]string{"y", "yes"}, strings.ToLower(ask(ctx, question+" [y/N] "))) {
		return nil
	}
	return errDeclined("Answer y, or pass --yes.")
}

// confirmName is confirm for what a slip of the finger must not do.
func confirmName(ctx context.Context, name string) error {
	if ask(ctx, "To go on, type its name: ") == name {
		return nil
	}
	return errDeclined("Type the name exactly, or pass --yes.")
}

func errDeclined(hint string) error {
	return fault.New("DECLINED", "declined, so nothing is changed").WithHint("%s", hint)
}

func ask(ctx context.Context, prompt string) string {
	fmt.Fprint(os.Stderr, prompt)
	answers := make(chan string, 1)
	go func() {
		// A failure to read is no answer, like the end of the input.
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		answers <- line
	}()
	var answer string
	select {
	case answer = <-answers:
	case <-ctx.Done():
	}
	if !isTerminal(os.Stdin) || !strings.HasSuffix(answer, "\n") {
		fmt.Fprintln(os.Stderr)
	}
	return strings.TrimSpace(answer)
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// suggest returns a command for the user to copy, aimed at the same host as this one. Each
// string among args is one word of it.
func (a *app) suggest(format string, args ...any) string {
	args = slices.Clone(args)
	if len(args) > 0 && args[0] == service.Project {
		// A whole project goes without a name.
		format = strings.Replace(format, " %s", "", 1)
		args = args[1:]
	}

	for i, arg := range args {
		if word, ok := arg.(string); ok {
			args[i] = render.ShellWord(word)
		}
	}
	command := "unstitch " + fmt.Sprintf(format, args...)
	switch {
	case a.inProject() && a.namedData == "":
	case a.url != os.Getenv("UNSTITCH_URL"):
		return command + " --url " + render.ShellWord(a.url)
	case a.url == "" && a.data != defaultData():
		return command + " --data " + render.ShellWord(a.data)
	}
	return command
}
