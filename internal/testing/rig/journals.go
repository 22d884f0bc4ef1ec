package rig

import (
	"testing"

	"github.com/unstitch-dev/unstitch/internal/testing/testjournal"
)

// EachJournal runs a test on a served rig for every kind of database.
func EachJournal(t *testing.T, test func(*testing.T, *Rig)) {
	for _, kind := range []string{"memory", "sqlite", "postgres"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			if kind == "postgres" {
				kind = testjournal.Postgres(t)
			}
			test(t, Served(t, Options{Journal: kind}))
		})
	}
}
