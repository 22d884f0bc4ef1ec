package wasmfile

import (
	"cmp"
	"math"
	"slices"
)

const (
	// maxGap is the longest run of zeros put between two segments to join them.
	maxGap = 1024
	// maxPadding bounds those zeros over the whole module.
	maxPadding = 8 << 20
)

// segment is bytes that are written to memory when an instance is made.
type segment struct {
	offset  int64
	content []byte
}

func (s segment) end() int64 { return s.offset + int64(len(s.content)) }

// readData copies the data section, joining neighbouring segments. Go's linker
// splits its data at every run of zeros, into tens of thousands of segments,
// which would be most of the cost of an instance.
func (m *module) readData(r *reader, s *section) {
	count, declared := r.count(), &m.sections[sectionDataCount]
	if declared.present && declared.number != count {
		r.failf("it has %d segments, but declares %d", count, declared.number)
	}
	start := r.data
	var segments []segment
	for i := uint32(0); i < count && r.err == nil; i++ {
		segments = append(segments, segment{m.readDataOffset(r), r.vector()})
	}
	slices.SortFunc(segments, func(a, b segment) int { return cmp.Compare(a.offset, b.offset) })
	if m.namesData || !disjoint(segments) {
		s.number, s.items = count, r.since(start)
		return
	}
	for _, joined := range join(segments) {
		s.add(append(appendSigned([]byte{0, opI32Const}, int32(joined.offset)), opEnd)...)
		s.items = appendVector(s.items, joined.content)
	}
	declared.number = s.number
}

// disjoint reports whether sorted segments all have addresses of their own, so
// that the order in which they are written does not matter.
func disjoint(segments []segment) bool {
	var end int64
	for _, s := range segments {
		if s.offset < end {
			return false
		}
		end = s.end()
	}
	return true
}

func join(segments []segment) (joined []segment) {
	var padding int64
	for _, s := range segments {
		if len(joined) > 0 {
			last := &joined[len(joined)-1]
			if gap := s.offset - last.end(); gap <= maxGap && padding+gap <= maxPadding {
				last.content = append(append(last.content, make([]byte, gap)...), s.content...)
				padding += gap
				continue
			}
		}
		joined = append(joined, segment{s.offset, slices.Clone(s.content)})
	}
	return joined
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
