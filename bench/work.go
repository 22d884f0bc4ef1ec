package main

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/unstitch-dev/unstitch/host"
)

const (
	messageBytes = 200
	replyBytes   = 400
	// replies is how many differ. No side compresses across turns, so a repeat costs as much.
	replies   = 100
	stateKeys = 20
	// turnEntries is how many entries a turn leaves in the journal.
	turnEntries = 7
)

// script returns the model of every agent here. A script cannot make up text, so it has a
// rule for each of the replies.
func script() string {
	var rules strings.Builder
	rules.WriteString(`
rules:
  - when: {event: '^write (?P<text>.*)'}
    call:
      - {tool: write_file, args: {path: d0/f0.txt, content: "{{match.text}}"}}
      - {tool: write_file, args: {path: d0/f1.txt, content: "{{match.text}}"}}
      - {tool: write_file, args: {path: d0/new.txt, content: "{{match.text}}"}}
  - when: {event: '^(?P<key>\w+) (?P<value>\w+) '}
    call: {tool: update_state, args: {key: "{{match.key}}", value: "{{match.value}}"}}
  - when: {event: '^write ', failed: false}
    reply: Written.
`)
	for n := range replies {
		fmt.Fprintf(&rules, "  - {when: {event: '^k\\d+ v\\d+ r%d ', failed: false}, reply: %q}\n", n, reply(n))
	}
	return rules.String()
}

// message returns the nth message of a conversation, the same for every side. It names
// a key, a value and its reply.
func message(n int) (text, key, value string) {
	key, value = fmt.Sprintf("k%d", n%stateKeys), fmt.Sprintf("v%d", n)
	return prose(fmt.Sprintf("%s %s r%d", key, value, n%replies), messageBytes, rand.NewPCG(uint64(n), 1)), key, value
}

func reply(n int) string { return prose("Noted", replyBytes, rand.NewPCG(uint64(n%replies), 2)) }

// prose goes on with words whose frequencies are like those of real text, so that it
// compresses no better, and the search index has real work.
func prose(start string, size int, source rand.Source) string {
	words := rand.NewZipf(rand.New(source), 1.1, 2, 20_000)
	const consonants, vowels = "tnsrhldcmfpgwb", "eaoiu"
	var out strings.Builder
	out.WriteString(start)
	for out.Len() < size {
		out.WriteByte(' ')
		for rank := words.Uint64() + 1; rank > 0; rank /= uint64(len(consonants)) {
			out.WriteByte(consonants[rank%uint64(len(consonants))])
			out.WriteByte(vowels[rank%uint64(len(vowels))])
		}
	}
	return out.String()[:size-1] + "."
}

func checkTurn(run host.Run, reply string) error {
	if run.Response != reply || len(run.Tools) == 0 {
		return fmt.Errorf("run %d is %s, with the tools %q and the reply %q: %s", run.Number, run.Status, run.Tools, run.Response, run.Error)
	}
	return nil
}
