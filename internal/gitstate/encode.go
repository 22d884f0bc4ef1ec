package gitstate

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"maps"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

// MaxEncoded is the most bytes that an encoded State may take: some 400,000 tracked files.
// Read and Decode refuse more with fault.TooLarge.
const MaxEncoded = 16 << 20

// The encoding is a stored format. It is not compressed, so that a small change to the
// state is a small change to the bytes.
const (
	formatName = "unstitch git state "
	header     = formatName + "1\n"
)

func tooLarge() error {
	return fault.New(fault.TooLarge, "git's state takes more than %d MiB", MaxEncoded>>20).
		WithHint("Branches, stashes and the index of a repository this large are not saved. Use `git reflog` to go back.")
}

// Encode returns the state as bytes. Equal states give equal bytes.
func (s State) Encode() []byte {
	e := encoder{data: []byte(header)}
	e.text(s.Head.Ref)
	e.id(s.Head.Commit)
	e.table(s.Refs, e.id)
	e.table(s.Remotes, e.id)
	e.table(s.Fetched, e.id)
	e.table(s.Unfinished, e.text)
	e.table(s.Upstreams, e.text)
	e.number(len(s.Elsewhere))
	for _, ref := range s.Elsewhere {
		e.text(ref)
	}
	e.number(len(s.Stashes))
	for _, stash := range s.Stashes {
		e.id(stash.Commit)
		e.text(stash.Message)
		e.text(stash.Name)
		e.text(stash.Email)
		e.text(stash.Date)
	}
	e.number(len(s.Index))
	previous := ""
	for _, entry := range s.Index {
		shared := sharedPrefix(previous, entry.Path)
		e.number(shared)
		e.text(entry.Path[shared:])
		e.number(int(entry.Mode))
		e.number(int(entry.Flags)<<2 | int(entry.Stage))
		e.id(entry.ID)
		previous = entry.Path
	}
	return e.data
}

// Decode reads what Encode wrote.
func Decode(data []byte) (State, error) {
	if len(data) > MaxEncoded {
		return State{}, tooLarge()
	}
	body, known := bytes.CutPrefix(data, []byte(header))
	if !known && bytes.HasPrefix(data, []byte(formatName)) {
		return State{}, fault.New(fault.NewerFormat, "git's state was saved by a newer version of Unstitch").
			WithHint("Upgrade Unstitch.")
	}
	d := decoder{data: body, failed: !known}
	var s State
	s.Head.Ref = d.text()
	s.Head.Commit = d.id()
	s.Refs = d.table(d.id)
	s.Remotes = d.table(d.id)
	s.Fetched = d.table(d.id)
	s.Unfinished = d.table(d.text)
	s.Upstreams = d.table(d.text)
	d.list(func() { s.Elsewhere = append(s.Elsewhere, d.text()) })
	d.list(func() {
		s.Stashes = append(s.Stashes, Stash{
			Commit:  d.id(),
			Message: d.text(),
			Name:    d.text(),
			Email:   d.text(),
			Date:    d.text(),
		})
	})
	previous := ""
	pathBytes := 0
	d.list(func() {
		var entry Entry
		entry.Path = previous[:d.number(len(previous))] + d.text()
		entry.Mode = uint32(d.number(0o177777))
		marks := d.number(0xff)
		entry.Stage = uint8(marks & 3)
		entry.Flags = Flags(marks >> 2)
		entry.ID = d.id()
		s.Index = append(s.Index, entry)
		previous = entry.Path
		pathBytes += len(entry.Path)
		d.failed = d.failed || pathBytes > maxOutput
	})
	if d.failed || len(d.data) > 0 {
		return State{}, damaged()
	}
	return s, s.validate()
}

func damaged() error {
	return fault.New(fault.Corrupt, "the saved state of git is damaged").
		WithHint("Use `git reflog` to find where a branch was.")
}

// validate refuses a state that would have Apply write outside what this package owns.
func (s State) validate() error {
	valid := s.Head.Ref == "" || strings.HasPrefix(s.Head.Ref, "refs/")
	valid = valid && (s.Head.Commit == "" || isID(s.Head.Commit))
	for ref, id := range s.Refs {
		valid = valid && isLocalRef(ref) && isID(id)
	}
	for _, stash := range s.Stashes {
		valid = valid && isID(stash.Commit)
	}
	for name, content := range s.Unfinished {
		valid = valid && (isUnfinishedFile(name) || isUnfinishedRef(name) && isID(content))
	}
	for _, entry := range s.Index {
		valid = valid && isInside(entry.Path) && isID(entry.ID)
	}
	if !valid {
		return damaged()
	}
	return nil
}

func isLocalRef(ref string) bool {
	return (strings.HasPrefix(ref, branchPrefix) || strings.HasPrefix(ref, tagPrefix)) && isInside(ref)
}

// isInside reports whether a path with slashes stays below where it starts.
func isInside(path string) bool {
	for part := range strings.SplitSeq(path, "/") {
		if part == "" || part == "." || part == ".." || strings.Contains(part, "\x00") {
			return false
		}
	}
	return true
}

func sharedPrefix(a, b string) int {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

type encoder struct{ data []byte }

func (e *encoder) number(n int) { e.data = binary.AppendUvarint(e.data, uint64(n)) }

func (e *encoder) text(text string) {
	e.number(len(text))
	e.data = append(e.data, text...)
}

func (e *encoder) id(id string) {
	raw, _ := hex.DecodeString(id) // Decode refuses what was no id.
	e.text(string(raw))
}

func (e *encoder) table(table map[string]string, value func(string)) {
	e.number(len(table))
	for _, key := range slices.Sorted(maps.Keys(table)) {
		e.text(key)
		value(table[key])
	}
}

// decoder returns zero values from its first failure on.
type decoder struct {
	data   []byte
	failed bool
}

func (d *decoder) number(limit int) int {
	n, size := binary.Uvarint(d.data)
	if d.failed || size <= 0 || n > uint64(limit) {
		d.failed = true
		return 0
	}
	d.data = d.data[size:]
	return int(n)
}

func (d *decoder) text() string {
	size := d.number(MaxEncoded)
	if size > len(d.data) {
		d.failed = true
		return ""
	}
	text := string(d.data[:size])
	d.data = d.data[size:]
	return text
}

func (d *decoder) id() string { return hex.EncodeToString([]byte(d.text())) }

func (d *decoder) list(item func()) {
	for left := d.number(len(d.data)); left > 0 && !d.failed; left-- {
		item()
	}
}

func (d *decoder) table(value func() string) map[string]string {
	table := map[string]string{}
	d.list(func() {
		key := d.text()
		table[key] = value()
	})
	return table
}
