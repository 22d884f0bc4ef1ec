package console

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/service"
)

// maxMatches is how many matches a page shows.
const maxMatches = 100

type searchPage struct {
	paged[match]
	// Revert is the address of a plan. With Across it is for all that matches in any thread.
	// Otherwise it is for the Runs that are shown and live, or for all that match if they are Paged.
	Revert        string
	Runs          int
	Across, Paged bool
}

// match is a hit, with the text around the first word that was searched for.
type match struct {
	service.Match
	Before, Word, After string
}

func (v *visit) search() error {
	p := page{Template: "search", Title: "Search"}
	text := v.r.Form.Get("text")
	if strings.TrimSpace(text) == "" {
		return v.showProcess(p)
	}
	before, err := v.number("before")
	if err != nil {
		return err
	}
	q := service.SearchQuery{Text: text, IncludeUndone: v.ticked("undone"), AllThreads: !record.IsThread(v.name) && v.name != service.Project, Before: before, Limit: maxMatches + 1}
	found, err := v.host.Search(v.ctx, v.name, q)
	if err != nil {
		return v.showRefused(p, err)
	}
	slices.Reverse(found)
	shown := pageOf(found, maxMatches, func(m service.Match) any { return cmp.Or(m.Cursor, m.Seq) })
	body := searchPage{Paged: shown.Next != nil || before != 0}
	body.Next, body.Across = shown.Next, q.AllThreads && body.Paged
	var targets []string
	words := anyWordOf(text)
	for _, m := range shown.Items {
		if v.name == service.Project {
			// A match's run is then its turn, whichever session that is in.
			m.Thread = ""
		}
		body.Items = append(body.Items, excerpt(m, words))
		body.Across = body.Across || m.Thread != ""
		target := fmt.Sprintf("run:%d", m.Run)
		if m.Run != 0 && !m.Undone && !slices.Contains(targets, target) {
			targets = append(targets, target)
		}
	}
	// Runs that are named can have later ones ticked beside them.
	query := url.Values{"op": {"revert"}, "target": targets}
	switch {
	case body.Across:
		query = url.Values{"op": {"revert"}, "threads": {"all"}, "matching": {text}}
	case body.Paged:
		query = url.Values{"op": {"revert"}, "matching": {text}}
	}
	body.Runs, body.Revert = len(targets), link(v.name, "plan")+"?"+query.Encode()
	p.Body = body
	return v.showProcess(p)
}

// anyWordOf matches the whole text, or else one of its words. Quotes only mark a phrase.
func anyWordOf(text string) *regexp.Regexp {
	text = strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), `"`, "")
	choices := []string{regexp.QuoteMeta(text)}
	for word := range strings.FieldsSeq(text) {
		choices = append(choices, regexp.QuoteMeta(word))
	}
	return regexp.MustCompile("(?i)" + strings.Join(choices, "|"))
}

func excerpt(m service.Match, words *regexp.Regexp) match {
	const around = 120
	at := words.FindStringIndex(m.Text)
	if at == nil {
		at = []int{0, 0}
	}
	from, to := max(at[0]-around, 0), min(at[1]+around, len(m.Text))
	shown := match{
		Match: m, Word: m.Text[at[0]:at[1]],
		Before: strings.ToValidUTF8(m.Text[from:at[0]], ""), After: strings.ToValidUTF8(m.Text[at[1]:to], ""),
	}
	if from > 0 {
		shown.Before = "…" + shown.Before
	}
	if to < len(m.Text) {
		shown.After += "…"
	}
	return shown
}
