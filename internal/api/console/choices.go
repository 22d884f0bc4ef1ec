package console

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/journal"
)

// maxTargets is how many targets and ticked dependents the plan's address may name.
const maxTargets = 500

// choices is what the operator has asked for, as the plan's form holds it.
type choices struct {
	// Op is "rewind" or "revert".
	Op      string
	Targets []string
	// Filter picks the runs of a revert that has no targets, and AllThreads has it reach every
	// thread of the agent.
	Filter     journal.RunFilter
	AllThreads bool
	// Paths narrows it to some files.
	Paths []string
	// Also holds the dependents that are ticked, as targets.
	Also                                  []string
	Mode, Conflicts, Note                 string
	Compensate, Cascade, Rerun, Interrupt bool
}

func (v *visit) choices() (choices, error) {
	form := v.r.Form
	c := choices{
		Op: form.Get("op"), Targets: form["target"], Also: form["also"], Paths: form["path"],
		Mode: cmp.Or(form.Get("mode"), rewind.Both), Conflicts: form.Get("conflicts"), Note: v.text("note"),
		Compensate: v.ticked("compensate"), Cascade: v.ticked("cascade"), Rerun: v.ticked("rerun"), Interrupt: v.ticked("interrupt"),
	}
	filter, err := v.readFilter()
	if err != nil {
		return c, err
	}
	c.Filter, c.AllThreads = filter, v.ticked("threads")
	const hint = "Open a plan from a run on the timeline."
	switch named := len(c.Targets) + len(c.Also); {
	case c.Op != "rewind" && c.Op != "revert":
		return c, fault.New(fault.InvalidField, "op must be rewind or revert, not %.40q", c.Op).WithHint(hint)
	case c.Op == "rewind" && (c.filtered() || c.AllThreads):
		return c, fault.New(fault.InvalidField, "a rewind takes no filter, and changes one process").WithHint("Revert can do both.")
	case len(c.Targets) == 0 && !c.filtered():
		return c, fault.New(fault.MissingField, "the plan has no target").WithHint(hint)
	case c.Op == "rewind" && named > 1:
		return c, fault.New(fault.InvalidField, "a rewind has one target").WithHint("Revert takes several.")
	case named > maxTargets:
		return c, fault.New(fault.TooLarge, "the plan names over %d targets", maxTargets).WithHint("Name a range, such as run:7..12.")
	}
	return c, nil
}

func (c choices) operation() host.Operation {
	op := host.Revert(slices.Concat(c.Targets, c.Also)...)
	if c.Op == "rewind" {
		op = host.Rewind(c.Targets[0])
	}
	op.Mode = c.Mode
	if len(c.Paths) > 0 {
		op.Mode = rewind.FilesOnly
		op.Paths = c.Paths
	}
	op.Conflicts = c.Conflicts
	op.Note = c.Note
	op.Deployment = c.Filter.Deployment
	op.Since = c.Filter.Since
	op.Until = c.Filter.Until
	op.Matching = c.Filter.Matching
	op.Tool = c.Filter.Tool
	if c.AllThreads {
		op.Threads = host.AllThreads
	}
	op.Compensate = c.Compensate
	op.Cascade = c.Cascade
	op.Rerun = c.Rerun
	op.Interrupt = c.Interrupt
	return op
}

func (c choices) filtered() bool { return c.Filter != journal.RunFilter{} }

// readFilter reads the parameters by which a revert picks its runs.
func (v *visit) readFilter() (f journal.RunFilter, err error) {
	// A form cannot carry these characters back, and a search takes them as spaces.
	f.Matching = strings.Map(func(r rune) rune {
		if hidden(r) || r == '\n' || r == '\r' {
			return ' '
		}
		return r
	}, v.r.Form.Get("matching"))
	f.Tool = v.r.Form.Get("tool")
	if f.Deployment, err = v.number("deployment"); err != nil {
		return f, err
	}
	for name, into := range map[string]*time.Time{"since": &f.Since, "until": &f.Until} {
		if text := v.r.Form.Get(name); text != "" && into.UnmarshalText([]byte(text)) != nil {
			return f, fault.New(fault.InvalidField, "%s must be an RFC 3339 time, not %.40q", name, text).WithHint("Write it as 2026-03-01T09:30:00Z.")
		}
	}
	if f != (journal.RunFilter{}) && f.Until.IsZero() {
		// Otherwise each new run that passes would make the plan stale while it is being read.
		f.Until = time.Now().UTC()
	}
	return f, nil
}

// Picking returns the parameters that say which runs are meant.
func (c choices) Picking() url.Values {
	query := url.Values{"op": {c.Op}, "target": c.Targets}
	if c.AllThreads {
		query.Set("threads", host.AllThreads)
	}
	if c.Filter.Matching != "" {
		query.Set("matching", c.Filter.Matching)
	}
	if c.Filter.Tool != "" {
		query.Set("tool", c.Filter.Tool)
	}
	if c.Filter.Deployment != 0 {
		query.Set("deployment", fmt.Sprint(c.Filter.Deployment))
	}
	for name, at := range map[string]time.Time{"since": c.Filter.Since, "until": c.Filter.Until} {
		if !at.IsZero() {
			query.Set(name, at.Format(time.RFC3339Nano))
		}
	}
	return query
}

// query returns all the choices, so that a link loses none.
func (c choices) query() url.Values {
	query := c.Picking()
	query["also"] = c.Also
	query["path"] = c.Paths
	for name, value := range map[string]string{"mode": c.Mode, "conflicts": c.Conflicts, "note": c.Note} {
		if value != "" {
			query.Set(name, value)
		}
	}
	for name, ticked := range map[string]bool{"compensate": c.Compensate, "cascade": c.Cascade, "rerun": c.Rerun, "interrupt": c.Interrupt} {
		if ticked {
			query.Set(name, "on")
		}
	}
	return query
}

// link returns the address of the plan with these choices.
func (c choices) link(name string) string { return link(name, "plan") + "?" + c.query().Encode() }

// Picked says in words which runs the filter picks, or returns "" if there is none.
func (c choices) Picked() string {
	if !c.filtered() {
		return ""
	}
	phrase := "the runs"
	if c.Filter.Deployment != 0 {
		phrase += fmt.Sprint(" of deployment ", c.Filter.Deployment)
	}
	if c.Filter.Matching != "" {
		phrase += " that match “" + brief(c.Filter.Matching, 100) + "”"
	}
	if c.Filter.Tool != "" {
		phrase += " that called " + brief(c.Filter.Tool, 100)
	}
	if !c.Filter.Since.IsZero() {
		phrase += " since " + c.Filter.Since.UTC().Format("2 Jan 15:04 UTC")
	}
	return phrase
}
