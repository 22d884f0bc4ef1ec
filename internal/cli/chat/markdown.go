package chat

import (
	"strings"

	"charm.land/glamour/v2"
	"charm.land/glamour/v2/ansi"
	"charm.land/glamour/v2/styles"
)

// Past these bounds a text is shown as it was written, since rendering it would hold up the keys.
const (
	maxMarkdown = 32 << 10
	maxNesting  = 16
)

// Glamour drops what looks like HTML, as in List<String>, and decodes entities, of which &#27;
// would start a control sequence. So it gets other punctuation in place of < and &.
const lessThan, ampersand = "⸢", "⁊"

var (
	hideHTML    = strings.NewReplacer("<", lessThan, "&", ampersand, "\t", "    ")
	restoreHTML = strings.NewReplacer(lessThan, "<", ampersand, "&")
)

// markdownStyle uses the terminal's own colours, like the rest of the screen.
func markdownStyle() ansi.StyleConfig {
	colour := func(name string) ansi.StylePrimitive { return ansi.StylePrimitive{Color: &name} }
	style := styles.ASCIIStyleConfig
	style.Document = ansi.StyleBlock{}
	style.Heading.Bold = new(true)
	style.Strong = ansi.StylePrimitive{Bold: new(true)}
	style.Emph = ansi.StylePrimitive{Italic: new(true)}
	style.Link = ansi.StylePrimitive{Underline: new(true)}
	style.List.LevelIndent = 2
	style.BlockQuote.IndentToken = new("│ ")
	style.Table = ansi.StyleTable{CenterSeparator: new("┼"), ColumnSeparator: new("│"), RowSeparator: new("─")}
	style.Code = ansi.StyleBlock{StylePrimitive: colour("6")}
	// The highlighter takes only exact colours, which its formatter maps to the terminal's.
	style.CodeBlock.Chroma = &ansi.Chroma{
		Keyword: colour("#7f007f"), LiteralString: colour("#007f00"), LiteralNumber: colour("#007f7f"),
		Comment: ansi.StylePrimitive{Italic: new(true)}, GenericInserted: colour("#007f00"), GenericDeleted: colour("#7f0000"),
	}
	return style
}

// markdown renders printable text, and reports false if it has to be shown as it is.
func markdown(text string, width int) (rows []string, ok bool) {
	if len(text) > maxMarkdown || strings.ContainsAny(text, lessThan+ampersand) || nestsDeeply(text) {
		return nil, false
	}
	renderer, err := glamour.NewTermRenderer(glamour.WithStyles(markdownStyle()), glamour.WithWordWrap(width),
		glamour.WithPreservedNewLines(), glamour.WithChromaFormatter("terminal16"), glamour.WithInlineTableLinks(true))
	if err != nil {
		return nil, false
	}
	rendered, err := renderer.Render(hideHTML.Replace(text))
	if err != nil {
		return nil, false
	}
	rows = foldRows(restoreHTML.Replace(rendered), width)
	for len(rows) > 0 && blank(rows[0]) {
		rows = rows[1:]
	}
	for len(rows) > 0 && blank(rows[len(rows)-1]) {
		rows = rows[:len(rows)-1]
	}
	return rows, len(rows) > 0
}

// nestsDeeply reports a line that opens many quotes or lists.
func nestsDeeply(text string) bool {
	for row := range strings.Lines(text) {
		margin := row[:len(row)-len(strings.TrimLeft(row, " \t>-+*.)0123456789"))]
		if strings.Count(margin, ">")+len(strings.Fields(margin)) > maxNesting {
			return true
		}
	}
	return false
}
