package wire

import "encoding/json"

// Notification is the input of a Notify workflow.
type Notification struct {
	// Deployment and Index say where the receiver's URL and secret are, since either
	// may be a credential.
	Name       string          `json:"name"`
	Deployment string          `json:"deployment"`
	Index      int             `json:"index"`
	ID         string          `json:"id"`
	Event      json.RawMessage `json:"event"`
}

// Tick is the input of a Tick workflow.
type Tick struct {
	Name      string `json:"name"`
	TriggerID string `json:"trigger_id"`
}

// Question is the input of an Ask workflow.
type Question struct {
	Name    string `json:"name"`
	Text    string `json:"text"`
	EventID string `json:"event_id,omitempty"`
}

// Reply is the result of an Ask workflow.
type Reply struct {
	Run      int64  `json:"run"`
	EventID  string `json:"event_id"`
	Response string `json:"response,omitempty"`
	Error    string `json:"error,omitempty"`
}
