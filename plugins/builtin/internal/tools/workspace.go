package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"
)

// maxFile is the largest file that the tools read, which keeps a few copies of
// it inside the default memory limit.
const maxFile = 16 << 20

// resolve returns a clean path relative to the workspace. The sandbox would take "/a" and
// "../a" to mean "a", and a tool that wrote there would mislead the model.
func resolve(name string) (string, error) {
	clean, inside := relativePath(name)
	if !inside {
		return "", fmt.Errorf("%s is outside the workspace; give a path relative to its root", name)
	}
	return clean, nil
}

// failed words an error of the file system for a model. It passes nil through.
func failed(action, name string, err error) error {
	var pathErr *fs.PathError
	var linkErr *os.LinkError
	switch {
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrNotExist):
		err = fs.ErrNotExist
	case errors.Is(err, fs.ErrPermission):
		err = errors.New("permission denied: the path is protected, or not granted")
	case errors.Is(err, syscall.EROFS):
		err = errors.New("the workspace is read-only")
	case errors.Is(err, syscall.ERANGE):
		// The host's stand-in for EFBIG and ENOSPC, which wazero cannot pass on.
		err = errors.New("the file, or all that this call changes, is too large to be saved for a rewind")
	case errors.Is(err, syscall.EAGAIN):
		err = errors.New("someone else has just changed it; read it again")
	case errors.As(err, &linkErr):
		err = errors.New(strings.ToLower(linkErr.Err.Error()))
	case errors.As(err, &pathErr):
		err = errors.New(strings.ToLower(pathErr.Err.Error()))
	}
	return fmt.Errorf("cannot %s %s: %w", action, name, err)
}

// document is a text file as it was read.
type document struct {
	path, text string
	encoding   encoding
	// lossy reports that the text, written back, would not be the same bytes.
	lossy bool
}

func readDocument(name, encodingName string) (document, error) {
	clean, err := resolve(name)
	if err != nil {
		return document{}, err
	}
	data, err := readBounded(clean)
	if err != nil {
		return document{}, failed("read", clean, err)
	}
	return newDocument(clean, string(data), encodingName)
}

func newDocument(name, data, encodingName string) (document, error) {
	e := encodingOf(data, encodingName)
	text, exact := e.decode(data)
	if strings.ContainsRune(text, 0) {
		return document{}, failed("read", name, errBinary)
	}
	return document{path: name, text: text, encoding: e, lossy: !exact}, nil
}

// editable refuses a document that an edit would damage elsewhere.
func (d document) editable() error {
	if !d.lossy {
		return nil
	}
	return fmt.Errorf("%s, so an edit could break its characters; give the right encoding, such as shift_jis or windows-1252", d.encoding.misfit())
}

func readBounded(name string) ([]byte, error) {
	info, err := os.Stat(name)
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, errors.New("it is a directory")
	case info.Size() > maxFile:
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", maxFile>>20)
	}
	return os.ReadFile(name)
}

// store writes in place, so that an existing file keeps its mode.
func store(name, data string) error {
	err := makeParents(name)
	if err == nil {
		err = os.WriteFile(name, []byte(data), 0o666)
	}
	return failed("write", name, err)
}

func makeParents(name string) error { return os.MkdirAll(path.Dir(name), 0o777) }

func exists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}

// move never replaces what stands at the new path.
func move(from, to string) error {
	if exists(to) {
		return failed("create", to, fs.ErrExist)
	}
	err := makeParents(to)
	if err == nil {
		err = os.Rename(from, to)
	}
	return failed("move", from, err)
}
