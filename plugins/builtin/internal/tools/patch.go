package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/plugins/sdk"
)

type patchArgs struct {
	Patch  string `json:"patch" description:"A unified diff, as git diff prints it. It may create, change, rename and delete several files."`
	DryRun bool   `json:"dry_run,omitempty" description:"Only check that the patch applies."`
	encodingArg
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
	after  file
	// rewrites and setsMode say which parts of after have to be written.
	rewrites, setsMode bool
}

// file is a file or a symlink. A symlink's data is its target.
type file struct {
	data                string
	executable, symlink bool
}

const (
	actionCreate = "create"
	actionModify = "modify"
	actionRename = "rename"
	actionCopy   = "copy"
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
	p := planner{encoding: args.Encoding, changed: map[string]*file{}}
	for _, patch := range patches {
		c, err := p.plan(patch)
		if err != nil {
			return result, err
		}
		result.Files = append(result.Files, c)
	}
	if args.DryRun {
		return result, p.checkDirectoriesGo(result.Files)
	}
	return result, writeAll(result.Files)
}

// writeAll makes the changes in order, but puts off a file whose place is not free yet.
// Git may list a file before the removal of the directory that it replaces, or the reverse.
func writeAll(changes []change) error {
	var later []change
	for i, c := range changes {
		if !blocked(c.Path) {
			if err := c.write(); err != nil {
				return err
			}
			continue
		}
		// The file that is renamed may itself be what is in the way.
		if c.Action == actionRename {
			aside := fmt.Sprintf(".patch-rename-%d", i)
			if err := move(c.From, aside); err != nil {
				return err
			}
			removeEmptyParents(c.From)
			c.From = aside
		}
		later = append(later, c)
	}
	for _, c := range later {
		if err := c.write(); err != nil {
			return err
		}
	}
	return nil
}

// blocked reports that a directory stands at a path, or a file above it.
func blocked(name string) bool {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if exists(dir) && !isDirectory(dir) {
			return true
		}
	}
	return isDirectory(name)
}

func isDirectory(name string) bool {
	info, err := os.Lstat(name)
	return err == nil && info.IsDir()
}

// planner works out a patch's changes in order, and writes nothing.
type planner struct {
	encoding string
	// changed holds the files that earlier parts of the patch changed; nil for one that
	// they removed.
	changed map[string]*file
	// commit is the one being planned, and before is what changed held when it began. Git
	// takes the source of a copy from there.
	commit int
	before map[string]*file
}

func (p *planner) plan(patch filePatch) (change, error) {
	if patch.commit != p.commit {
		p.commit, p.before = patch.commit, maps.Clone(p.changed)
	}
	c, err := p.describe(patch)
	if err != nil {
		return c, err
	}
	if c.Action != actionCreate {
		source := p.changed
		if c.Action == actionCopy {
			source = p.before
		}
		// An edit goes through a symlink, as edit_file's does, unless it is of the link.
		follow := c.Action == actionModify && !patch.symlink
		if c.after, err = readPlanned(source, cmp.Or(c.From, c.Path), follow); err != nil {
			return c, err
		}
		if patch.symlink && !c.after.symlink || patch.mode != "" && (patch.mode == modeSymlink) != c.after.symlink {
			return c, failed("patch", c.Path, errors.New("the patch has a symlink where there is a file, or a file where there is a symlink"))
		}
	}
	if c.after.data, err = p.patchData(c.Path, c.after.data, patch.hunks); err != nil {
		return c, err
	}
	if patch.mode != "" {
		c.after.executable, c.after.symlink = patch.mode == modeExecutable, patch.mode == modeSymlink
	}
	fresh := c.Action == actionCreate || c.Action == actionCopy
	c.rewrites, c.setsMode = fresh || len(patch.hunks) > 0, c.Action == actionCopy || patch.mode != ""

	p.changed[c.Path] = &c.after
	switch {
	case c.Action == actionDelete && c.after.data != "" && c.after.data != byteOrderMark:
		return c, failed("delete", c.Path, errors.New("the patch does not remove all of its lines; use delete_file"))
	case c.Action == actionDelete:
		p.changed[c.Path] = nil
	case c.Action == actionRename:
		p.changed[c.From] = nil
	}
	return c, nil
}

