package gitstate

import (
	"context"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

// statData is what the index caches of a file: ctime and mtime in seconds and nanoseconds,
// device, inode, uid, gid and size. Zeros make git compare the content.
type statData [9]uint32

const statModifiedSeconds = 2

// listing is the index as git lists it, with stats[i] belonging to entries[i].
type listing struct {
	entries []Entry
	stats   []statData
}

// listedFlags gives each flag's bit in what `git ls-files --debug` prints.
var listedFlags = map[Flags]uint64{
	AssumeUnchanged: 1 << 15,
	IntentToAdd:     1 << 29,
	SkipWorktree:    1 << 30,
}

// readIndex has git list the index, which may be split, sparse or compressed. Only --debug
// shows intent-to-add without reading the work tree's files, and so without filters.
func (r Repo) readIndex(ctx context.Context) (listing, error) {
	output, err := r.git(ctx, "ls-files", "-z", "--stage", "--debug")
	if err != nil {
		return listing{}, err
	}
	var index listing
	for output != "" {
		var ok bool
		output, ok = index.parseEntry(output)
		if !ok {
			return listing{}, fault.New(fault.NewerFormat, "this version of git lists its index in an unknown form").
				WithHint("Upgrade Unstitch.")
		}
	}
	return index, nil
}

// parseEntry takes "MODE ID STAGE\tPATH\0" and five lines of labelled numbers off output.
func (l *listing) parseEntry(output string) (rest string, ok bool) {
	record, rest, _ := strings.Cut(output, "\x00")
	meta, name, _ := strings.Cut(record, "\t")
	stats, rest, _ := strings.Cut(rest, "\tflags: ")
	flags, rest, _ := strings.Cut(rest, "\n")
	fields := strings.Fields(meta)
	numbers := strings.FieldsFunc(stats, func(c rune) bool { return c < '0' || c > '9' })
	var stat statData
	if len(fields) != 3 || !isID(fields[1]) || len(numbers) != len(stat) {
		return "", false
	}
	ok = true
	parse := func(text string, base int) uint64 {
		n, err := strconv.ParseUint(text, base, 32)
		ok = ok && err == nil
		return n
	}
	entry := Entry{
		Path:  strings.Clone(name),
		Mode:  uint32(parse(fields[0], 8)),
		ID:    strings.Clone(fields[1]),
		Stage: uint8(parse(fields[2], 10)),
	}
	bits := parse(flags, 16)
	for flag, bit := range listedFlags {
		if bits&bit != 0 {
			entry.Flags |= flag
		}
	}
	for i, number := range numbers {
		stat[i] = uint32(parse(number, 10))
	}
	l.entries = append(l.entries, entry)
	l.stats = append(l.stats, stat)
	return rest, ok
}

// byPath holds each path's entries: one, or the sides of a conflict.
type byPath map[string][]Entry

func groupByPath(entries []Entry) byPath {
	groups := make(byPath, len(entries))
	for _, entry := range entries {
		groups[entry.Path] = append(groups[entry.Path], entry)
	}
	return groups
}

// changedPaths returns, sorted, the paths whose entries differ.
func changedPaths(a, b byPath) []string {
	var paths []string
	for name, entries := range a {
		if !slices.Equal(entries, b[name]) {
			paths = append(paths, name)
		}
	}
	for name := range b {
		if a[name] == nil {
			paths = append(paths, name)
		}
	}
	slices.Sort(paths)
	return paths
}

// edited returns the index with some paths' entries replaced; none means removal. A name
// cannot be both a file and a directory, so new paths that would be are left out.
func edited(index, edits byPath) (entries []Entry, blocked []string) {
	result := maps.Clone(index)
	for name, replacement := range edits {
		result[name] = replacement
		if len(replacement) == 0 {
			delete(result, name)
		}
	}
	names := Tracked{paths: slices.Sorted(maps.Keys(result))}
	for _, name := range names.paths {
		if index[name] == nil && (names.HasUnder(name) || hasFileAbove(names, name)) {
			blocked = append(blocked, name)
			continue
		}
		entries = append(entries, result[name]...)
	}
	return entries, blocked
}

func hasFileAbove(names Tracked, name string) bool {
	for dir := path.Dir(name); dir != "." && dir != "/"; dir = path.Dir(dir) {
		if names.Has(dir) {
			return true
		}
	}
	return false
}

// entriesAt returns one path's entries in a sorted index.
func entriesAt(index []Entry, name string) []Entry {
	start, _ := slices.BinarySearchFunc(index, name, func(e Entry, name string) int { return strings.Compare(e.Path, name) })
	end := start
	for end < len(index) && index[end].Path == name {
		end++
	}
	return index[start:end]
}
