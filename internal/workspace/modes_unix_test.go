//go:build unix

package workspace

// The fixture's umask, and the modes of what is created under it.
const (
	testUmask = 0o022
	fileMode  = 0o644
	dirMode   = 0o755
)
