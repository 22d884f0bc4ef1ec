package undo

import (
	"cmp"
	"fmt"
	"reflect"
	"sync"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/journal"
)

// Redact is the one gate for text from outside. All that the journal stores and all that
// an activity returns passes through it. It takes a pointer: to a string, or to a value
// in which it redacts every field that is tagged `outside`.
func (c *Core) Redact(pointer any) {
	value := reflect.ValueOf(pointer).Elem()
	c.redact(value, value.Kind() == reflect.String)
}

func (c *Core) redact(v reflect.Value, outside bool) {
	switch v.Kind() {
	case reflect.String:
		if outside {
			v.SetString(c.Secrets.Redact(v.String()))
		}
	case reflect.Pointer:
		c.redact(v.Elem(), outside)
	case reflect.Interface:
		if !v.IsNil() {
			// What an interface holds cannot be changed in place.
			held := reflect.New(v.Elem().Type()).Elem()
			held.Set(v.Elem())
			c.redact(held, outside || held.Kind() == reflect.String)
			v.Set(held)
		}
	case reflect.Struct:
		for _, field := range fieldsOf(v.Type()) {
			c.redact(v.Field(field.index), outside || field.outside)
		}
	case reflect.Slice:
		c.redactSlice(v, outside)
	default:
	}
}

func (c *Core) redactSlice(v reflect.Value, outside bool) {
	if v.Type().Elem().Kind() != reflect.Uint8 {
		for i := range v.Len() {
			c.redact(v.Index(i), outside)
		}
	} else if outside && v.Len() > 0 {
		v.SetBytes(c.Secrets.RedactJSON(v.Bytes()))
	}
}

type field struct {
	index   int
	outside bool
}

// fields caches fieldsOf by type.
var fields sync.Map

// fieldsOf returns the fields of a struct that are stored.
func fieldsOf(t reflect.Type) []field {
	if known, ok := fields.Load(t); ok {
		return known.([]field)
	}
	var found []field
	for i := range t.NumField() {
		if f := t.Field(i); f.IsExported() && f.Tag.Get("json") != "-" {
			found = append(found, field{index: i, outside: f.Tag.Get("outside") != ""})
		}
	}
	fields.Store(t, found)
	return found
}

// Explain returns an error's cause and hint as one text, free of secrets.
func (c *Core) Explain(err error) string { return c.Secrets.Redact(fault.Explain(err)) }

// Learn makes a deployment's secrets known, so that they are redacted.
func (c *Core) Learn(d *manifest.Deployment) {
	c.Secrets.Learn(d.Manifest.Secrets()...)
	for _, value := range d.Manifest.LiteralSecrets() {
		c.Secrets.Know(value)
	}
}

// LearnStored is Learn for a stored deployment. One that cannot be read names no secrets, and
// is reported by whatever needs more of it.
func (c *Core) LearnStored(tx *journal.Snapshot, digest string) {
	d, err := tx.Deployment(digest)
	if err == nil {
		c.Learn(d)
	}
}

// Actor returns a name as the journal records it.
func (c *Core) Actor(name string) string {
	// The cut could leave half a secret.
	c.Redact(&name)
	return fmt.Sprintf("%.*s", rewind.MaxName, cmp.Or(name, "api"))
}
