package workspace

import "context"

// Files is what a workspace offers beyond WASI. A call's FS may implement it. Paths are
// relative to the workspace, and errors are worded for a model.
type Files interface {
	// Relative cleans a path, and makes one that is absolute relative. It reports false
	// for a path outside the workspace.
	Relative(name string) (string, bool)
	// List and Search see the disk, without the call's own changes. When ctx ends they
	// return what they have found so far.
	List(ctx context.Context, query ListQuery) (Listing, error)
	Search(ctx context.Context, query SearchQuery) (Matches, error)
	Executable(name string) (bool, error)
	SetExecutable(name string, executable bool) error
	MakeSymlink(name, target string) error
}

// ListQuery picks the files under a path that match a glob and are not ignored.
type ListQuery struct {
	Path string `json:"path"`
	Glob string `json:"glob"`
	// Depth is how many levels to go down, or zero for all.
	Depth int `json:"depth"`
}

// Listing holds paths in order. A directory at the query's depth ends in a slash.
type Listing struct {
	Files []string `json:"files"`
	Shortfall
}

// SearchQuery picks the lines of files that match a regular expression.
type SearchQuery struct {
	ListQuery
	Pattern string `json:"pattern"`
	// Context is how many lines to give on each side of a match.
	Context int `json:"context"`
	// Encoding is that of the files that have no byte order mark. Empty means UTF-8.
	Encoding string `json:"encoding"`
}

// Matches holds the lines that a search found, in order.
type Matches struct {
	Matches []Match `json:"matches"`
	Shortfall
}

// Match is one line of a file.
type Match struct {
	Path   string   `json:"path"`
	Line   int      `json:"line"`
	Text   string   `json:"text"`
	Before []string `json:"before,omitempty"`
	After  []string `json:"after,omitempty"`
}

// Shortfall says what a listing or a search did not look at.
type Shortfall struct {
	// Truncated reports that it stopped early, and Note says so if time ran out.
	Truncated bool   `json:"truncated,omitempty"`
	Note      string `json:"note,omitempty"`
	// Skipped names the first few paths that were too large, or could not be read.
	Skipped []string `json:"skipped,omitempty"`
}
