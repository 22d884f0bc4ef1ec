package placing

import (
	"context"
	"errors"
	"io"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/internal/workspace"
	"github.com/unstitch-dev/unstitch/journal"
)

// Blobs reads content from memory if it is there, and otherwise from the journal.
func (pl *Placer) Blobs(ctx context.Context, contents workspace.Contents) workspace.Blobs {
	return func(hash string) ([]byte, error) {
		if content, ok := contents[hash]; ok {
			return content, nil
		}
		content, err := pl.Store.Blob(ctx, hash)
		return content, asLost(err)
	}
}

func asLost(err error) error {
	if errors.Is(err, journal.ErrContentLost) {
		return workspace.ErrLost
	}
	return err
}

// large gives a workspace the journal's large content. Files that have been committed are placed
// whoever has gone meanwhile, so it takes no context.
type large struct{ store *journal.Store }

func (l large) Open(hash string) (io.ReadCloser, error) {
	content, _, err := l.store.OpenBlob(context.Background(), hash)
	return content, asLost(err)
}

func (l large) HardLink(hash string) (string, error) {
	path, isLink, err := l.store.LinkPath(context.Background(), hash)
	if err == nil && !isLink {
		err = workspace.ErrLost
	}
	return path, asLost(err)
}

// ErrChanged says that a file is no longer the version that was planned on.
var ErrChanged = errors.New("the file has changed meanwhile")

// SaveReplaced saves the large files that some changes replace or remove, since an operation
// destroys nothing. It returns what it has added to a process's index, for
// [journal.Tx.ReleaseScanned] once entries refer to it.
func (pl *Placer) SaveReplaced(ctx context.Context, name string, w *workspace.Workspace, r workspace.Resolution) (saved []string, err error) {
	for _, change := range r.Changes {
		if _, inMemory := r.Contents[change.Before.Hash]; inMemory || !change.Before.IsFile() {
			continue
		}
		if saved, err = pl.saveVersion(ctx, name, w, change.Path, change.Before, saved); err != nil {
			return saved, err
		}
	}
	return saved, nil
}

// saveDisplaced is SaveReplaced for the files that placing found in its way.
func (pl *Placer) saveDisplaced(ctx context.Context, name string, w *workspace.Workspace, displaced []workspace.Displaced) (saved []string, err error) {
	for _, d := range displaced {
		if !d.Found.IsFile() || d.Content != nil {
			continue
		}
		if saved, err = pl.saveVersion(ctx, name, w, d.At, d.Found, saved); err != nil {
			return saved, err
		}
	}
	return saved, nil
}

// saveVersion adds the version's hash to saved, unless the journal had it already.
func (pl *Placer) saveVersion(ctx context.Context, name string, w *workspace.Workspace, path string, version tree.Version, saved []string) ([]string, error) {
	_, err := pl.Store.BlobSize(ctx, version.Hash)
	if !errors.Is(err, journal.ErrContentLost) {
		return saved, err
	}
	if version.Hard {
		err = pl.Store.SaveLink(ctx, name, w.Abs(path), version.Hash)
		if errors.Is(err, journal.ErrCannotLink) {
			err = fault.New(fault.FileConflict, "%s cannot be saved, so it is not replaced", printable.Path(path)).WithHint("Move it away, and try again.")
		}
		return append(saved, version.Hash), err
	}
	file, err := w.OpenFile(path)
	if err != nil {
		return saved, ErrChanged
	}
	defer func() { _ = file.Close() }()
	hash, err := pl.Store.SaveLarge(ctx, name, file, "")
	if err == nil && hash != version.Hash {
		err = ErrChanged
	}
	return append(saved, version.Hash), err
}
