package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/unstitch-dev/unstitch/bench/internal/report"
)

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
	shadow := &shadowGit{bench: b, work: p.root}
	if err := errors.Join(p.addPackages(b.size(30_000, 500)), shadow.reset()); err != nil {
		return err
	}
	if _, _, err := p.run(nil, "attach", "claude", "--yes"); err != nil {
		return err
	}
	series, err := b.interleave(11,
		side{"the slowest hook of a turn whose command changes 3 files", 3, p.turn},
		side{"a shadow git's snapshot after such a turn", 3, func() (float64, error) {
			if _, err := p.turn(); err != nil {
				return 0, err
			}
			seconds, _, err := shadow.snapshot()
			return seconds, err
		}},
		side{"the undo of such a turn", 3, p.undo},
		side{"a hook of a tool that only reads", 3, p.read})
	if err != nil {
		return err
	}
	b.results = append(b.results, report.Result{
		Title: fmt.Sprintf("A hook in a project of %s files, as a whole process, against a shadow git", count(p.files)),
		Over:  series[0], Under: series[1], Others: series[3:], Target: report.Target{Bound: 2},
	}, report.Result{Title: "An undo, against that hook", Over: series[2], Under: series[0], Target: report.Target{Bound: 3}})
	return nil
}

// addPackages gives the project a node_modules that git ignores.
func (p *project) addPackages(files int) error {
	err := os.WriteFile(filepath.Join(p.root, ".gitignore"), []byte("node_modules/\n"), 0o644)
	for i := 0; i < files && err == nil; i++ {
		dir := filepath.Join(p.root, "node_modules", fmt.Sprint("p", i/20))
		err = errors.Join(os.MkdirAll(dir, 0o755), os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".js")), fmt.Append(nil, i), 0o644))
	}
	return err
}

func (p *project) undo() (float64, error) {
	if _, err := p.turn(); err != nil {
		return 0, err
	}
	out, seconds, err := p.run(nil, "undo", "--yes")
	if err == nil && bytes.Count(out, []byte("restore ")) != 3 {
		err = fmt.Errorf("the undo said %.500q", out)
	}
	return seconds, err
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
		"hook_event_name": event, "session_id": tool, "cwd": p.root, "prompt": "go", "tool_name": tool,
		"tool_input": map[string]string{"command": "make"}, "tool_use_id": strconv.Itoa(p.calls),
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
