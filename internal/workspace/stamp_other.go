//go:build !linux && !darwin

package workspace

import (
	"io/fs"
	"time"
)

// stampOf has only the size, the mode and the time of the last write to go by here.
func stampOf(info fs.FileInfo) stamp {
	modified := info.ModTime().UnixNano()
	return stamp{Size: info.Size(), Modified: modified, Changed: modified, Mode: info.Mode()}
}

func birthTime(string) (born time.Time, known bool) { return time.Time{}, false }
