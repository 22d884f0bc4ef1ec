//go:build linux || darwin

package workspace

import (
	"crypto/rand"
	"errors"

	"golang.org/x/sys/unix"
)

// markAttribute tells a directory from another that some other machine has at the same path.
const markAttribute = "user.unstitch.workspace"

// Mark returns a directory's mark, which it makes if there is none. It returns "" where the file
// system keeps no such attribute.
func Mark(dir string) string {
	// This fails if there is one already, which is then read.
	_ = unix.Setxattr(dir, markAttribute, []byte(rand.Text()), unix.XATTR_CREATE)
	mark, _ := readMark(dir)
	return mark
}

// LacksMark reports whether a directory is known not to be the one with a mark.
func LacksMark(dir, mark string) bool {
	found, err := readMark(dir)
	return found != mark && !errors.Is(err, unix.ENOTSUP)
}

func readMark(dir string) (string, error) {
	value := make([]byte, 64)
	size, err := unix.Getxattr(dir, markAttribute, value)
	return string(value[:max(size, 0)]), err
}
