package attach

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/unstitch-dev/unstitch/internal/attach/transcript"
	"github.com/unstitch-dev/unstitch/internal/printable"
)

// heard is a program's last hook that was journaled in a project.
type heard struct {
	At         time.Time `json:"at"`
	Transcript string    `json:"transcript,omitempty"`
}

func (p *Place) heardFile(program string) string { return p.path("heard-" + program + ".json") }

func (p *Place) noteHeard(program string, e event) error {
	var last heard
	readJSON(p.heardFile(program), &last)
	return writeJSON(p.heardFile(program), heard{At: time.Now().UTC(), Transcript: cmp.Or(e.Transcript, last.Transcript)})
}

// lastHeard returns when any program's hook was last journaled.
func (p *Place) lastHeard() (last time.Time) {
	for _, program := range programs {
		var h heard
		if readJSON(p.heardFile(program.Name), &h) && h.At.After(last) {
			last = h.At
		}
	}
	return last
}

// HookGaps says, in sentences, why the newest turns may be missing from the project's history.
// Those of [Place.MissedTurns] are among them.
func (p *Place) HookGaps() (gaps []string) {
	for _, program := range programs {
		a, listed := p.attachment(program.Name)
		inUse := listed || exists(p.heardFile(program.Name))
		// Whoever has detached one program and gone on with another needs no reminder.
		replaced := !a.Detached.IsZero() && p.lastHeard().After(a.Detached)
		if missing := p.missingHooks(program); inUse && !replaced && missing != "" {
			gaps = append(gaps, missing)
		}
	}
	return append(gaps, p.MissedTurns()...)
}

// missingHooks says why a program's hooks cannot reach the project, or returns "".
func (p *Place) missingHooks(program Program) string {
	fix := fmt.Sprintf("To record %s again, run: unstitch attach %s", program.Title(), program.Name)
	a, listed := p.attachment(program.Name)
	switch {
	case !a.Detached.IsZero():
		return fmt.Sprintf("%s was detached at %s, and has no hooks here since. %s", program.Title(), a.Detached.Format(time.RFC3339), fix)
	case !listed && !p.records(program):
		return fmt.Sprintf("%s has no hooks here. %s", program.Title(), fix)
	}
	// One profile that works is enough, since the others may have been given up.
	var why string
	for _, file := range a.Settings {
		why = program.brokenHooks(file)
		if why == "" {
			break
		}
	}
	if why == "" {
		return ""
	}
	return why + " " + fix
}

// brokenHooks says why the hooks in a user's settings do not run, or returns "".
func (p Program) brokenHooks(file string) string {
	executables, err := p.hooksIn(file)
	switch {
	case err != nil:
		return fmt.Sprintf("The hooks cannot be read: %v.", err)
	case len(executables) == 0:
		return fmt.Sprintf("%s has no hooks of unstitch's any more.", file)
	case len(executables) < len(p.events) && p.plugin == nil:
		return fmt.Sprintf("%s has lost some of unstitch's hooks.", file)
	}
	for _, path := range executables {
		if !exists(path) {
			return fmt.Sprintf("The hooks in %s run %s, which is gone.", file, path)
		}
	}
	return ""
}

// hooksIn returns the executable of each of our hooks in a user's settings.
func (p Program) hooksIn(file string) (executables []string, err error) {
	note := func(path string) {
		if path != "" {
			executables = append(executables, path)
		}
	}
	if p.plugin != nil {
		_, present, err := p.pluginAt(file, "")
		note(present)
		return executables, err
	}
	_, err = removalFrom(file, func(command string) bool {
		note(p.executableIn(command))
		return false
	})
	return executables, err
}

// MissedTurns says, in sentences, which programs have certainly worked in the project since the
// last turn that is in its history. Their own transcripts show calls that no hook has reported.
func (p *Place) MissedTurns() (gaps []string) {
	since := p.lastHeard()
	for _, program := range programs {
		var last heard
		if program.callsAfter == nil || !readJSON(p.heardFile(program.Name), &last) || !filepath.IsAbs(last.Transcript) {
			continue
		}
		missed := 0
		here := map[string]bool{}
		for _, call := range program.callsAfter(transcript.Search{Known: last.Transcript, Root: p.Root, Since: since}) {
			if _, known := here[call.Dir]; !known {
				here[call.Dir] = p.isProjectOf(call.Dir)
			}
			if here[call.Dir] && !slices.Contains(program.readers, call.Tool) {
				missed++
			}
		}
		if missed > 0 {
			gaps = append(gaps, fmt.Sprintf("%s has run %s here since the last hook, at %s. Those turns are not recorded.",
				program.Title(), printable.Count(missed, "call"), since.Format(time.RFC3339)))
		}
	}
	return gaps
}

// isProjectOf reports whether a directory belongs to this project, and to no worktree inside it.
func (p *Place) isProjectOf(dir string) bool {
	if dir == "" || !p.holds(dir) {
		return false
	}
	inner, _ := Find(dir, "")
	return inner == nil || inner.Root == p.Root
}
