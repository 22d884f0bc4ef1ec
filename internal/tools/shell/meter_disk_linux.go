package shell

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"syscall"
	"time"
)

// diskReserve is the free space that a command must leave, so that the host can write its journal.
const diskReserve = 512 << 20

// diskMeter measures what a command adds to the directories that it can write.
type diskMeter struct {
	limit int64
	dirs  []string
	// freeBefore holds the free space at each of the directories when the command began.
	freeBefore []int64
	began      time.Time
	// nextWalk keeps a disk that others are filling from causing one walk after another.
	nextWalk time.Time
}

func newDiskMeter(limit int64, dirs ...string) *diskMeter {
	// A file's time comes from a coarser clock.
	const slack = 20 * time.Millisecond
	d := &diskMeter{limit: limit, dirs: dirs, began: time.Now().Add(-slack)}
	for _, dir := range dirs {
		d.freeBefore = append(d.freeBefore, measureVolume(dir).free)
	}
	return d
}

// exceeded names the cause if the command has written too much. A disk's free space moves with
// every program's writes, and a process's count of bytes includes files that it has deleted
// since. So it takes both, or else one and a look at the files.
func (d *diskMeter) exceeded(tasks []task) string {
	var written int64
	for _, t := range tasks {
		// This includes the children that it has waited for.
		bytes, _ := procSum(t.pid, "io", "write_bytes:")
		written += bytes
	}
	for i, dir := range d.dirs {
		before := d.freeBefore[i]
		if before == 0 {
			continue // The file system does not tell.
		}
		allowed := min(d.limit, max(before-diskReserve, before/2))
		lost := before - measureVolume(dir).free
		if max(lost, written) <= allowed || min(lost, written) <= allowed && !d.changedOver(allowed) {
			continue
		}
		if allowed < d.limit {
			return fmt.Sprintf("it was filling the disk, which had %s free", size(before))
		}
		return overDisk(d.limit)
	}
	return ""
}

// changedOver reports whether the files that were written since the command began take more
// than so many bytes.
func (d *diskMeter) changedOver(bytes int64) bool {
	const blockSize, restAfterWalk = 512, 4
	start := time.Now()
	if start.Before(d.nextWalk) {
		return false
	}
	counted := map[uint64]bool{}
	for _, dir := range d.dirs {
		// What cannot be read is passed over.
		_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
			var stat syscall.Stat_t
			if syscall.Lstat(path, &stat) == nil && time.Unix(stat.Ctim.Unix()).After(d.began) && !counted[stat.Ino] {
				counted[stat.Ino] = true
				bytes -= stat.Blocks * blockSize
			}
			if bytes < 0 {
				return fs.SkipAll
			}
			return nil
		})
	}
	d.nextWalk = time.Now().Add(restAfterWalk * time.Since(start))
	return bytes < 0
}

// volume is a file system's space in bytes.
type volume struct{ used, free int64 }

func measureVolume(path string) volume {
	var stat syscall.Statfs_t
	if err := syscall.Statfs(path, &stat); err != nil {
		return volume{}
	}
	block := uint64(stat.Bsize)
	return volume{used: int64((stat.Blocks - stat.Bfree) * block), free: int64(stat.Bavail * block)}
}
