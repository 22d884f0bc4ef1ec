package tools

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/internal/egress"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/secret"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/internal/undo/reverse"
	"github.com/unstitch-dev/unstitch/internal/workspace"
	"github.com/unstitch-dev/unstitch/journal"
)

// maxReruns is how often a tool runs whose commit another's write keeps overtaking.
const maxReruns = 5

// errEnded refuses a step of a call that has ended, or whose run has.
var errEnded = fault.New(fault.InvalidState, "the call has already ended")

// Call is one attempt at a journaled tool_call.
type Call struct {
	use
	owner *record.Process
	index int
	asked record.ToolCall
	// today is set if the call has waited for approval, and another manifest was deployed meanwhile.
	today *manifest.Deployment
	// mustAsk says that it needs a person's approval, whatever the rules say of its arguments.
	mustAsk bool
	whyAsk  string
	// rows is how many it would change in a database, where that is why.
	rows int64
	// readFirst holds what the tool that runs before it read of the state.
	readFirst []record.Read
	// receivers holds the processes that the call has sent a message to.
	receivers []*record.Process
}

// Load returns a call of the open run, whose deployment is d.
func Load(env *Env, tx *journal.Snapshot, d *manifest.Deployment, index int) (*Call, error) {
	run := tx.P.Open.Number
	id := tx.P.CallID(run, index)
	e, ok := tx.Find(id)
	if !ok {
		return nil, fault.New(fault.Corrupt, "run %d has no call number %d", run, index)
	}
	c := &Call{owner: tx.P, index: index, asked: journal.Data[record.ToolCall](tx, e)}
	c.use = use{env: env, name: tx.P.Name, deployment: d, id: id, run: run, at: e.Timestamp, args: c.asked.Args, facts: reverse.Facts(tx, run)}
	c.binding, _ = d.Find(c.asked.Tool)
	// A call that has begun to wait goes on waiting, also once its alarm is cleared.
	c.mustAsk = tx.P.Open.Approval != nil && tx.P.Open.Approval.ID == id
	if c.binding.Rules.Before == nil && !c.mustAsk {
		return c, nil
	}
	first, begun := tx.Effect(c.effectID(0))
	if begun {
		c.before = first.Before
	}
	var err error
	if latest := reverse.Latest(tx.P); !begun && c.mustAsk && latest != tx.P.Open.Deployment {
		c.today, err = tx.Deployment(latest)
	}
	return c, err
}

// Asked returns the call as it was journaled.
func (c *Call) Asked() record.ToolCall { return c.asked }

// Result returns the call's journaled result, or nil.
func (c *Call) Result(tx *journal.Snapshot) *record.ToolResult {
	e, ended := tx.Find(tx.P.ResultID(c.run, c.index))
	if !ended {
		return nil
	}
	return new(journal.Data[record.ToolResult](tx, e))
}

// Receivers returns the processes to which the call committed a message, as they were then.
func (c *Call) Receivers() []*record.Process { return c.receivers }

// Run checks the call, passes it through its guards, and then holds it or makes it. It
// reports a call that waits for approval. Whatever the tool does wrong is its result, so
// after an error the call can be tried again.
func (c *Call) Run(ctx context.Context) (waits bool, err error) {
	waits, err = c.advance(ctx)
	if errors.Is(err, errEnded) {
		return false, nil
	}
	return waits, err
}

func (c *Call) advance(ctx context.Context) (waits bool, err error) {
	if c.owner.Command() != nil {
		return false, c.recoverCommand(ctx)
	}
	if refused := c.check(); refused != nil {
		return false, c.Fail(ctx, refused)
	}
	refused, err := c.checkEarly(ctx)
	if err != nil {
		return false, err
	}
	if refused != nil {
		return false, c.Fail(ctx, refused)
	}
	c.weighWrite(ctx)
	decided, err := c.guard(ctx)
	switch {
	case err != nil || decided.waits:
		return decided.waits, err
	case decided.refused != nil:
		return false, c.Fail(ctx, decided.refused)
	}
	return false, executorFor(c.binding).call(ctx, c)
}

// Fail ends the call with an error as its result, and none of its writes.
func (c *Call) Fail(ctx context.Context, why error) error {
	err := c.commit(ctx, c.failure(why))
	if errors.Is(err, errEnded) {
		return nil
	}
	return err
}

// check reports what is wrong with the call itself.
func (c *Call) check() error {
	switch {
	case c.binding.Tool.Name == "" || c.binding.Tool.Hidden:
		return fault.New(fault.NotFound, "there is no tool %.80q", c.asked.Tool)
	case c.asked.Malformed:
		return fault.New(fault.InvalidJSON, "the arguments are not valid JSON, or are too large or deep")
	case c.owner.Redacted && bytes.Contains(c.args, []byte(secret.Redacted)):
		return fault.New(fault.InvalidField, "the arguments hold the mark that stands for a secret, so the tool was not run").
			WithHint("It would get the mark in the secret's place. Leave that text out: to change a file that holds it, edit the lines around it.")
	}
	if err := c.checkArgs(); err != nil {
		return err
	}
	if c.today != nil {
		if err := c.meet(c.today); err != nil {
			return err
		}
	}
	return c.makeClaim()
}

// decision is what the guards make of a call. Its zero value lets the call go ahead.
type decision struct {
	// waits says that a person has yet to decide.
	waits   bool
	refused error
}

