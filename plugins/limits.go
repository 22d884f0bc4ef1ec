package plugins

import (
	"fmt"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/manifest"
)

const (
	maxInput   = 4 << 20
	maxOutput  = 4 << 20
	maxNesting = 64
	// maxName bounds state keys, variable names and topics.
	maxName = 1 << 10
	// maxMessage bounds an error's text and a line of the log.
	maxMessage   = 4 << 10
	maxLogLines  = 1000
	maxOpenFiles = 256
	maxTools     = 256
	maxSchema    = 64 << 10
)

func withDefaults(limits manifest.Limits) manifest.Limits {
	if limits.Timeout <= 0 {
		limits.Timeout = manifest.DefaultLimits().Timeout
	}
	if limits.Memory <= 0 {
		limits.Memory = manifest.DefaultLimits().Memory
	}
	return limits
}

// formatSize writes a number of bytes as a manifest would.
func formatSize(n int64) string {
	switch {
	case n >= 1<<20:
		return strings.TrimSuffix(fmt.Sprintf("%.1f", float64(n)/(1<<20)), ".0") + " MiB"
	case n >= 1<<10:
		return fmt.Sprintf("%d KiB", n>>10)
	default:
		return fmt.Sprintf("%d bytes", n)
	}
}

// clip makes a guest's bytes fit to show: valid UTF-8, and at most maxMessage long.
func clip(text []byte) string {
	if len(text) > maxMessage {
		return strings.ToValidUTF8(string(text[:maxMessage]), "") + "…"
	}
	return strings.ToValidUTF8(string(text), "\uFFFD")
}

// nestedTooDeep reports whether JSON text nests deeper than maxNesting. It runs
// before any parser that recurses.
func nestedTooDeep(text []byte) bool {
	depth, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case quoted:
			if c == '\\' {
				i++
			}
		case c == '{' || c == '[':
			if depth++; depth > maxNesting {
				return true
			}
		case c == '}' || c == ']':
			depth--
		}
	}
	return false
}
