package database

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/unstitch-dev/unstitch/internal/fault"
)

// auditFunction gives what a write has captured, and the tables that its session has changed.
var auditFunction = fmt.Sprintf(`CREATE OR REPLACE FUNCTION unstitch.audit(id uuid) RETURNS jsonb LANGUAGE plpgsql SET search_path = pg_catalog AS $$
BEGIN
  RETURN jsonb_build_object('tally', unstitch.tally(),
    'tables', (SELECT jsonb_agg(%s || to_jsonb(counts) ORDER BY c.relname) FROM (
      SELECT relation::oid::text AS oid, coalesce(pg_partition_root(relation), relation)::text AS root,
        count(*) FILTER (WHERE was IS NULL) AS inserted, count(*) FILTER (WHERE became IS NULL) AS deleted,
        count(*) FILTER (WHERE was IS NOT NULL AND became IS NOT NULL) AS updated
      FROM unstitch.changes WHERE write = id GROUP BY relation) counts, %s WHERE c.oid = counts.oid::oid),
    'sample', (SELECT jsonb_agg(first) FROM (
      SELECT relation::oid::text AS oid, was, became FROM unstitch.changes
      WHERE write = id AND coalesce(octet_length(was), 0) + coalesce(octet_length(became), 0) < %d LIMIT %d) first),
    'own', 'unstitch.changes'::regclass::oid::text, 'counts', current_setting('track_counts')::bool);
END $$`, tableJSON, relations, sampledRow, sampled)

// serverAudit is what unstitch.audit gives.
type serverAudit struct {
	Tally  map[string]int64
	Tables []struct {
		audited
		OID, Root string
	}
	Sample []struct {
		OID         string
		Was, Became *string
	}
	// Own is the OID of the table of changes, and Counts says that the server keeps a tally.
	Own    string
	Counts bool
}

// The statements around a write's own. The first waits for an earlier attempt that is still open, and
// fails if that has committed.
const (
	openWrite  = `INSERT INTO unstitch.writes (id) VALUES ($1)`
	nameWrite  = `SELECT unstitch.tally(), pg_catalog.set_config('unstitch.write', $1, true)`
	auditWrite = `SELECT unstitch.audit($1)`
	// Deferred triggers and constraints act before the audit, and not after it.
	runDeferred = `SET CONSTRAINTS ALL IMMEDIATE`
)

func (p *postgres) attempt(ctx context.Context, w Write, judge func(audit) error) (Written, error) {
	conn, err := p.pool.Acquire(ctx)
	if err != nil {
		return Written{}, p.explain(err)
	}
	defer conn.Release()
	link := conn.Conn().PgConn()
	result, found, err := p.send(ctx, link, w)
	if err == nil {
		err = judge(found)
	}
	if err != nil {
		// The pool closes a connection on which this fails.
		_ = link.Exec(ctx, "ROLLBACK; "+resetSession).Close()
		if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.SchemaName == "unstitch" && refusal.ConstraintName == "writes_pkey" {
			return p.lookUp(ctx, link, w)
		}
		return Written{Result: result}, p.explainWrite(err)
	}
	err = link.Exec(ctx, "COMMIT; "+resetSession).Close()
	if err != nil {
		// Even an error may have come after the commit. The next attempt finds out.
		return Written{}, ErrUnknown
	}
	return found.written(p.spec, w, result), nil
}

func (p *postgres) explainWrite(err error) error {
	const noSchema, noTable = "3F000", "42P01"
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	switch {
	case errors.Is(err, ErrNoChange), errors.Is(err, errTrial):
		return err
	case refused && (refusal.Code == noSchema || refusal.Code == noTable) && strings.Contains(refusal.Message, `"unstitch`):
		return errNotSetUp(p.spec.Name)
	}
	return p.explain(err)
}

