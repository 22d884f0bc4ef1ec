//go:build linux || darwin

package workspace

import "io/fs"

func stampOf(info fs.FileInfo) stamp {
	stat := native(info)
	return stamp{Size: info.Size(), Modified: info.ModTime().UnixNano(), Changed: changeTime(stat), Inode: stat.Ino, Mode: info.Mode()}
}
