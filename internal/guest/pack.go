package guest

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

// The limits on one mount.
const (
	maxMountBytes = 64 << 20
	maxMountPaths = 10_000
)

// packedAt is the time of every file in a mount, so that only content changes its digest.
var packedAt = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

// PackMount returns a directory as an archive, for a deployment to store. It leaves out
// secrets, git's files and the host's data directory.
func PackMount(dir, dataDir string) ([]byte, error) {
	var archive bytes.Buffer
	packer := zip.NewWriter(&archive)
	err := walkMount(dir, dataDir, func(root *os.Root, name string, info fs.FileInfo) error {
		header := &zip.FileHeader{Name: name, Method: zip.Store, Modified: packedAt}
		if info.IsDir() {
			header.Name += "/"
		}
		entry, err := packer.CreateHeader(header)
		if err != nil || info.IsDir() {
			return err
		}
		file, err := root.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		_, err = io.CopyN(entry, file, info.Size())
		return err
	})
	if err != nil {
		return nil, err
	}
	err = packer.Close()
	return archive.Bytes(), err
}

// StampMount returns text that changes whenever the names, sizes or times in a directory do.
func StampMount(dir, dataDir string) (string, error) {
	stamp := sha256.New()
	err := walkMount(dir, dataDir, func(_ *os.Root, name string, info fs.FileInfo) error {
		_, err := fmt.Fprintln(stamp, name, info.Size(), info.ModTime().UnixNano())
		return err
	})
	return fmt.Sprintf("%x", stamp.Sum(nil)), err
}

func leftOut(name string) bool {
	return slices.Contains([]string{".git", ".unstitch", ".env", "__pycache__"}, name) || strings.HasPrefix(name, ".env.")
}

// walkMount visits what a mount holds, in order. A symlink to a file inside it counts as that file.
func walkMount(dir, dataDir string, visit func(root *os.Root, name string, info fs.FileInfo) error) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return fault.New(fault.InvalidPlugin, "cannot mount a directory: %v", err).WithHint("Name a directory, relative to the manifest.")
	}
	defer root.Close()
	// The data directory may be spelled otherwise than the mount, or be absent.
	data, _ := os.Stat(dataDir)
	var paths, size int64
	err = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		info, err := root.Stat(name)
		skipped := leftOut(entry.Name()) || os.SameFile(info, data) || filepath.Join(dir, name) == dataDir
		switch {
		case skipped && entry.IsDir():
			return fs.SkipDir
		case skipped:
			return nil
		case err != nil:
			return err
		}
		if !entry.IsDir() && !info.Mode().IsRegular() || strings.Contains(name, `\`) {
			return fmt.Errorf("%q is not a plain file, or has a backslash in its name", name)
		}
		paths++
		if !info.IsDir() {
			size += info.Size()
		}
		if paths > maxMountPaths || size > maxMountBytes {
			return fmt.Errorf("it holds more than the limit of %d paths or %d MiB", maxMountPaths, maxMountBytes>>20)
		}
		return visit(root, name, info)
	})
	if err != nil {
		return fault.New(fault.InvalidPlugin, "cannot mount %s: %v", dir, err).
			WithHint("Keep only the tool's own files and directories in it. A symlink must lead to one of those files.")
	}
	return nil
}
