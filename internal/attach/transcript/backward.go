package transcript

import (
	"bytes"
	"encoding/json"
	"iter"
	"os"
	"slices"
)

// linesWith yields the values of the lines that hold some text, the last first.
func linesWith[T any](path, text string) iter.Seq[T] {
	return func(yield func(T) bool) {
		for line := range linesBackward(path) {
			var value T
			if !bytes.Contains(line, []byte(text)) || json.Unmarshal(line, &value) != nil {
				continue
			}
			if !yield(value) {
				return
			}
		}
	}
}

// linesBackward yields the whole lines in the last maxTail bytes of a file, the last first.
func linesBackward(path string) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		// Opening a pipe would wait for ever.
		info, err := os.Stat(path)
		if err != nil || !info.Mode().IsRegular() {
			return
		}
		file, err := os.Open(path)
		if err != nil {
			return
		}
		defer func() { _ = file.Close() }()

		floor := max(0, info.Size()-maxTail)
		// partial is the end of a line whose start is still to be read.
		var partial []byte
		for end := info.Size(); end > floor; {
			start := max(floor, end-max(firstStep, int64(len(partial))))
			chunk := make([]byte, end-start)
			if _, err := file.ReadAt(chunk, start); err != nil {
				return
			}
			lines := bytes.Split(slices.Concat(chunk, partial), []byte("\n"))
			for _, line := range slices.Backward(lines[1:]) {
				if !yield(line) {
					return
				}
			}
			partial = lines[0]
			end = start
		}
		if floor == 0 {
			yield(partial)
		}
	}
}
