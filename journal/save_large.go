package journal

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"sync/atomic"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/tree"
)

const (
	// MaxLarge is the size of the largest file that can be copied into a journal.
	MaxLarge = 4 << 30

	// chunksInFlight bounds a save's memory, and how many files it syncs at once. Rows have no
	// sync to wait for, and leave more garbage.
	chunksInFlight = 6
	rowsInFlight   = 2
	// A transaction takes the chunks of this much of a file, or fewer if it has to hold their data.
	saveBatchBytes    = 64 << 20
	saveBatchRowBytes = 2 << 20
	// settledAfter is the age from which an mtime is sure to change with the next write.
	settledAfter = 2 * time.Second
)

// SaveLarge copies a file into the journal in chunks, keeps it for the owner's index, and returns
// its hash. It reads up to the size that the file has now, and the hash is that of the bytes read.
// If ctx ends, a later call with the same resume, unless that is empty, goes on from there.
func (s *Store) SaveLarge(ctx context.Context, owner string, file *os.File, resume string) (hash string, err error) {
	info, err := file.Stat()
	if err != nil {
		return "", err
	}
	if info.Size() > MaxLarge {
		return "", fault.New(fault.TooLarge, "%s is over %d GiB, so it cannot be copied", file.Name(), MaxLarge>>30)
	}
	if resume == "" {
		resume = rand.Text()
	}
	dir, release, err := s.beginSaving(ctx)
	if err != nil {
		return "", err
	}
	saver := &fileSaver{
		store:   s,
		dir:     dir,
		owner:   owner,
		file:    file,
		info:    info,
		resume:  tree.Hash(fmt.Appendf(nil, "%d %d %s", info.Size(), info.ModTime().UnixNano(), resume)),
		settled: time.Since(info.ModTime()) > settledAfter,
	}
	for err = errOvertaken; errors.Is(err, errOvertaken); {
		err = saver.run(ctx)
	}
	release()
	if err == nil {
		return saver.save.hash, nil
	}
	if ctx.Err() == nil {
		// On a full disk, the files of a commit that failed are room that is needed.
		_ = s.sweepFiles(ctx)
	}
	return "", err
}

// fileSaver is one call of [Store.SaveLarge].
type fileSaver struct {
	store  *Store
	dir    contentDir
	owner  string
	file   *os.File
	info   fs.FileInfo
	resume string
	// settled reports that the file was not written just before the call.
	settled bool

	// save is what has been committed.
	save save
	// digest has had the bytes of the save and of the batch.
	digest hash.Hash
	batch  []packedChunk
}

// chunkJob is one chunk in flight. Its buffers go on to a later one.
type chunkJob struct {
	codec chunkCodec
	plain []byte
	// done carries the outcome, after which chunk is set.
	done  chan error
	chunk packedChunk
}

// run goes on from what is committed. One goroutine cuts the file, others pack the chunks, and this
// one hashes and commits them in order.
func (f *fileSaver) run(ctx context.Context) error {
	err := f.store.Read(ctx, f.owner, func(tx *Tx) error {
		f.save = tx.findSave(f.resume)
		return nil
	})
	if err != nil {
		return err
	}
	if f.save.hash != "" {
		return f.store.keepSaved(ctx, f.owner, f.save.hash)
	}
	if f.digest, err = f.save.digest(); err != nil {
		return err
	}

	jobs := chunksInFlight
	if f.dir == "" {
		jobs = rowsInFlight
	}
	idle := make(chan *chunkJob, jobs)
	for range jobs {
		idle <- &chunkJob{codec: chunkCodec{dir: f.dir}, done: make(chan error, 1)}
	}
	started := make(chan *chunkJob, jobs)
	var failed atomic.Bool
	rest := io.NewSectionReader(f.file, f.save.size, f.info.Size()-f.save.size)
	var unread error
	go func() {
		defer close(started)
		unread = f.cut(ctx, rest, idle, started, &failed)
	}()

	// What was read before ctx ended is still committed.
	lasting := context.WithoutCancel(ctx)
	for job := range started {
		failure := <-job.done
		if err == nil && failure == nil {
			err = f.add(lasting, job)
		} else {
			f.dir.delete(job.chunk.file)
		}
		if err == nil {
			err = failure
		}
		failed.Store(err != nil)
		idle <- job
	}
	if err != nil {
		return err
	}
	if err := f.commit(lasting, unread == nil); err != nil {
		return err
	}
	return unread
}

// cut starts a job for each chunk, until the content ends, ctx does, or the save has failed.
func (f *fileSaver) cut(ctx context.Context, content io.Reader, idle <-chan *chunkJob, started chan<- *chunkJob, failed *atomic.Bool) error {
	chunks := newChunker(content)
	for {
		job := <-idle
		if err := ctx.Err(); err != nil || failed.Load() {
			return err
		}
		if job.plain == nil {
			job.plain = make([]byte, 0, maxChunk)
		}
		next, err := chunks.Next(job.plain)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		job.plain = next.Data
		go func() { job.done <- f.pack(context.WithoutCancel(ctx), job) }()
		started <- job
	}
}

func (f *fileSaver) pack(ctx context.Context, job *chunkJob) error {
	job.chunk = packedChunk{}
	hash := tree.Hash(job.plain)
	var known storedChunk
	err := f.store.transact(ctx, false, func(q *session) error {
		known = q.chunk(hash)
		return nil
	})
	if err != nil {
		return err
	}
	job.chunk, err = job.codec.pack(hash, job.plain, known)
	return err
}

// add puts a chunk in the batch, and commits a batch that is full.
func (f *fileSaver) add(ctx context.Context, job *chunkJob) error {
	f.digest.Write(job.plain)
	f.batch = append(f.batch, job.chunk)
	var size, inRows int64
	for _, chunk := range f.batch {
		size += chunk.size
		inRows += int64(len(chunk.data))
	}
	if size < saveBatchBytes && inRows < saveBatchRowBytes {
		return nil
	}
	return f.commit(ctx, false)
}

func (f *fileSaver) commit(ctx context.Context, last bool) error {
	batch := f.batch
	f.batch = nil
	if len(batch) == 0 && !last {
		return nil
	}
	if err := f.dir.sync(); err != nil {
		return err
	}
	var extended save
	err := f.store.Write(ctx, f.owner, func(tx *Tx) (err error) {
		extended, err = tx.extendSave(f.save, f.dir, batch, f.digest)
		if err == nil && last {
			extended.hash = hashOf(f.digest)
			f.finish(tx, extended)
		}
		return err
	})
	if errors.Is(err, errOvertaken) {
		for _, chunk := range batch {
			f.dir.delete(chunk.file)
		}
	}
	if err == nil {
		f.save = extended
	}
	return err
}

// finish makes the blob. The save is remembered if the file's stat can stand for its content, so
// that a scan that is cut short need not read the file again.
func (f *fileSaver) finish(tx *Tx, s save) {
	tx.finishSave(s, s.hash)
	tx.keepLoose(s.hash)
	now, err := f.file.Stat()
	if err == nil && f.settled && now.Size() == f.info.Size() && now.ModTime().Equal(f.info.ModTime()) {
		tx.exec(`UPDATE saves SET list = 0, state = NULL, hash = ? WHERE pid = ? AND resume = ?`, s.hash, tx.id, s.resume)
	} else {
		tx.exec(`DELETE FROM saves WHERE pid = ? AND resume = ?`, tx.id, s.resume)
	}
	tx.freeLists()
}
