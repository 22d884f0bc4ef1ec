package workspace

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"path"

	"github.com/tetratelabs/wazero/experimental/sys"
	wasys "github.com/tetratelabs/wazero/sys"
)

// position keeps go vet from taking wazero's Seek for a mistyped io.Seeker.
type position = int64

// fileHandle is a file that the guest has open.
type fileHandle struct {
	sys.UnimplementedFile
	o      *Overlay
	name   string
	node   *node
	offset int64

	reads, writes, appends, closed bool
}

func (h *fileHandle) Dev() (uint64, sys.Errno)        { return h.node.stat.Dev, 0 }
func (h *fileHandle) Ino() (wasys.Inode, sys.Errno)   { return h.node.stat.Ino, 0 }
func (h *fileHandle) Stat() (wasys.Stat_t, sys.Errno) { return h.node.status(), 0 }
func (h *fileHandle) IsAppend() bool                  { return h.appends }
func (h *fileHandle) Utimens(_, _ int64) sys.Errno    { return h.o.mayChange(h.name) }

func (h *fileHandle) Readdir(int) ([]sys.Dirent, sys.Errno) { return nil, sys.ENOTDIR }

func (h *fileHandle) SetAppend(enable bool) sys.Errno {
	h.appends = enable
	return 0
}

func (h *fileHandle) Read(buf []byte) (int, sys.Errno) {
	count, errno := h.Pread(buf, h.offset)
	h.offset += int64(count)
	return count, errno
}

func (h *fileHandle) Pread(buf []byte, offset int64) (int, sys.Errno) {
	n := h.node
	switch {
	case h.closed || !h.reads:
		return 0, sys.EBADF
	case offset < 0:
		return 0, sys.EINVAL
	case n.disk == nil:
		h.o.noteRead(n)
		return copy(buf, n.data[min(offset, int64(len(n.data))):]), 0
	}
	if n.source.Hash == "" && n.stat.Size <= MaxFileSize {
		sum := sha256.New()
		if _, err := io.Copy(sum, io.NewSectionReader(n.disk, 0, MaxFileSize)); err != nil {
			return 0, toErrno(err)
		}
		n.source.Hash = hex.EncodeToString(sum.Sum(nil))
	}
	h.o.noteRead(n)
	count, err := n.disk.ReadAt(buf, offset)
	return count, toErrno(err)
}

func (h *fileHandle) Write(buf []byte) (int, sys.Errno) {
	if h.appends && h.writes && len(buf) > 0 {
		h.offset = int64(len(h.node.data))
	}
	count, errno := h.Pwrite(buf, h.offset)
	h.offset += int64(count)
	return count, errno
}

func (h *fileHandle) Pwrite(buf []byte, offset int64) (int, sys.Errno) {
	switch {
	case h.closed || !h.writes:
		return 0, sys.EBADF
	case offset < 0:
		return 0, sys.EINVAL
	case len(buf) == 0:
		return 0, 0
	}
	end := min(offset, MaxFileSize) + int64(len(buf))
	if errno := h.o.resize(h.name, h.node, max(end, int64(len(h.node.data)))); errno != 0 {
		return 0, errno
	}
	return copy(h.node.data[offset:], buf), 0
}

func (h *fileHandle) Truncate(size int64) sys.Errno {
	switch {
	case h.closed || !h.writes:
		return sys.EBADF
	case size < 0:
		return sys.EINVAL
	}
	return h.o.resize(h.name, h.node, size)
}

func (h *fileHandle) Seek(offset position, whence int) (int64, sys.Errno) {
	switch whence {
	case io.SeekStart:
	case io.SeekCurrent:
		offset += h.offset
	case io.SeekEnd:
		offset += h.node.status().Size
	default:
		return 0, sys.EINVAL
	}
	if offset < 0 {
		return 0, sys.EINVAL
	}
	h.offset = offset
	return offset, 0
}

func (h *fileHandle) Close() sys.Errno {
	if h.closed {
		return 0
	}
	h.closed = true
	h.o.handles--
	h.node.handles--
	h.o.release(h.node)
	if h.node.handles > 0 || h.o.reading[h.name] != h.node {
		return 0
	}
	delete(h.o.reading, h.name)
	return toErrno(h.node.disk.Close())
}

// dirHandle is a directory that the guest has open. It lists what was there when
// the guest began to read.
type dirHandle struct {
	sys.DirFile
	o    *Overlay
	name string
	stat wasys.Stat_t
	// unread holds the paths that Readdir has yet to return, once listed is set.
	unread         []string
	listed, closed bool
}

func (h *dirHandle) Dev() (uint64, sys.Errno)        { return h.stat.Dev, 0 }
func (h *dirHandle) Ino() (wasys.Inode, sys.Errno)   { return h.stat.Ino, 0 }
func (h *dirHandle) Stat() (wasys.Stat_t, sys.Errno) { return h.stat, 0 }
func (h *dirHandle) Sync() sys.Errno                 { return 0 }
func (h *dirHandle) Datasync() sys.Errno             { return 0 }
func (h *dirHandle) Utimens(_, _ int64) sys.Errno    { return h.o.mayChange(h.name) }

func (h *dirHandle) Seek(offset position, whence int) (int64, sys.Errno) {
	if offset != 0 || whence != io.SeekStart {
		return 0, sys.EINVAL
	}
	h.listed = false
	return 0, 0
}

// Readdir leaves out protected paths, so that a tool can walk the whole tree.
func (h *dirHandle) Readdir(limit int) ([]sys.Dirent, sys.Errno) {
	if h.closed {
		return nil, sys.EBADF
	}
	if !h.listed {
		var errno sys.Errno
		if h.unread, errno = h.o.children(h.name); errno != 0 {
			return nil, errno
		}
		h.listed = true
	}
	var entries []sys.Dirent
	for len(h.unread) > 0 && (limit <= 0 || len(entries) < limit) {
		name := h.unread[0]
		h.unread = h.unread[1:]
		if h.o.w.policy.hides(name) {
			continue
		}
		switch stat, errno := h.o.lstat(name); errno {
		case 0:
			entries = append(entries, sys.Dirent{Name: path.Base(name), Ino: stat.Ino, Type: stat.Mode.Type()})
		case sys.ENOENT:
		default:
			return nil, errno
		}
	}
	return entries, 0
}

func (h *dirHandle) Close() sys.Errno {
	if !h.closed {
		h.closed = true
		h.o.handles--
	}
	return 0
}
