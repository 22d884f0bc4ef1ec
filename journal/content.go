package journal

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"hash"
	"io"

	"github.com/klauspost/compress/zstd"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

// maxLoaded is the size up to which chunked or linked content may be loaded whole.
const maxLoaded = 16 << 20

// ErrContentLost is in the chain of the error for content that is not to be had, although the
// journal is sound: a link whose file has changed, or what an export left out.
var ErrContentLost = errors.New("the content is not saved")

func errAbsent(hash string) error {
	return fault.New(fault.NotFound, "the content %.12s is not in the journal", hash).
		WithHint("It was pruned, or left out of the export that this history came from.").Because(ErrContentLost)
}

// chunkList is a blob that is stored in chunks.
type chunkList struct {
	id   int64
	size int64
}

func (q *session) chunkList(hash string) (chunkList, bool) {
	return first(collect(q, func(scan scanner) (l chunkList) {
		scan(&l.id, &l.size)
		return l
	}, `SELECT id, size FROM chunk_lists WHERE hash = ?`, hash))
}

// OpenBlob streams any blob, and holds no transaction between reads. A read fails rather than give
// a damaged chunk. The error is [ErrContentLost] for a stale link, and for content that is absent.
func (s *Store) OpenBlob(ctx context.Context, hash string) (content io.ReadCloser, size int64, err error) {
	err = s.transact(ctx, false, func(q *session) error {
		content, size, err = q.openBlob(hash, func(read func(*session) error) error { return s.transact(ctx, false, read) })
		return err
	})
	if err != nil && content != nil {
		return nil, 0, errors.Join(err, content.Close())
	}
	return content, size, err
}

// reading runs a function in a transaction, which may be a new one each time.
type reading func(func(*session) error) error

// here is the [reading] that stays in this transaction.
func (q *session) here(read func(*session) error) error { return read(q) }

func (q *session) openBlob(hash string, within reading) (content io.ReadCloser, size int64, err error) {
	if list, ok := q.chunkList(hash); ok {
		return io.NopCloser(q.readChunks(hash, list, within)), list.size, nil
	}
	if l, ok := q.link(hash); ok {
		reader, err := l.open(q.contentDir(), hash)
		if err != nil {
			return nil, 0, err
		}
		return reader, l.size, nil
	}
	stored, ok := q.storedBlob(hash)
	if !ok {
		return nil, 0, errAbsent(hash)
	}
	whole, err := q.unpackStored(hash, stored)
	if err != nil {
		return nil, 0, err
	}
	return io.NopCloser(bytes.NewReader(whole)), int64(len(whole)), nil
}

// load returns a blob that is chunked or linked, unless it is large.
func (q *session) load(hash string) ([]byte, error) {
	content, size, err := q.openBlob(hash, q.here)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	if size > maxLoaded {
		return nil, fault.New(fault.TooLarge, "the saved content %.12s is over %d MiB", hash, maxLoaded>>20)
	}
	return io.ReadAll(content)
}

// BlobSize returns the size of a blob's content. The error is [ErrContentLost] for a stale link, and
// for content that is absent.
func (s *Store) BlobSize(ctx context.Context, hash string) (size int64, err error) {
	err = s.transact(ctx, false, func(q *session) error {
		size, err = q.blobSize(hash)
		return err
	})
	return size, err
}

// BlobSize is [Store.BlobSize] within the transaction.
func (tx *Snapshot) BlobSize(hash string) (int64, error) { return tx.blobSize(hash) }

func (q *session) blobSize(hash string) (int64, error) {
	start, ok := first(column[[]byte](q, `SELECT substr(data, 1, 32) FROM blobs WHERE hash = ?`, hash))
	if !ok {
		return 0, errAbsent(hash)
	}
	var header zstd.Header
	if header.Decode(start) == nil && header.HasFCS && header.FrameContentSize <= maxBlob {
		return int64(header.FrameContentSize), nil
	}
	if list, ok := q.chunkList(hash); ok {
		return list.size, nil
	}
	if l, ok := q.link(hash); ok {
		if !l.counts(q.contentDir()) {
			return 0, errStaleLink(hash)
		}
		return l.size, nil
	}
	// The frames of the shortest contents do not state a size.
	content, err := q.blob(hash)
	return int64(len(content)), err
}

// chunkReader reads a chunked blob, and checks each chunk and the whole.
type chunkReader struct {
	hash   string
	list   chunkList
	within reading
	codec  chunkCodec
	// digest has had the chunks before start.
	digest hash.Hash
	start  int64
	// unread is what is left of the last chunk, and err is what follows it.
	unread []byte
	err    error
}

func (q *session) readChunks(hash string, list chunkList, within reading) *chunkReader {
	return &chunkReader{hash: hash, list: list, within: within, codec: chunkCodec{dir: q.contentDir()}, digest: sha256.New()}
}

func (r *chunkReader) Read(p []byte) (int, error) {
	if len(r.unread) == 0 && r.err == nil {
		_, r.unread, r.err = r.next()
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, r.err
}

// next returns a chunk's hash and bytes, or io.EOF after the last.
func (r *chunkReader) next() (hash string, plain []byte, err error) {
	if r.start >= r.list.size {
		return "", nil, io.EOF
	}
	hash, plain, err = r.fetch()
	if errors.Is(err, errDamagedChunk) {
		// Its file may have been freed or replaced since its row was read.
		hash, plain, err = r.fetch()
	}
	if errors.Is(err, errDamagedChunk) {
		return "", nil, corrupt("the saved content %.12s is corrupt: its chunk at byte %d is damaged or missing", r.hash, r.start)
	}
	if err != nil {
		return "", nil, err
	}
	r.digest.Write(plain)
	r.start += int64(len(plain))
	if r.start >= r.list.size && hashOf(r.digest) != r.hash {
		return "", nil, corrupt("the saved content %.12s is corrupt", r.hash)
	}
	return hash, plain, nil
}

func (r *chunkReader) fetch() (hash string, plain []byte, err error) {
	var chunk storedChunk
	err = r.within(func(q *session) error {
		chunk = q.chunkAt(r.list.id, r.start)
		if chunk.id != 0 {
			return nil
		}
		if list, _ := q.chunkList(r.hash); list != r.list {
			return errAbsent(r.hash)
		}
		return errDamagedChunk
	})
	if err != nil {
		return "", nil, err
	}
	plain, err = r.codec.read(chunk)
	return chunk.hash, plain, err
}
