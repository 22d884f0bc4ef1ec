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
	"github.com/unstitch-dev/unstitch/internal/span"
)

// importer reads an export a line at a time.
type importer struct {
	in   *bufio.Reader
	read int64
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
	if len(raw) == 0 {
		return l, im.invalid("the file ends early")
	}
	if err := json.Unmarshal(raw, &l); err != nil {
		return l, im.invalid("%v", err)
	}
	return l, nil
}

// Import creates a process from an export, whole or not at all, and then runs
// finish in the same transaction. An empty name keeps the exported one.
func (s *Store) Import(ctx context.Context, r io.Reader, name string, finish func(*Tx) error) error {
	im := &importer{in: bufio.NewReader(r)}
	p, err := im.header()
	if err != nil {
		return err
	}
	if name != "" {
		p.Name = name
	}
	if err := manifest.CheckName(p.Name); err != nil {
		return err
	}
	// The input cannot be read twice, so a collision is not tried again.
	q := &session{store: s, write: true, joined: map[string]*Tx{}}
	return s.db.explain(q.run(ctx, func(q *session) error {
		tx, err := q.create(p)
		if err == nil {
			err = im.body(tx)
		}
		if err != nil {
			return err
		}
		if report := tx.Verify(); len(report.Problems) > 0 {
			return im.invalid("the process is not whole: %s", strings.Join(report.Problems, "; "))
		}
		return finish(tx)
	}))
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

func (im *importer) body(tx *Tx) error {
	tx.P.Tally = record.Tally{}
	var dead record.Planes
	tx.dead = &dead
	var last int64
	for tx.err == nil {
		l, err := im.next()
		switch {
		case err != nil:
			return err
		case l.Lines != 0:
			if l.Lines != im.read-1 {
				return im.invalid("the export had %d lines before this one, and %d are here", l.Lines, im.read-1)
			}
			tx.setDead(dead)
			for _, pointer := range tx.lastWrites(dead[record.State]) {
				tx.point(pointer)
			}
			tx.subscribe()
			return nil
		case l.Entry != nil:
			id, validID := ParseID(l.Entry.ID)
			if _, known := record.ParseType(l.Entry.Type); !known || !validID || l.Entry.Seq <= last {
				return im.invalid("the entry's type, id or seq is wrong")
			}
			last = l.Entry.Seq
			tx.insert(last, id, l.Entry.Timestamp.UnixMicro(), l.Entry.Run, tx.payload(*l.Entry), l.Entry.Data)
		case l.Operation != nil:
			tx.putOperation(*l.Operation)
			dead = dead.Union(l.Operation.Undid).Minus(l.Operation.Revived)
		default:
			if err := im.row(tx, l); err != nil {
				return err
			}
		}
	}
	if fault.Is(tx.store.db.explain(tx.err), fault.Unavailable) {
		return tx.err
	}
	tx.err = im.invalid("%v", tx.err)
	return tx.err
}

func (im *importer) row(tx *Tx, l line) error {
	switch {
	case l.Blob != nil:
		if tx.PutBlob(l.Blob.Content) != l.Blob.Hash {
			return im.invalid("the content does not match its hash")
		}
		if l.Blob.Deployed {
			tx.refer(0, l.Blob.Hash)
		}
	case l.Run != nil:
		tx.putRun(*l.Run)
	case l.Queued != nil:
		tx.putQueued(*l.Queued)
	case l.Effect != nil:
		tx.PutEffect(l.Effect)
	case l.Claim != nil:
		tx.Claim(*l.Claim)
	case l.Send != nil:
		tx.PutSend(*l.Send)
	case l.Receipt != nil:
		tx.PutReceipt(l.Receipt.Ticket, l.Receipt.Answer)
	default:
		return im.invalid("the line is of no known kind")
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
