// Package transcript reads the coding agents' own records of their sessions, for what fires no hook.
//
// A transcript has one JSON object to a line, and only grows. It is read from its end, and one
// that is missing or cannot be understood says nothing.
package transcript

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	// maxFiles bounds the transcripts that are read beside the one that is named.
	maxFiles = 16
	// maxTail bounds how much of a transcript is read, in steps of at least firstStep.
	maxTail   = 32 << 20
	firstStep = 64 << 10
)

// entry is a line of Claude Code's that holds calls or their results.
type entry struct {
	Timestamp time.Time `json:"timestamp"`
	Dir       string    `json:"cwd"`
	Message   struct {
		Content []block `json:"content"`
	} `json:"message"`
}

type block struct {
	Type string `json:"type"`
	// ID and Tool are those of a call.
	ID   string `json:"id"`
	Tool string `json:"name"`
	// CallID, IsError and Content are those of a result.
	CallID  string          `json:"tool_use_id"`
	IsError bool            `json:"is_error"`
	Content json.RawMessage `json:"content"`
}

// Ending is when a call was over, and what the model was told of it.
type Ending struct {
	At   time.Time
	Text string
}

// CallEnded returns how a call of Claude Code's was interrupted, was refused or failed. It returns
// nothing for one that succeeded, or has no result yet. The calls of the session's subagents count too.
func CallEnded(path, callID string) Ending {
	if path == "" || callID == "" {
		return Ending{}
	}
	for _, file := range append([]string{path}, newest(time.Time{}, subagentsOf(path))...) {
		for e := range linesWith[entry](file, callID) {
			for _, b := range e.Message.Content {
				switch {
				case b.CallID == callID && b.IsError:
					return Ending{At: e.Timestamp, Text: string(b.Content)}
				case b.CallID == callID, b.ID == callID:
					return Ending{}
				}
			}
		}
	}
	return Ending{}
}

func subagentsOf(path string) string {
	return filepath.Join(strings.TrimSuffix(path, ".jsonl"), "subagents")
}

// newest returns the transcripts in some directories that were written last, and after some time.
func newest(since time.Time, dirs ...string) []string {
	// A file's time can be coarser than the clock's.
	since = since.Add(-2 * time.Second)
	written := map[string]time.Time{}
	for _, dir := range dirs {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			info, err := entry.Info()
			if err == nil && filepath.Ext(info.Name()) == ".jsonl" && info.ModTime().After(since) {
				written[filepath.Join(dir, info.Name())] = info.ModTime()
			}
		}
	}
	paths := slices.SortedFunc(maps.Keys(written), func(a, b string) int { return written[b].Compare(written[a]) })
	return paths[:min(len(paths), maxFiles)]
}
