package rig

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/unstitch-dev/unstitch/internal/testing/check"
)

// Absent is what [Rig.File] returns for a file that is not there.
const Absent = "(absent)"

// Node is a file, a directory or a symlink, whose Content is its target.
type Node struct {
	Mode    fs.FileMode
	Content string
}

// Path returns the place of a path that is relative to the rig's directory.
func (r *Rig) Path(path string) string { return filepath.Join(r.Dir, filepath.FromSlash(path)) }

// Write saves a file as a person would, and returns its place.
func (r *Rig) Write(path, content string) string {
	r.t.Helper()
	path = r.Path(path)
	check.OK(r.t, os.MkdirAll(filepath.Dir(path), 0o755))
	check.OK(r.t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

// File returns a file's content, or [Absent].
func (r *Rig) File(path string) string {
	content, err := os.ReadFile(r.Path(path))
	if err != nil {
		return Absent
	}
	return string(content)
}

// Tree returns everything under a directory, by its path from there. It follows no symlink.
func (r *Rig) Tree(dir string) map[string]Node {
	r.t.Helper()
	nodes := map[string]Node{}
	root := os.DirFS(r.Path(dir))
	check.OK(r.t, fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		}
		nodes[path], err = readNode(root, path, entry)
		return err
	}))
	return nodes
}

func readNode(root fs.FS, path string, entry fs.DirEntry) (Node, error) {
	info, err := entry.Info()
	if err != nil {
		return Node{}, err
	}
	node := Node{Mode: info.Mode()}
	switch {
	case node.Mode.IsRegular():
		var content []byte
		content, err = fs.ReadFile(root, path)
		node.Content = string(content)
	case node.Mode&fs.ModeSymlink != 0:
		node.Content, err = fs.ReadLink(root, path)
	}
	return node, err
}
