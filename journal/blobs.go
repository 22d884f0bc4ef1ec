package journal

import (
	"context"
	"runtime"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/unstitch-dev/unstitch/internal/tree"
)

// maxBlob is above every limit on files and plugins. It bounds what a damaged
// blob can make us allocate.
const maxBlob = 1 << 30

// The options are constant and valid, so none of these can fail.
var (
	compressor = compressorAt(zstd.SpeedDefault)
	// scanCompressor is for scans, the first of which spends most of its time compressing.
	scanCompressor = compressorAt(zstd.SpeedFastest)
	decompressor   = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxBlob))
		return d
	})
)

func compressorAt(level zstd.EncoderLevel) func() *zstd.Encoder {
	return sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(level), zstd.WithEncoderConcurrency(min(runtime.GOMAXPROCS(0), 4)),
			zstd.WithWindowSize(1<<20), zstd.WithZeroFrames(true))
		return e
	})
}

// PutBlob stores content once, and returns its hash.
func (tx *Tx) PutBlob(content []byte) string {
	hash := tree.Hash(content)
	if !tx.HasBlob(hash) {
		tx.exec(`INSERT INTO blobs (hash, data) VALUES (?, ?) ON CONFLICT DO NOTHING`, hash, compressor().EncodeAll(content, nil))
	} else if len(content) > maxLoaded && tx.exec(`UPDATE chunk_lists SET hash = NULL WHERE hash = ?`, hash) > 0 {
		// A plugin has to be loaded whole, also if a scan has saved its file in chunks.
		tx.exec(`UPDATE blobs SET data = ? WHERE hash = ?`, compressor().EncodeAll(content, nil), hash)
		tx.freeLists()
	}
	return hash
}

// Blob returns stored content, checked against its hash. It refuses a large file, which is for
// [Store.OpenBlob].
func (s *Store) Blob(ctx context.Context, hash string) (content []byte, err error) {
	err = s.transact(ctx, false, func(q *session) error {
		content, err = q.blob(hash)
		return err
	})
	return content, err
}

// Blob is [Store.Blob] within the transaction.
func (tx *Snapshot) Blob(hash string) ([]byte, error) { return tx.blob(hash) }

// storedBlob is a blob's row. Base is empty unless it is a delta, and data is empty if it is
// chunked or linked.
type storedBlob struct {
	data []byte
	base string
}

func (q *session) storedBlob(hash string) (storedBlob, bool) {
	return first(collect(q, func(scan scanner) storedBlob {
		var data, base []byte
		scan(&data, &base)
		return storedBlob{data, string(base)}
	}, `SELECT data, base FROM blobs WHERE hash = ?`, hash))
}

func (q *session) blob(hash string) ([]byte, error) {
	stored, ok := q.storedBlob(hash)
	switch {
	case !ok && q.number(`SELECT 1 FROM omitted WHERE hash = ? LIMIT 1`, hash) != 0:
		return nil, errAbsent(hash)
	case !ok:
		return nil, corrupt("the saved content %.12s is missing from the journal", hash)
	case len(stored.data) == 0:
		return q.load(hash)
	}
	return q.unpackStored(hash, stored)
}

func (q *session) unpackStored(hash string, stored storedBlob) ([]byte, error) {
	if stored.base == "" {
		return unpackBlob(hash, stored.data, nil)
	}
	base, _ := q.storedBlob(stored.base)
	dictionary, err := unpackBlob(stored.base, base.data, nil)
	if err != nil {
		return nil, corrupt("the saved content %.12s is corrupt, since its base %.12s is", hash, stored.base)
	}
	return unpackBlob(hash, stored.data, dictionary)
}

// unpackBlob decompresses content, and checks it against its hash. Base is nil unless it is a delta.
func unpackBlob(hash string, data, base []byte) (content []byte, err error) {
	if base == nil {
		content, err = decompressor().DecodeAll(data, []byte{})
	} else {
		content, err = unpackDelta(data, base)
	}
	if err != nil || tree.Hash(content) != hash {
		return nil, corrupt("the saved content %.12s is corrupt", hash)
	}
	return content, nil
}

// freeBlob removes content unless something refers to it or it is a delta's base, and returns
// how many blobs went. A base goes with its last delta, and a chunk with its last list.
func (tx *Tx) freeBlob(hash string) (freed int64) {
	if tx.number(`SELECT 1 FROM blob_refs WHERE hash = ? LIMIT 1`, hash) != 0 {
		return 0
	}
	_, chunked := tx.chunkList(hash)
	link, _ := tx.link(hash)
	for _, base := range column[[]byte](tx.session, `DELETE FROM blobs WHERE hash = ? AND NOT EXISTS (SELECT 1 FROM blob_refs WHERE hash = ?)
		AND NOT EXISTS (SELECT 1 FROM blobs WHERE base = ?) RETURNING base`, hash, hash, hash) {
		freed++
		tx.freeFile(link.file)
		if chunked {
			tx.freeLists()
		}
		if len(base) > 0 {
			freed += tx.freeBlob(string(base))
		}
	}
	return freed
}

func (tx *Tx) refer(seq int64, hashes ...string) {
	for _, hash := range hashes {
		if hash != "" {
			tx.exec(`INSERT INTO blob_refs VALUES (?, ?, ?) ON CONFLICT DO NOTHING`, tx.id, seq, hash)
		}
	}
}

// hashes returns the blobs that the process refers to from before seq.
func (tx *Snapshot) hashes(before int64) []string {
	all := column[string](tx.session, `SELECT DISTINCT hash FROM blob_refs WHERE pid = ? AND seq < ?`, tx.id, before)
	slices.Sort(all)
	return all
}

// HasBlob reports whether some content is stored.
func (tx *Snapshot) HasBlob(hash string) bool {
	return tx.number(`SELECT 1 FROM blobs WHERE hash = ?`, hash) != 0
}
