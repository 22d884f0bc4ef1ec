package workspace

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"io/fs"
	"iter"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/internal/tree"
)

// Index is what a scan saw: for each directory's path, its entries in a stored form.
type Index map[string][]byte

// stamp is what stat says of a path. While it stays the same, so does the content.
type stamp struct {
	Size, Modified, Changed int64
	Inode                   uint64
	Mode                    fs.FileMode
}

// recent reports whether the file could be written again, after a scan that started then,
// and keep its stamp. File systems count time in ticks, of up to two seconds.
func (s stamp) recent(started time.Time) bool {
	tick := 50 * time.Millisecond
	if s.Changed%int64(10*time.Millisecond) == 0 {
		tick = 2 * time.Second
	}
	return s.Changed > started.Add(-tick).UnixNano()
}

// omission is why a path is not saved. The numbers are stored.
type omission byte

const (
	notOmitted omission = iota
	omitIgnored
	omitProtected
	omitTooLarge
	omitSpecial
	omitUnreadable
	omitName
	omitRebuildable
	omitListed
	omitWorktree
	omitLater
	omitNoRoom
)

func (o omission) String() string {
	return [...]string{
		omitIgnored:     "ignored",
		omitProtected:   "protected",
		omitTooLarge:    "too large",
		omitSpecial:     tree.Special,
		omitUnreadable:  "unreadable",
		omitName:        "its name is too long or not UTF-8",
		omitRebuildable: tree.Rebuildable,
		omitListed:      "listed in " + skipFile,
		omitWorktree:    "a worktree, with a history of its own",
		omitLater:       "not saved in time",
		omitNoRoom:      "no room to save it",
	}[o]
}

// indexed is an entry of a directory, as a scan saw it.
type indexed struct {
	name string
	stamp
	sum     [sha256.Size]byte
	omitted omission
	// recheck has the next scan read the file even if its stamp is the same.
	recheck bool
	// private says that its content is never shown.
	private bool
	// hard says that it is kept by a hard link, which sum names.
	hard bool
}

// version returns nothing for an entry that is not saved.
func (e *indexed) version() tree.Version {
	switch {
	case e == nil || e.omitted != notOmitted:
		return tree.Version{}
	case e.Mode.IsDir():
		return tree.Version{Dir: true, Mode: uint32(e.Mode.Perm())}
	case isLink(e.Mode):
		return tree.Version{Hash: hex.EncodeToString(e.sum[:]), Link: true}
	}
	return tree.Version{Hash: hex.EncodeToString(e.sum[:]), Mode: uint32(e.Mode.Perm()), Hard: e.hard}
}

func (e *indexed) saved() bool    { return e != nil && e.omitted == notOmitted }
func (e *indexed) savedDir() bool { return e.saved() && e.Mode.IsDir() }

// An entry is stored as these fields, little-endian, and then its name.
const (
	atSize       = 0
	atModified   = 8
	atChanged    = 16
	atInode      = 24
	atMode       = 32
	atOmitted    = 36
	atFlags      = 37
	atNameLength = 38
	atSum        = 40
	atName       = atSum + sha256.Size
)

// The bits of an entry's flags.
const (
	flagRecheck = 1 << iota
	flagPrivate
	flagHard
)

func flag(set bool, bit byte) byte {
	if set {
		return bit
	}
	return 0
}

func (e *indexed) appendTo(listing []byte) []byte {
	var head [atName]byte
	order := binary.LittleEndian
	order.PutUint64(head[atSize:], uint64(e.Size))
	order.PutUint64(head[atModified:], uint64(e.Modified))
	order.PutUint64(head[atChanged:], uint64(e.Changed))
	order.PutUint64(head[atInode:], e.Inode)
	order.PutUint32(head[atMode:], uint32(e.Mode))
	head[atOmitted] = byte(e.omitted)
	head[atFlags] = flag(e.recheck, flagRecheck) | flag(e.private, flagPrivate) | flag(e.hard, flagHard)
	order.PutUint16(head[atNameLength:], uint16(len(e.name)))
	copy(head[atSum:], e.sum[:])
	return append(append(listing, head[:]...), e.name...)
}

// storedEntries yields the bytes of each entry. It stops at one that is cut short.
func storedEntries(listing []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for len(listing) >= atName {
			end := atName + int(binary.LittleEndian.Uint16(listing[atNameLength:]))
			if end > len(listing) || !yield(listing[:end]) {
				return
			}
			listing = listing[end:]
		}
	}
}

// decodeListing returns a directory's entries, which are sorted by name.
func decodeListing(listing []byte) []indexed {
	entries := make([]indexed, 0, len(listing)/atName)
	order := binary.LittleEndian
	for raw := range storedEntries(listing) {
		entries = append(entries, indexed{
			name: string(raw[atName:]),
			stamp: stamp{
				Size: int64(order.Uint64(raw[atSize:])), Modified: int64(order.Uint64(raw[atModified:])),
				Changed: int64(order.Uint64(raw[atChanged:])), Inode: order.Uint64(raw[atInode:]), Mode: fs.FileMode(order.Uint32(raw[atMode:])),
			},
			sum:     [sha256.Size]byte(raw[atSum:]),
			omitted: min(omission(raw[atOmitted]), omitNoRoom),
			recheck: raw[atFlags]&flagRecheck != 0,
			private: raw[atFlags]&flagPrivate != 0,
			hard:    raw[atFlags]&flagHard != 0,
		})
	}
	return entries
}

// Unused returns those of some hashes that no entry has.
func (x Index) Unused(hashes []string) []string {
	if len(hashes) == 0 {
		return nil
	}
	candidates := map[[sha256.Size]byte]string{}
	for _, hash := range hashes {
		sum, err := hex.DecodeString(hash)
		if err == nil && len(sum) == sha256.Size {
			candidates[[sha256.Size]byte(sum)] = hash
		}
	}
	for _, listing := range x {
		for raw := range storedEntries(listing) {
			delete(candidates, [sha256.Size]byte(raw[atSum:]))
		}
	}
	var unused []string
	for _, hash := range candidates {
		unused = append(unused, hash)
	}
	return unused
}

// entry returns what the index has at a path, or nil.
func (x Index) entry(name string) *indexed {
	entries := decodeListing(x[path.Dir(name)])
	i, found := slices.BinarySearchFunc(entries, path.Base(name), func(e indexed, name string) int { return strings.Compare(e.name, name) })
	if !found {
		return nil
	}
	return &entries[i]
}

// sums returns the contents that the index has, and whether each is that of a private file.
func (x Index) sums() map[[sha256.Size]byte]bool {
	private := map[[sha256.Size]byte]bool{}
	for _, listing := range x {
		for raw := range storedEntries(listing) {
			sum := [sha256.Size]byte(raw[atSum:])
			private[sum] = private[sum] || raw[atFlags]&flagPrivate != 0
		}
	}
	return private
}

// PrivateContents returns the hashes of the private files that are not empty.
func (x Index) PrivateContents() map[string]bool {
	hashes := map[string]bool{}
	for sum, private := range x.sums() {
		if private {
			hashes[hex.EncodeToString(sum[:])] = true
		}
	}
	delete(hashes, emptyHash)
	return hashes
}

// Lookup returns what is saved at a path, and whether it is private.
func (x Index) Lookup(name string) (version tree.Version, private bool) {
	e := x.entry(name)
	return e.version(), e != nil && e.private
}
