package manifest

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/internal/lazy"
	"github.com/unstitch-dev/unstitch/internal/record"
)

const (
	maxDatabases   = 16
	defaultMaxRows = 250_000
	mostRows       = 10_000_000
	defaultKeep    = 30 * 24 * time.Hour
)

// Database is a PostgreSQL database or a SQLite file that the agent can query, and perhaps change.
type Database struct {
	Name string `json:"name"`
	// URL may hold secrets. If it is a path, it is relative to Dir.
	URL string `json:"url"`
	Dir string `json:"dir"`
	// Write names the tables that may change.
	Write []string `json:"write,omitempty"`
	// Approval can have the one threshold "rows".
	Approval *Approval `json:"approval,omitempty"`
	// AskIfUncaptured lets a write that cannot be taken back through, if a person approves it.
	AskIfUncaptured bool `json:"ask_if_uncaptured,omitempty"`
	// MaxRows is how many rows one write can have captured, and Keep for how long they are kept.
	MaxRows int64         `json:"max_rows"`
	Keep    time.Duration `json:"keep"`
	Timeout time.Duration `json:"timeout"`
	Alarm   *Alarm        `json:"alarm,omitempty"`
}

// PinnedDatabase is a database as it was when it was deployed.
type PinnedDatabase struct {
	Postgres bool `json:"postgres,omitempty"`
	// Tables has a line for each, with its columns.
	Tables string `json:"tables"`
}

// Path returns the file that a SQLite database's address names.
func (db Database) Path(address string) string {
	if filepath.IsAbs(address) {
		return address
	}
	return filepath.Join(db.Dir, address)
}

// Unasked returns how many rows a write may change with no approval, or nil for any number.
func (db Database) Unasked() *int64 {
	if db.Approval == nil {
		return nil
	}
	rows, _ := db.Approval.Above["rows"].Int64() // With no threshold, every write waits.
	return &rows
}

// QueryTool names the tool that reads.
func (db Database) QueryTool() string { return db.Name + "_query" }

// ExecuteTool names the tool that writes, which is offered only if some table may change.
func (db Database) ExecuteTool() string { return db.Name + "_execute" }

// Database returns the database with a name, or nil.
func (m *Manifest) Database(name string) *Database {
	if i := slices.IndexFunc(m.Databases, func(db Database) bool { return db.Name == name }); i >= 0 {
		return &m.Databases[i]
	}
	return nil
}

func (m *Manifest) readDatabases(n node) (all []Database) {
	entries := n.Entries()
	if len(entries) > maxDatabases {
		n.Fail("lists %d databases, and the limit is %d", len(entries), maxDatabases).Hint("Split them between agents.")
	}
	for _, e := range entries {
		db := m.readDatabase(e.Value)
		db.Name = e.Key
		checkToolName(e.Value, db.ExecuteTool())
		all = append(all, db)
	}
	return all
}

var writtenPassword = lazy.Regexp(`://[^/@:]*:[^$@][^@]*@|[?& ]password=[^$]`)

func (m *Manifest) readDatabase(n node) Database {
	f := n.Fields("url", "write", "approval", "uncaptured", "max_rows", "keep", "timeout", "alarm")
	db := Database{
		URL:             readExpanded(f.Need("url", `"${SHOP_DB}"`)),
		Dir:             filepath.Dir(m.Path),
		Write:           f.Get("write").Texts(),
		Approval:        readApproval(f.Get("approval")),
		AskIfUncaptured: f.Get("uncaptured").OneOf("refuse", "refuse", "approval") == "approval",
		MaxRows:         int64(f.Get("max_rows").Int(defaultMaxRows, 1, mostRows)),
		Keep:            f.Get("keep").Duration(defaultKeep),
		Timeout:         f.Get("timeout").Duration(DefaultLimits().Timeout),
		Alarm:           readAlarm(f.Get("alarm")),
	}
	if writtenPassword().MatchString(db.URL) {
		f.Get("url").Fail("holds a password, which would be stored in the journal").Hint(`Write "${SHOP_DB}", and set that variable.`)
	}
	if db.Approval != nil {
		for path, threshold := range db.Approval.Above {
			if rows, err := threshold.Int64(); path != "rows" || err != nil || rows < 0 {
				f.Get("approval").Fail("can only be above a whole number of rows").Hint("Write approval: {above: {rows: 1000}}.")
			}
		}
	}
	return db
}

const statementSchema = `{"type":"object","properties":{"sql":{"type":"string","description":"One statement"},` +
	`"params":{"type":"array","items":{},"description":"The values of its parameters"}},"required":["sql"],"additionalProperties":false}`

func (db Database) tools(pinned PinnedDatabase) []record.Tool {
	dialect := "SQLite. Give values as params, and refer to them as ? or $1"
	if pinned.Postgres {
		dialect = "PostgreSQL. Give values as params, and refer to them as $1, $2"
	}
	tools := []record.Tool{{
		Name:        db.QueryTool(),
		Description: fmt.Sprintf("Read the database %s with one SELECT, which gives up to 500 rows. It is %s. Its tables:\n%s", db.Name, dialect, pinned.Tables),
		InputSchema: json.RawMessage(statementSchema),
	}}
	if len(db.Write) == 0 {
		return tools
	}
	return append(tools, record.Tool{
		Name: db.ExecuteTool(),
		Description: fmt.Sprintf("Change the database %s with one INSERT, UPDATE or DELETE, as one transaction. It is %s. It may change only: %s. %s lists their columns.",
			db.Name, dialect, strings.Join(db.Write, ", "), db.QueryTool()),
		InputSchema: json.RawMessage(statementSchema),
	})
}

func (d *Deployment) findInDatabase(name string) (Binding, bool) {
	for i, pinned := range d.Databases {
		db := &d.Manifest.Databases[i]
		if name != db.QueryTool() && name != db.ExecuteTool() {
			continue
		}
		for _, tool := range db.tools(pinned) {
			if tool.Name != name {
				continue
			}
			// The plugin has a name that no real one can have.
			b := Binding{Plugin: Plugin{Name: "database:" + db.Name, Databases: []string{db.Name}, Limits: Limits{Timeout: db.Timeout}}, Tool: tool, Database: db}
			if name == db.ExecuteTool() {
				b.Rules.Alarm = db.Alarm
			}
			return b, true
		}
	}
	return Binding{}, false
}
