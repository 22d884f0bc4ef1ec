package chat

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/api"
	"github.com/unstitch-dev/unstitch/internal/cli/render"
	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/journal"
)

// Options says whom to talk to, and where.
type Options struct {
	Client *api.Client
	Name   string
	In     io.Reader
	Out    io.Writer
	// Typed tells [Plain] that a person is at In. Their lines are then read during a
	// turn too, and a host that goes away is waited for. From a pipe, each line waits
	// for the turn before it.
	Typed bool
}

// marks holds what goes before a line of each kind.
var marks = map[kind]string{own: "> ", prompt: "> ", tool: "  ", note: "* ", warning: "! ", failure: "error: "}

// marked returns a line's text after its mark, with further rows indented.
func (l line) marked() string {
	mark := marks[l.kind]
	return mark + strings.ReplaceAll(l.text, "\n", "\n"+strings.Repeat(" ", min(len(mark), 2)))
}

type plain struct {
	Options
	*session
	question *question
	// prompting reports that the cursor stands after the prompt.
	prompting bool
	// live shows the model's text to a person as it is written.
	live   *render.LiveText
	broken error
}

// Plain holds a conversation in lines, until the input or the context ends.
func Plain(ctx context.Context, opts Options) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s, u, err := open(ctx, opts.Client, opts.Name)
	if err != nil {
		return err
	}
	p := &plain{Options: opts, session: s, live: render.New(opts.Out).Live(nil)}
	if p.Typed {
		p.print(say(note, "Talking to %s. /help lists the commands.", opts.Name))
	}
	for _, l := range u.history {
		p.print(l)
	}
	return p.converse(ctx, u)
}

func (p *plain) converse(ctx context.Context, u update) error {
	var unread error
	input := make(chan string)
	go func() {
		defer close(input)
		unread = readLines(ctx, p.In, input)
	}()
	for ctx.Err() == nil {
		if u.lost != nil && !p.Typed {
			return u.lost
		}
		p.show(u)
		if u.quit || p.broken != nil {
			return p.broken
		}
		next, approval := input, u.status.Approval
		if busy := u.waiting && approval == nil; busy && !p.Typed {
			next = nil
		} else if p.Typed && !busy && !p.prompting && !p.live.Showing() {
			p.write(marks[own])
			p.prompting = true
		}
		var act action
		select {
		case <-ctx.Done():
		case <-p.watcher.news:
		case text, more := <-next:
			if !more {
				p.leave(approval)
				return errors.Join(unread, p.broken)
			}
			p.prompting = false
			act = p.submit(text, approval)
			if p.question != nil {
				act, p.question = p.question.answer(text), nil
			}
		}
		u = p.do(ctx, act)
		if u.turns != nil {
			listing := p.do(ctx, p.listTurns(u.turns))
			listing.lines = append(u.lines, listing.lines...)
			u = listing
		}
	}
	return nil
}

func readLines(ctx context.Context, in io.Reader, lines chan<- string) error {
	for r := bufio.NewReader(in); ; {
		text, err := r.ReadString('\n')
		if text != "" {
			select {
			case lines <- strings.TrimRight(strings.TrimPrefix(text, "\ufeff"), "\r\n"):
			case <-ctx.Done():
				return nil
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (p *plain) write(text string) {
	if p.broken == nil {
		_, p.broken = io.WriteString(p.Out, text)
	}
}

func (p *plain) leavePrompt() {
	if p.prompting {
		p.write("\n")
		p.prompting = false
	}
}

func (p *plain) print(l line) {
	p.leavePrompt()
	if p.live.Showing() && l.kind == reply {
		p.live.End(l.text)
		return
	}
	p.live.Withdraw()
	p.write(l.marked() + "\n")
}

func (p *plain) show(u update) {
	for _, l := range u.lines {
		if l.kind != own {
			p.print(l)
		}
	}
	if u.takenBack {
		p.print(say(note, "The prompt, which was not sent again:"))
		p.print(say(verbatim, "%s", u.draft))
	}
	if u.question != nil {
		p.question = u.question
		p.print(say(warning, "%s", u.question))
	}
	// A pipe gets whole replies only, since a script could not tell a failed attempt from one.
	if p.Typed && u.writing != "" {
		p.leavePrompt()
		p.live.Show(u.writing)
	}
}

func (p *plain) leave(approval *service.Approval) {
	switch {
	case p.question != nil:
		p.print(say(note, unchanged))
	case approval != nil:
		p.print(say(note, "The call still waits. Answer it with: unstitch approve %s %.8s", render.ShellWord(p.Name), approval.ID))
	case p.prompting, p.live.Showing():
		p.write("\n")
	}
}

// listTurns is the picker as a question.
func (p *plain) listTurns(turns []journal.Run) action {
	const most = 20
	return func(ctx context.Context) (outcome, error) {
		q := &question{title: "Go back to just before which prompt?"}
		for i, turn := range turns[:min(len(turns), most)] {
			both, err := p.proposeRewind(ctx, turn, rewind.Both, false)
			if err != nil {
				return outcome{}, err
			}
			label := fmt.Sprintf("%s (%s)", printable.Line(turn.Input, quoted), counts(both.plan))
			q.choices = append(q.choices, choice{strconv.Itoa(i + 1), label, p.listModes(turn)})
		}
		return outcome{question: q}, nil
	}
}

func (p *plain) listModes(turn journal.Run) action {
	return func(ctx context.Context) (outcome, error) {
		out := outcome{question: &question{title: "Take back what?"}}
		for _, mode := range modes {
			offer, err := p.proposeRewind(ctx, turn, mode.name, mode.name == rewind.Both)
			if err != nil {
				return outcome{}, err
			}
			if mode.name == rewind.Both {
				out.lines = append(planDiff(offer), say(note, "%s", describe(offer)))
			}
			label := fmt.Sprintf("%s (%s)", mode.label, counts(offer.plan))
			out.question.choices = append(out.question.choices, choice{mode.key, label, p.rewind(turn, offer)})
		}
		return out, nil
	}
}
