package workspace

import (
	"bytes"
	"crypto/sha256"
	"path"
	"slices"

	"github.com/unstitch-dev/unstitch/internal/tree"
)

// The bounds within which an edited copy of a protected file is recognised.
const (
	maxSecrets    = 100
	maxSecretSize = 64 << 10
	// A shorter line, such as a brace, may be in any file.
	minSecretLine = 8
)

// newSecrets returns the contents of the protected files that this scan has read.
func (s *scanner) newSecrets() map[[sha256.Size]byte]bool {
	secrets := map[[sha256.Size]byte]bool{}
	for _, d := range s.differing {
		for _, p := range d.pairs {
			if p.now.saved() && p.now.private && !d.inStore && (d.protected || s.w.policy.hidesEntry(d.join(p.now.name))) {
				secrets[p.now.sum] = true
			}
		}
	}
	return secrets
}

// markCopy makes a file private if it is a copy of one that is. It stays so when it is edited,
// unless git tracks it.
func (d *scannedDir) markCopy(p pair, secrets map[[sha256.Size]byte]bool) {
	now := p.now
	if !now.version().IsFile() || now.private {
		return
	}
	fresh := !p.old.saved() || p.old.sum != now.sum
	copied := fresh && now.Size > 0 && (secrets[now.sum] || d.sums()[now.sum] || p.old == nil && d.isEditedCopy(now))
	now.private = copied || p.old != nil && p.old.private && (!fresh || !d.repo.tracks(d.join(now.name)))
}

// isEditedCopy reports whether a new file that git does not track has most of a protected file's
// lines. One command may copy a file and edit it, before any scan sees the copy.
func (d *scannedDir) isEditedCopy(now *indexed) bool {
	if d.quiet || now.Size > 2*maxSecretSize || !now.Mode.IsRegular() || len(d.secretLines()) == 0 {
		return false
	}
	name := d.join(now.name)
	file, _, err := d.w.open(name)
	if err != nil {
		return false
	}
	content := []byte(readAndClose(file))
	return slices.ContainsFunc(d.secretLines(), func(lines [][]byte) bool {
		shared := 0
		for _, line := range lines {
			if bytes.Contains(content, line) {
				shared++
			}
		}
		return 2*shared > len(lines)
	}) && !d.repo.tracks(name)
}

// loadSecretLines returns the lines of each protected file that the index has.
func (s *scanner) loadSecretLines() (files [][][]byte) {
	for dir, listing := range s.index {
		_, inStore := tree.StoreOf(dir)
		if _, isState := tree.RepositoryOf(dir); inStore || isState || IsOutside(dir) {
			continue
		}
		for _, e := range decodeListing(listing) {
			name := path.Join(dir, e.name)
			if !e.private || !e.saved() || !e.Mode.IsRegular() || e.Size > maxSecretSize || tree.IsStore(e.name) || !s.w.policy.hides(name) {
				continue
			}
			content, _ := s.Saved.load(name, e.version().Hash) // What is lost has no lines.
			if files = append(files, tellingLines(content)); len(files) == maxSecrets {
				return files
			}
		}
	}
	return files
}

func tellingLines(content []byte) (lines [][]byte) {
	for line := range bytes.Lines(content) {
		line = bytes.TrimSpace(line)
		if len(line) >= minSecretLine && line[0] != '#' {
			lines = append(lines, line)
		}
	}
	return lines
}
