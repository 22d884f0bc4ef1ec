package journal

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
)

// The most that an import writes in one transaction, unless a single line is longer.
const importBatchLines, importBatchBytes = 500, 1 << 20

// importer reads an export a line at a time.
type importer struct {
	in *bufio.Reader
	// read counts the lines so far, and size their bytes.
	read int64
	size int
	// lastSeq is the newest entry that was stored of the present process.
	lastSeq int64
	large   chunkImporter
	// arrived holds the hashes of the content so far, and sound those that have been read back.
	arrived map[string]bool
	sound   map[string]bool
}

func (im *importer) invalid(format string, args ...any) error {
	cause := fault.New(fault.InvalidField, format, args...)
	return fault.New(fault.InvalidField, "line %d of the export: %v", im.read, cause).
		WithHint("Give a whole file as `unstitch export` wrote it. Nothing was imported.")
}

func (im *importer) next() (l line, err error) {
	im.read++
	raw, err := im.in.ReadBytes('\n')
	if err != nil && !errors.Is(err, io.EOF) {
		return l, err
	}
	im.size += len(raw)
	if len(raw) == 0 {
		return l, im.invalid("the file ends early")
	}
	if err := json.Unmarshal(raw, &l); err != nil {
		return l, im.invalid("%v", err)
	}
	return l, nil
}

// Import creates a process with its threads from an export, whole or not at all. It writes in
// short transactions, and the last one runs finish and makes them all visible. An empty name
// keeps the exported one.
func (s *Store) Import(ctx context.Context, r io.Reader, name string, finish func(*Tx) error) error {
	im := &importer{in: bufio.NewReader(r), arrived: map[string]bool{}, sound: map[string]bool{}}
	p, err := im.header()
	if err != nil {
		return err
	}
	if name != "" {
		// Under a name of its own, a thread becomes an agent.
		p.Name = name
		p.WasThread = p.Thread
		p.Thread = ""
	}
	if p.Thread != "" {
		p.Name = record.ThreadName(record.AgentOf(p.Name), p.Thread)
	} else if err := manifest.CheckName(p.Name); err != nil {
		return err
	}
	p.Tally = record.Tally{}
	staged, err := s.stage(ctx, p)
	if err != nil {
		return err
	}
	err = im.load(ctx, staged)
	if err == nil {
		err = staged.publish(ctx, finish)
	}
	if err != nil {
		staged.discard(context.WithoutCancel(ctx))
		// A later sweep gets the files of the last transaction if this fails.
		_ = s.sweepFiles(context.WithoutCancel(ctx))
	}
	return err
}

// format reads the first line.
func (im *importer) format() error {
	l, err := im.next()
	switch {
	case err != nil:
		return err
	case l.Format == archiveFormat:
		return im.invalid("this is an archive of pruned entries, not a whole process")
	case l.Format != exportFormat:
		return im.invalid("this is not an export")
	case l.Version > exportVersion:
		return newerFormat("the export", l.Version, exportVersion)
	}
	return nil
}

func (im *importer) header() (*record.Process, error) {
	if err := im.format(); err != nil {
		return nil, err
	}
	l, err := im.next()
	if err == nil && l.Process == nil {
		err = im.invalid("the process is missing")
	}
	return l.Process, err
}

// load stores the rest of the export: the first process, and then each of its threads.
func (im *importer) load(ctx context.Context, first *staging) error {
	dir, release, err := first.store.beginSaving(ctx)
	if err != nil {
		return err
	}
	defer release()
	im.large.codec.dir = dir
	keys := map[string]bool{}
	for staged := first; ; {
		thread, err := im.loadOne(ctx, staged)
		if thread == nil || err != nil {
			return err
		}
		if first.process.Thread != "" || checkKey(thread.Thread) != nil || keys[thread.Thread] {
			return im.invalid("this process is not a further thread of the first")
		}
		keys[thread.Thread] = true
		thread.Tally = record.Tally{}
		staged, err = first.stageThread(ctx, thread)
		if err != nil {
			return err
		}
	}
}

// loadOne stores one process, builds what follows from it, and checks the whole. It returns the
// process that comes next, or nil at the export's end.
func (im *importer) loadOne(ctx context.Context, staged *staging) (next *record.Process, err error) {
	im.lastSeq = 0
	var end *line
	for end == nil {
		var batch []line
		batch, end, err = im.nextBatch()
		if err != nil {
			return nil, err
		}
		err = staged.write(ctx, func(tx *Tx) error { return im.store(tx, batch) })
		if err != nil {
			return nil, err
		}
	}
	if im.large.save.resume != "" {
		return nil, im.invalid("the content %.12s lacks its last chunk", im.large.save.resume)
	}
	if err := buildView(ctx, staged); err != nil {
		return nil, err
	}
	return end.Process, staged.read(ctx, func(tx *Snapshot) error {
		problems := tx.verify(im.sound).Problems
		if len(problems) > 0 {
			return im.invalid("the process is not whole: %s", strings.Join(problems, "; "))
		}
		return nil
	})
}

// nextBatch reads outside any transaction. End is the line that ends the present process, if the
// batch has reached it.
func (im *importer) nextBatch() (batch []line, end *line, err error) {
	for start := im.size; len(batch) < importBatchLines && im.size-start < importBatchBytes; {
		l, err := im.next()
		switch {
		case err != nil:
			return nil, nil, err
		case l.Lines != 0 && l.Lines != im.read-1:
			return nil, nil, im.invalid("the export had %d lines before this one, and %d are here", l.Lines, im.read-1)
		case l.Lines != 0 || l.Process != nil:
			return batch, &l, nil
		case l.Chunk != nil:
			// A short line can name a chunk that has to be read.
			im.size += importBatchBytes / 16
		}
		l.number = im.read
		batch = append(batch, l)
	}
	return batch, nil, nil
}
