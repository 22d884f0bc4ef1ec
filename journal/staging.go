package journal

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
)

const (
	// stagedSeq is the reference that keeps a staged process's blobs from being freed.
	stagedSeq = -1
	// stagedTicket starts the receipt that says a process is being staged. It belongs to no
	// process, and holds the time of the last write, or else discarding.
	stagedTicket = "staged:"
	discarding   = "discarding"
	// abandonedAfter is when a host takes another's staged process for abandoned.
	abandonedAfter = time.Hour
)

// processTables are the tables that have a pid column.
var processTables = []string{
	"entries", "views", "operations", "runs", "inbox", "effects", "claims", "sends", "topics", "receipts",
	"blob_refs", "messages", "writes", "state", "file_changes", "reads", "failures", "held", "scans", "deployments", "usage",
	"saves", "omitted", "work",
}

// staging builds a process over many transactions. Its rows have an id that no row of
// processes has, so nothing can find them until it is published.
type staging struct {
	store       *Store
	id, agentID int64
	process     *record.Process
	dead        record.Planes
	// threads are published and discarded with it.
	threads []*staging
}

func ticketOf(id int64) string { return stagedTicket + strconv.FormatInt(id, 10) }

func timestamp() string { return time.Now().UTC().Format(time.RFC3339) }

// stage reserves an id, but not the name.
func (s *Store) stage(ctx context.Context, p *record.Process) (*staging, error) {
	staged := &staging{store: s, process: p}
	return staged, s.transact(ctx, true, func(q *session) error {
		tx, err := q.create(p)
		if err != nil {
			return err
		}
		staged.agentID = tx.agentID
		staged.reserve(tx)
		return nil
	})
}

// stageThread stages a thread of a staged agent, and names it.
func (st *staging) stageThread(ctx context.Context, p *record.Process) (*staging, error) {
	p.Name = record.ThreadName(st.process.Name, p.Thread)
	p.Agent = st.process
	thread := &staging{store: st.store, agentID: st.id, process: p}
	err := st.write(ctx, func(agent *Tx) error {
		tx, err := agent.insertProcess(&Tx{Snapshot: &Snapshot{session: agent.session, P: p, agentID: st.id}})
		if err == nil {
			thread.reserve(tx)
			st.threads = append(st.threads, thread)
		}
		return err
	})
	return thread, err
}

// reserve takes the id of a process that has just been created, and removes its row again. An id is
// never given out twice.
func (st *staging) reserve(tx *Tx) {
	st.id = tx.id
	delete(tx.joined, tx.P.Name)
	tx.exec(`DELETE FROM processes WHERE id = ?`, tx.id)
	tx.exec(`INSERT INTO receipts (pid, ticket, answer) VALUES (0, ?, ?)`, ticketOf(tx.id), timestamp())
}

func (st *staging) within(q *session) *Tx {
	return &Tx{Snapshot: &Snapshot{session: q, P: st.process, id: st.id, agentID: st.agentID, dead: &st.dead}}
}

func (st *staging) read(ctx context.Context, fn func(*Snapshot) error) error {
	return st.store.transact(ctx, false, func(q *session) error { return fn(st.within(q).Snapshot) })
}

// write runs fn once. It changes the process in memory, so a collision is not tried again.
func (st *staging) write(ctx context.Context, fn func(*Tx) error) error {
	q := &session{store: st.store, write: true, joined: map[string]*Tx{}}
	return st.store.db.explain(q.run(ctx, func(q *session) error {
		if err := st.renew(q); err != nil {
			return err
		}
		return fn(st.within(q))
	}))
}

// renew notes that the process is still being made, and fails if it has been discarded.
func (st *staging) renew(q *session) error {
	if q.exec(`UPDATE receipts SET answer = ? WHERE pid = 0 AND ticket = ? AND answer <> ?`, timestamp(), ticketOf(st.id), discarding) == 0 {
		return fault.New(fault.Unavailable, "a host that started meanwhile discarded the half-made %s", st.process.Name).
			WithHint("Nothing was kept. Try again.")
	}
	return nil
}

// publish makes the process and its threads visible, in one transaction with finish.
func (st *staging) publish(ctx context.Context, finish func(*Tx) error) error {
	return st.write(ctx, func(tx *Tx) error {
		if err := tx.unstage(); err != nil {
			return err
		}
		for _, thread := range st.threads {
			if err := thread.renew(tx.session); err != nil {
				return err
			}
			if err := thread.within(tx.session).unstage(); err != nil {
				return err
			}
		}
		return finish(tx)
	})
}

