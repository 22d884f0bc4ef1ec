package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

const (
	messageBytes = 200
	stateKeys    = 20
	// turnEntries is how many entries a turn leaves in the journal.
	turnEntries = 7
)

// script is the model of every agent here. The peers have the same in protocol.py.
const script = `
rules:
  - when: {event: '^write (?P<text>.*)'}
    call:
      - {tool: write_file, args: {path: d0/f0.txt, content: "{{match.text}}"}}
      - {tool: write_file, args: {path: d0/f1.txt, content: "{{match.text}}"}}
      - {tool: write_file, args: {path: d0/new.txt, content: "{{match.text}}"}}
  - when: {event: '^(?P<key>\w+) (?P<value>\w+) '}
    call: {tool: update_state, args: {key: "{{match.key}}", value: "{{match.value}}"}}
  - when: {failed: false}
    reply: "{{event}}{{event}}"
`

// message returns the nth message of a conversation, the same for every side. It names
// a key and a value, and the rest is words whose frequencies are like those of prose,
// so that the search index has real work. The reply is the message twice.
func message(n int) (text, key, value string) {
	key, value = fmt.Sprintf("k%d", n%stateKeys), fmt.Sprintf("v%d", n)
	words := rand.NewZipf(rand.New(rand.NewPCG(uint64(n), 1)), 1.1, 2, 20_000)
	const consonants, vowels = "tnsrhldcmfpgwb", "eaoiu"
	var out strings.Builder
	out.WriteString(key + " " + value)
	for out.Len() < messageBytes {
		out.WriteByte(' ')
		for rank := words.Uint64() + 1; rank > 0; rank /= uint64(len(consonants)) {
			out.WriteByte(consonants[rank%uint64(len(consonants))])
			out.WriteByte(vowels[rank%uint64(len(vowels))])
		}
	}
	return out.String()[:messageBytes-1] + ".", key, value
}
