package journal

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
)

// The most that an import writes in one transaction, unless a single line is longer.
const importBatchLines, importBatchBytes = 500, 1 << 20

// importer reads an export a line at a time.
type importer struct {
	in *bufio.Reader
	// read counts the lines so far, and size their bytes.
	read int64
	size int
	// lastSeq is the newest entry that was stored.
	lastSeq int64
	large   chunkImporter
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

// Import creates a process from an export, whole or not at all. It writes in short
// transactions, and the last one runs finish and makes the process visible. An empty name
// keeps the exported one.
func (s *Store) Import(ctx context.Context, r io.Reader, name string, finish func(*Tx) error) error {
	im := &importer{in: bufio.NewReader(r)}
	p, err := im.header()
	if err != nil {
		return err
	}
	if name != "" {
		// Under a name of its own, a thread becomes an agent.
		p.Name, p.Thread = name, ""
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
		s.discardOrLog(context.WithoutCancel(ctx), staged.id)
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

// load stores the rest of the export, builds what follows from it, and checks the whole.
func (im *importer) load(ctx context.Context, staged *staging) error {
	dir, release, err := staged.store.beginSaving(ctx)
	if err != nil {
		return err
	}
	defer release()
	im.large.codec.dir = dir
	for last := false; !last; {
		var batch []line
		batch, last, err = im.nextBatch()
		if err != nil {
			return err
		}
		err = staged.write(ctx, func(tx *Tx) error { return im.store(tx, batch) })
		if err != nil {
			return err
		}
	}
	if im.large.save.resume != "" {
		return im.invalid("the content %.12s lacks its last chunk", im.large.save.resume)
	}
	if err := buildView(ctx, staged); err != nil {
		return err
	}
	return staged.read(ctx, func(tx *Snapshot) error {
		problems := tx.Verify().Problems
		if len(problems) > 0 {
			return im.invalid("the process is not whole: %s", strings.Join(problems, "; "))
		}
		return nil
	})
}

// nextBatch reads outside any transaction. Last reports that the export has ended.
func (im *importer) nextBatch() (batch []line, last bool, err error) {
	for start := im.size; len(batch) < importBatchLines && im.size-start < importBatchBytes; {
		l, err := im.next()
		if err != nil {
			return nil, false, err
		}
		if l.Lines == 0 {
			if l.Chunk != nil {
				// A short line can name a chunk that has to be read.
				im.size += importBatchBytes / 16
			}
			l.number = im.read
			batch = append(batch, l)
			continue
		}
		if l.Lines != im.read-1 {
			return nil, false, im.invalid("the export had %d lines before this one, and %d are here", l.Lines, im.read-1)
		}
		return batch, true, nil
	}
	return batch, false, nil
}

func (im *importer) store(tx *Tx, batch []line) error {
	for _, l := range batch {
		err := tx.try(func() error { return im.row(tx, l) })
		if err == nil {
			continue
		}
		if fault.Is(tx.store.db.explain(err), fault.Unavailable) || errors.Is(err, context.Canceled) {
			return err
		}
		im.read = l.number
		tx.err = im.invalid("%v", err)
		return tx.err
	}
	return nil
}

// buildView stores the live sets, and each key's last live write.
func buildView(ctx context.Context, staged *staging) error {
	var pointers []record.Pointer
	err := staged.read(ctx, func(tx *Snapshot) error {
		pointers = tx.lastWrites(tx.Dead()[record.State])
		return nil
	})
	if err != nil {
		return err
	}
	for some := range slices.Chunk(pointers, importBatchLines) {
		err := staged.write(ctx, func(tx *Tx) error {
			for _, pointer := range some {
				tx.point(pointer)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return staged.write(ctx, func(tx *Tx) error {
		tx.setDead(tx.Dead())
		return nil
	})
}

func (im *importer) row(tx *Tx, l line) error {
	switch {
	case l.Entry != nil:
		id, validID := ParseID(l.Entry.ID)
		_, known := record.ParseType(l.Entry.Type)
		if !known || !validID || l.Entry.Seq <= im.lastSeq {
			return errors.New("the entry's type, id or seq is wrong")
		}
		im.lastSeq = l.Entry.Seq
		tx.insert(im.lastSeq, id, l.Entry.Timestamp.UnixMicro(), l.Entry.Run, tx.payload(*l.Entry), l.Entry.Data)
	case l.Operation != nil:
		tx.putOperation(*l.Operation)
		*tx.dead = tx.dead.Union(l.Operation.Undid).Minus(l.Operation.Revived)
	case l.Blob != nil:
		if tx.PutBlob(l.Blob.Content) != l.Blob.Hash {
			return errors.New("the content does not match its hash")
		}
		tx.refer(stagedSeq, l.Blob.Hash)
		if l.Blob.Deployed {
			tx.refer(0, l.Blob.Hash)
		}
	case l.Chunk != nil:
		return im.large.add(tx, *l.Chunk)
	case l.Omitted != "":
		tx.exec(`INSERT INTO omitted VALUES (?, ?) ON CONFLICT DO NOTHING`, tx.id, l.Omitted)
	case l.Run != nil:
		if l.Run.At == 0 {
			l.Run.At = tx.timeOf(l.Run.FirstSeq)
		}
		tx.putRun(*l.Run)
	case l.Deployment != nil:
		tx.putVersion(*l.Deployment)
	case l.Queued != nil:
		tx.putQueued(*l.Queued)
	case l.Effect != nil:
		tx.PutEffect(l.Effect)
	case l.Claim != nil:
		tx.Claim(*l.Claim)
	case l.Send != nil:
		tx.PutSend(*l.Send)
	case l.Usage != nil:
		// An agent's export counts its threads already.
		tx.addUsage(tx.id, 0, *l.Usage)
	case l.Receipt != nil:
		tx.PutReceipt(l.Receipt.Ticket, l.Receipt.Answer)
	default:
		return errors.New("the line is of no known kind")
	}
	return nil
}

// lastWrites returns the pointer of each key that has a write outside dead.
func (tx *Snapshot) lastWrites(dead span.Set) []record.Pointer {
	var found []record.Pointer
	for _, key := range collect(tx.session, func(scan scanner) (k record.Key) { scan(&k.Plugin, &k.Name); return k },
		`SELECT DISTINCT plugin, name FROM writes WHERE pid = ?`, tx.id) {
		if p := tx.LastWrite(key, dead); p.Seq != 0 {
			found = append(found, p)
		}
	}
	return found
}
