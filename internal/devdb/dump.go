package devdb

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// dumpEnding ends the name of a dump, which starts with the hash of its content.
const dumpEnding = ".sql.gz"

func (s Store) path(dump string) string { return filepath.Join(s.Dir, filepath.Base(dump)+dumpEnding) }

// dump saves the database as SQL, and returns that dump's hash.
func (c *covered) dump(ctx context.Context) (hash string, err error) {
	file, err := os.CreateTemp(c.Dir, "*.partial")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var complaint strings.Builder
	cmd := c.command(ctx, "pg_dump", "--lock-wait-timeout=5s")
	cmd.Stderr = &complaint
	sql, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err == nil {
		if hash, err = c.compress(file, sql); err != nil {
			cancel()
		}
		err = cmp.Or(err, cmd.Wait())
	}
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return "", c.explain("dumped", cmp.Or(complaint.String(), err.Error()))
	}
	if err := os.Rename(file.Name(), c.path(hash)); err != nil {
		return "", err
	}
	return hash, c.trim()
}

// compress writes a dump, and hashes all of it but the random key that pg_dump puts at both ends.
func (c *covered) compress(file *os.File, sql io.Reader) (hash string, err error) {
	packed, _ := gzip.NewWriterLevel(file, gzip.BestSpeed) // The level is valid.
	digest, lines := sha256.New(), bufio.NewReaderSize(sql, 1<<20)
	for unchecked := 0; ; {
		line, readErr := lines.ReadSlice('\n')
		if !bytes.HasPrefix(line, []byte(`\restrict `)) && !bytes.HasPrefix(line, []byte(`\unrestrict `)) {
			digest.Write(line)
		}
		if _, err := packed.Write(line); err != nil {
			return "", err
		}
		if unchecked += len(line); unchecked > 1<<20 {
			unchecked = 0
			if size, _ := file.Seek(0, io.SeekCurrent); size > c.MaxBytes/2 {
				return "", errors.New("it takes over half of the bound on history, which attach --max-size can raise")
			}
		}
		switch {
		case errors.Is(readErr, io.EOF):
			return hex.EncodeToString(digest.Sum(nil)), packed.Close()
		case readErr != nil && !errors.Is(readErr, bufio.ErrBufferFull):
			return "", readErr
		}
	}
}

// trim removes the oldest dumps that are past the bounds. The newest two stay.
func (s Store) trim() error {
	entries, err := os.ReadDir(s.Dir)
	var dumps []fs.FileInfo
	for _, entry := range entries {
		if info, gone := entry.Info(); gone == nil && strings.HasSuffix(info.Name(), dumpEnding) {
			dumps = append(dumps, info)
		}
	}
	slices.SortFunc(dumps, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var total int64
	for i, info := range dumps {
		total += info.Size()
		if i >= 2 && (total > s.MaxBytes || time.Since(info.ModTime()) > s.MaxAge) {
			err = errors.Join(err, os.Remove(filepath.Join(s.Dir, info.Name())))
		}
	}
	return err
}
