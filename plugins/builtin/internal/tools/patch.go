package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/plugins/sdk"
)

type patchArgs struct {
	Patch  string `json:"patch" description:"A unified diff, as git diff prints it. It may create, change, rename and delete several files."`
	DryRun bool   `json:"dry_run,omitempty" description:"Only check that the patch applies."`
}

type patchResult struct {
	DryRun bool     `json:"dry_run"`
	Files  []change `json:"files"`
}

// change is what a patch does to one file.
type change struct {
	Path   string `json:"path"`
	Action string `json:"action"`
	From   string `json:"from,omitempty"`
	data   []byte
}

const (
	actionCreate = "create"
	actionModify = "modify"
	actionRename = "rename"
	actionDelete = "delete"
)

var patchApply = sdk.NewTool("patch_apply", "Applies a unified diff: all of it, or none if any hunk does not fit.", applyPatch)

//go:wasmexport patch_apply
func RunPatchApply() int32 { return patchApply.Run() }

func applyPatch(args patchArgs) (patchResult, error) {
	result := patchResult{DryRun: args.DryRun}
	patches, err := parseDiff(args.Patch)
	if err != nil {
		return result, err
	}
	files := pending{}
	for _, patch := range patches {
		c, err := files.plan(patch)
		if err != nil {
			return result, err
		}
		result.Files = append(result.Files, c)
	}
	if args.DryRun {
		return result, nil
	}
	for _, c := range result.Files {
		if err := c.write(); err != nil {
			return result, err
		}
	}
	return result, nil
}

// pending holds the files that earlier parts of the patch have changed; nil for
// one that they removed.
type pending map[string]*document

func (p pending) read(name string) (document, error) {
	switch doc, changed := p[path.Clean(name)]; {
	case !changed:
		return readDocument(name)
	case doc == nil:
		return document{}, failed("read", name, fs.ErrNotExist)
	default:
		return *doc, nil
	}
}

func (p pending) exists(name string) bool {
	if doc, changed := p[name]; changed {
		return doc != nil
	}
	_, err := os.Lstat(name)
	return err == nil
}

func (p pending) plan(patch filePatch) (c change, err error) {
	var doc document
	if patch.from != "" {
		if doc, err = p.read(patch.from); err != nil {
			return c, err
		}
	}
	if c.Path, err = resolve(cmp.Or(patch.to, patch.from)); err != nil {
		return c, err
	}
	if doc.text, err = applyHunks(doc.text, patch.hunks); err != nil {
		return c, failed("patch", c.Path, err)
	}
	switch {
	case patch.to == "" && doc.text != "":
		return c, failed("delete", c.Path, errors.New("the patch does not remove all of its lines; use delete_file"))
	case patch.to == "":
		c.Action, p[c.Path] = actionDelete, nil
		return c, nil
	case doc.path == c.Path:
		c.Action = actionModify
	case p.exists(c.Path):
		return c, failed("create", c.Path, fs.ErrExist)
	case patch.from == "":
		c.Action = actionCreate
	default:
		c.Action, c.From, p[doc.path] = actionRename, doc.path, nil
	}
	doc.path, p[c.Path] = c.Path, &doc
	c.data, err = doc.encoding.encode(doc.text)
	return c, failed("patch", c.Path, err)
}

func (c change) write() error {
	switch c.Action {
	case actionDelete:
		return failed("delete", c.Path, os.Remove(c.Path))
	case actionRename:
		// Moving the file, where writing a new one would do, keeps its mode.
		err := os.MkdirAll(path.Dir(c.Path), 0o755)
		if err == nil {
			err = os.Rename(c.From, c.Path)
		}
		if err != nil {
			return failed("rename", c.From, err)
		}
	}
	return store(c.Path, c.data)
}

// applyHunks keeps the bytes of every line that it does not add.
func applyHunks(text string, hunks []hunk) (string, error) {
	lines, end := slices.Collect(strings.Lines(text)), lineEnd(text)
	var out []string
	done, drift := 0, 0
	for i, h := range hunks {
		at, err := h.locate(lines, done, drift)
		if err != nil {
			return "", fmt.Errorf("hunk %d %w", i+1, err)
		}
		out = append(out, lines[done:at]...)
		done, drift = at, at-h.start
		for _, line := range h.lines {
			switch {
			case line.op == ' ':
				out = append(out, lines[done])
				done++
			case line.op == '-':
				done++
			case line.unended:
				out = append(out, line.text)
			default:
				out = append(out, line.text+end)
			}
		}
	}
	out = append(out, lines[done:]...)
	for i := range len(out) - 1 {
		if !strings.HasSuffix(out[i], "\n") {
			out[i] += end
		}
	}
	return strings.Join(out, ""), nil
}

// locate finds where the hunk's old lines are, at or after the index from, and
// nearest to where its header and the drift of the last hunk put them.
func (h hunk) locate(lines []string, from, drift int) (int, error) {
	var old []string
	for _, line := range h.lines {
		if line.op != '+' {
			old = append(old, line.text)
		}
	}
	fitsAt := func(at int) bool {
		return at >= from && at <= len(lines)-len(old) &&
			slices.EqualFunc(lines[at:at+len(old)], old, func(have, want string) bool { return trimLineEnd(have) == want })
	}
	expected := h.start + drift
	if h.start >= 0 && fitsAt(expected) {
		return expected, nil
	}
	var places []int
	for at := from; at <= len(lines); at++ {
		if fitsAt(at) {
			places = append(places, at)
		}
	}
	switch {
	case len(places) == 0:
		return 0, fmt.Errorf("does not match the file: its old lines, which start with %q, are not there in that order", shorten(old[0], 80))
	case len(places) > 1 && h.start < 0:
		return 0, errors.New("fits in several places; give it line numbers or more context")
	}
	distance := func(at int) int { return max(at-expected, expected-at) }
	return slices.MinFunc(places, func(a, b int) int { return cmp.Compare(distance(a), distance(b)) }), nil
}
