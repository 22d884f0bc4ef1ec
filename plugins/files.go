package plugins

import (
	"context"
	"encoding/json"
	"time"

	"golang.org/x/text/transform"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/workspace"
)

const (
	// maxConverted bounds the text given to decode or encode: the largest file, as UTF-8.
	maxConverted = 48 << 20
	// answerShare is the part of a call's remaining time that a walk leaves it to answer in.
	answerShare = 4
)

// fileFunctions is what the file tools need beyond WASI: what a guest cannot know or do,
// and what it would do a hundred times more slowly.
var fileFunctions = map[string]hostFunction{
	"relative":       {"I", "I", (*instance).relative},
	"list":           {"I", "I", (*instance).list},
	"search":         {"I", "I", (*instance).search},
	"executable":     {"I", "I", (*instance).executable},
	"set_executable": {"II", "", (*instance).setExecutable},
	"symlink":        {"II", "", (*instance).symlink},
	"decode":         {"II", "I", (*instance).decode},
	"encode":         {"II", "I", (*instance).encode},
}

func (in *instance) files() workspace.Files {
	files, granted := in.call.FS.(workspace.Files)
	if !granted {
		in.failf("the plugin has no workspace; grant it `files: read` or `files: write` in the manifest")
	}
	return files
}

func (in *instance) relative(path, _ uint64) uint64 {
	name, inside := in.files().Relative(in.readName("path", path))
	if !inside {
		return 0
	}
	return in.give([]byte(name))
}

func (in *instance) list(query, _ uint64) uint64   { return walk(in, query, in.files().List) }
func (in *instance) search(query, _ uint64) uint64 { return walk(in, query, in.files().Search) }

// walk answers a query in time for the guest to return what was found.
func walk[Query, Answer any](in *instance, handle uint64, find func(context.Context, Query) (Answer, error)) uint64 {
	var query Query
	if err := json.Unmarshal(in.readJSON("query", handle), &query); err != nil {
		in.failf("the query is not usable: %v", err)
	}
	deadline, _ := in.ctx.Deadline()
	ctx, cancel := context.WithDeadline(in.ctx, deadline.Add(-time.Until(deadline)/answerShare))
	defer cancel()
	answer, err := find(ctx, query)
	in.check(err)
	text, err := record.Encode(answer)
	in.check(err)
	return in.give(text)
}

func (in *instance) executable(path, _ uint64) uint64 {
	executable, err := in.files().Executable(in.readName("path", path))
	in.check(err)
	if executable {
		return 1
	}
	return 0
}

func (in *instance) setExecutable(path, flag uint64) uint64 {
	in.check(in.files().SetExecutable(in.readName("path", path), flag != 0))
	return 0
}

func (in *instance) symlink(path, target uint64) uint64 {
	in.check(in.files().MakeSymlink(in.readName("path", path), in.readName("symlink's target", target)))
	return 0
}

func (in *instance) decode(name, data uint64) uint64 {
	encoding, err := workspace.Encoding(in.readName("encoding", name))
	in.check(err)
	return in.convert(encoding.NewDecoder(), data)
}

func (in *instance) encode(name, text uint64) uint64 {
	encoding, err := workspace.Encoding(in.readName("encoding", name))
	in.check(err)
	return in.convert(encoding.NewEncoder(), text)
}

// convert returns 0 if the encoding cannot hold the text.
func (in *instance) convert(converter transform.Transformer, handle uint64) uint64 {
	source := in.read(handle)
	if len(source) > maxConverted {
		in.failf("the text is larger than the limit of %s", formatSize(maxConverted))
	}
	converted, _, err := transform.Bytes(converter, source)
	if err != nil {
		return 0
	}
	return in.give(append([]byte{}, converted...))
}
