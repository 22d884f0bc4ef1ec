package journal

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/restic/chunker"

	"github.com/unstitch-dev/unstitch/internal/tree"
)

// Large content is cut where its bytes say so, so that an edit changes only the chunks that it
// touches. With other numbers here, new versions would share nothing with those already saved.
const (
	chunkPolynomial = chunker.Pol(0x3DA3358B4DC173)
	minChunk        = 512 << 10
	maxChunk        = 2 << 20
	// chunkBits puts a cut 256 KiB past the minimum, on average. Only that part is searched.
	chunkBits = 18
	// maxPackedChunk leaves room for zstd's framing of bytes that do not compress.
	maxPackedChunk = maxChunk + 1<<10
)

var chunkDecompressor = sync.OnceValue(func() *zstd.Decoder {
	d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxChunk)) // The option is constant and valid.
	return d
})

func newChunker(r io.Reader) *chunker.Chunker {
	return chunker.New(r, chunkPolynomial, chunker.WithBoundaries(minChunk, maxChunk), chunker.WithAverageBits(chunkBits))
}

// storedChunk is a chunk's row. It has a file or data, and no id if there is no such row.
type storedChunk struct {
	id   int64
	hash string
	file string
	data []byte
}

func (q *session) chunkWhere(condition string, args ...any) storedChunk {
	chunk, _ := first(collect(q, func(scan scanner) (c storedChunk) {
		var file []byte
		scan(&c.id, &c.hash, &file, &c.data)
		c.file = string(file)
		return c
	}, `SELECT id, hash, file, data FROM chunks WHERE `+condition, args...))
	return chunk
}

func (q *session) chunk(hash string) storedChunk { return q.chunkWhere(`hash = ?`, hash) }

func (q *session) chunkAt(list, start int64) storedChunk {
	return q.chunkWhere(`id = (SELECT chunk FROM chunk_uses WHERE list = ? AND start = ?)`, list, start)
}

// chunkCodec packs and unpacks chunks, in buffers that it uses again.
type chunkCodec struct {
	dir    contentDir
	packed []byte
	plain  []byte
}

var errDamagedChunk = errors.New("a chunk is damaged or missing")

// unpack returns a chunk's bytes, which hold until the next call. It does not check their hash.
func (c *chunkCodec) unpack(chunk storedChunk) ([]byte, error) {
	packed := chunk.data
	if chunk.file != "" {
		err := c.readFile(chunk.file)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, errDamagedChunk
		}
		if err != nil {
			return nil, c.dir.explain(err)
		}
		packed = c.packed
	}
	plain, err := chunkDecompressor().DecodeAll(packed, c.plain[:0])
	if err != nil || len(plain) == 0 {
		return nil, errDamagedChunk
	}
	c.plain = plain
	return plain, nil
}

// read is unpack, with the check.
func (c *chunkCodec) read(chunk storedChunk) ([]byte, error) {
	plain, err := c.unpack(chunk)
	if err == nil && tree.Hash(plain) != chunk.hash {
		return nil, errDamagedChunk
	}
	return plain, err
}

func (c *chunkCodec) readFile(name string) error {
	file, err := os.Open(c.dir.path(name))
	if err != nil {
		return err
	}
	defer file.Close()
	c.packed = slices.Grow(c.packed[:0], maxPackedChunk)[:maxPackedChunk]
	n, err := io.ReadFull(file, c.packed)
	c.packed = c.packed[:n]
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil
	}
	return err
}

// packedChunk is a chunk that is ready to be added to a list.
type packedChunk struct {
	hash string
	size int64
	// stored is the size of the new file or data. It is zero if the journal has the chunk.
	stored int64
	file   string
	data   []byte
	// repairs reports that the journal has the chunk, damaged.
	repairs bool
}

// pack compresses a chunk and writes any file for it, unless the known one is sound. That is read
// to find out, since damage to an old version must not spoil a new one.
func (c *chunkCodec) pack(hash string, plain []byte, known storedChunk) (packedChunk, error) {
	chunk := packedChunk{hash: hash, size: int64(len(plain))}
	if known.id != 0 {
		if have, err := c.unpack(known); err == nil && bytes.Equal(have, plain) {
			return chunk, nil
		}
		chunk.repairs = true
	}
	c.packed = scanCompressor().EncodeAll(plain, slices.Grow(c.packed[:0], maxPackedChunk))
	chunk.stored = int64(len(c.packed))
	if c.dir == "" {
		chunk.data = bytes.Clone(c.packed)
		return chunk, nil
	}
	var err error
	chunk.file, err = c.dir.write(c.packed)
	return chunk, err
}

// putChunk returns a chunk's id, or zero if it was known when packed and has been freed since.
func (q *session) putChunk(chunk packedChunk) (id int64) {
	var file, data any
	if chunk.file != "" {
		file = chunk.file
	} else {
		data = chunk.data
	}
	added := chunk.stored > 0 && q.exec(`INSERT INTO chunks (hash, stored, file, data) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING`,
		chunk.hash, chunk.stored, file, data) > 0
	switch {
	case added:
	case chunk.repairs:
		q.freeFile(q.chunk(chunk.hash).file)
		q.exec(`UPDATE chunks SET stored = ?, file = ?, data = ? WHERE hash = ?`, chunk.stored, file, data, chunk.hash)
	default:
		q.freeFile(chunk.file)
	}
	return q.number(`SELECT id FROM chunks WHERE hash = ?`, chunk.hash)
}
