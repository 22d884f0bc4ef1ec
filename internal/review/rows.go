package review

import (
	"encoding/json"

	"github.com/unstitch-dev/unstitch/journal"
)

// shownRows is how many rows of databases a review shows, over all its writes.
const shownRows = 20

// addRows adds the first rows of a write, each with its old and new values. For one that could not go
// back, those are the rows that have changed since.
func (b *builder) addRows(kind Kind, effect Row, e journal.Effect) {
	add := func(subject string, now, afterwards json.RawMessage) {
		if len(b.rows[Rows]) == shownRows {
			b.more[Rows]++
			return
		}
		b.add(Rows, Row{
			Subject: subject,
			Detail:  value(now) + " -> " + value(afterwards),
			Values:  &Values{Now: now, Afterwards: afterwards},
			Process: effect.Process,
		})
	}
	if len(e.Changed) > 0 && (kind == Failed || kind == Left) {
		for _, f := range e.Changed {
			add(f.Path+", changed since", f.Found, f.Before)
		}
		return
	}
	if b.applied || effect.Verb != "reverse" && effect.Verb != "apply again" && kind != Marked {
		return
	}
	for _, row := range e.Rows.Sample {
		if effect.Verb == "apply again" {
			add(row.Table+" "+row.Key, row.Before, row.After)
		} else {
			add(row.Table+" "+row.Key, row.After, row.Before)
		}
	}
	b.more[Rows] += int(e.Rows.Total()) - len(e.Rows.Sample)
}
