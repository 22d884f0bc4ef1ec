package console

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/host"
)

// maxMatches is how many of the newest matches are shown.
const maxMatches = 100

type searchPage struct {
	Matches []match
	// Cut reports that there are older matches.
	Cut bool
	// Runs counts the live runs that match, and Revert is the address of the plan for them.
	Runs   int
	Revert string
}

// match is a hit, with the text around the first word that was searched for.
type match struct {
	host.Match
	Before, Word, After string
}

func (v *visit) search() error {
	p := page{Template: "search", Title: "Search"}
	text := v.r.Form.Get("text")
	if strings.TrimSpace(text) == "" {
		return v.showProcess(p)
	}
	found, err := v.host.Search(v.ctx, v.name, host.SearchQuery{Text: text, IncludeUndone: v.ticked("undone"), Limit: maxMatches + 1})
	if err != nil {
		return v.showRefused(p, err)
	}
	slices.Reverse(found)
	body := searchPage{Cut: len(found) > maxMatches}
	var targets []string
	words := anyWordOf(text)
	for _, m := range found[:min(len(found), maxMatches)] {
		body.Matches = append(body.Matches, excerpt(m, words))
		target := fmt.Sprintf("run:%d", m.Run)
		if m.Run != 0 && !m.Undone && !slices.Contains(targets, target) {
			targets = append(targets, target)
		}
	}
	body.Runs = len(targets)
	body.Revert = link(v.name, "plan") + "?" + url.Values{"op": {"revert"}, "target": targets}.Encode()
	p.Body = body
	return v.showProcess(p)
}

// anyWordOf matches the whole text, or else one of its words.
func anyWordOf(text string) *regexp.Regexp {
	text = strings.ToValidUTF8(text, "\uFFFD")
	choices := []string{regexp.QuoteMeta(text)}
	for word := range strings.FieldsSeq(text) {
		choices = append(choices, regexp.QuoteMeta(word))
	}
	return regexp.MustCompile("(?i)" + strings.Join(choices, "|"))
}

func excerpt(m host.Match, words *regexp.Regexp) match {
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
