package gitstate

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
)

// Staged holds the id of each file that the index has, and HEAD has not or has otherwise, by its path.
type Staged map[string]string

// Staged returns none before the first commit, or if git fails.
func (r Repo) Staged(ctx context.Context) Staged {
	output, _ := r.git(ctx, "diff-index", "--cached", "-z", "--raw", "--no-abbrev", "--no-renames", "HEAD", "--")
	staged := Staged{}
	// Each is ":MODE MODE ID ID STATUS" and then its path.
	for record := range slices.Chunk(split(output, "\x00"), 2) {
		if fields := strings.Fields(record[0]); len(record) == 2 && len(fields) == 5 {
			staged[record[1]] = fields[3]
		}
	}
	return staged
}

// Has reports whether a path is staged with some content.
func (s Staged) Has(path string, content []byte) bool {
	id, staged := s[path]
	if !staged {
		return false
	}
	object := append(fmt.Appendf(nil, "blob %d\x00", len(content)), content...)
	short, long := sha1.Sum(object), sha256.Sum256(object)
	return id == hex.EncodeToString(short[:]) || id == hex.EncodeToString(long[:])
}
