package wasmfile

import "math"

const (
	// maxGap is the longest run of zeros put between two segments to join them.
	maxGap = 1024
	// maxPadding bounds those zeros over the whole module.
	maxPadding = 8 << 20
)

// readData copies the data section, joining neighbouring segments. Go's linker
// splits its data at every run of zeros, into tens of thousands of segments,
// and each costs time whenever an instance is made.
func (m *module) readData(r *reader, s *section) {
	// Code can name segments by index only if the module has a data count.
	joinable := !m.sections[sectionDataCount].present
	var (
		pending      []byte
		start, end   int64
		open         bool
		paddingSoFar int64
	)
	flush := func() {
		if open {
			s.add(appendVector(append(appendSigned([]byte{0, opI32Const}, int32(start)), opEnd), pending)...)
		}
		open, pending = false, pending[:0]
	}
	for n := r.count(); n > 0 && r.err == nil; n-- {
		whole := r.data
		offset := m.readDataOffset(r)
		content := r.vector()
		// Zeros may be written only where no earlier segment can have been.
		joinable = joinable && offset >= end
		if !joinable {
			flush()
			s.add(r.since(whole)...)
			continue
		}
		if gap := offset - end; open && gap <= maxGap && paddingSoFar+gap <= maxPadding {
			pending = append(pending, make([]byte, gap)...)
			paddingSoFar += gap
		} else {
			flush()
			start, open = offset, true
		}
		pending = append(pending, content...)
		end = offset + int64(len(content))
	}
	flush()
}

// readDataOffset reads a segment's head, and returns the address that it is
// written to, or a negative number when that is not a plain constant.
func (m *module) readDataOffset(r *reader) int64 {
	const active, passive, explicit = 0, 1, 2
	kind := r.u32()
	switch kind {
	case active:
	case passive:
		return -1
	case explicit:
		r.u32()
	default:
		r.failf("a data segment is of unknown kind %d", kind)
	}
	var buffer [8]byte
	constant := reader{data: m.readConstant(r, buffer[:0])}
	if kind == explicit || constant.byte() != opI32Const {
		return -1
	}
	if offset := constant.signed(5); offset <= math.MaxInt32 {
		return offset
	}
	return -1
}