func (tx *Tx) unstage() error {
	name := tx.P.Name
	if tx.exec(`INSERT INTO processes (id, name, agent, busy, doc) VALUES (?, ?, ?, 0, ?) ON CONFLICT DO NOTHING`, tx.id, name, tx.parentID(), "{}") == 0 {
		return errExists(name)
	}
	tx.joined[name] = tx
	tx.exec(`DELETE FROM receipts WHERE pid = 0 AND ticket = ?`, ticketOf(tx.id))
	tx.exec(`DELETE FROM blob_refs WHERE pid = ? AND seq = ?`, tx.id, stagedSeq)
	tx.dropSaves()
	tx.subscribe()
	return nil
}

// discard removes the process and its threads, unless they were published.
func (st *staging) discard(ctx context.Context) {
	for _, thread := range st.threads {
		thread.discard(ctx)
	}
	st.store.discardOrLog(ctx, st.id)
}

// DiscardAbandoned removes what killed imports left behind. A host calls it as it starts.
// A failure is only logged, since those rows do no harm.
func (s *Store) DiscardAbandoned(ctx context.Context) {
	_, shared := s.db.(*postgresDB)
	var abandoned []int64
	err := s.transact(ctx, false, func(q *session) error {
		q.each(func(scan scanner) {
			var ticket, answer string
			scan(&ticket, &answer)
			number, isStaged := strings.CutPrefix(ticket, stagedTicket)
			id, _ := strconv.ParseInt(number, 10, 64)
			written, _ := time.Parse(time.RFC3339, answer)
			if isStaged && (!shared || time.Since(written) > abandonedAfter) {
				abandoned = append(abandoned, id)
			}
		}, `SELECT ticket, answer FROM receipts WHERE pid = 0`)
		return nil
	})
	if err != nil {
		s.log().Warn("cannot look for half-done imports", "error", err)
	}
	for _, id := range abandoned {
		s.discardOrLog(ctx, id)
	}
}

func (s *Store) discardOrLog(ctx context.Context, id int64) {
	if err := s.discard(ctx, id); err != nil {
		s.log().Warn("cannot remove a half-done import, which a later start will", "error", err)
	}
}

// discard removes a staged process, in short transactions. It leaves one that was
// published, as it may have been by a commit whose answer was lost.
func (s *Store) discard(ctx context.Context, id int64) error {
	var staged bool
	err := s.transact(ctx, true, func(q *session) error {
		staged = q.exec(`UPDATE receipts SET answer = ? WHERE pid = 0 AND ticket = ?`, discarding, ticketOf(id)) != 0
		return nil
	})
	for more := staged; more && err == nil; {
		err = s.transact(ctx, true, func(q *session) error {
			tx := &Tx{Snapshot: &Snapshot{session: q, id: id}}
			more = tx.removeSomeEntries() || tx.removeSomeBlobs()
			if !more {
				tx.dropSaves()
				for _, table := range processTables {
					q.exec(`DELETE FROM `+table+` WHERE pid = ?`, id)
				}
				q.exec(`DELETE FROM receipts WHERE pid = 0 AND ticket = ?`, ticketOf(id))
			}
			return nil
		})
	}
	return err
}

// removeSomeEntries reports whether there were any.
func (tx *Tx) removeSomeEntries() bool {
	seqs := column[int64](tx.session, `SELECT seq FROM entries WHERE pid = ? ORDER BY seq LIMIT 200`, tx.id)
	if len(seqs) == 0 {
		return false
	}
	last := slices.Max(seqs)
	tx.exec(`DELETE FROM entries WHERE pid = ? AND seq <= ?`, tx.id, last)
	tx.exec(`DELETE FROM search WHERE rowid BETWEEN ? AND ?`, tx.searchKey(seqs[0]), tx.searchKey(last))
	return true
}

// removeSomeBlobs reports whether the process referred to any.
func (tx *Tx) removeSomeBlobs() bool {
	hashes := column[string](tx.session, `SELECT hash FROM blob_refs WHERE pid = ? LIMIT 16`, tx.id)
	for _, hash := range hashes {
		tx.exec(`DELETE FROM blob_refs WHERE hash = ? AND pid = ?`, hash, tx.id)
		tx.detachShared(hash)
		tx.freeBlob(hash)
	}
	return len(hashes) > 0
}
