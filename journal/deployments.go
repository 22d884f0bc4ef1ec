package journal

import (
	"cmp"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
)

// Deployment returns a stored deployment, which the caller must not change. If it
// cannot be read, the error is in the result rather than in the transaction.
func (tx *Snapshot) Deployment(digest string) (*manifest.Deployment, error) {
	if d, ok := tx.store.deployments.Get(digest); ok {
		return d.For(tx.P.Thread), nil
	}
	d := &manifest.Deployment{}
	doc, err := tx.blob(digest)
	if err != nil {
		return nil, err
	}
	tx.decode(doc, d)
	if tx.store.dataDir != "" {
		d.Relocate(tx.store.dataDir)
	}
	tx.store.deployments.Add(digest, d)
	return d.For(tx.P.Thread), nil
}

// Locate names the data directory of a journal that is not shared, so that deployments can
// follow a project that is copied or moved. Call it before the store is used.
func (s *Store) Locate(dataDir string) { s.dataDir = dataDir }

// Deployed returns the present deployment. If that cannot be read, the transaction
// fails.
func (tx *Snapshot) Deployed() *manifest.Deployment {
	d, err := tx.Deployment(tx.P.Deployment)
	tx.fail(err)
	return d
}

// Deploy makes a deployment the present one, from the next run on. Contents holds
// those of its blobs that the store may lack. It reports whether anything changed.
func (tx *Tx) Deploy(d *manifest.Deployment, contents [][]byte, reason string) bool {
	for _, content := range contents {
		tx.PutBlob(content)
	}
	located := *d
	located.DataDir = tx.store.dataDir
	doc := tx.encode(&located)
	digest := tx.PutBlob(doc)
	if _, err := tx.blob(digest); err != nil {
		// Deploying the same manifest again mends a damaged copy.
		tx.exec(`UPDATE blobs SET data = ? WHERE hash = ?`, compressor().EncodeAll(doc, nil), digest)
	}
	if digest == tx.P.Deployment {
		tx.refer(0, append(d.Blobs(), digest)...)
		return false
	}
	number := int64(1)
	if tx.P.Deployment != "" {
		versions := tx.Versions()
		last := versions[len(versions)-1]
		tx.putVersion(last)
		number = last.Number + 1
	}
	tx.putVersion(record.Version{Number: number, Digest: digest, At: time.Now().UTC(), Reason: reason})
	tx.switchTo(d, digest, number, reason)
	tx.subscribe()
	return true
}

// FollowAgent gives a thread its agent's present deployment.
func (tx *Tx) FollowAgent() error {
	agent := tx.P.Agent
	if agent == nil || agent.Deployment == tx.P.Deployment && agent.Number == tx.P.Number {
		return nil
	}
	d, err := tx.Deployment(agent.Deployment)
	if err == nil {
		tx.switchTo(d, agent.Deployment, agent.Number, "its agent was deployed")
	}
	return err
}

// Follow gives a thread one of its agent's deployments, by number. Zero is the present one.
func (tx *Tx) Follow(number int64) error {
	if tx.P.Agent == nil || number == 0 || number == tx.P.Agent.Number {
		return tx.FollowAgent()
	}
	version, found := first(docs[record.Version](tx.session, `SELECT doc FROM deployments WHERE pid = ? AND number = ?`, tx.agentID, number))
	if !found {
		return fault.New(fault.NotFound, "%s has no deployment %d", tx.P.Agent.Name, number)
	}
	d, err := tx.Deployment(version.Digest)
	if err == nil && number != tx.P.Number {
		tx.switchTo(d, version.Digest, number, "a replica that has it took a turn")
	}
	return err
}

func (tx *Tx) switchTo(d *manifest.Deployment, digest string, number int64, reason string) {
	tx.refer(0, append(d.Blobs(), digest)...)
	if tx.P.Deployment != "" {
		entry := record.Deployed{Deployment: digest, Reason: reason, Plugins: map[string]string{}}
		for i, p := range d.Plugins {
			entry.Plugins[d.Manifest.Plugins[i].Name] = p.Digest
		}
		tx.Append(0, entry)
	}
	tx.P.Deployment, tx.P.Number = digest, number
	tx.P.ViewVersion++
}

func (tx *Tx) putVersion(v record.Version) {
	tx.exec(`INSERT INTO deployments VALUES (?, ?, ?) ON CONFLICT DO NOTHING`, tx.id, v.Number, tx.encode(v))
}

// Versions returns the agent's deployments, oldest first. There is at least one.
func (tx *Snapshot) Versions() []record.Version {
	all := docs[record.Version](tx.session, `SELECT doc FROM deployments WHERE pid = ? ORDER BY number`, tx.agentID)
	if len(all) == 0 {
		agent := cmp.Or(tx.P.Agent, tx.P)
		return []record.Version{{Number: max(agent.Number, 1), Digest: agent.Deployment, Reason: "deployed"}}
	}
	return all
}
