package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/unstitch-dev/unstitch/plugins/sdk"
)

// maxRead is the most text that one read_file returns. A prompt shows 128 KiB of a result,
// and must show the hint at its end.
const maxRead = 120 << 10

type readArgs struct {
	Path      string `json:"path" description:"Relative to the workspace."`
	StartLine uint   `json:"start_line,omitempty" description:"The first line to return, counted from 1."`
	EndLine   uint   `json:"end_line,omitempty" description:"The last line to return."`
	encodingArg
}

var readFile = sdk.NewTool("read_file", "Returns the text of a file, or a range of its lines.",
	func(args readArgs) (string, error) {
		doc, err := readDocument(args.Path, args.Encoding)
		if err != nil {
			return "", err
		}
		text, err := lineRange(doc.text, max(args.StartLine, 1), cmp.Or(args.EndLine, ^uint(0)))
		if doc.lossy {
			text = fmt.Sprintf("[This text is lossy: %s. Give the file's encoding to read or edit it exactly.]\n%s", doc.encoding.misfit(), text)
		}
		return text, err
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
		number++
		text = text[len(line):]
		switch {
		case number < first:
		case number > last:
			return out.String(), nil
		case out.Len()+len(line) <= maxRead:
			out.WriteString(line)
		case number == first && text != "":
			return fmt.Sprintf("%s\n[Line %d is cut at %d KiB. Read more with start_line %d.]", shorten(line, maxRead), number, maxRead>>10, number+1), nil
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
	encodingArg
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
		data, err := encoding{name: args.Encoding}.encode(args.Content)
		if err == nil {
			err = checkNotWrittenBack(name, args.Content)
		}
		if err != nil {
			return writeResult{}, failed("write", name, err)
		}
		return writeResult{name, len(data)}, store(name, data)
	})

// checkNotWrittenBack refuses content that seems to come from a lossy read of the file.
func checkNotWrittenBack(name, content string) error {
	if !strings.Contains(content, replacement) {
		return nil
	}
	doc, _ := readDocument(name, "")
	return doc.editable()
}

//go:wasmexport write_file
func RunWriteFile() int32 { return writeFile.Run() }

type editArgs struct {
	Path       string `json:"path" description:"Relative to the workspace."`
	Old        string `json:"old" description:"The exact text to replace. It must occur once, unless replace_all is set."`
	New        string `json:"new"`
	ReplaceAll bool   `json:"replace_all,omitempty"`
	encodingArg
}

type editResult struct {
	Path         string `json:"path"`
	Replacements int    `json:"replacements"`
}

var editFile = sdk.NewTool("edit_file", "Replaces text in a file, keeping its line ends and encoding.",
	func(args editArgs) (editResult, error) {
		doc, err := readDocument(args.Path, args.Encoding)
		if err != nil {
			return editResult{}, err
		}
		if err := doc.editable(); err != nil {
			return editResult{}, failed("edit", doc.path, err)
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
	// An edit of nothing but line ends is taken literally.
	literal := old == withLineEnd(args.New, "\n")
	if literal {
		plain, old = text, args.Old
	}
	count := strings.Count(plain, old)
	switch {
	case count == 0:
		return "", 0, errors.New("the old text is not in the file; read the file and copy the text exactly")
	case !args.ReplaceAll && strings.Index(plain, old) != strings.LastIndex(plain, old):
		return "", 0, fmt.Errorf("the old text occurs %d times; include more of the lines around it, or set replace_all", max(count, 2))
	case literal:
		return strings.ReplaceAll(text, args.Old, args.New), count, nil
	}
	added := withLineEnd(args.New, lineEnd(text))
	var out strings.Builder
	for range count {
		before := strings.Index(plain, old)
		start := originalLength(text, before)
		out.WriteString(text[:start])
		out.WriteString(added)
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

type moveArgs struct {
	From string `json:"from" description:"Relative to the workspace."`
	To   string `json:"to" description:"The new path, at which nothing may stand yet."`
}

var moveFile = sdk.NewTool("move_file", "Moves or renames a file or a directory.",
	func(args moveArgs) (moveArgs, error) {
		from, fromErr := resolve(args.From)
		to, toErr := resolve(args.To)
		if err := cmp.Or(fromErr, toErr); err != nil {
			return moveArgs{}, err
		}
		return moveArgs{from, to}, move(from, to)
	})

//go:wasmexport move_file
func RunMoveFile() int32 { return moveFile.Run() }

type deleteArgs struct {
	Path string `json:"path" description:"Relative to the workspace."`
}

type deleteResult struct {
	Deleted string `json:"deleted"`
}

var deleteFile = sdk.NewTool("delete_file", "Deletes a file, a symlink or an empty directory.",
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
