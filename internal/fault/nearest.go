package fault

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the candidate most like a word, for a hint, and whether it is like enough
// to be what was meant.
func Nearest(word string, candidates []string) (nearest string, likely bool) {
	const longest, slip = 100, 2
	fold := func(s string) string { return strings.ToLower(s[:min(len(s), longest)]) }
	word = fold(word)
	best := -1
	for _, c := range candidates {
		distance := levenshtein.ComputeDistance(word, fold(c))
		// People shorten long names: "path" for "webhook_path".
		if len(word) > slip && strings.Contains(fold(c), word) {
			distance = min(distance, slip)
		}
		if best < 0 || distance < best {
			nearest, best = c, distance
		}
	}
	return nearest, best >= 0 && best <= slip
}
