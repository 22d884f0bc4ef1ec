package journal

import (
	"context"
	"runtime"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/tree"
)

// maxBlob is above every limit on files and plugins. It bounds what a damaged
// blob can make us allocate.
const maxBlob = 1 << 30

// The options are constant and valid, so neither can fail.
var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(min(runtime.GOMAXPROCS(0), 4)), zstd.WithWindowSize(1<<20), zstd.WithZeroFrames(true))
		return e
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxBlob))
		return d
	})
)

// PutBlob stores content once, and returns its hash.
func (tx *Tx) PutBlob(content []byte) string {
	hash := tree.Hash(content)
	if tx.number(`SELECT 1 FROM blobs WHERE hash = ?`, hash) == 0 {
		tx.exec(`INSERT INTO blobs VALUES (?, ?) ON CONFLICT DO NOTHING`, hash, compressor().EncodeAll(content, nil))
	}
	return hash
}

// Blob returns stored content, checked against its hash.
func (s *Store) Blob(ctx context.Context, hash string) (content []byte, err error) {
	err = s.transact(ctx, false, func(q *session) error {
		content, err = q.blob(hash)
		return err
	})
	return content, err
}

// Blob is [Store.Blob] within the transaction.
func (tx *Snapshot) Blob(hash string) ([]byte, error) { return tx.blob(hash) }

func (q *session) blob(hash string) ([]byte, error) {
	data, ok := first(column[[]byte](q, `SELECT data FROM blobs WHERE hash = ?`, hash))
	if !ok {
		return nil, corrupt("the saved content %.12s is missing from the journal", hash)
	}
	content, err := decompressor().DecodeAll(data, []byte{})
	if err != nil || tree.Hash(content) != hash {
		return nil, corrupt("the saved content %.12s is corrupt", hash)
	}
	return content, nil
}

func (tx *Tx) refer(seq int64, hashes ...string) {
	for _, hash := range hashes {
		if hash != "" {
			tx.exec(`INSERT INTO blob_refs VALUES (?, ?, ?) ON CONFLICT DO NOTHING`, tx.id, seq, hash)
		}
	}
}

// Deployment returns a stored deployment, which the caller must not change. If it
// cannot be read, the error is in the result rather than in the transaction.
func (tx *Snapshot) Deployment(digest string) (*manifest.Deployment, error) {
	if d, ok := tx.store.deployments.Get(digest); ok {
		return d, nil
	}
	d := &manifest.Deployment{}
	doc, err := tx.blob(digest)
	if err != nil {
		return nil, err
	}
	if tx.decode(doc, d); tx.err == nil {
		if tx.store.dataDir != "" {
			d.Relocate(tx.store.dataDir)
		}
		tx.store.deployments.Add(digest, d)
	}
	return d, tx.err
}

// Locate names the data directory of a journal that is not shared, so that deployments can
// follow a project that is copied or moved. Call it before the store is used.
func (s *Store) Locate(dataDir string) { s.dataDir = dataDir }

// Deployed returns the present deployment. If that cannot be read, the transaction
// fails.
func (tx *Snapshot) Deployed() *manifest.Deployment {
	d, err := tx.Deployment(tx.P.Deployment)
	if err != nil {
		tx.fail(err)
		return &manifest.Deployment{}
	}
	return d
}

// Deploy makes a deployment the present one, from the next run on. Contents holds
// those of its blobs that the store may lack. It reports whether anything changed.
func (tx *Tx) Deploy(d *manifest.Deployment, contents [][]byte, reason string) bool {
	for _, content := range contents {
		tx.PutBlob(content)
	}
	located := *d
	located.DataDir = tx.store.dataDir
	doc := tx.encode(&located)
	digest := tx.PutBlob(doc)
	if _, err := tx.blob(digest); err != nil {
		// Deploying the same manifest again mends a damaged copy.
		tx.exec(`UPDATE blobs SET data = ? WHERE hash = ?`, compressor().EncodeAll(doc, nil), digest)
	}
	tx.refer(0, append(d.Blobs(), digest)...)
	if digest == tx.P.Deployment {
		return false
	}
	if tx.P.Deployment != "" {
		entry := record.Deployed{Deployment: digest, Reason: reason, Plugins: map[string]string{}}
		for i, p := range d.Plugins {
			entry.Plugins[d.Manifest.Plugins[i].Name] = p.Digest
		}
		tx.Append(0, entry)
	}
	tx.P.Deployment = digest
	tx.P.ViewVersion++
	tx.subscribe()
	return true
}

// hashes returns the blobs that the process refers to from before seq.
func (tx *Snapshot) hashes(before int64) []string {
	all := column[string](tx.session, `SELECT DISTINCT hash FROM blob_refs WHERE pid = ? AND seq < ?`, tx.id, before)
	slices.Sort(all)
	return all
}
