package chat

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/cli/render"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/strictjson"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// diffRoom is how much of a diff is shown. A row counts once more for each hundred bytes.
type diffRoom int

const (
	roomForEdits diffRoom = 40
	roomForPlan  diffRoom = 300
	roomForRun   diffRoom = 2000
)

// sayDiff is [say] for a diff, in which a control character is marked rather than dropped.
func sayDiff(patch string) line {
	return say(diff, "%s", printable.Visible(strings.TrimSuffix(patch, "\n")))
}

// show returns the start of a patch, and then where to find any more.
func (room diffRoom) show(patch, elsewhere string) []line {
	end := 0
	for row := range strings.Lines(patch) {
		room -= diffRoom(1 + len(row)/100)
		if room < 0 {
			break
		}
		end += len(row)
	}
	var lines []line
	if end > 0 {
		lines = append(lines, sayDiff(patch[:end]))
	}
	if end < len(patch) {
		lines = append(lines, say(tool, "… %s. See: %s", printable.Count(strings.Count(patch[end:], "\n"), "more line"), elsewhere))
	}
	return lines
}

// showRun returns a run's changes, with what they leave unsaid.
func (room diffRoom) showRun(run service.RunDetail, elsewhere string) []line {
	var patch strings.Builder
	for _, change := range run.Changes {
		patch.WriteString(change.Diff)
	}
	lines := room.show(patch.String(), elsewhere)
	gaps := render.Gaps(run)
	for _, gap := range some(gaps, len(gaps), func(gap string) string { return gap }) {
		lines = append(lines, say(tool, "%s", gap))
	}
	return lines
}

// planDiff returns what a plan does to files.
func planDiff(p proposal) []line {
	var patch strings.Builder
	for _, section := range p.review().Sections {
		for _, row := range section.Rows {
			switch {
			case row.Diff == "":
			case row.Sides != nil:
				fmt.Fprintf(&patch, "diff %s (- is %s; + is %s)\n%s", row.Subject, row.Sides.Removed, row.Sides.Added, row.Diff)
			default:
				fmt.Fprintf(&patch, "diff %s\n%s", row.Subject, row.Diff)
			}
		}
	}
	return roomForPlan.show(patch.String(), planCommand(p.name, p.req))
}

// planCommand returns the command that shows the whole plan of a request.
func planCommand(name string, req wire.Request) string {
	words := []string{"unstitch", req.Operation, name}
	if req.TargetEntryID != "" {
		words = append(words, req.TargetEntryID)
	}
	if req.Count != nil {
		words = append(words, strconv.Itoa(*req.Count))
	}
	if req.Mode != "" {
		words = append(words, "--mode", req.Mode)
	}
	for _, path := range req.Paths {
		words = append(words, "--path", path)
	}
	for i, word := range words {
		words[i] = render.ShellWord(word)
	}
	return strings.Join(words, " ") + " --plan --diff"
}

// edits is a row of file changes by one run that has yet to be shown. The bounds on their seq
// are exclusive.
type edits struct{ run, after, before int64 }

// noteEdit takes a file_change, or a scan, which may name changes that were not saved.
func (s *session) noteEdit(e journal.Entry) {
	if s.edits.run == 0 {
		s.edits = edits{run: e.Run, after: e.Seq - 1}
	}
	s.edits.before = e.Seq + 1
}

func (s *session) showEdits(ctx context.Context, u *update) {
	pending := s.edits
	if pending.run == 0 {
		return
	}
	s.edits = edits{}
	run, err := s.client.Run(ctx, s.name, pending.run, service.RunQuery{Diff: true, After: pending.after, Before: pending.before})
	if err != nil {
		u.lines = append(u.lines, say(warning, "The edits of run %d cannot be shown: %v", pending.run, err))
		return
	}
	u.lines = append(u.lines, roomForEdits.showRun(run, fmt.Sprintf("/diff %d", pending.run))...)
}

// runAndPath reads a command's argument: a run's number, a path, or both. What is left out is zero.
func runAndPath(argument string) (run int64, paths []string, err error) {
	word, rest, _ := strings.Cut(argument, " ")
	digits, named := strings.CutPrefix(word, "run:")
	run, err = strconv.ParseInt(digits, 10, 64)
	switch {
	case err != nil && !named:
		run, rest = 0, argument
	case err != nil || run < 1:
		return 0, nil, fault.New(fault.InvalidField, "%.40q is not a run", word).WithHint("Give its number, from 1.")
	}
	if path := strings.TrimSpace(rest); path != "" {
		paths = []string{path}
	}
	return run, paths, nil
}

func (s *session) diff(ctx context.Context, argument string) (outcome, error) {
	number, paths, err := runAndPath(argument)
	if err != nil {
		return outcome{}, err
	}
	q := service.RunQuery{Diff: true, Paths: paths}
	var run service.RunDetail
	if number == 0 {
		run, err = service.NewestChanges(ctx, s.client, s.name, false, q)
	} else {
		run, err = s.client.Run(ctx, s.name, number, q)
	}
	if err != nil {
		return outcome{}, err
	}
	out := noted("Run %d (%s): %s", run.Number, render.Standing(run.Run), printable.Line(run.Input, quoted))
	out.lines = append(out.lines, roomForRun.showRun(run, fmt.Sprintf("unstitch diff %s run:%d", render.ShellWord(s.name), run.Number))...)
	switch {
	case len(run.Changes) == 0 && paths != nil:
		out.lines = append(out.lines, say(note, "It changed no file at %s.", printable.Path(paths[0])))
	case len(run.Changes) == 0:
		out.lines = append(out.lines, say(note, "It changed no file."))
	}
	return out, nil
}

// askApproval shows a call with all its arguments, since they are what is approved.
func askApproval(a *service.Approval) []line {
	args, body := preview(a)
	lines := []line{say(warning, "%s", strings.TrimSpace(a.Tool+" waits for your approval: "+printable.Visible(args)))}
	return append(append(lines, body...), say(warning, "Answer y to approve, or n to deny. Words after the n go to the model."))
}

// preview takes an edit's text or a command out of a call's arguments, to show it in rows.
func preview(a *service.Approval) (others string, body []line) {
	var args map[string]json.RawMessage
	if json.Unmarshal(a.Args, &args) != nil || strictjson.Ambiguous(a.Args) {
		return string(a.Args), nil
	}
	take := func(name string) string {
		var text string
		if json.Unmarshal(args[name], &text) == nil && text != "" {
			delete(args, name)
		}
		return text
	}
	var shown line
	switch a.Tool {
	case "edit_file":
		shown = sayDiff("@@ replaces @@\n" + prefixed("-", take("old")) + prefixed("+", take("new")))
	case "write_file":
		shown = sayDiff("@@ the whole file becomes @@\n" + prefixed("+", take("content")))
	case "patch_apply":
		shown = sayDiff(take("patch"))
	case manifest.ShellTool:
		shown = say(verbatim, "%s", printable.Visible(strings.TrimSuffix(prefixed("$ ", take("command")), "\n")))
	default:
		return string(a.Args), nil
	}
	if len(args) == 0 {
		return "", []line{shown}
	}
	// They were just read as JSON.
	rest, _ := json.Marshal(args)
	return string(rest), []line{shown}
}

func prefixed(mark, text string) string {
	var out strings.Builder
	for row := range strings.Lines(text) {
		out.WriteString(mark + strings.TrimSuffix(row, "\n") + "\n")
	}
	return out.String()
}
