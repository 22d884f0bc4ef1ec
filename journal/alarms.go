package journal

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
)

// An alarm counts calls in all of an agent's threads, as limits do, so it is kept among the claims.
// Those go by names that no tool can have, and their Day is a time in microseconds.
const (
	countedPrefix = "counted:"
	raisedAlarms  = "alarm:"
	// beganAmount holds when the run of a counted call began.
	beganAmount = "began"
)

// Alarm says that a tool has been called too often, and that its calls wait for a person.
type Alarm struct {
	Tool string `json:"tool"`
	// Since is when the first run began whose call was counted towards it.
	Since time.Time `json:"since"`
}

// Alarms returns those that are raised for the process's agent.
func (tx *Snapshot) Alarms() (alarms []Alarm) {
	for _, c := range tx.claims(`tool = ? ORDER BY day`, raisedAlarms) {
		alarms = append(alarms, Alarm{Tool: c.Once, Since: time.UnixMicro(c.Day).UTC()})
	}
	return alarms
}

// CountCall counts a call of the open run towards its tool's alarm, and reports whether that is
// raised. A call that was let through before is let through again.
func (tx *Tx) CountCall(call uuid.UUID, tool string, rule manifest.Alarm) (raised bool) {
	tx.LockClaims()
	now := time.Now()
	own := record.Claim{Call: uuid.NewSHA1(call, []byte(countedPrefix)), Tool: countedPrefix + tool, Day: now.UnixMicro()}
	if len(tx.claims(`call_id = ?`, own.Call)) > 0 {
		return false
	}
	if slices.ContainsFunc(tx.Alarms(), func(a Alarm) bool { return a.Tool == tool }) {
		return true
	}
	tx.ForgetDays(own.Tool, now.Add(-rule.Per).UnixMicro())
	first, _ := tx.Entry(tx.P.Open.FirstSeq)
	began := first.Timestamp.UnixMicro()
	if tx.number(`SELECT COUNT(*) FROM claims WHERE pid = ? AND tool = ?`, tx.agentID, own.Tool) < int64(rule.Calls) {
		own.Amounts = map[string]json.Number{beganAmount: json.Number(strconv.FormatInt(began, 10))}
		tx.Claim(own)
		return false
	}
	for _, counted := range tx.claims(`tool = ?`, own.Tool) {
		at, _ := counted.Amounts[beganAmount].Int64()
		began = min(began, at)
	}
	tx.Claim(record.Claim{Call: uuid.NewSHA1(uuid.Nil, []byte(raisedAlarms+tool)), Tool: raisedAlarms, Once: tool, Day: began})
	tx.Emit(Event{
		Type:    "tool.alarm",
		Run:     tx.P.Open.Number,
		Tool:    tool,
		Message: fmt.Sprintf("%s was called more than %d times within %s, so its calls now wait for approval", tool, rule.Calls, rule.Per),
	})
	return true
}

// ClearAlarm lets a tool run unasked again, with a count of zero. It reports false if no alarm was raised.
func (tx *Tx) ClearAlarm(tool string) bool {
	tx.LockClaims()
	if tx.exec(`DELETE FROM claims WHERE pid = ? AND tool = ? AND once = ?`, tx.agentID, raisedAlarms, tool) == 0 {
		return false
	}
	tx.ForgetDays(countedPrefix+tool, End)
	return true
}