// send takes a write as far as its commit, in one round trip.
func (p *postgres) send(ctx context.Context, link *pgconn.PgConn, w Write) (result Result, found audit, err error) {
	id := [][]byte{[]byte(w.ID.String())}
	var batch pgconn.Batch
	steps := []string{"BEGIN", p.limit(), openWrite, nameWrite, w.SQL, runDeferred, auditWrite}
	params := [][][]byte{nil, nil, id, id, textParams(w.Params), nil, id}
	const baselineStep, ownStep, auditStep = 3, 4, 6
	for i, statement := range steps {
		batch.ExecParams(statement, params[i], nil, nil, nil)
	}
	var baseline, after []byte
	results := link.ExecBatch(ctx, &batch)
	for step := 0; results.NextResult(); step++ {
		reader := results.ResultReader()
		switch {
		case step == ownStep:
			result, _ = readResult(reader)
		case step == baselineStep && reader.NextRow():
			baseline = slices.Clone(reader.Values()[0])
		case step == auditStep && reader.NextRow():
			after = slices.Clone(reader.Values()[0])
		}
		_, _ = reader.Close() // The batch has the error too.
	}
	if err := results.Close(); err != nil {
		return result, found, err
	}
	found, err = p.readAudit(ctx, link, baseline, after)
	return result, found, err
}

// readAudit compares what was captured with the tally since a baseline.
func (p *postgres) readAudit(ctx context.Context, link *pgconn.PgConn, baseline, after []byte) (found audit, err error) {
	var before map[string]int64
	var server serverAudit
	if err := errors.Join(json.Unmarshal(baseline, &before), json.Unmarshal(after, &server)); err != nil {
		return found, err
	}
	if !server.Counts {
		return found, fault.New(fault.InvalidState, "the server has track_counts off, so no capture can be checked").WithHint("Turn it on, as it is by default.")
	}
	touched := server.Tally
	for oid, n := range before {
		touched[oid] -= n
	}
	found = p.captured(server)
	for i, t := range server.Tables {
		found.tables[i].Touched = touched[t.OID]
		touched[server.Own] -= t.Inserted + t.Updated + t.Deleted
		delete(touched, t.OID)
	}
	for _, oid := range slices.Sorted(maps.Keys(touched)) {
		if touched[oid] == 0 {
			continue
		}
		t, err := p.uncapturedTable(ctx, link, oid)
		if err != nil {
			return found, err
		}
		t.Touched = touched[oid]
		found.tampered = found.tampered || strings.HasPrefix(t.SQL, "unstitch.") || strings.HasPrefix(t.SQL, "pg_")
		found.tables = append(found.tables, t)
	}
	return found, nil
}

func (p *postgres) captured(server serverAudit) (found audit) {
	byOID := map[string]Table{}
	for _, t := range server.Tables {
		t.Allowed = p.lists(t.Name) || p.lists(strings.ReplaceAll(t.Root, `"`, ""))
		byOID[t.OID] = t.Table
		found.tables = append(found.tables, t.audited)
	}
	for _, row := range server.Sample {
		found.sample = append(found.sample, image{table: byOID[row.OID], was: decodeRecord(row.Was), became: decodeRecord(row.Became)})
	}
	return found
}

func (p *postgres) lists(name string) bool {
	name = strings.TrimPrefix(name, "public.")
	return slices.Contains(p.spec.Write, name) || slices.Contains(p.spec.Write, "public."+name)
}

func (p *postgres) uncapturedTable(ctx context.Context, link *pgconn.PgConn, oid string) (t audited, err error) {
	found := link.ExecParams(ctx, `SELECT `+tableJSON+` FROM `+relations+` WHERE c.oid = $1`, [][]byte{[]byte(oid)}, nil, nil, nil).Read()
	if found.Err != nil || len(found.Rows) == 0 {
		return t, found.Err
	}
	err = json.Unmarshal(found.Rows[0][0], &t)
	t.Allowed = p.lists(t.Name)
	return t, err
}

// lookUp returns a write that has committed before.
func (p *postgres) lookUp(ctx context.Context, link *pgconn.PgConn, w Write) (Written, error) {
	found := link.ExecParams(ctx, auditWrite, [][]byte{[]byte(w.ID.String())}, nil, nil, nil).Read()
	var server serverAudit
	if found.Err != nil || json.Unmarshal(found.Rows[0][0], &server) != nil {
		return Written{}, ErrUnknown
	}
	written := p.captured(server).written(p.spec, w, Result{})
	written.Replayed = true
	return written, nil
}
