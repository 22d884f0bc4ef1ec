package journal

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/google/uuid"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
)

// Snapshot is one process within a transaction, and has no method that writes. Its
// methods return no error for a failed query: it unwinds the function that Read or Write
// runs, as a panic does, and they return it.
type Snapshot struct {
	// P is saved at the commit, if it changed.
	P *record.Process

	*session
	// agentID is the id of a thread's agent, and otherwise the process's own.
	id, agentID int64
	dead        *record.Planes
}

// Tx is a [Snapshot] that can also write. It stores what it is given: which changes are
// allowed is for the engine to say.
type Tx struct {
	*Snapshot
	loaded []byte
	// touched asks for a save although P is the same, and saved reports one.
	touched, saved bool
}

// Join brings another process into the transaction, and locks it in a Write.
func (tx *Tx) Join(name string) (*Tx, bool) { return tx.join(name) }

// Join is [Tx.Join] for a reader.
func (tx *Snapshot) Join(name string) (*Snapshot, bool) {
	other, ok := tx.join(name)
	if !ok {
		return nil, false
	}
	return other.Snapshot, true
}

// Err returns the failure that the transaction will end with, if there is one.
func (tx *Snapshot) Err() error { return tx.err }

func (q *session) join(name string) (*Tx, bool) {
	name = record.StoredName(name)
	if tx, ok := q.joined[name]; ok {
		return tx, true
	}
	query := `SELECT id, doc FROM processes WHERE name = ?`
	if q.write {
		// Waiting for a lock only in the order of names rules out deadlock.
		lock := q.store.db.dialect().lockRow
		if len(q.wanted) > 0 && name < slices.Max(q.wanted) {
			lock = q.store.db.dialect().tryRow
		}
		query, q.wanted = query+lock, append(q.wanted, name)
	}
	tx, ok := first(collect(q, func(scan scanner) *Tx {
		tx := &Tx{Snapshot: &Snapshot{session: q}}
		scan(&tx.id, &tx.loaded)
		q.decode(tx.loaded, &tx.P)
		return tx
	}, query, name))
	ok = ok && tx.findAgent()
	if ok {
		q.joined[name] = tx
	}
	return tx, ok
}

func (q *session) create(p *record.Process) (*Tx, error) {
	if _, exists := q.join(p.Name); exists {
		return nil, errExists(p.Name)
	}
	tx := &Tx{Snapshot: &Snapshot{session: q, P: p}}
	if !tx.findAgent() {
		return nil, errNoProcess(record.AgentOf(p.Name))
	}
	return q.insertProcess(tx)
}

// insertProcess gives a new process its row and its id.
func (q *session) insertProcess(tx *Tx) (*Tx, error) {
	p := tx.P
	tx.id = q.number(`INSERT INTO processes (name, agent, busy, doc) VALUES (?, ?, 0, ?) RETURNING id`, p.Name, tx.parentID(), "{}")
	tx.agentID = cmp.Or(tx.agentID, tx.id)
	if tx.id > maxProcesses {
		return nil, fault.New(fault.TooLarge, "a journal can give out %d processes and threads, erased ones included", maxProcesses).
			WithHint("Start another journal for new agents.")
	}
	q.joined[p.Name] = tx
	return tx, nil
}

func errNoProcess(name string) error {
	if record.IsThread(name) {
		agent := record.AgentOf(name)
		return fault.New(fault.ProcessNotFound, "there is no thread %q", name).WithHint("A thread begins with its first message. List them with: unstitch threads %s", agent)
	}
	return fault.New(fault.ProcessNotFound, "there is no process %q", name).WithHint("List the processes with: unstitch status")
}

func errExists(name string) error {
	return fault.New(fault.ProcessExists, "there is already a process %q", name).WithHint("Choose another name.")
}

func newProcess(name string) *record.Process {
	return &record.Process{Name: name, UUID: uuid.New(), State: record.Created}
}

func (tx *Tx) save() {
	if !tx.touched && bytes.Equal(tx.encode(tx.P), tx.loaded) {
		return
	}
	p := tx.P
	tx.store.gate(p)
	p.Version++
	var active int64
	if p.Thread != "" {
		active = p.Clock
	}
	// The manifest is not at hand, so this takes the fewest failures that one could allow.
	troubled := p.Troubled(1)
	tx.exec(`UPDATE processes SET busy = ?, troubled = ?, active = ?, doc = ? WHERE id = ?`, busyness(*p), troubled, active, tx.encode(p), tx.id)
	tx.saved = true
}

// The values of the column processes.busy.
const (
	idle = iota
	working
	awaitingApproval
	stuck
	runningCommand
)

func busyness(p record.Process) int {
	// A thread that only its agent holds back has to be found when that resumes.
	p.Agent = nil
	switch {
	case p.WaitingApproval() != nil:
		return awaitingApproval
	case p.Stuck != nil:
		return stuck
	case p.Command() != nil:
		return runningCommand
	case p.Ready() || p.Open != nil && p.Attached == nil || p.Hold != nil || p.Placing != nil || p.SendsAt() != 0 || len(p.Requests) > 0:
		return working
	}
	return idle
}

// Upsert is Write, but creates the process if there is none.
func (s *Store) Upsert(ctx context.Context, name string, fn func(*Tx) error) error {
	return s.transact(ctx, true, func(q *session) (err error) {
		tx, ok := q.join(name)
		if !ok {
			if tx, err = q.create(newProcess(name)); err != nil {
				return err
			}
		}
		return fn(tx)
	})
}

// Processes returns every agent, by name, and no threads.
func (s *Store) Processes(ctx context.Context) ([]record.Process, error) {
	return s.list(ctx, `SELECT doc FROM processes WHERE agent = 0 ORDER BY name`)
}

// Busy returns the processes whose workflow should be doing something.
func (s *Store) Busy(ctx context.Context) ([]record.Process, error) {
	return s.list(ctx, `SELECT doc FROM processes WHERE busy > 0`)
}

func (s *Store) list(ctx context.Context, query string) (all []record.Process, err error) {
	err = s.transact(ctx, false, func(q *session) error {
		all = docs[record.Process](q, query)
		agents := map[string]*record.Process{}
		for i, p := range all {
			if agent := record.AgentOf(p.Name); p.Thread != "" {
				if agents[agent] == nil {
					_, agents[agent] = q.peek(agent)
				}
				all[i].Agent = agents[agent]
			}
		}
		return nil
	})
	return all, err
}

// PutReceipt records the answer to a request. The first answer stands.
func (tx *Tx) PutReceipt(ticket string, answer any) {
	tx.touched = true
	tx.store.gate(&answer)
	tx.exec(`INSERT INTO receipts VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING`, tx.id, ticket, tx.encode(answer), tx.P.Head)
}

// Receipt reports whether a request was answered, and decodes the answer into a
// pointer unless that is nil.
func (tx *Snapshot) Receipt(ticket string, into any) bool {
	answer, ok := first(column[[]byte](tx.session, `SELECT answer FROM receipts WHERE pid = ? AND ticket = ?`, tx.id, ticket))
	if ok && into != nil {
		tx.decode(answer, into)
	}
	return ok
}
