package rewind

import (
	"cmp"
	"encoding/json"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/shellcmd"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/journal"
)

// call is a tool call, as far as it tells whose a change to a file is.
type call struct {
	tool string
	// began and ended are the seqs of its two entries. Ended is zero if it has no result.
	began, ended int64
	// opaque says that it can change any file. Input is then its command, or else its arguments.
	opaque bool
	input  string
	// onlyReads marks a command that changes nothing, and detached one that was told to run in
	// the background.
	onlyReads, detached bool
	// stopped says that the guard kept it from running, and unsure that it may have been refused.
	stopped, unsure bool
	// words holds the paths that it names.
	words []string
}

// runFacts is what a run's entries say of its changes to files.
type runFacts struct {
	calls []call
	// lost holds the paths that it changed, and that were not saved.
	lost []string
}

// factsOf reads a run's calls.
func factsOf(tx *journal.Snapshot, run record.Run) runFacts {
	var facts runFacts
	var root string
	if w := DeploymentOf(tx).Manifest.Workspace; w != nil {
		root = w.Path
	}
	extent := tx.Extent(run)
	for index, e := range tx.Within(extent, record.TypeToolCall) {
		c := callOf(journal.Data[record.ToolCall](tx, e), root)
		c.began = e.Seq
		result, ended := tx.Find(tx.P.ResultID(run.Number, index))
		c.ended = result.Seq
		c.unsure = !ended
		if ended && c.opaque && tx.P.Attached != nil {
			outcome := journal.Data[record.ToolResult](tx, result)
			c.stopped = outcome.NotRun
			c.unsure = outcome.Content() == record.CutShort
		}
		facts.calls = append(facts.calls, c)
	}
	for _, e := range tx.Within(extent, record.TypeScan) {
		for _, unsaved := range journal.Data[record.Scan](tx, e).Unsaved {
			if unsaved.IsLoss() && unsaved.Dump == "" {
				facts.lost = append(facts.lost, unsaved.Path)
			}
		}
	}
	return facts
}

func callOf(asked record.ToolCall, root string) call {
	const most = 500
	var args struct {
		Command    string   `json:"command"`
		Paths      []string `json:"paths"`
		Background bool     `json:"run_in_background"`
		Detached   bool     `json:"is_background"`
	}
	// Arguments of any other shape are taken as they are.
	_ = json.Unmarshal(asked.Args, &args)
	c := call{tool: asked.Tool, opaque: asked.Unseen || asked.Tool == manifest.ShellTool, words: args.Paths}
	if c.opaque {
		input := cmp.Or(args.Command, string(asked.Args))
		c.input = printable.Clip(input, most)
		c.detached = args.Background || args.Detached
		c.words = shellcmd.Paths(input, root)
		c.onlyReads = args.Command != "" && shellcmd.OnlyReads(args.Command)
	}
	return c
}

// names reports whether the call names a path, a directory above it, or a pattern that it fits.
// Where the call worked is not known, so a word may start anywhere along the path.
func (c call) names(name string) bool {
	return slices.ContainsFunc(c.words, func(word string) bool {
		if strings.Contains("/"+name+"/", "/"+word+"/") {
			return true
		}
		return strings.ContainsAny(word, "*?[") && slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool {
			fits, _ := path.Match(path.Base(word), part) // A word that is no pattern fits nothing.
			return fits
		})
	})
}

func (p *planner) factsOfRun(number int64) runFacts {
	facts, known := p.facts[number]
	if !known {
		run, _ := p.tx.Run(number)
		facts = factsOf(p.tx, run)
		p.facts[number] = facts
	}
	return facts
}

// callAt returns the call that an entry asks for.
func (p *planner) callAt(asked journal.Entry) call {
	for _, c := range p.factsOfRun(asked.Run).calls {
		if c.began == asked.Seq {
			return c
		}
	}
	return call{}
}

// originOf says how far an undone change is known to be its run's own.
func (p *planner) originOf(s step) tree.Origin {
	if s.Run == 0 {
		return tree.Origin{}
	}
	facts := p.factsOfRun(s.Run)

	origin := tree.Origin{Arrived: s.change.Arrived, Unsaved: facts.lost}
	maker, found := facts.maker(s, p.tx.P.Attached != nil)
	if !found || !maker.opaque {
		return origin
	}
	origin.By = maker.input
	// What lies outside the project was saved only because a call named it.
	origin.Unnamed = !filepath.IsAbs(s.change.Path) && !slices.ContainsFunc(facts.calls, func(c call) bool { return c.names(s.change.Path) })
	origin.Unended = p.tx.P.Attached != nil && (maker.ended == 0 || maker.detached && maker.ended < s.Seq)
	return origin
}

// maker returns the call during which a change was found. A hosted agent's calls are journaled
// together and end in order. An attached program's may overlap, and may linger.
func (f runFacts) maker(s step, attached bool) (maker call, found bool) {
	rank := 0
	for _, c := range f.calls {
		inFlight := c.began < s.Seq && (c.ended == 0 || c.ended > s.Seq)
		if inFlight && !attached {
			return c, true
		}
		own := 0
		switch {
		case c.began > s.Seq:
		case !c.opaque && c.names(s.change.Path):
			own = 2 + weight(inFlight, 4)
		case c.opaque && inFlight:
			own = 3 + weight(c.ended != 0, 1) + weight(c.names(s.change.Path), 1)
		case c.opaque:
			own = 1 + weight(c.detached, 1)
		}
		if own > 0 && own >= rank {
			maker, rank = c, own
		}
	}
	return maker, rank > 0
}

func weight(counts bool, points int) int {
	if counts {
		return points
	}
	return 0
}

// DeploymentOf returns the deployment under which an operation works on a process's files. An
// attached project may have been moved since a session's last turn.
func DeploymentOf(tx *journal.Snapshot) *manifest.Deployment {
	if tx.P.Attached == nil {
		return tx.Deployed()
	}
	agent, _ := tx.Join(record.AgentOf(tx.P.Name))
	return agent.Deployed()
}
