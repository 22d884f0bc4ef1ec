package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/unstitch-dev/unstitch/internal/database"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/strictjson"
	"github.com/unstitch-dev/unstitch/internal/undo"
)

// Database returns one of a manifest's databases.
func (env *Env) Database(spec manifest.Database) (*database.DB, error) {
	address, err := env.Secrets.Expand(spec.URL)
	if err != nil {
		return nil, err
	}
	if own := env.Files.DataDir; own != "" && !database.IsPostgres(address) && filepath.Dir(spec.Path(address)) == own {
		return nil, fault.New(fault.InvalidManifest, "the database %s lies in the host's data directory", spec.Name).WithHint("Keep it elsewhere.")
	}
	return env.Databases.Get(spec, address)
}

// runDatabase is the executor of a database's own two tools.
func runDatabase(ctx context.Context, s *session, args json.RawMessage) ([]byte, error) {
	if s.Tool.Name == s.Database.QueryTool() {
		return s.DatabaseQuery(ctx, s.Database.Name, args)
	}
	return s.DatabaseExecute(ctx, s.Database.Name, args)
}

// granted returns a database that the tool may use, with a statement for it.
func (s *session) granted(name string, request json.RawMessage) (spec *manifest.Database, statement database.Statement, err error) {
	spec = s.manifest.Database(name)
	if spec == nil || !slices.Contains(s.Plugin.Databases, name) {
		return nil, statement, fault.New(fault.WriteDenied, "the plugin %s may not use the database %.60q", s.Plugin.Name, name).
			WithHint("List it under the plugin's `databases` in the manifest.")
	}
	err = strictjson.Decode(request, &statement)
	return spec, statement, err
}

func (s *session) DatabaseQuery(ctx context.Context, name string, request json.RawMessage) (json.RawMessage, error) {
	spec, statement, err := s.granted(name, request)
	if err != nil {
		return nil, err
	}
	db, err := s.env.Database(*spec)
	if err != nil {
		return nil, err
	}
	result, err := db.Query(ctx, statement)
	if err != nil {
		return nil, err
	}
	return record.Encode(result)
}

func (s *session) DatabaseExecute(ctx context.Context, name string, request json.RawMessage) (json.RawMessage, error) {
	spec, statement, err := s.granted(name, request)
	if err != nil {
		return nil, err
	}
	if _, held := s.ledger.(*Held); held || len(spec.Write) == 0 {
		return nil, fault.New(fault.WriteDenied, "the database %s may only be read here", name).WithHint("List tables under its write. A held call cannot change them.")
	}
	db, err := s.env.Database(*spec)
	if err != nil {
		return nil, err
	}
	const described = 200
	x, err := s.effect(ctx, outgoing{
		request: record.Request{Method: "SQL", URL: name + ": " + printable.Line(statement.SQL, described), Body: withSortedKeys(request)},
		host:    name,
		// The database knows a write by its key for as long as it keeps the rows.
		keyLife: spec.Keep,
		timeout: 6 * spec.Timeout,
		send: func(ctx context.Context, key string) answer {
			return judgeWrite(s.sendWrite(ctx, db, *spec, database.Write{Statement: statement, ID: uuid.MustParse(key)}))
		},
	})
	switch {
	case err != nil:
		return nil, err
	case x.Unknown():
		return nil, inDoubt(x.Error)
	case x.Response == nil:
		return nil, fault.New(fault.InvalidState, "%s", x.Error)
	}
	return x.Response.Body, nil
}

// sendWrite lets through what a person has approved: many rows, or what cannot be captured.
func (s *session) sendWrite(ctx context.Context, db *database.DB, spec manifest.Database, w database.Write) (database.Written, error) {
	counted := s.approved != nil && s.approved.Rows > 0
	switch {
	case s.approved == nil:
		w.Unasked = spec.Unasked()
	case counted:
		// A table in use grows a little while a person decides.
		w.Unasked = new(s.approved.Rows + s.approved.Rows/10)
	}
	written, err := db.Write(ctx, w)
	if unasked, ok := errors.AsType[database.UnaskedError](err); ok && counted {
		return written, fault.New(fault.Forbidden, "nothing was changed: it now changes %d rows, and %d were approved", unasked.Rows, s.approved.Rows).
			WithHint("Make the call again, and a person is asked again.")
	}
	if errors.Is(err, database.ErrUncaptured) && s.approved != nil && !counted && spec.AskIfUncaptured {
		w.Irreversible = true
		return db.Write(ctx, w)
	}
	return written, err
}

