package record

import (
	"fmt"
	"time"
)

// Attachment marks a process whose runs another program makes, and only reports. No workflow
// takes their steps.
type Attachment struct {
	// Heard is when the program last reported to this thread.
	Heard time.Time `json:"heard,omitzero"`
	// Told is the newest entry when the program was last told what had been taken back.
	Told int64 `json:"told,omitempty"`
	// Background is the last turn's call that went on after that turn's end, if one did.
	Background *ToolCall `json:"background,omitempty"`
}

// Working is a call of an attached program that has begun, and is not known to have ended.
type Working struct {
	// Index counts the run's calls from zero, and Key is how the program names this one.
	Index int       `json:"index"`
	Key   string    `json:"key"`
	Tool  string    `json:"tool" outside:"yes"`
	Began time.Time `json:"began"`
	// Writes says that it can change files: those in Paths, or any if that is empty.
	Writes bool     `json:"writes,omitempty"`
	Paths  []string `json:"paths,omitempty"`
	// Took says that changes have been attributed to it.
	Took bool `json:"took,omitempty"`
	// Overdue says that it has been silent for so long that changes no longer are.
	Overdue bool `json:"overdue,omitempty"`
	// Lingers says that it has its result, and works on: in the background, or as another
	// hook that formats the files which it has edited. Began is then when it got that result.
	Lingers bool `json:"lingers,omitempty"`
}

// Gap says what is in doubt if the call's end is never reported, or returns "".
func (w Working) Gap() string {
	if !w.Took || w.Lingers {
		return ""
	}
	return fmt.Sprintf("The end of a %s call was not seen, so the changes that were attributed to it may include a person's.", w.Tool)
}
