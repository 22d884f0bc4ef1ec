package gitstate

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

// newIndex is the file that tells our own lock on the index from another.
const newIndex = "unstitch-new-index"

// indexLock is git's own lock on the index. Ours is a hard link to a second name, by which
// we know it from anyone else's after a kill.
type indexLock struct {
	index string
	lock  string
	mark  string
	held  bool
}

func (r Repo) lockIndex() (*indexLock, error) {
	l := &indexLock{
		index: filepath.Join(r.GitDir, "index"),
		lock:  filepath.Join(r.GitDir, "index.lock"),
		mark:  filepath.Join(r.GitDir, newIndex),
	}
	l.held = sameFile(l.lock, l.mark)
	l.release()
	if err := createEmpty(l.mark); err != nil {
		return nil, err
	}
	err := os.Link(l.mark, l.lock)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		err = createEmpty(l.lock) // The file system has no hard links.
	}
	if err != nil {
		l.release()
		if errors.Is(err, fs.ErrExist) {
			return nil, locked(l.lock)
		}
		return nil, err
	}
	l.held = true
	return l, nil
}

func createEmpty(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	return file.Close()
}

// release gives up the lock. What it fails to remove, the next lockIndex does.
func (l *indexLock) release() {
	if l.held && os.Remove(l.lock) != nil {
		return
	}
	l.held = false
	_ = os.Remove(l.mark)
}

// commit makes data the index, which also ends the lock.
func (l *indexLock) commit(data []byte) error {
	file, err := os.OpenFile(l.lock, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	old, err := os.Stat(l.index)
	if err == nil {
		_ = file.Chmod(old.Mode().Perm()) // Some file systems have no modes.
	}
	_, err = file.Write(data)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(l.lock, l.index); err != nil {
		return err
	}
	l.held = false
	return nil
}

// applyIndex changes each path that differs between from and want, if it is still as in from.
//
// We write the file ourselves. `git update-index` runs clean filters on recently changed
// files, and cannot restore intent-to-add.
func (r Repo) applyIndex(ctx context.Context, lock *indexLock, from, want []Entry) error {
	now, err := r.readIndex(ctx)
	if err != nil {
		return err
	}
	fromPaths := groupByPath(from)
	wantPaths := groupByPath(want)
	nowPaths := groupByPath(now.entries)
	edits := byPath{}
	for _, name := range changedPaths(fromPaths, wantPaths) {
		if slices.Equal(nowPaths[name], fromPaths[name]) {
			edits[name] = wantPaths[name]
		}
	}
	if len(edits) == 0 {
		return nil
	}
	format, err := r.git(ctx, "rev-parse", "--show-object-format")
	if err != nil {
		return err
	}
	digest := sha1.New()
	if strings.TrimSpace(format) == "sha256" {
		digest = sha256.New()
	}
	entries, _ := edited(nowPaths, edits)
	if slices.ContainsFunc(entries, func(e Entry) bool { return len(e.ID) != 2*digest.Size() }) {
		return damaged()
	}
	data := encodeIndex(entries, trustedStats(now, lock.index))
	digest.Write(data)
	return lock.commit(digest.Sum(data))
}

// trustedStats returns the stat data that a newer index may keep. Git distrusts that of a
// file as new as the index, and under a newer index it would no longer know to.
func trustedStats(index listing, path string) map[Entry]statData {
	stats := map[Entry]statData{}
	info, err := os.Stat(path)
	if err != nil {
		return stats
	}
	for i, stat := range index.stats {
		if int64(stat[statModifiedSeconds]) < info.ModTime().Unix() {
			stats[index.entries[i]] = stat
		}
	}
	return stats
}

// encodeIndex writes version 2 or 3 of gitformat-index(5), without the closing checksum.
// The extensions are left out: git rebuilds its caches.
func encodeIndex(entries []Entry, stats map[Entry]statData) []byte {
	order := binary.BigEndian
	version := uint32(2)
	if slices.ContainsFunc(entries, func(e Entry) bool { return extendedFlags(e) != 0 }) {
		version = 3
	}
	data := order.AppendUint32([]byte("DIRC"), version)
	data = order.AppendUint32(data, uint32(len(entries)))
	for _, entry := range entries {
		start := len(data)
		stat := stats[entry]
		// The mode lies between the inode and the uid.
		for _, number := range slices.Concat(stat[:6], []uint32{entry.Mode}, stat[6:]) {
			data = order.AppendUint32(data, number)
		}
		id, _ := hex.DecodeString(entry.ID) // Apply has validated it.
		data = append(data, id...)

		flags := uint16(entry.Stage)<<12 | uint16(min(len(entry.Path), 0xfff))
		if entry.Flags&AssumeUnchanged != 0 {
			flags |= 1 << 15
		}
		extended := extendedFlags(entry)
		if extended == 0 {
			data = order.AppendUint16(data, flags)
		} else {
			data = order.AppendUint16(data, flags|1<<14)
			data = order.AppendUint16(data, extended)
		}
		data = append(data, entry.Path...)
		padding := 8 - (len(data)-start)%8
		data = append(data, make([]byte, padding)...)
	}
	return data
}

func extendedFlags(entry Entry) uint16 {
	var flags uint16
	if entry.Flags&SkipWorktree != 0 {
		flags |= 1 << 14
	}
	if entry.Flags&IntentToAdd != 0 {
		flags |= 1 << 13
	}
	return flags
}

// CheckLocks waits a moment for git's lock files that would stop [Repo.Apply] to go, and names one that stays.
func (r Repo) CheckLocks(from, want State) error {
	const patience, pause = time.Second, 50 * time.Millisecond
	locks := []string{filepath.Join(r.GitDir, "index.lock"), filepath.Join(r.GitDir, "HEAD.lock")}
	for _, ref := range append(differing(from.Refs, want.Refs), "packed-refs", "refs/stash") {
		locks = append(locks, filepath.Join(r.CommonDir, ref+".lock"))
	}
	inTheWay := func(lock string) bool {
		_, err := os.Lstat(lock)
		return err == nil && !sameFile(lock, filepath.Join(r.GitDir, newIndex))
	}
	for deadline := time.Now().Add(patience); ; time.Sleep(pause) {
		i := slices.IndexFunc(locks, inTheWay)
		if i < 0 {
			return nil
		}
		if time.Now().After(deadline) {
			return lockedAs(fault.FileConflict, locks[i])
		}
	}
}
