package guest

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"io/fs"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

// maxOpenMounts is how many mounts are kept in memory.
const maxOpenMounts = 16

// Mounts keeps the mounts that were used last, by digest. It is safe for concurrent use.
type Mounts struct{ open *lru.Cache[string, fs.FS] }

// NewMounts returns an empty cache.
func NewMounts() *Mounts {
	open, _ := lru.New[string, fs.FS](maxOpenMounts) // It fails only for a size below one.
	return &Mounts{open}
}

// Load returns a mount, and calls fetch for its archive if it is not in memory.
func (m *Mounts) Load(digest string, fetch func() ([]byte, error)) (fs.FS, error) {
	if mount, ok := m.open.Get(digest); ok {
		return mount, nil
	}
	archive, err := fetch()
	if err != nil {
		return nil, err
	}
	mount, err := OpenMount(archive)
	if err == nil {
		m.open.Add(digest, mount)
	}
	return mount, err
}

// OpenMount returns the directory in an archive that [PackMount] made.
func OpenMount(archive []byte) (fs.FS, error) {
	mount, err := readArchive(bytes.NewReader(archive))
	if err != nil {
		return nil, fault.New(fault.Corrupt, "a stored mount cannot be read: %v", err).WithHint("Deploy the manifest again.")
	}
	return mount, nil
}

// storedDir is an archive whose files can seek, which those of package zip cannot.
type storedDir struct {
	index    *zip.Reader
	contents map[string]*io.SectionReader
}

func readArchive(archive *bytes.Reader) (*storedDir, error) {
	index, err := zip.NewReader(archive, archive.Size())
	if err != nil {
		return nil, err
	}
	dir := &storedDir{index: index, contents: map[string]*io.SectionReader{}}
	for _, file := range index.File {
		if file.Method != zip.Store {
			return nil, fmt.Errorf("%.200q is compressed", file.Name)
		}
		offset, err := file.DataOffset()
		if err != nil {
			return nil, err
		}
		dir.contents[file.Name] = io.NewSectionReader(archive, offset, int64(file.CompressedSize64))
	}
	return dir, nil
}

func (d *storedDir) Open(name string) (fs.File, error) {
	file, err := d.index.Open(name)
	content, isFile := d.contents[name]
	if err != nil || !isFile {
		return file, err
	}
	return storedFile{file, io.NewSectionReader(content, 0, content.Size())}, nil
}

type storedFile struct {
	fs.File
	*io.SectionReader
}

func (f storedFile) Read(p []byte) (int, error) { return f.SectionReader.Read(p) }
