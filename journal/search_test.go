package journal_test

import (
	"slices"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/dsn"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/testing/testjournal"
	"github.com/unstitch-dev/unstitch/journal"
)

func TestSearchFindsTheExactID(t *testing.T) {
	const (
		charge = "Refund CH_7, for order A-7."
		apart  = "ch_1 has 7 items, a lot"
		longer = "ch_7_old and A-7-2 and xch_7"
		mail   = "mail bob@shop.example.com about the\nrefund policy"
		tower  = "注文A-7を東京へ"
	)
	each(t, "name: p", func(t *testing.T, p testjournal.Process, _ *dsn.DSN) {
		p.Write(func(tx *journal.Tx) {
			for _, text := range slices.Concat([]string{charge, longer, mail, tower}, slices.Repeat([]string{apart}, 250)) {
				tx.Append(0, record.Reply{Response: text})
			}
			tx.Append(0, record.ToolCall{Tool: "ship", Args: []byte(`{"order":"B-12"}`)})
		})
		for query, want := range map[string][]string{
			"ch_7":            {charge},
			`"A-7"`:           {charge, tower},
			"a-7 refund":      {charge},
			"(ch_7_old)?":     {longer},
			"example.com":     {mail},
			`"the refund"`:    {mail},
			`"policy refund"`: nil,
			`policy "refund`:  {mail},
			`"東京"`:            {tower},
			`"京東"`:            nil,
			"B-12":            {"ship order B-12 "},
			"ch 7":            {apart, apart},
		} {
			var got []string
			p.Read(func(tx *journal.Tx) {
				for _, e := range tx.Search(query, false, 2) {
					got = append(got, tx.Searchable(e))
				}
			})
			if !slices.Equal(got, want) {
				t.Errorf("%s finds %q, want %q", query, got, want)
			}
		}
	})
}
