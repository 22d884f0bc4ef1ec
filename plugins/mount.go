package plugins

import (
	"io/fs"
	"maps"
	"slices"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/experimental/sys"
	"github.com/tetratelabs/wazero/experimental/sysfs"

	"github.com/unstitch-dev/unstitch/internal/guest"
)

// fileSystems is what a call sees: the workspace at /, if it has one, and its mounts.
func fileSystems(call guest.Call) wazero.FSConfig {
	config := wazero.NewFSConfig()
	if call.FS != nil {
		config = config.(sysfs.FSConfig).WithSysFSMount(call.FS, "/")
	}
	for _, at := range slices.Sorted(maps.Keys(call.Mounts)) {
		stored := mountFS{&sysfs.ReadFS{FS: &sysfs.AdaptFS{FS: call.Mounts[at]}}}
		config = config.(sysfs.FSConfig).WithSysFSMount(stored, at)
	}
	return config
}

// mountFS serves stored bytes, which nothing can change. It refuses to open a file for writing
// with the error that programs expect.
type mountFS struct{ sys.FS }

func (m mountFS) OpenFile(path string, flag sys.Oflag, perm fs.FileMode) (sys.File, sys.Errno) {
	if flag&(sys.O_WRONLY|sys.O_RDWR|sys.O_CREAT|sys.O_TRUNC|sys.O_APPEND) != 0 {
		return nil, sys.EROFS
	}
	return m.FS.OpenFile(path, flag, perm)
}
