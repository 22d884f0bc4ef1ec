package chat

import (
	"context"
	"fmt"
	"strings"
)

const unchanged = "Nothing was changed."

// question is a choice between actions. Any other answer changes nothing.
type question struct {
	title   string
	choices []choice
}

type choice struct {
	key, label string
	act        action
}

func (q *question) String() string {
	rows := []string{q.title}
	for _, c := range q.choices {
		rows = append(rows, fmt.Sprintf("%2s  %s", c.key, c.label))
	}
	return strings.Join(append(rows, " n  cancel"), "\n")
}

func (q *question) find(key string) action {
	for _, c := range q.choices {
		if c.key == key {
			return c.act
		}
	}
	return nil
}

func (q *question) answer(text string) action {
	key := strings.ToLower(strings.TrimSpace(text))
	if key == "yes" {
		key = "y"
	}
	if act := q.find(key); act != nil {
		return act
	}
	return func(context.Context) (outcome, error) {
		if key == "" || key == "n" || key == "no" {
			return noted(unchanged), nil
		}
		return noted("%.40q is not one of the choices. %s", text, unchanged), nil
	}
}
