package journal

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"

	"github.com/unstitch-dev/unstitch/internal/tree"
)

// chunkImporter puts large content together from an export's lines.
type chunkImporter struct {
	codec chunkCodec
	// save is the content that is arriving, under its hash. Between two it is zero.
	save   save
	digest hash.Hash
}

func (c *chunkImporter) add(tx *Tx, l chunkLine) error {
	if c.save.resume == "" {
		c.save = save{resume: l.Of}
		c.digest = sha256.New()
	}
	if l.Of == "" || l.Of != c.save.resume || l.Start != c.save.size || l.Start == 0 && tx.findSave(l.Of).list != 0 {
		return errors.New("the chunk is out of order")
	}
	known := tx.chunk(l.Hash)
	plain, err := c.content(l, known)
	if err != nil {
		return err
	}
	if l.Start+int64(len(plain)) > MaxLarge {
		return fmt.Errorf("the content is over %d GiB", MaxLarge>>30)
	}
	chunk, err := c.codec.pack(l.Hash, plain, known)
	if err == nil && chunk.file != "" {
		err = c.codec.dir.sync()
	}
	if err != nil {
		return err
	}
	c.digest.Write(plain)
	c.save, err = tx.extendSave(c.save, c.codec.dir, []packedChunk{chunk}, c.digest)
	if err != nil || !l.Last {
		return err
	}
	if hashOf(c.digest) != l.Of {
		return errors.New("the content does not match its hash")
	}
	// The save stays until the import ends, since later lines may name its chunks.
	tx.finishSave(c.save, l.Of)
	tx.refer(stagedSeq, l.Of)
	c.save = save{}
	return nil
}

// content returns a chunk's bytes, from its line or from an earlier one.
func (c *chunkImporter) content(l chunkLine, known storedChunk) ([]byte, error) {
	switch {
	case len(l.Content) == 0:
		// Packing uses the buffers of c's codec.
		return (&chunkCodec{dir: c.codec.dir}).read(known)
	case len(l.Content) > maxChunk:
		return nil, fmt.Errorf("the chunk is over %d MiB", maxChunk>>20)
	case tree.Hash(l.Content) != l.Hash:
		return nil, errors.New("the chunk does not match its hash")
	}
	return l.Content, nil
}
