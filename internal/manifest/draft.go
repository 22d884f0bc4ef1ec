package manifest

// Draft is a manifest that was written from the description of an API, with what its author should know.
type Draft struct {
	Manifest string `json:"-"`
	Tools    int    `json:"tools"`
	// Variables names those that the host must have in its environment.
	Variables []string `json:"variables"`
	// Drills holds arguments to try, for each tool that was given a reverse.
	Drills map[string]string `json:"drills"`
	// Approvals names the tools that wait for a person, since no reverse is sure to take them back.
	Approvals []string `json:"approvals"`
	// Skipped says of each operation that has no tool why not.
	Skipped []string `json:"skipped"`
}
