package printable

import (
	"fmt"
	"strings"
)

// Count returns a number with its noun.
func Count[N int | int64](n N, noun string) string {
	if stem, ok := strings.CutSuffix(noun, "ry"); ok && n != 1 {
		noun = stem + "ries"
	} else if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
