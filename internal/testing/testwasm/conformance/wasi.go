package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/plugins/sdk"
)

var sleep = sdk.NewTool("sleep", "Sleeps.", func(args struct {
	MS int `json:"ms"`
}) (none, error) {
	return none{}, ending{SleepMS: args.MS}.end()
})

type sample struct {
	Now    time.Time `json:"now"`
	Random string    `json:"random"`
}

var entropy = sdk.NewTool("entropy", "Returns the time and random text, and posts them if given a URL.", func(args struct {
	URL string `json:"url,omitempty"`
	ending
}) (s sample, err error) {
	s = sample{time.Now().UTC(), rand.Text()}
	if args.URL != "" {
		_, err = sdk.HTTPJSON("POST", args.URL, s)
	}
	return s, errors.Join(err, args.end())
})

type fileOp struct {
	Op      string `json:"op" enum:"write,append,write_at,truncate,rename,mkdir,remove,remove_all,read,list,symlink,link,open"`
	Path    string `json:"path"`
	Content string `json:"content,omitempty"`
	Repeat  int    `json:"repeat,omitempty" description:"How many times over the content goes in, or the file is opened."`
	To      string `json:"to,omitempty"`
	Size    int64  `json:"size,omitempty" description:"The size for truncate, and the offset for write_at."`
}

var files = sdk.NewTool("files", "Runs file operations, and returns a string for each.", func(args struct {
	Ops       []fileOp `json:"ops"`
	KeepGoing bool     `json:"keep_going,omitempty" description:"Report a failed operation in its result, and go on."`
	ending
}) ([]string, error) {
	results := []string{}
	for _, op := range args.Ops {
		result, err := op.run()
		if err != nil && !args.KeepGoing {
			return nil, err
		}
		if err != nil {
			result = "error: " + err.Error()
		}
		results = append(results, result)
	}
	return results, args.end()
})

func (o fileOp) run() (string, error) {
	switch o.Op {
	case "write":
		return "", o.write(os.O_TRUNC)
	case "append":
		return "", o.write(os.O_APPEND)
	case "write_at":
		return "", o.write(0)
	case "truncate":
		return "", os.Truncate(o.Path, o.Size)
	case "rename":
		return "", os.Rename(o.Path, o.To)
	case "mkdir":
		return "", os.MkdirAll(o.Path, 0o755)
	case "remove":
		return "", os.Remove(o.Path)
	case "remove_all":
		return "", os.RemoveAll(o.Path)
	case "symlink":
		return "", os.Symlink(o.To, o.Path)
	case "link":
		return "", os.Link(o.To, o.Path)
	case "read":
		content, err := os.ReadFile(o.Path)
		return string(content), err
	case "list":
		return o.list()
	case "open":
		return "", o.leaveOpen()
	default:
		return "", fmt.Errorf("unknown operation %q", o.Op)
	}
}

func (o fileOp) write(flag int) error {
	file, err := os.OpenFile(o.Path, os.O_WRONLY|os.O_CREATE|flag, 0o644)
	if err != nil {
		return err
	}
	content := []byte(strings.Repeat(o.Content, max(o.Repeat, 1)))
	if flag == 0 {
		_, err = file.WriteAt(content, o.Size)
	} else {
		_, err = file.Write(content)
	}
	return errors.Join(err, file.Close())
}

func (o fileOp) list() (string, error) {
	entries, err := os.ReadDir(o.Path)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return strings.Join(names, " "), err
}

// opened keeps finalizers from closing the files.
var opened []*os.File

func (o fileOp) leaveOpen() error {
	for range max(o.Repeat, 1) {
		file, err := os.Open(o.Path)
		if err != nil {
			return err
		}
		opened = append(opened, file)
	}
	return nil
}
