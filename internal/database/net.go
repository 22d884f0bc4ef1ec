package database

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/lazy"
)

// dialect has the expressions in which the two databases differ.
type dialect interface {
	// value is a column of a captured row, which is n.was or n.became.
	value(row string, t Table, column int) string
	// spelling is that value as text that is equal only for the very same value, and live that of the row t.
	spelling(row string, t Table, column int) string
	live(t Table, column int) string
	// whole is the row t as it would be captured.
	whole(t Table) string
	// only is the table with none that inherit from it.
	only(t Table) string
	// binary makes a comparison of keys exact, where two spellings of a key count as two rows. It is ""
	// where they count as one, whose key is then updated.
	binary() string
}

// net is a temporary table of what a write came to in one table, row by row, whatever happened in
// between. Its columns are was and became, the flags had and has that say which of those exist, and
// the key as k0, k1 and so on. A row whose key changed counts as two.
//
// Its methods write the statements that put those rows back. In them, t is the table and n this one.
type net struct {
	dialect
	table Table
	name  string
}

const was, became = "n.was", "n.became"

// each joins what a function gives for the columns, leaving out the empty.
func (n net) each(separator string, part func(i int, c Column) string) string {
	var parts []string
	for i, c := range n.table.Columns {
		if text := part(i, c); text != "" {
			parts = append(parts, text)
		}
	}
	return strings.Join(parts, separator)
}

// keys joins a format for each column of the key, in which %[1]s is its name and %[2]d its number.
func (n net) keys(separator, format string) string {
	return n.each(separator, func(i int, c Column) string {
		if !c.Key {
			return ""
		}
		return fmt.Sprintf(format, quoteName(c.Name), i)
	})
}

func (n net) matches() string {
	if n.binary() != "" {
		// The first comparison is the one that an index serves.
		return n.keys(" AND ", "t.%[1]s = n.k%[2]d AND t.%[1]s = n.k%[2]d"+n.binary())
	}
	return n.keys(" AND ", "t.%[1]s = n.k%[2]d")
}

func (n net) exists() string { return "(" + n.keys(" AND ", "t.%[1]s IS NOT NULL") + ")" }

func (n net) joined() string {
	return fmt.Sprintf("%s n LEFT JOIN %s t ON %s", n.name, n.only(n.table), n.matches())
}

func (n net) changed(i int) string {
	return n.spelling(was, n.table, i) + " <> " + n.spelling(became, n.table, i)
}

func (n net) differs(row string, i int) string {
	return n.live(n.table, i) + " <> " + n.spelling(row, n.table, i)
}

var stampName = lazy.Regexp(`(?i)^_*(last|date)?_?(updated|modified|changed)_?(at|on|date|time)?$`)

// isStamp reports a time that every write moves on. One that has moved since is no conflict, and stays.
func (c Column) isStamp() bool {
	name, kind := strings.ToLower(c.Name), strings.ToLower(c.Type)
	timed := strings.Contains(kind, "time") || strings.Contains(kind, "date") || strings.HasSuffix(name, "at")
	return timed && stampName().MatchString(name)
}

// any is true if a condition holds for a column that matters.
func (n net) any(condition func(i int) string) string {
	return "(" + cmp.Or(n.each(" OR ", func(i int, c Column) string {
		if c.Computed || c.isStamp() {
			return ""
		}
		return condition(i)
	}), "FALSE") + ")"
}

// conflicts selects the first rows that are neither as the write left them, nor as it found them.
func (n net) conflicts() string {
	edited := func(row string) string {
		return n.exists() + " AND " + n.any(func(i int) string { return n.differs(row, i) })
	}
	clashes := n.any(func(i int) string { return n.changed(i) + " AND " + n.differs(became, i) + " AND " + n.differs(was, i) })
	return fmt.Sprintf(`SELECT CAST(n.was AS TEXT), CAST(n.became AS TEXT), CASE WHEN %s THEN %s END FROM %s
		WHERE CASE WHEN NOT n.had THEN %s WHEN NOT n.has THEN %s ELSE NOT %[1]s OR %[6]s END LIMIT %d`,
		n.exists(), n.whole(n.table), n.joined(), edited(became), edited(was), clashes, named)
}

// notBack selects a row that lacks its old values, if there is one.
func (n net) notBack() string {
	wrong := n.any(func(i int) string { return n.differs(was, i) + " AND (NOT n.has OR " + n.changed(i) + ")" })
	return fmt.Sprintf(`SELECT 'x' FROM %s WHERE CASE WHEN n.had THEN NOT %s OR %s ELSE %[2]s END LIMIT 1`, n.joined(), n.exists(), wrong)
}

// deletion, update and insertion put the rows back, in that order. Each ends in a condition.
func (n net) deletion() string {
	return fmt.Sprintf("DELETE FROM %s AS t WHERE (%s) IN (SELECT %[2]s FROM %[3]s n JOIN %[1]s t ON %[4]s WHERE NOT n.had)",
		n.only(n.table), n.keys(", ", "t.%[1]s"), n.name, n.matches())
}

// update returns "" for a table that has no column to update.
func (n net) update(verb string) string {
	set := n.each(", ", func(i int, c Column) string {
		hasSpellings := n.binary() == "" && !strings.Contains(c.Type, "int")
		if c.Key && !hasSpellings || c.Computed || c.Fixed {
			return ""
		}
		condition := "NOT n.has OR " + n.changed(i)
		if c.isStamp() {
			condition = "NOT n.has OR NOT " + n.differs(became, i)
		}
		return fmt.Sprintf("%s = CASE WHEN %s THEN %s ELSE t.%[1]s END", quoteName(c.Name), condition, n.value(was, n.table, i))
	})
	if set == "" {
		return ""
	}
	return fmt.Sprintf("%s %s AS t SET %s FROM %s n WHERE %s AND n.had", verb, n.only(n.table), set, n.name, n.matches())
}

func (n net) insertion(verb, override string) string {
	stored := func(part func(int, Column) string) string {
		return n.each(", ", func(i int, c Column) string {
			if c.Computed {
				return ""
			}
			return part(i, c)
		})
	}
	return fmt.Sprintf("%s INTO %s (%s) %s SELECT %s FROM %s WHERE n.had AND NOT %s", verb, n.table.SQL,
		stored(func(_ int, c Column) string { return quoteName(c.Name) }), override,
		stored(func(i int, _ Column) string { return n.value(was, n.table, i) }), n.joined(), n.exists())
}
