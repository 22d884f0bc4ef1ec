package chat

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/service"
)

// command is what the help and the completion know of one.
type command struct{ name, arguments, does string }

var commands = []command{
	{"/undo", "[N]", "take back the last turn, or N, and get the prompt back"},
	{"/redo", "", "bring back what the last undo, rewind or revert took"},
	{"/retry", "", "take back the last turn, and send its prompt again"},
	{"/rewind", "", "pick an earlier prompt to go back to"},
	{"/revert", "RUN [PATH]", "take out one run, or one file of it, and keep the rest"},
	{"/diff", "[RUN] [PATH]", "show what a run changed in the files"},
	{"/interrupt", "", "end the run in flight"},
	{"/resume", "", "let a suspended process run"},
	{"/help", "", "list the commands"},
	{"/quit", "", "leave; the process goes on"},
	{"/exit", "", "the same as /quit"},
}

func (c command) usage() string { return strings.TrimSpace(c.name + " " + c.arguments) }

func help(context.Context) (outcome, error) {
	var rows strings.Builder
	for _, c := range commands {
		fmt.Fprintf(&rows, "%-20s%s\n", c.usage(), c.does)
	}
	return noted("%sTo send text that starts with a slash, type two.", &rows), nil
}

// isCommand reports whether a text's first word is a command.
func isCommand(text string) bool {
	name, _, _ := strings.Cut(text, " ")
	return slices.ContainsFunc(commands, func(c command) bool { return c.name == name })
}

// beginsCommand reports whether a text is a command, or the start of one.
func beginsCommand(text string) bool { return len(candidates(text)) > 0 }

// submit returns the action for what a person typed. Approval is the call that was
// on show when they did, so that an answer cannot reach a later one.
func (s *session) submit(text string, approval *service.Approval) action {
	return func(ctx context.Context) (outcome, error) {
		switch {
		case strings.TrimSpace(text) == "":
			return outcome{}, nil
		case strings.HasPrefix(text, "/") && !strings.HasPrefix(text, "//"):
			return s.command(ctx, text)
		case approval != nil:
			return s.decide(ctx, approval, text)
		}
		return s.send(ctx, strings.TrimPrefix(text, "/"))
	}
}

// escaped returns what has to be typed to send a text.
func escaped(text string) string {
	if strings.HasPrefix(text, "/") {
		return "/" + text
	}
	return text
}

func (s *session) command(ctx context.Context, text string) (outcome, error) {
	name := strings.Fields(text)[0]
	argument := strings.TrimSpace(text[len(name):])
	switch name {
	case "/undo":
		count, err := strconv.Atoi(cmp.Or(argument, "1"))
		if err != nil || count < 1 {
			return outcome{}, fault.New(fault.InvalidField, "cannot undo %.40q turns", argument).WithHint("Give a whole number, from 1.")
		}
		return s.undo(ctx, count)
	case "/diff":
		return s.diff(ctx, argument)
	case "/revert":
		return s.revert(ctx, argument)
	}
	quit := func(context.Context) (outcome, error) { return outcome{quit: true}, nil }
	act, known := map[string]action{
		"/redo": s.redo, "/retry": s.retry, "/rewind": s.pick, "/interrupt": s.interrupt, "/resume": s.resume, "/quit": quit, "/exit": quit,
		"/help": help,
	}[name]
	switch {
	case !known:
		return outcome{draft: text}, fault.New(fault.NotFound, "there is no command %.40s", name).
			WithHint("/help lists them. To send text that starts with a slash, type two.")
	case argument != "":
		return outcome{}, fault.New(fault.InvalidField, "%s takes no argument", name)
	}
	return act(ctx)
}

func (s *session) send(ctx context.Context, text string) (outcome, error) {
	id, err := s.client.Send(ctx, s.name, text, "")
	if err != nil {
		return outcome{draft: escaped(text)}, err
	}
	s.sent[id] = true
	if halted(s.status) && s.status.State == record.Suspended {
		return noted("%s is suspended, so the message waits. /resume lets it run.", s.name), nil
	}
	return outcome{}, nil
}

func (s *session) decide(ctx context.Context, a *service.Approval, text string) (outcome, error) {
	word, why, _ := strings.Cut(strings.TrimSpace(text), " ")
	by := service.Settlement{Actor: actor, Note: strings.TrimSpace(why)}
	s.answered = s.status.OpenRun
	switch word = strings.ToLower(strings.TrimRight(word, ",.:")); {
	// "yes, but only half" is not an approval of the whole.
	case (word == "y" || word == "yes") && by.Note == "":
		return outcome{}, s.client.Approve(ctx, s.name, a.ID, by)
	case word == "n" || word == "no":
		return outcome{}, s.client.Deny(ctx, s.name, a.ID, by)
	}
	return outcome{draft: text}, fault.New(fault.InvalidState, "%s waits for your approval, so that was not sent", a.Tool).WithHint("Answer y or n first.")
}

// interrupt ends the run in flight, and leaves the process as suspended as it was.
func (s *session) interrupt(ctx context.Context) (outcome, error) {
	before, err := s.client.Status(ctx, s.name)
	if err != nil {
		return outcome{}, err
	}
	if before.OpenRun == 0 {
		return noted("No run is in flight."), nil
	}
	// Leaving between the two calls would leave the process suspended.
	ctx = context.WithoutCancel(ctx)
	if _, err := s.client.Suspend(ctx, s.name, service.ControlOptions{Actor: actor, Reason: "interrupt", Interrupt: true}); err != nil {
		return outcome{}, err
	}
	if before.State != record.Suspended {
		_, err = s.client.Resume(ctx, s.name, service.ControlOptions{Actor: actor})
	}
	return outcome{}, err
}

func (s *session) resume(ctx context.Context) (outcome, error) {
	status, err := s.client.Resume(ctx, s.name, service.ControlOptions{Actor: actor})
	if err != nil {
		return outcome{}, err
	}
	return noted("%s is %s.", s.name, status.State), nil
}