// guard applies the limits, the alarm and the approval that the manifest puts on the tool.
func (c *Call) guard(ctx context.Context) (d decision, err error) {
	if !c.needsPerson() && c.claim == nil && c.binding.Rules.Alarm == nil {
		return decision{}, nil
	}
	err = c.env.Store.Write(ctx, c.name, func(tx *journal.Tx) (err error) {
		if err := c.fence(tx); err != nil {
			return err
		}
		d, err = c.decide(tx)
		return err
	})
	return d, err
}

func (c *Call) needsPerson() bool {
	rule := c.binding.Rules.Approval
	return c.mustAsk || rule != nil && above(rule, c.args)
}

// decide checks and claims in one transaction, so that threads cannot both pass.
func (c *Call) decide(tx *journal.Tx) (d decision, err error) {
	if refused := c.overLimit(tx); refused != nil {
		return decision{refused: refused}, nil
	}
	alarm := c.binding.Rules.Alarm
	alarmed := alarm != nil && tx.CountCall(c.id, c.asked.Tool, *alarm)
	if alarmed {
		c.whyAsk = strings.TrimSuffix("the tool's alarm is raised; "+c.whyAsk, "; ")
	}
	if alarmed || c.needsPerson() {
		d, err = c.askPerson(tx)
	}
	if err != nil || d.waits || d.refused != nil || c.claim == nil {
		return d, err
	}
	return d, process.Claim(tx, *c.claim)
}

func (c *Call) askPerson(tx *journal.Tx) (d decision, err error) {
	if other := tx.P.Open.Approval; other != nil && other.ID != c.id {
		// Calls that run side by side are asked about in turn.
		return decision{waits: true}, nil
	}
	rule := cmp.Or(c.binding.Rules.Approval, &manifest.Approval{Timeout: manifest.DefaultApprovalTimeout})
	approval, err := process.AwaitApproval(tx, c.id, c.asked, rule.Timeout, c.whyAsk, c.rows)
	d.waits = approval.Decision == ""
	if approval.Decision == record.Approved {
		c.approved = &approval
	}
	if approval.Decision == record.Denied {
		d.refused = fault.New(fault.Forbidden, "the call was denied by %s", approval.Actor).WithHint("%s", approval.Note)
	}
	return d, err
}

// runAndCommit makes the call now. If another's write to the state overtakes it the tool runs
// again, and gets the recorded answers to its requests.
func (c *Call) runAndCommit(ctx context.Context) (err error) {
	defer c.lockRecord(ctx)()
	var failed error
	c.readFirst, failed, err = c.readBefore(ctx)
	var ws *workspace.Workspace
	if failed == nil && err == nil {
		ws, failed, err = c.env.openWorkspace(c.deployment, c.binding.Plugin)
	}
	if err != nil {
		return err
	}
	if failed != nil {
		return c.Fail(ctx, failed)
	}
	if ws != nil {
		defer func() { _ = ws.Close() }()
	}
	for range maxReruns {
		if err := c.attempt(ctx, ws); !errors.Is(err, errOvertaken) {
			return err
		}
		c.readFirst = nil
	}
	return c.Fail(ctx, errOvertaken)
}

// execute runs the tool once. It also returns a file that the tool could not write because
// it had changed.
func (c *Call) execute(ctx context.Context, ws *workspace.Workspace) (w *work, outdated string, err error) {
	s := c.session(c.binding)
	defer s.close()
	s.ledger, s.reads = c, slices.Clone(c.readFirst)
	s.hops, s.isolated = c.owner.Open.Hops, c.owner.Fork != nil && c.owner.Fork.NoEffects
	output, failed, err := s.run(ctx, ws, c.args)
	if err == nil {
		err = c.readAfter(ctx, s)
	}

	if err != nil {
		return nil, "", err
	}
	w = c.collect(s, output, failed)
	if s.files != nil {
		outdated = s.files.Outdated()
	}
	return w, outdated, nil
}

// hold puts the call in the ledger for later, and tells the model so.
func (c *Call) hold(ctx context.Context) error {
	if declared := c.binding.Rules.Request; declared != nil {
		// The model can still fix arguments that make no request.
		if _, err := egress.Render(*declared, reverse.Scope(c.args, c.facts)); err != nil {
			return c.Fail(ctx, err)
		}
	}
	return c.env.Store.Write(ctx, c.name, c.holdIn)
}

func (c *Call) holdIn(tx *journal.Tx) error {
	if err := c.fence(tx); err != nil {
		return err
	}
	if refused := c.mayHaveEffect(tx, 0); refused != nil {
		c.settleClaim(tx, false)
		return process.EndCall(tx, c.index, c.failure(refused).result)
	}
	e := c.newEffect(0)
	if err := process.HoldCall(tx, e, c.binding.Rules.Hold, c.at); err != nil {
		return err
	}
	c.settleClaim(tx, true)
	result, err := record.Encode(struct {
		Status string    `json:"status"`
		Due    time.Time `json:"due"`
		Note   string    `json:"note"`
	}{"scheduled", e.Delay.Due.Truncate(time.Second), "The call has not been made yet. It will be then, unless an operator cancels it. Do not ask for it again."})
	if err != nil {
		return err
	}
	return process.EndCall(tx, c.index, record.ToolResult{Tool: c.asked.Tool, Result: result})
}
