package main

import (
	"context"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/unstitch-dev/unstitch/host"
)

// index finds one process's turns by word. It stands in for a vector store.
//
// An undone turn is hidden rather than deleted. So a redo need not embed it again, a
// hook that runs twice does no harm, and a turn that is added after it was undone
// stays hidden.
type index struct {
	mu     sync.Mutex
	runs   map[string][]int64
	texts  map[int64]string
	hidden map[int64]bool
}

func newIndex() *index {
	return &index{runs: map[string][]int64{}, texts: map[int64]string{}, hidden: map[int64]bool{}}
}

func (x *index) add(run host.Run) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.texts[run.Number] = run.Input
	words := strings.FieldsFunc(strings.ToLower(run.Input), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	slices.Sort(words)
	for _, word := range slices.Compact(words) {
		x.runs[word] = append(x.runs[word], run.Number)
	}
}

// follow is the host's OnRewind hook.
func (x *index) follow(_ context.Context, change host.Rewound) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, run := range change.Undone {
		x.hidden[run] = true
	}
	for _, run := range change.Restored {
		delete(x.hidden, run)
	}
	return nil
}

func (x *index) search(word string) (texts []string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, run := range x.runs[strings.ToLower(word)] {
		if !x.hidden[run] {
			texts = append(texts, x.texts[run])
		}
	}
	return texts
}
