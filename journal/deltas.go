package journal

import (
	"math/bits"

	"github.com/klauspost/compress/zstd"

	"github.com/unstitch-dev/unstitch/internal/tree"
)

// A version of a large file is stored as a delta: compressed with an earlier version, its base,
// as the dictionary. A base is stored whole, so a read takes two rows however long the history is.

const (
	// minDeltaSize is the size of content from which a delta is tried.
	minDeltaSize = 16 << 10
	// minDeltaGain is how many times smaller than its base a delta must be. A file that has
	// drifted further is stored whole, and is the base of its next versions.
	minDeltaGain = 8
)

func mayBeDelta(content []byte, previous string) bool {
	return previous != "" && len(content) >= minDeltaSize
}

// PutVersion is [Tx.PutBlob] for a file's content. Previous is the hash of what it replaces, if
// anything.
func (tx *Tx) PutVersion(content []byte, previous string) string {
	if !mayBeDelta(content, previous) {
		return tx.PutBlob(content)
	}
	hash := tree.Hash(content)
	if tx.HasBlob(hash) {
		return hash
	}
	base := previous
	stored, _ := tx.storedBlob(base)
	if stored.base != "" {
		base = stored.base
		stored, _ = tx.storedBlob(base)
	}
	// A base that is missing or damaged must not take the new version with it.
	dictionary, err := unpackBlob(base, stored.data, nil)
	if err != nil {
		return tx.PutBlob(content)
	}
	delta, err := packDelta(content, dictionary)
	if err != nil || len(delta)*minDeltaGain > len(stored.data) {
		return tx.PutBlob(content)
	}
	tx.exec(`INSERT INTO blobs (hash, data, base) VALUES (?, ?, ?) ON CONFLICT DO NOTHING`, hash, delta, base)
	return hash
}

func packDelta(content, base []byte) ([]byte, error) {
	// The faster level's tables forget the start of a larger dictionary.
	const largestForBetter = 4 << 20
	level := zstd.SpeedBetterCompression
	if len(base) > largestForBetter {
		level = zstd.SpeedBestCompression
	}
	window := 1 << bits.Len(uint(len(base)+len(content)))
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderDictRaw(0, base), zstd.WithWindowSize(window),
		zstd.WithEncoderLevel(level), zstd.WithEncoderConcurrency(1), zstd.WithLowerEncoderMem(true))
	if err != nil {
		return nil, err
	}
	return encoder.EncodeAll(content, nil), nil
}

func unpackDelta(delta, base []byte) ([]byte, error) {
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderDictRaw(0, base), zstd.WithDecoderMaxMemory(maxBlob), zstd.WithDecoderConcurrency(1))
	if err != nil {
		return nil, err
	}
	defer decoder.Close()
	return decoder.DecodeAll(delta, nil)
}

// detachShared is for content of a process that is being removed. Where another process needs a
// delta but not its base, it stores the delta whole, so that the base can go.
func (tx *Tx) detachShared(hash string) {
	shared := column[string](tx.session, `SELECT b.hash FROM blobs b WHERE (b.hash = ? OR b.base = ?) AND b.base IS NOT NULL
		AND EXISTS (SELECT 1 FROM blob_refs WHERE hash = b.hash AND pid <> ?)
		AND NOT EXISTS (SELECT 1 FROM blob_refs WHERE hash = b.base AND pid <> ?)`, hash, hash, tx.id, tx.id)
	for _, delta := range shared {
		stored, _ := tx.storedBlob(delta)
		// Damage is for verify to report, and must not stop an erasure.
		if content, err := tx.blob(delta); err == nil {
			tx.exec(`UPDATE blobs SET data = ?, base = NULL WHERE hash = ?`, compressor().EncodeAll(content, nil), delta)
			tx.freeBlob(stored.base)
		}
	}
}