// describe returns a change's paths and action.
func (p *planner) describe(patch filePatch) (change, error) {
	from, fromErr := resolve(cmp.Or(patch.from, patch.to))
	to, toErr := resolve(cmp.Or(patch.to, patch.from))
	c := change{Path: to}
	// Git takes a diff against nothing for a new file, whatever its --- line says.
	onlyAdds := len(patch.hunks) == 1 && patch.hunks[0].start == 0 && patch.hunks[0].has('+') == len(patch.hunks[0].lines)
	switch {
	case fromErr != nil || toErr != nil:
		return c, cmp.Or(fromErr, toErr)
	case patch.to == "":
		c.Action = actionDelete
	case patch.from != "" && from == to && (p.holdsFile(to) || !onlyAdds):
		c.Action = actionModify
	case p.holdsFile(to):
		return c, failed("create", to, fs.ErrExist)
	case from == to:
		c.Action = actionCreate
	case patch.copies:
		c.Action, c.From = actionCopy, from
	default:
		c.Action, c.From = actionRename, from
	}
	return c, nil
}

func (p *planner) holdsFile(name string) bool {
	if f, changed := p.changed[name]; changed {
		return f != nil
	}
	return exists(name) && !isDirectory(name)
}

// checkDirectoriesGo refuses a file in the place of a directory that the patch leaves.
func (p *planner) checkDirectoriesGo(changes []change) error {
	for _, c := range changes {
		if isDirectory(c.Path) && !p.empties(c.Path) {
			return failed("create", c.Path, errors.New("it is a directory"))
		}
	}
	return nil
}

func (p *planner) empties(dir string) bool {
	entries, _ := os.ReadDir(dir)
	return len(entries) > 0 && !slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		name := path.Join(dir, entry.Name())
		return p.holdsFile(name) || entry.IsDir() && !p.empties(name)
	})
}

func readPlanned(changed map[string]*file, name string, follow bool) (file, error) {
	if f, ok := changed[name]; ok {
		if f == nil {
			return file{}, failed("read", name, fs.ErrNotExist)
		}
		return *f, nil
	}
	target, err := os.Readlink(name)
	if err == nil && !follow {
		return file{data: target, symlink: true}, nil
	}
	data, err := readBounded(name)
	if err != nil {
		return file{}, failed("read", name, err)
	}
	return file{data: string(data), executable: isExecutable(name)}, nil
}

// patchData applies hunks to a file's bytes. With none, the file need not be text.
func (p *planner) patchData(name, data string, hunks []hunk) (string, error) {
	if len(hunks) == 0 {
		return data, nil
	}
	doc, err := newDocument(name, data, p.encoding)
	if err != nil {
		return "", err
	}
	if err := doc.editable(); err != nil {
		return "", failed("patch", name, err)
	}
	// To git, a byte order mark is part of the first line.
	showsMark := func(h hunk) bool {
		return slices.ContainsFunc(h.lines, func(l hunkLine) bool { return strings.HasPrefix(l.text, byteOrderMark) })
	}
	if doc.encoding.mark == byteOrderMark && slices.ContainsFunc(hunks, showsMark) {
		doc.text, doc.encoding = data, encoding{}
	}
	text, err := applyHunks(doc.text, hunks)
	if err == nil {
		data, err = doc.encoding.encode(text)
	}
	return data, failed("patch", name, err)
}

func (c change) write() error {
	switch c.Action {
	case actionDelete:
		err := os.Remove(c.Path)
		removeEmptyParents(c.Path)
		return failed("delete", c.Path, err)
	case actionRename:
		// Moving the file, where writing a new one would do, keeps its mode.
		if err := move(c.From, c.Path); err != nil {
			return err
		}
		removeEmptyParents(c.From)
	}
	if c.after.symlink {
		return c.writeSymlink()
	}
	if c.rewrites {
		if err := store(c.Path, c.after.data); err != nil {
			return err
		}
	}
	if c.setsMode {
		setExecutable(c.Path, c.after.executable)
	}
	return nil
}

func (c change) writeSymlink() error {
	if !c.rewrites {
		return nil
	}
	err := makeParents(c.Path)
	if err == nil && (c.Action == actionModify || c.Action == actionRename) {
		err = os.Remove(c.Path)
	}
	if err != nil {
		return failed("write", c.Path, err)
	}
	makeSymlink(c.Path, c.after.data)
	return nil
}

// removeEmptyParents does what git does after it removes a file.
func removeEmptyParents(name string) {
	dir := path.Dir(name)
	for dir != "." && isDirectory(dir) && os.Remove(dir) == nil {
		dir = path.Dir(dir)
	}
}
