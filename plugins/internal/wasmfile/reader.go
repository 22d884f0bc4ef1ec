package wasmfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

var errTruncated = errors.New("it ends early")

// reader decodes the binary format. Its first error sticks and empties it, so
// callers decode a whole structure and check once.
type reader struct {
	data []byte
	err  error
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.data = nil
}

func (r *reader) failf(format string, args ...any) { r.fail(fmt.Errorf(format, args...)) }

func (r *reader) take(n uint32) []byte {
	if uint64(n) > uint64(len(r.data)) {
		r.fail(errTruncated)
		return nil
	}
	taken := r.data[:n]
	r.data = r.data[n:]
	return taken
}

func (r *reader) byte() byte {
	if b := r.take(1); b != nil {
		return b[0]
	}
	return 0
}

func (r *reader) u32() uint32 {
	value, n := binary.Uvarint(r.data)
	switch {
	case n == 0:
		r.fail(errTruncated)
	case n < 0 || n > 5 || value > math.MaxUint32:
		r.failf("a number is out of range")
	default:
		r.data = r.data[n:]
		return uint32(value)
	}
	return 0
}

// signed reads a signed LEB128 number of at most width bytes.
func (r *reader) signed(width int) int64 {
	var value int64
	for i := range width {
		b := r.byte()
		value |= int64(b&0x7f) << (7 * i)
		if b < 0x80 {
			if b&0x40 != 0 {
				value |= -1 << (7 * (i + 1))
			}
			return value
		}
	}
	r.failf("a number is out of range")
	return 0
}

// vector reads a length and that many bytes.
func (r *reader) vector() []byte { return r.take(r.u32()) }

// count reads the length of a list. Every item takes a byte at least, which
// stops a small file from making the compiler allocate for a huge list.
func (r *reader) count() uint32 {
	n := r.u32()
	if uint64(n) > uint64(len(r.data)) {
		r.fail(errTruncated)
		return 0
	}
	if n > maxItems {
		r.failf("a list has %d items, over the limit of %d", n, maxItems)
		return 0
	}
	return n
}

// valueType reads one of the types of WebAssembly 2.0, which are a byte each.
func (r *reader) valueType() byte {
	t := r.byte()
	if !isValueType(t) {
		r.fail(unsupported("typed references or garbage collection"))
	}
	return t
}

func isValueType(t byte) bool {
	return t >= typeV128 && t <= typeI32 || t == typeFuncref || t == typeExternref
}

// since returns what has been read since the reader held start.
func (r *reader) since(start []byte) []byte { return start[:len(start)-len(r.data)] }

func appendU32(b []byte, value uint32) []byte { return binary.AppendUvarint(b, uint64(value)) }

func appendVector(b, content []byte) []byte {
	return append(appendU32(b, uint32(len(content))), content...)
}

func appendSigned(b []byte, value int32) []byte {
	for value < -64 || value > 63 {
		b = append(b, byte(value)|0x80)
		value >>= 7
	}
	return append(b, byte(value)&0x7f)
}
