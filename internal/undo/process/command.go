package process

import (
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/journal"
)

// StartCommand notes that the open run's present call is about to run a native command. From
// now on the call is never made again.
func StartCommand(tx *journal.Tx, workspace string) error {
	open, err := openRun(tx)
	if err != nil {
		return err
	}
	tx.Append(open.Number, record.Scan{Command: true})
	open.Command, open.Saved = &record.Command{Workspace: workspace}, 0
	return nil
}

// CommandScanned notes that the command's changes are journaled.
func CommandScanned(tx *journal.Tx) {
	if command := tx.P.Command(); command != nil {
		command.Scanned = true
	}
}

// CommandUnscanned says in the journal that the command's changes, if any, are not in it.
func CommandUnscanned(tx *journal.Tx, why string) {
	if command := tx.P.Command(); command != nil && !command.Scanned {
		tx.Append(tx.P.Open.Number, record.Scan{Unsaved: []tree.Unsaved{{Path: "./", Why: why}}})
		command.Scanned = true
	}
}

// endCommand follows the end of a call that ran a command, and carries out an interrupt that
// was waiting for it.
func endCommand(tx *journal.Tx) {
	command := tx.P.Command()
	if command == nil {
		return
	}
	CommandUnscanned(tx, "the call ended before its changes were scanned")
	tx.P.Open.Command = nil
	if command.Interrupted {
		Interrupt(tx, command.Reason)
	}
}

// CountSaved notes how many files the open run's scan has saved so far.
func CountSaved(tx *journal.Tx, files int) {
	if tx.P.Open != nil {
		tx.P.Open.Saved = files
	}
}
