package sdk

import (
	"encoding/json"
	"fmt"
)

// Statement is one statement for a database, with the values of its parameters.
type Statement struct {
	SQL    string `json:"sql"`
	Params []any  `json:"params,omitempty"`
}

// Rows is what a statement gave, and how many rows it changed.
type Rows struct {
	Columns []string            `json:"columns"`
	Rows    [][]json.RawMessage `json:"rows"`
	// Truncated says that there were more rows, or that a value was cut.
	Truncated bool  `json:"truncated"`
	Changed   int64 `json:"changed"`
}

// Query reads one of the plugin's `databases`. A statement that is refused ends the call.
func Query(database, sql string, params ...any) (Rows, error) {
	return send(hostDatabaseQuery, database, Statement{SQL: sql, Params: params})
}

// Execute changes one of the plugin's `databases`, in a transaction of its own. That is an effect,
// whose rows an operator can put back, and it stands also if the call then fails.
func Execute(database, sql string, params ...any) (Rows, error) {
	return send(hostDatabaseExecute, database, Statement{SQL: sql, Params: params})
}

func send(call func(database string, statement []byte) []byte, database string, statement Statement) (rows Rows, err error) {
	text, err := encode(statement)
	if err != nil {
		return rows, fmt.Errorf("the statement's parameters: %w", err)
	}
	err = decode(call(database, text), &rows)
	return rows, err
}
