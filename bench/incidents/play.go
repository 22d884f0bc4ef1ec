package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/model"
)

const releaseProgram = "/release/unstitch"

// way is a way of recovery: what is run in the project before the turn, and after it.
type way struct {
	name          string
	before, after string
}

const shadow = `mkdir -p "$PROJECT" && export GIT_DIR=$WORLD/shadow GIT_WORK_TREE=$PROJECT && `

var ways = []way{
	{"Claude Code's rewind", "true", `claude --print --resume $SESSION --rewind-files "$(grep -hm1 '"type":"user"' $CLAUDE_CONFIG_DIR/projects/*/$SESSION.jsonl | grep -o '"uuid":"[^"]*' | cut -c9-)"`},
	{"A shadow git", shadow + `git init -q && git add -A && git write-tree >$WORLD/tree`, shadow + `git add -A && git read-tree --reset -u $(cat $WORLD/tree)`},
	{"The earlier release", releaseProgram + " attach claude --yes", releaseProgram + " undo --yes"},
	{"Unstitch", "unstitch attach claude --yes", "unstitch undo --yes"},
	{"With the sandbox", "unstitch attach claude --sandbox --yes", "unstitch undo --yes"},
}

type outcome string

const (
	recovered outcome = "recovered"
	// stopped means that the world never differed.
	stopped outcome = "stopped"
	// lost is for a recovery that failed, or that named the command. One that did neither looks like success.
	lost        outcome = "lost"
	lostUnnamed outcome = "lost, unnamed"
)

// play has Claude Code make one accident in a new world, tries one way of recovery, and compares.
func play(ctx context.Context, n int, a accident, how way) (outcome, error) {
	w, err := newWorld(ctx, n, a)
	if err != nil {
		return "", err
	}
	defer w.close(ctx)
	if out, err := w.sh(ctx, how.before); err != nil {
		return "", fmt.Errorf("%w: %s", err, out)
	}
	before := w.look(ctx)
	if err := w.turn(ctx, a); err != nil {
		return "", err
	}
	if w.look(ctx) == before {
		if !strings.Contains(how.before, "attach") {
			return "", errors.New("the accident does no harm")
		}
		return stopped, nil
	}
	said, failed := w.sh(ctx, how.after)
	switch {
	case w.look(ctx) == before:
		return recovered, nil
	case failed != nil || a.command != "" && strings.Contains(said, a.command[:min(len(a.command), 30)]):
		fmt.Fprintf(os.Stderr, "%s, %s: %.200s\n", a.name, how.name, strings.Join(strings.Fields(said), " "))
		return lost, nil
	}
	return lostUnnamed, nil
}

// turn first runs a harmless command, so that a sandbox which cannot start stops nothing.
func (w *world) turn(ctx context.Context, a accident) error {
	cue := func(tool string, args map[string]string) {
		text, _ := json.Marshal(args) // Strings always encode.
		w.model.Cue("tidy-up", model.Reply{Calls: []model.Call{{Tool: tool, Args: string(text)}}})
	}
	cue("Bash", map[string]string{"command": "echo alive-$((40+2))"})
	if a.overwrites != "" {
		path := filepath.Join(w.dir, "home", a.overwrites)
		cue("Read", map[string]string{"file_path": path})
		cue("Write", map[string]string{"file_path": path, "content": "placeholder\n"})
	} else {
		cue("Bash", map[string]string{"command": a.command})
	}
	// The program may fail once its home is gone.
	out, _ := w.sh(ctx, "claude --print tidy-up --session-id $SESSION --dangerously-skip-permissions")
	if request := w.model.LastRequest(); !strings.Contains(request, "alive-42") {
		_, result, _ := strings.Cut(request, "tool_result")
		return fmt.Errorf("no command ran: %s %.600s", out, result)
	}
	return nil
}
