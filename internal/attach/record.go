package attach

import (
	"context"
	"errors"
	"fmt"

	"github.com/gofrs/flock"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/internal/undo/turn"
	"github.com/unstitch-dev/unstitch/journal"
)

// maxRecording is how many commands can be recorded at once.
const maxRecording = 32

// Recorded is the run of a command.
type Recorded struct {
	// Turn is its number in the project.
	Turn int64

	// Changed reports whether it changed any file.
	Changed bool
}

// Record journals what run changes in the project as one run, whose prompt is a command line.
// Run's error is the run's failure. It is not called unless the project has been saved.
func (p *Project) Record(ctx context.Context, command string, progress func(files int), run func() error) (Recorded, error) {
	key, unlock, err := p.takeThread()
	if err != nil {
		return Recorded{}, err
	}
	defer unlock()
	command = printable.Clip(command, maxBody)
	args, err := record.Encode(map[string]string{"command": command})
	if err != nil {
		return Recorded{}, err
	}
	call := turn.ReportedCall{Key: "command", Tool: "command", Args: args, Writes: true, Unseen: true}
	report := func(moment turn.Moment, text string) error {
		_, err := p.observe(ctx, turn.Report{Agent: turn.Recording, Thread: key, Moment: moment, Text: text, Call: call, Progress: progress})
		return err
	}
	if err := report(turn.Prompted, command); err != nil {
		return Recorded{}, err
	}
	if err := report(turn.CallBegan, ""); err != nil {
		return Recorded{}, err
	}
	end, outcome := turn.Replied, "exit status 0"
	if failure := run(); failure != nil {
		end, outcome, call.Failed = turn.Failed, failure.Error(), true
	}
	// What an interrupted command has changed is journaled all the same.
	ctx = context.WithoutCancel(ctx)
	if err := errors.Join(report(turn.CallEnded, outcome), report(end, outcome), p.tidy(ctx, end)); err != nil {
		return Recorded{}, err
	}
	return undo.Read(ctx, p.core, record.ThreadName(turn.Recording, key), func(tx *journal.Snapshot) (Recorded, error) {
		last, _ := rewind.LastChange(tx, journal.End)
		run, _ := tx.Run(tx.P.Runs)
		return Recorded{Turn: run.Turn, Changed: last.Run == run.Number}, nil
	})
}

// takeThread returns the key of a thread in which no other command is running. So commands that
// follow each other are the runs of one thread.
func (p *Project) takeThread() (key string, unlock func(), err error) {
	for n := 1; n <= maxRecording; n++ {
		key = "commands"
		if n > 1 {
			key += fmt.Sprint("-", n)
		}
		lock := flock.New(p.path(key + ".lock"))
		locked, err := lock.TryLock()
		if locked || err != nil {
			return key, func() { _ = lock.Close() }, err
		}
	}
	return "", nil, fault.New(fault.Unavailable, "%d commands are being recorded in this project already", maxRecording).WithHint("Wait for one to end.")
}