// judgeWrite says what came of one write. A database that answers at all has looked for an earlier
// send, so its refusal is for those too.
func judgeWrite(written database.Written, err error) answer {
	switch {
	case errors.Is(err, database.ErrUnknown):
		return answer{verdict: unclear, why: fault.Explain(err)}
	case errors.Is(err, database.ErrUnreachable):
		return answer{verdict: notSent, why: fault.Explain(err)}
	case errors.Is(err, database.ErrNoChange):
		written.Rows = &record.Rows{}
		return answer{verdict: rejected, replayed: true, why: err.Error(), response: &record.Response{Body: resultOfWrite(written)}}
	case err != nil:
		return answer{verdict: rejected, replayed: true, why: fault.Explain(err)}
	}
	return answer{verdict: accepted, response: &record.Response{Body: resultOfWrite(written), Rows: written.Rows}}
}

// resultOfWrite is what the model or the plugin gets.
func resultOfWrite(written database.Written) []byte {
	var result struct {
		Changed *int64 `json:"changed,omitempty"`
		Tables  string `json:"tables,omitempty"`
		Note    string `json:"note,omitempty"`
		*database.Result
	}
	if rows := written.Rows; rows != nil {
		result.Changed = new(rows.Total())
		result.Tables = rows.Counts()
	} else {
		result.Note = "It is done, and cannot be taken back."
	}
	if written.Replayed {
		result.Note = "It is done. Any rows that it returned were lost on the way, so query for them."
	} else if len(written.Columns) > 0 {
		result.Result = &written.Result
	}
	encoded, _ := record.Encode(result) // A result holds only what JSON can.
	return encoded
}

// weighWrite finds out whether a call of a database's execute tool needs a person, by making it and
// rolling it back. Any other refusal is left for the call itself to meet.
func (c *Call) weighWrite(ctx context.Context) {
	spec := c.binding.Database
	if spec == nil || c.mustAsk || c.binding.ReadOnly() || spec.Approval == nil && !spec.AskIfUncaptured {
		return
	}
	w := database.Write{ID: c.effectID(0), Unasked: spec.Unasked()}
	db, err := c.env.Database(*spec)
	if err == nil && strictjson.Decode(c.args, &w.Statement) == nil {
		err = db.Try(ctx, w)
	}
	unasked, many := errors.AsType[database.UnaskedError](err)
	c.rows = unasked.Rows
	c.mustAsk = many || errors.Is(err, database.ErrUncaptured) && spec.AskIfUncaptured
	if c.mustAsk {
		c.whyAsk = strings.TrimPrefix(strings.TrimPrefix(err.Error(), "nothing was changed: "), "nothing was changed, since ")
		c.binding.Rules.Approval = cmp.Or(spec.Approval, c.binding.Rules.Approval)
	}
}

// TurnRows puts the rows of some writes to one database back, or applies them again, in one transaction.
func (env *Env) TurnRows(ctx context.Context, spec manifest.Database, writes []record.Rows, overwrite bool) undo.Reversed {
	db, err := env.Database(spec)
	var overwrote []record.Field
	if err == nil {
		overwrote, err = db.Turn(ctx, writes, overwrite)
	}
	if err == nil {
		return undo.Reversed{Back: true, Overwrote: overwrote}
	}
	reversed := undo.Reversed{Failure: &undo.ReverseFailure{Message: fault.Explain(err), Retry: errors.Is(err, database.ErrUnreachable)}}
	if conflict, ok := errors.AsType[*database.Conflict](err); ok {
		reversed.Changed = conflict.Changed
	}
	return reversed
}
