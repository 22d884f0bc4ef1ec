package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/unstitch-dev/unstitch/bench/internal/report"
)

// hookBound is the most that a hook may take, in seconds.
const hookBound = 0.150

// project is an attached project, whose hooks are run as an agent runs them.
type project struct {
	*bench
	program, root string
	files, calls  int
}

func (b *bench) hook() error {
	program, err := b.binary("unstitch")
	if err != nil {
		return err
	}
	p := &project{bench: b, program: program, root: filepath.Join(b.scratch, "project"), files: b.size(5000, 200)}
	for i := range p.files {
		if err := p.write(i); err != nil {
			return err
		}
	}
	if _, _, err := p.run(nil, "attach", "claude", "--yes"); err != nil {
		return err
	}
	series, err := b.interleave(11,
		side{"the slowest hook of a turn whose command changes 3 files", 3, p.turn},
		side{"a hook of a tool that only reads", 3, p.read},
		side{"the program's start alone", 3, func() (float64, error) {
			_, seconds, err := p.run(nil, "version")
			return seconds, err
		}})
	if err != nil {
		return err
	}
	b.results = append(b.results, report.Result{
		Title: fmt.Sprintf("A hook in a project of %s files, as a whole process, against %s", count(p.files), report.Seconds.Format(hookBound)),
		Over:  series[0], Under: report.Series{Name: "the bound", Rounds: slices.Repeat([]float64{hookBound}, len(series[0].Rounds))},
		Others: series[1:], Target: report.Target{Bound: 1},
	})
	return nil
}

// write gives a file 2 KB of new content. Each directory has ten files.
func (p *project) write(i int) error {
	path := filepath.Join(p.root, fmt.Sprintf("d%d/d%d/f%d.txt", i/200, i/10, i))
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(strings.Repeat(fmt.Sprintf("file %6d, as of call %7d\n", i, p.calls), 64)), 0o644)
}

// run times the program. A hook reports trouble only on standard error.
func (p *project) run(input []byte, args ...string) (out []byte, seconds float64, err error) {
	var trouble bytes.Buffer
	cmd := exec.CommandContext(p.ctx, p.program, args...)
	cmd.Dir, cmd.Env = p.root, []string{"HOME=" + filepath.Join(p.scratch, "home"), "XDG_STATE_HOME=" + filepath.Join(p.scratch, "state")}
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), &trouble
	seconds, err = timed(func() (err error) {
		out, err = cmd.Output()
		return err
	})
	if err != nil || args[0] == "hook" && trouble.Len() > 0 {
		return nil, 0, fmt.Errorf("unstitch %s ended with %s: %s", args[0], cmd.ProcessState, &trouble)
	}
	return out, seconds, nil
}

func (p *project) send(event, tool string) (float64, error) {
	input, err := json.Marshal(map[string]any{
		"hook_event_name": event, "session_id": tool, "cwd": p.root, "prompt": "go", "tool_name": tool, "tool_use_id": strconv.Itoa(p.calls),
	})
	if err != nil {
		return 0, err
	}
	_, seconds, err := p.run(input, "hook", "claude")
	return seconds, err
}

// turn returns the time of the slowest of a turn's four hooks, each of which scans.
func (p *project) turn() (slowest float64, err error) {
	const changed = 3
	p.calls++
	for _, event := range []string{"UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"} {
		for i := 0; i < changed && event == "PostToolUse"; i++ {
			if err := p.write((p.calls*changed + i) * 37 % p.files); err != nil {
				return 0, err
			}
		}
		seconds, err := p.send(event, "Bash")
		if err != nil {
			return 0, err
		}
		slowest = max(slowest, seconds)
	}
	patch, _, err := p.run(nil, "diff")
	if err == nil && bytes.Count(patch, fmt.Appendf(nil, "as of call %7d\n", p.calls)) != changed*64 {
		err = fmt.Errorf("the turn's diff is %.500q", patch)
	}
	return slowest, err
}

func (p *project) read() (float64, error) {
	p.calls++
	before, err := p.send("PreToolUse", "Read")
	if err != nil {
		return 0, err
	}
	after, err := p.send("PostToolUse", "Read")
	return max(before, after), err
}
