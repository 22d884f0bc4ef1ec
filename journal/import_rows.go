package journal

import (
	"context"
	"errors"
	"slices"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
)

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
		im.arrived[l.Blob.Hash] = true
		tx.keepStaged(*l.Blob)
	case l.Again != nil:
		if !im.arrived[l.Again.Hash] {
			return errors.New("no earlier line has this content")
		}
		tx.keepStaged(*l.Again)
	case l.Chunk != nil:
		im.arrived[l.Chunk.Of] = l.Chunk.Last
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

// keepStaged keeps some content from being freed while the import lasts, or for good if it is deployed.
func (tx *Tx) keepStaged(blob blobLine) {
	tx.refer(stagedSeq, blob.Hash)
	if blob.Deployed {
		tx.refer(0, blob.Hash)
	}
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
