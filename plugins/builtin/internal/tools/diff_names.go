package main

import (
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"
	"time"
)

// header is all that a patch says about a file before its hunks.
type header struct {
	// old and new are the --- and +++ lines.
	old, new side
	hasSides bool

	// The rest comes from git's own lines. Source and target are those of a rename or a copy.
	gitName, source, target  string
	creates, deletes, copies bool
	mode                     string
	symlink                  bool
}

// side is the file on a --- or +++ line. Its name is empty for /dev/null.
type side struct {
	name string
	// epoch reports the time by which diff -N marks a file that is absent.
	epoch bool
}

func readSide(text string) side {
	name, stamp, tabbed := strings.Cut(text, "\t")
	if !tabbed {
		name, stamp = cutTimestamp(strings.TrimRight(text, " "))
	}
	if name == "/dev/null" {
		return side{}
	}
	when, err := time.Parse("2006-01-02 15:04:05 -0700", stamp)
	return side{strings.TrimPrefix(unquote(name), "./"), err == nil && when.Unix() == 0}
}

// cutTimestamp is for a line whose tab has become spaces.
func cutTimestamp(text string) (name, stamp string) {
	for at := range len(text) - len(time.DateTime) {
		if text[at] != ' ' {
			continue
		}
		_, err := time.Parse(time.DateTime, text[at+1:][:len(time.DateTime)])
		if err == nil {
			return strings.TrimRight(text[:at], " "), text[at+1:]
		}
	}
	return text, ""
}

func unquote(name string) string {
	unquoted, err := strconv.Unquote(name)
	if err != nil || name[0] != '"' {
		return name
	}
	return unquoted
}

// gitName returns the file of a "diff --git" line, or "" if it names two.
func gitName(names string) string {
	for at := range len(names) {
		if names[at] != ' ' {
			continue
		}
		first, second := unquote(names[:at]), unquote(names[at+1:])
		if first == second {
			return first
		}
		if rest := withoutTop(first); rest != "" && rest == withoutTop(second) {
			return rest
		}
	}
	return ""
}

// withoutTop drops a path's first directory. It returns "" if there is none.
func withoutTop(name string) string {
	_, rest, _ := strings.Cut(name, "/")
	return rest
}

// patch works out which file is meant, and what becomes of it.
func (h header) patch(hunks []hunk) (filePatch, error) {
	patch := filePatch{copies: h.copies, mode: h.mode, symlink: h.symlink, hunks: hunks}
	if h.source != "" || h.target != "" {
		patch.from, patch.to = h.source, h.target
		if h.source == "" || h.target == "" || h.creates || h.deletes || h.hasSides && (!h.old.is(h.source) || !h.new.is(h.target)) {
			return patch, errors.New("the lines of its rename or copy do not agree")
		}
		return patch, nil
	}
	name, err := h.name()
	if err != nil {
		return patch, err
	}
	only := func(op byte) bool {
		return len(hunks) == 1 && hunks[0].start == 0 && hunks[0].has(op) == len(hunks[0].lines)
	}
	if !h.creates && (!h.hasSides || h.old.name != "") && (!h.old.epoch || !only('+')) {
		patch.from = name
	}
	if !h.deletes && (!h.hasSides || h.new.name != "") && (!h.new.epoch || !only('-')) {
		patch.to = name
	}
	if patch.from == patch.to && (patch.from == "" || len(hunks) == 0 && h.mode == "") {
		return patch, errors.New("no change to it follows")
	}
	return patch, nil
}

// is reports whether the side names a file, with a prefix such as a/ or without.
func (s side) is(name string) bool { return s.name == name || withoutTop(s.name) == name }

// name returns the one file that the header is about. Two names never mean a rename.
func (h header) name() (string, error) {
	agrees := func(s side) bool { return s.name == "" || s.is(h.gitName) }
	if h.gitName != "" && agrees(h.old) && agrees(h.new) {
		return h.gitName, nil
	}
	name := commonName(h.old.name, h.new.name)
	if name == "" || h.gitName != "" && name != h.gitName {
		return "", errors.New(`its header does not name one file; name the same on each line, or move it with git's "rename from" and "rename to"`)
	}
	bare := withoutSide(name)
	if h.old.name != h.new.name || bare == name {
		return name, nil
	}
	// Both lines have a/ or both have b/, which may be a directory or a slip.
	switch {
	case exists(name) && exists(bare):
		return "", fmt.Errorf("it could be %s or %s; write a/ before the path after ---, and b/ after +++", name, bare)
	case exists(bare):
		return bare, nil
	}
	return name, nil
}

// commonName returns the file that two sides both stand for, or "".
func commonName(old, updated string) string {
	switch {
	case old == "":
		return strings.TrimPrefix(updated, "b/")
	case updated == "":
		return strings.TrimPrefix(old, "a/")
	case old == updated:
		return old
	case strings.HasPrefix(old, "a/") && strings.HasPrefix(updated, "b/"):
		return withoutLabels(old[2:], updated[2:])
	}
	for _, pair := range [][2]string{{old, updated}, {old, withoutSide(updated)}, {withoutSide(old), updated}} {
		if name := withoutLabels(pair[0], pair[1]); name != "" {
			return name
		}
	}
	// This is diff -r of two trees, unless the trees are here, when it could be a move.
	if withoutTop(old) == withoutTop(updated) && !exists(old) && !exists(updated) {
		return withoutTop(old)
	}
	return ""
}

func withoutSide(name string) string {
	if strings.HasPrefix(name, "a/") || strings.HasPrefix(name, "b/") {
		return name[2:]
	}
	return name
}

// withoutLabels returns f for such pairs as f and f.new, or f.orig and "f (modified)".
func withoutLabels(old, updated string) string {
	for _, candidate := range []string{old, updated, withoutLabel(old)} {
		fits := func(name string) bool { return name == candidate || withoutLabel(name) == candidate }
		if fits(old) && fits(updated) {
			return candidate
		}
	}
	return ""
}

func withoutLabel(name string) string {
	if at := strings.LastIndex(name, " ("); at > 0 && strings.HasSuffix(name, ")") {
		return name[:at]
	}
	switch extension := path.Ext(name); extension {
	case ".orig", ".original", ".old", ".bak", ".new", ".modified", ".updated", ".fixed", ".patched", ".tmp":
		return strings.TrimSuffix(name, extension)
	}
	return strings.TrimSuffix(name, "~")
}
