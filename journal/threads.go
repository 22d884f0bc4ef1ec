package journal

import (
	"context"
	"unicode/utf8"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
)

// peek reads a process's record without locking it, or returns nil.
func (q *session) peek(name string) (id int64, p *record.Process) {
	if tx, ok := q.joined[name]; ok {
		return tx.id, tx.P
	}
	q.each(func(scan scanner) {
		var doc []byte
		scan(&id, &doc)
		q.decode(doc, &p)
	}, `SELECT id, doc FROM processes WHERE name = ?`, name)
	return id, p
}

// findAgent gives a thread its agent's record, and reports false if that is gone. The agent
// is not locked, so its threads do not wait for each other.
func (tx *Snapshot) findAgent() bool {
	tx.agentID = tx.id
	if tx.P.Thread != "" {
		tx.agentID, tx.P.Agent = tx.peek(record.AgentOf(tx.P.Name))
	}
	return tx.P.Thread == "" || tx.P.Agent != nil
}

// parentID returns the value of the column processes.agent.
func (tx *Snapshot) parentID() int64 {
	if tx.P.Thread == "" {
		return 0
	}
	return tx.agentID
}

// Thread joins one of an agent's threads, and creates it if there is none.
func (tx *Tx) Thread(key string) (*Tx, error) { return tx.thread(tx.P.Name, key) }

func checkKey(key string) error {
	if key == "" || len(key) > record.MaxThreadKey || !utf8.ValidString(key) {
		return fault.New(fault.InvalidField, "a thread's key is 1 to %d bytes of text, and this has %d bytes", record.MaxThreadKey, len(key))
	}
	return nil
}

func (q *session) thread(agent, key string) (*Tx, error) {
	if err := checkKey(key); err != nil {
		return nil, err
	}
	if record.IsThread(agent) {
		return nil, fault.New(fault.InvalidField, "a thread has no threads of its own").WithHint("Name the agent.")
	}
	name := record.ThreadName(agent, key)
	if tx, ok := q.join(name); ok {
		return tx, nil
	}
	p := newProcess(name)
	p.Thread = key
	if _, of := q.peek(agent); of != nil {
		// What a fork may not do, its threads may not either.
		p.Fork = of.Fork
	}
	tx, err := q.create(p)
	if fault.Is(err, fault.ProcessExists) {
		// Another transaction has just made it.
		return q.joined[name], nil
	}
	return tx, err
}

// WriteThread is Write on a thread, which is created if there is none.
func (s *Store) WriteThread(ctx context.Context, agent, key string, fn func(*Tx) error) error {
	return s.transact(ctx, true, func(q *session) error {
		tx, err := q.thread(agent, key)
		if err != nil {
			return err
		}
		return fn(tx)
	})
}

// Which picks among an agent's threads.
type Which int

// The choices of threads.
const (
	AllThreads Which = iota
	BusyThreads
	ThreadsAwaitingApproval
	StuckThreads
)

var whichThreads = map[Which]string{
	AllThreads: ``, BusyThreads: ` AND busy > 0`, ThreadsAwaitingApproval: ` AND busy > 0 AND busy = 2`, StuckThreads: ` AND busy > 0 AND busy = 3`,
}

// Threads returns the names of the threads that were last active before a time in Unix
// microseconds, the most recent first.
func (tx *Snapshot) Threads(which Which, before int64, limit int) []string {
	from := `FROM processes WHERE agent = ?` + whichThreads[which]
	return column[string](tx.session, `SELECT name `+from+` AND active BETWEEN ? AND ? ORDER BY active DESC`,
		tx.id, tx.pageStart(`active`, from, before, limit), before-1)
}

// ThreadNames returns the names of all of an agent's threads, the first to be begun first.
func (tx *Snapshot) ThreadNames() []string {
	return column[string](tx.session, `SELECT name FROM processes WHERE agent = ? ORDER BY id`, tx.id)
}

// HasThreads reports whether the process is an agent with at least one thread.
func (tx *Snapshot) HasThreads() bool {
	return tx.number(`SELECT 1 FROM processes WHERE agent = ? LIMIT 1`, tx.id) != 0
}

// inThreads picks the rows of a small table that belong to an agent's threads. It does not look at
// the idle ones, which may be very many.
const inThreads = `(SELECT p.agent FROM processes p WHERE p.id = pid) = ?`

// ThreadsWithEvents returns the names of the threads in which events wait, the first to be begun first.
func (tx *Snapshot) ThreadsWithEvents() []string {
	return column[string](tx.session,
		`SELECT name FROM processes WHERE id IN (SELECT pid FROM inbox WHERE standing = 0 AND `+inThreads+`) ORDER BY id`, tx.id)
}

// Backlog is what waits in all of an agent's threads together.
type Backlog struct {
	// Queued counts events, and Held calls.
	Queued int64 `json:"queued"`
	Held   int64 `json:"held"`
	// OpenEffects counts those that are pending, in doubt, marked, or failed to compensate.
	OpenEffects int64 `json:"open_effects"`
}

// ThreadBacklog adds up what waits in an agent's threads.
func (tx *Snapshot) ThreadBacklog() Backlog {
	return Backlog{
		Queued: tx.number(`SELECT COUNT(*) FROM inbox WHERE standing = 0 AND `+inThreads, tx.id),
		Held:   tx.number(`SELECT COUNT(*) FROM held WHERE `+inThreads, tx.id),
		OpenEffects: tx.number(`SELECT COUNT(*) FROM effects WHERE agent = ? AND open > 0 AND open IN (?, ?, ?) AND pid <> agent`,
			tx.id, effectUnknown, effectStuck, effectMarked),
	}
}

// CountThreads counts some of an agent's threads.
func (tx *Snapshot) CountThreads(which Which) int64 {
	return tx.number(`SELECT COUNT(*) FROM processes WHERE agent = ?`+whichThreads[which], tx.id)
}

// pageStart returns the time at which a page of the newest rows before another begins. Rows
// with the same time stay on one page, since a time is all that a cursor holds.
func (tx *Snapshot) pageStart(time, from string, before int64, limit int) int64 {
	return tx.number(`SELECT `+time+` `+from+` AND `+time+` < ? ORDER BY `+time+` DESC LIMIT 1 OFFSET ?`, tx.id, before, limit-1)
}
