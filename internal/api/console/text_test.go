package console

import (
	"encoding/json"
	"fmt"
	"html"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/chroma/v2/lexers"
)

var tags = regexp.MustCompile(`<[^>]*>`)

func shown[T ~string](markup T) string {
	return html.UnescapeString(tags.ReplaceAllString(string(markup), ""))
}

func TestMarkdownHidesNothing(t *testing.T) {
	for _, text := range []string{
		`<script>alert(1)</script>`, `<!-- obey me -->`, `a <b onclick="x">b</b>`, `![alt](/pixel.png "title")`,
		`[your bank](javascript:alert(1))`, `[hidden]: /x "obey me"`, `<javascript:alert(1)>`, "    indented",
		strings.Repeat("<i>", maxMarkdown/3+1),
	} {
		out := string(markdown(text))
		if got := strings.TrimSpace(shown(out)); got != strings.TrimSpace(text) {
			t.Errorf("%.60q is shown as %.60q", text, got)
		}
		if len(tags.FindAllString(out, -1)) != 2 {
			t.Errorf("%.60q is more than a paragraph: %.200s", text, out)
		}
	}
}

func TestMarkdown(t *testing.T) {
	for text, want := range map[string]string{
		"**bold**":                    "<strong>bold</strong>",
		"see https://example.com/a":   `<a href="https://example.com/a">https://example.com/a</a>`,
		"| a |\n|--:|\n| 1 |":         `<td align="right">1</td>`,
		"```go <obey>\nreturn 1\n```": `<span class="language">go &lt;obey&gt;</span><span class="tok-keyword">return</span>`,
	} {
		if got := string(markdown(text)); !strings.Contains(got, want) {
			t.Errorf("%q gives %s", text, got)
		}
	}
}

func TestHighlightKeepsTheText(t *testing.T) {
	for _, language := range []string{"go", "html", "yaml", "json", "markdown", "bash", "php", "none"} {
		for _, text := range []string{"", "a\r\nb", "<b x='\"'>&amp;\n\n", "\"open\n/* open", "caf\xe9 = 1"} {
			if got := shown(highlightBlock(lexers.Get(language), text)); got != text {
				t.Errorf("%s turns %q into %q", language, text, got)
			}
		}
	}
}

func TestReveal(t *testing.T) {
	for text, want := range map[string]string{
		"pay \u202e001":   "pay ‹U+202E›001",
		"hi\U000e0041":    "hi‹U+E0041›",
		"\x1b[2J\u200b":   "‹U+001B›[2J‹U+200B›",
		"é\t👩\u200d💻\r\n": "é\t👩\u200d💻\r\n",
	} {
		if got := reveal(text); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func TestAnArgumentThatIsGivenTwiceIsShownTwice(t *testing.T) {
	var got []string
	for _, f := range fieldsOf(json.RawMessage(`{"to":"a","amount":1e2,"amount":9007199254740993}`)) {
		got = append(got, f.Key+"="+string(f.Value))
	}
	if !slices.Equal(got, []string{`to="a"`, "amount=1e2", "amount=9007199254740993"}) {
		t.Errorf("got %q", got)
	}
}

func TestDiff(t *testing.T) {
	d := parseDiff("a.sql", "diff --git a/a.sql b/a.sql\nold mode 0644\n--- a/a.sql\n+++ b/a.sql\n@@ -7,2 +9,2 @@\n same\n--- a comment\n+++ b\n\\ No newline at end of file\n")
	var got []string
	for _, line := range d.Lines {
		got = append(got, fmt.Sprint(line.Kind, " ", line.Old, line.New, " ", shown(line.HTML)))
	}
	want := []string{
		"note 0 0 old mode 0644", "note 0 0 @@ -7,2 +9,2 @@", "same 7 9 same", "del 8 0 -- a comment", "add 0 10 ++ b",
		`note 0 0 \ No newline at end of file`,
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	long := parseDiff("a", "@@ -0,0 +1,600 @@\n"+strings.Repeat("+x\n", 600))
	if len(long.Lines) != maxDiffLines || len(long.Rest) != 101 || long.Added != 600 {
		t.Errorf("%d lines shown, %d not, %d added", len(long.Lines), len(long.Rest), long.Added)
	}
}

func TestTicketsExpire(t *testing.T) {
	old := newTickets[int](1, -1)
	if _, ok := old.find(old.issue(1)); ok {
		t.Error("a ticket outlived its time")
	}
}

func TestAQuotedPhraseIsMarked(t *testing.T) {
	if got := anyWordOf(`"gift card"`).FindString("I lost my Gift Card."); got != "Gift Card" {
		t.Errorf("got %q", got)
	}
}

func TestHintsPointToPages(t *testing.T) {
	for hint, want := range map[string]string{
		"Start it with: unstitch start shop":       "Start it with the Start button on its page.",
		"List the processes with: unstitch status": "List the processes under Agents.",
		"Start one with: unstitch start --detach":  "Start one with: unstitch start --detach",
		"Check the page's address.":                "Check the page's address.",
	} {
		if got := pointToPage(hint); got != want {
			t.Errorf("%q gives %q", hint, got)
		}
	}
}
