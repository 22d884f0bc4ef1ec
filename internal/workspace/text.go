package workspace

import (
	"fmt"
	"io/fs"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ReadText returns a file of at most limit bytes as text with LF line ends. It is UTF-8,
// unless a byte order mark says otherwise. It reads only what a tool could.
func (w *Workspace) ReadText(name string, limit int) (string, error) {
	if w.policy.hides(name) {
		return "", fs.ErrPermission
	}
	version, content, err := w.versionAt(name)
	switch {
	case err != nil:
		return "", err
	case !version.IsFile():
		return "", fs.ErrNotExist
	case len(content) > limit:
		return "", fmt.Errorf("it is over %d KiB", limit>>10)
	}
	text, _, err := transform.String(unicode.BOMOverride(unicode.UTF8.NewDecoder()), string(content))
	return strings.ReplaceAll(text, "\r\n", "\n"), err
}
