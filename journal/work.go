package journal

import (
	"encoding/json"
	"time"

	"github.com/google/uuid"
)

// The stages of a row of work. The last two are an agent's flags, each with one row.
const (
	workPosted = iota
	workTaken
	workAnswered
	// clientSeen has the time at which a client last asked for work.
	clientSeen
	// reversesDeferred has the time at which the reverses that wait for a client were last asked for.
	reversesDeferred
)

// Work is a function that a client is asked to run.
type Work struct {
	ID uuid.UUID `json:"id"`
	// Tool is empty if the client is only to answer that it is there.
	Tool string          `json:"tool"`
	Args json.RawMessage `json:"args"`
	// Key is the same each time that one reverse or call is tried, for a service's idempotency key.
	Key    string `json:"key,omitempty"`
	Thread string `json:"thread,omitempty"`
}

// Returned is how a client's function ended.
type Returned struct {
	Result json.RawMessage `json:"result,omitempty" outside:"yes"`
	// Error is set if it raised one, and ErrorTypes then names its class and those above that.
	Error      string   `json:"error,omitempty" outside:"yes"`
	ErrorTypes []string `json:"error_types,omitempty"`
	// ErrorStatus is the HTTP status that the error carries, if any.
	ErrorStatus int `json:"error_status,omitempty"`
}

// PostWork offers work to the agent's clients.
func (tx *Tx) PostWork(w Work) {
	tx.exec(`INSERT INTO work VALUES (?, ?, ?, ?, ?, ?)`, tx.agentID, w.ID, workPosted, time.Now().UnixMicro(), text(w.Tool), tx.encode(w))
}

// PostedWork returns the work that nobody has taken, oldest first.
func (tx *Snapshot) PostedWork() []Work {
	return collect(tx.session, func(scan scanner) (w Work) {
		var doc []byte
		scan(&doc)
		tx.decode(doc, &w)
		return w
	}, `SELECT doc FROM work WHERE pid = ? AND stage = ? AND at > ? ORDER BY at`, tx.agentID, workPosted, time.Now().Add(-WorkOffered).UnixMicro())
}

// WorkOffered is how long work can be taken. It is then too late, also if its host has died.
const WorkOffered = 10 * time.Second

// TakeWork reports whether the work was still to be had. Only one caller ever gets it.
func (tx *Tx) TakeWork(id uuid.UUID) bool {
	return tx.exec(`UPDATE work SET stage = ? WHERE pid = ? AND id = ? AND stage = ?`, workTaken, tx.agentID, id, workPosted) > 0
}

// WithdrawWork reports whether the work was taken back before anyone had taken it.
func (tx *Tx) WithdrawWork(id uuid.UUID) bool {
	return tx.exec(`DELETE FROM work WHERE pid = ? AND id = ? AND stage = ?`, tx.agentID, id, workPosted) > 0
}

// AnswerWork reports false if nobody waits for the answer any more.
func (tx *Tx) AnswerWork(id uuid.UUID, answer Returned) bool {
	tx.store.gate(&answer)
	return tx.exec(`UPDATE work SET stage = ?, doc = ? WHERE pid = ? AND id = ? AND stage = ?`, workAnswered, tx.encode(answer), tx.agentID, id, workTaken) > 0
}

// WorkAnswer returns the answer to some work, or nil.
func (tx *Snapshot) WorkAnswer(id uuid.UUID) (answer *Returned) {
	for _, doc := range column[[]byte](tx.session, `SELECT doc FROM work WHERE pid = ? AND id = ? AND stage = ?`, tx.agentID, id, workAnswered) {
		tx.decode(doc, &answer)
	}
	return answer
}

// ForgetWork deletes some work, and what hosts that died have left behind.
func (tx *Tx) ForgetWork(id uuid.UUID) {
	const abandoned = 24 * time.Hour
	tx.exec(`DELETE FROM work WHERE pid = ? AND (id = ? OR stage <= ? AND at < ?)`, tx.agentID, id, workAnswered, time.Now().Add(-abandoned).UnixMicro())
}

func (tx *Snapshot) flag(stage int) (at time.Time, set bool) {
	micros, set := first(column[int64](tx.session, `SELECT at FROM work WHERE pid = ? AND stage = ?`, tx.agentID, stage))
	return time.UnixMicro(micros), set
}

func (tx *Tx) setFlag(stage int, at time.Time) {
	tx.exec(`INSERT INTO work VALUES (?, ?, ?, ?, '', ?) ON CONFLICT (pid, id) DO UPDATE SET at = excluded.at`,
		tx.agentID, uuid.UUID{15: byte(stage)}, stage, at.UnixMicro(), []byte("{}"))
}

// SeeClient notes that one of the agent's clients asks for work.
func (tx *Tx) SeeClient() { tx.setFlag(clientSeen, time.Now()) }

// ClientConnected reports whether one has done so lately.
func (tx *Snapshot) ClientConnected() bool {
	const lately = 15 * time.Second
	at, _ := tx.flag(clientSeen)
	return time.Since(at) < lately
}

// DeferReverses notes that some of the agent's reverses wait for a client, and when they were last
// asked for again.
func (tx *Tx) DeferReverses(asked time.Time) { tx.setFlag(reversesDeferred, asked) }

// ReversesDeferred returns what DeferReverses has noted.
func (tx *Snapshot) ReversesDeferred() (asked time.Time, deferred bool) {
	return tx.flag(reversesDeferred)
}

// EndDeferral notes that none waits any more.
func (tx *Tx) EndDeferral() {
	tx.exec(`DELETE FROM work WHERE pid = ? AND stage = ?`, tx.agentID, reversesDeferred)
}
