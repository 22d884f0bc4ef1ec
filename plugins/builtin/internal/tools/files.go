package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/unstitch-dev/unstitch/plugins/sdk"
)

// maxRead is the most text that one read_file returns.
const maxRead = 256 << 10

type readArgs struct {
	Path      string `json:"path" description:"Relative to the workspace."`
	StartLine uint   `json:"start_line,omitempty" description:"The first line to return, counted from 1."`
	EndLine   uint   `json:"end_line,omitempty" description:"The last line to return."`
}

var readFile = sdk.NewTool("read_file", "Returns the text of a file, or a range of its lines.",
	func(args readArgs) (string, error) {
		doc, err := readDocument(args.Path)
		if err != nil {
			return "", err
		}
		return lineRange(doc.text, max(args.StartLine, 1), cmp.Or(args.EndLine, ^uint(0)))
	})

//go:wasmexport read_file
func RunReadFile() int32 { return readFile.Run() }

func lineRange(text string, first, last uint) (string, error) {
	if last < first {
		return "", fmt.Errorf("end_line %d is before start_line %d", last, first)
	}
	var out strings.Builder
	var number uint
	for line := range strings.Lines(text) {
		switch number++; {
		case number < first:
		case number > last:
			return out.String(), nil
		case out.Len()+len(line) <= maxRead:
			out.WriteString(line)
		case number == first:
			return fmt.Sprintf("%s\n[Line %d is cut at %d KiB.]", shorten(line, maxRead), number, maxRead>>10), nil
		default:
			return fmt.Sprintf("%s[The file goes on. Read more with start_line %d.]", &out, number), nil
		}
	}
	if first > max(number, 1) {
		return "", fmt.Errorf("start_line %d is past the last line, which is %d", first, number)
	}
	return out.String(), nil
}

type writeArgs struct {
	Path    string `json:"path" description:"Relative to the workspace."`
	Content string `json:"content"`
}

type writeResult struct {
	Path  string `json:"path"`
	Bytes int    `json:"bytes"`
}

var writeFile = sdk.NewTool("write_file", "Creates a file with its directories, or replaces all of its content.",
	func(args writeArgs) (writeResult, error) {
		name, err := resolve(args.Path)
		if err != nil {
			return writeResult{}, err
		}
		return writeResult{name, len(args.Content)}, store(name, []byte(args.Content))
	})

//go:wasmexport write_file
func RunWriteFile() int32 { return writeFile.Run() }

type editArgs struct {
	Path       string `json:"path" description:"Relative to the workspace."`
	Old        string `json:"old" description:"The exact text to replace. It must occur once, unless replace_all is set."`
	New        string `json:"new"`
	ReplaceAll bool   `json:"replace_all,omitempty"`
}

type editResult struct {
	Path         string `json:"path"`
	Replacements int    `json:"replacements"`
}

var editFile = sdk.NewTool("edit_file", "Replaces text in a file, keeping its line ends and encoding.",
	func(args editArgs) (editResult, error) {
		doc, err := readDocument(args.Path)
		if err != nil {
			return editResult{}, err
		}
		text, count, err := replace(doc.text, args)
		if err != nil {
			return editResult{}, failed("edit", doc.path, err)
		}
		data, err := doc.encoding.encode(text)
		if err != nil {
			return editResult{}, failed("edit", doc.path, err)
		}
		return editResult{doc.path, count}, store(doc.path, data)
	})

//go:wasmexport edit_file
func RunEditFile() int32 { return editFile.Run() }

// replace matches whatever the line ends, and changes no byte outside a match.
func replace(text string, args editArgs) (string, int, error) {
	if args.Old == "" {
		return "", 0, errors.New("old is empty; use write_file to replace a whole file")
	}
	plain, old := withLineEnd(text, "\n"), withLineEnd(args.Old, "\n")
	count := strings.Count(plain, old)
	switch {
	case count == 0:
		return "", 0, errors.New("the old text is not in the file; read the file and copy the text exactly")
	case !args.ReplaceAll && strings.Index(plain, old) != strings.LastIndex(plain, old):
		return "", 0, fmt.Errorf("the old text occurs %d times; include more of the lines around it, or set replace_all", max(count, 2))
	}
	replacement := withLineEnd(args.New, lineEnd(text))
	var out strings.Builder
	for range count {
		before := strings.Index(plain, old)
		start := originalLength(text, before)
		out.WriteString(text[:start])
		out.WriteString(replacement)
		text, plain = text[start+originalLength(text[start:], len(old)):], plain[before+len(old):]
	}
	return out.String() + text, count, nil
}

// originalLength is how many bytes of text make n bytes once CRLF counts as one.
func originalLength(text string, n int) (length int) {
	for range n {
		if strings.HasPrefix(text[length:], "\r\n") {
			length++
		}
		length++
	}
	return length
}

type deleteArgs struct {
	Path string `json:"path" description:"Relative to the workspace."`
}

type deleteResult struct {
	Deleted string `json:"deleted"`
}

var deleteFile = sdk.NewTool("delete_file", "Deletes a file, or an empty directory.",
	func(args deleteArgs) (deleteResult, error) {
		name, err := resolve(args.Path)
		if err != nil {
			return deleteResult{}, err
		}
		if name == "." {
			return deleteResult{}, errors.New("cannot delete the workspace itself")
		}
		return deleteResult{name}, failed("delete", name, os.Remove(name))
	})

//go:wasmexport delete_file
func RunDeleteFile() int32 { return deleteFile.Run() }
