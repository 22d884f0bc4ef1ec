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

// resolve cleans a path. The sandbox would take "/a" and "../a" to mean "a", and
// a tool that wrote there would mislead the model about what it had changed.
func resolve(name string) (string, error) {
	clean := path.Clean(name)
	if path.IsAbs(clean) || clean == ".." || strings.HasPrefix(clean, "../") {
		return "", fmt.Errorf("%s is outside the workspace; give a path relative to its root", name)
	}
	return clean, nil
}

// failed words an error of the file system for a model. It passes nil through.
func failed(action, name string, err error) error {
	var pathErr *fs.PathError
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
	case errors.As(err, &pathErr):
		err = errors.New(strings.ToLower(pathErr.Err.Error()))
	}
	return fmt.Errorf("cannot %s %s: %w", action, name, err)
}

// document is a text file as it was read.
type document struct {
	path, text string
	encoding   encoding
}

func readDocument(name string) (document, error) {
	clean, err := resolve(name)
	if err != nil {
		return document{}, err
	}
	doc := document{path: clean}
	data, err := readBounded(clean)
	if err == nil {
		doc.text, doc.encoding, err = decodeText(data)
	}
	return doc, failed("read", clean, err)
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
func store(name string, data []byte) error {
	err := os.WriteFile(name, data, 0o644)
	if errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(path.Dir(name), 0o755); err == nil {
			err = os.WriteFile(name, data, 0o644)
		}
	}
	return failed("write", name, err)
}
