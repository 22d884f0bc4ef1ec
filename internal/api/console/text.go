package console

import (
	"bytes"
	"encoding/json"
	"fmt"
	"html/template"
	"path/filepath"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/review"
	"github.com/unstitch-dev/unstitch/journal"
)

// maxShown is how many bytes of one text or value a page shows.
const maxShown = 64 << 10

// functions are those that templates may call.
var functions = template.FuncMap{
	"link":          link,
	"agent":         record.AgentOf,
	"within":        record.Within,
	"compact":       compact,
	"count":         count,
	"number":        number,
	"words":         words,
	"sentence":      sentence,
	"tone":          tone,
	"reversible":    reversible,
	"whollyUndone":  whollyUndone,
	"markdown":      markdown,
	"json":          highlightJSON,
	"wholeJSON":     highlightWholeJSON,
	"diff":          parseDiff,
	"fields":        fieldsOf,
	"tools":         toolCounts,
	"join":          strings.Join,
	"model":         modelName,
	"clip":          clip,
	"line":          func(text string) string { return brief(text, 200) },
	"short":         shortID,
	"add":           func(a, b int64) int64 { return a + b },
	"sub":           func(a, b int) int { return a - b },
	"runTarget":     func(run int64) string { return fmt.Sprintf("run:%d", run) },
	"runLink":       func(name string, run int64) string { return link(name, fmt.Sprintf("runs/%d", run)) },
	"instant":       func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
	"duration":      func(ms int64) string { return (time.Duration(ms) * time.Millisecond).String() },
	"operationLink": operationLink,
	"outcome":       func(o review.Outcome) any { return outcomes[o] },
	"sectionTone":   sectionTone,
	"hint":          pointToPage,
	"deref":         func(n *int64) int64 { return *n },
	"checked":       func(e journal.Effect) bool { return e.Checked != nil && *e.Checked },
	"base":          filepath.Base,
	"statuses":      func() []string { return record.Statuses },
}

// reveal replaces the characters that hide or reorder text by their code points, so that an
// operator reads what a model would. Every page passes through it whole.
func reveal(html string) string {
	var out strings.Builder
	out.Grow(len(html))
	for _, r := range html {
		if hidden(r) {
			fmt.Fprintf(&out, "‹U+%04X›", r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

func hidden(r rune) bool {
	const nonJoiner, joiner = '\u200c', '\u200d'
	if r == '\n' || r == '\t' || r == '\r' || r == nonJoiner || r == joiner {
		return false
	}
	variationSupplement := r >= 0xe0100 && r <= 0xe01ef
	return unicode.IsControl(r) || r >= utf8.RuneSelf && unicode.Is(unicode.Cf, r) || variationSupplement
}

func shortID(id string) string { return fmt.Sprintf("%.8s", strings.TrimPrefix(id, "rewind-")) }

func clip(text string) string { return printable.Clip(text, maxShown) }

// brief returns the start of a text on one line.
func brief(text string, most int) string {
	start := fmt.Sprintf("%.*s", most, text)
	if len(start) < len(text) {
		start += "…"
	}
	return strings.Join(strings.Fields(start), " ")
}

// number writes a whole number with a comma between its thousands.
func number(n any) string {
	digits := fmt.Sprint(n)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// compact writes a number in at most five characters, such as 12.5k.
func compact(n int64) string {
	value, units := float64(n), []string{"", "k", "M", "G", "T"}
	for value >= 999.5 && len(units) > 1 {
		value, units = value/1000, units[1:]
	}
	return strconv.FormatFloat(value, 'g', 3, 64) + units[0]
}

func count(n any, noun string) string {
	if number(n) == "1" {
		return "1 " + noun
	}
	return number(n) + " " + noun + "s"
}

// modelName leaves out the directory of a scripted model's file.
func modelName(model string) string {
	if file, ok := strings.CutPrefix(model, "scripted:"); ok {
		return "scripted:" + filepath.Base(file)
	}
	return model
}

// words turns a name such as in_doubt into words.
func words(name string) string { return strings.ReplaceAll(name, "_", " ") }

// sentence ends an error's message with a full stop. It keeps the first letter, which may be
// a name's.
func sentence(message string) string {
	for _, article := range []string{"the ", "there ", "this ", "a ", "no ", "you "} {
		if strings.HasPrefix(message, article) {
			message = strings.ToUpper(message[:1]) + message[1:]
		}
	}
	return strings.TrimSuffix(message, ".") + "."
}

// tone returns the colour of a process's state, or of a run's or an effect's status.
func tone(status string) string {
	switch status {
	case record.Running, record.Done, record.Compensated, record.Resolved, record.Approved, "completed":
		return "good"
	case record.Suspended, record.Held, record.Pending, record.NeedsCompensation, record.InDoubt:
		return "warn"
	case record.Failed, record.CompensationFailed, record.Denied, "conflict":
		return "bad"
	}
	return "plain"
}

// whollyUndone reports a run that is undone on every plane.
func whollyUndone(run journal.Run) bool { return len(run.Undone) == len(record.Planes{}) }

// toolCounts names a run's first few tools once each, with how often they were called.
func toolCounts(tools []string) []string {
	const most = 5
	var names []string
	calls := map[string]int{}
	for _, tool := range tools {
		if calls[tool] == 0 {
			names = append(names, tool)
		}
		calls[tool]++
	}
	var shown []string
	for _, name := range names[:min(len(names), most)] {
		label := brief(name, 40)
		if calls[name] > 1 {
			label += " ×" + strconv.Itoa(calls[name])
		}
		shown = append(shown, label)
	}
	if len(names) > most {
		shown = append(shown, fmt.Sprintf("%d more", len(names)-most))
	}
	return shown
}

// field is a member of a JSON object.
type field struct {
	Key   string
	Value json.RawMessage
}

// Text returns the value if it is a string that reads better as lines of text, and else "".
func (f field) Text() string {
	text := record.Plain(f.Value)
	if !bytes.HasPrefix(f.Value, []byte(`"`)) || !strings.Contains(text, "\n") {
		return ""
	}
	return text
}

// fieldsOf returns an object's members in order, also one that is given twice. It returns nil
// for any other value.
func fieldsOf(value json.RawMessage) []field {
	decoder := json.NewDecoder(bytes.NewReader(value))
	opening, err := decoder.Token()
	if err != nil || opening != json.Delim('{') {
		return nil
	}
	var fields []field
	for decoder.More() {
		key, err := decoder.Token()
		f := field{Key: fmt.Sprint(key)}
		if err != nil || decoder.Decode(&f.Value) != nil {
			return nil
		}
		fields = append(fields, f)
	}
	return fields
}
