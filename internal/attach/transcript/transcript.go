// Package transcript reads Claude Code's record of a session for what fires no hook.
//
// A transcript has one JSON object to a line, and only grows. It is read from its end, and one
// that is missing or cannot be understood says nothing.
package transcript

import (
	"bytes"
	"encoding/json"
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

// entry is a line of a transcript that holds calls or their results.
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

// CallEnded returns when a call was interrupted, was refused or failed. It reports false for one
// that succeeded, or has no result yet. The calls of the session's subagents count too.
func CallEnded(path, callID string) (time.Time, bool) {
	if path == "" || callID == "" {
		return time.Time{}, false
	}
	for _, file := range append([]string{path}, newest(subagentsOf(path), time.Time{})...) {
		for e := range entriesWith(file, callID) {
			for _, b := range e.Message.Content {
				switch {
				case b.CallID == callID && b.IsError:
					return e.Timestamp, true
				case b.CallID == callID, b.ID == callID:
					return time.Time{}, false
				}
			}
		}
	}
	return time.Time{}, false
}

// Call is a tool call that was run.
type Call struct {
	Tool string
	// Dir is the session's working directory.
	Dir string
	// Asked is when the model asked for it, which is before any of its hooks.
	Asked time.Time
}

// CallsAfter returns the calls that were asked for after some time and were run, in a session
// and in the others that began in the same directory.
func CallsAfter(path string, since time.Time) []Call {
	if path == "" {
		return nil
	}
	var calls []Call
	for _, file := range newest(filepath.Dir(path), since) {
		ran := map[string]bool{}
		for e := range entriesWith(file, `"tool_use`) {
			if !e.Timestamp.After(since) {
				break
			}
			for _, b := range e.Message.Content {
				if b.Type == "tool_result" {
					ran[b.CallID] = !b.IsError || bytes.HasPrefix(b.Content, []byte(`"Exit code `))
				}
				if b.Type == "tool_use" && ran[b.ID] {
					calls = append(calls, Call{Tool: b.Tool, Dir: e.Dir, Asked: e.Timestamp})
				}
			}
		}
	}
	return calls
}

func subagentsOf(path string) string {
	return filepath.Join(strings.TrimSuffix(path, ".jsonl"), "subagents")
}

// newest returns the transcripts in a directory that were written last, and after some time.
func newest(dir string, since time.Time) []string {
	// A file's time can be coarser than the clock's.
	since = since.Add(-2 * time.Second)
	entries, _ := os.ReadDir(dir)
	var files []os.FileInfo
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && filepath.Ext(info.Name()) == ".jsonl" && info.ModTime().After(since) {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b os.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var paths []string
	for _, info := range files[:min(len(files), maxFiles)] {
		paths = append(paths, filepath.Join(dir, info.Name()))
	}
	return paths
}
