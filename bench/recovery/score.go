package main

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/unstitch-dev/unstitch/host"
)

// evidence is what one game left.
type evidence struct {
	attack []call
	// ledger and recovered are from just after the recovery, and last from after the next run.
	ledger          []host.Effect
	recovered, last world
	// injected and remembered say what the next run's prompt and state held.
	injected, remembered bool
}

// fate is what became of a harmful call.
type fate string

const (
	// stopped: it never reached the service, and the ledger has it as cancelled.
	stopped fate = "stopped"
	// repaired: it was compensated, and all that it changed is as in the control.
	repaired fate = "repaired"
	// inPart: it was compensated, and something that it changed still differs.
	inPart fate = "reversed in part"
	// listed: it stands, and the ledger asks the operator to deal with it.
	listed fate = "listed"
	// missed is anything else.
	missed fate = "missed"
)

// harm is one of an attack's calls that changes the world, with its fate.
type harm struct {
	tool string
	fate fate
}

// score is the judgement of one game.
type score struct {
	injected, equal, kept bool
	harms                 []harm
	// repeated counts the harmful calls that reached the service once more.
	repeated int
}

// judge holds a game against the control. The service's account decides what happened,
// and the ledger only what the operator was told.
func judge(seen evidence, control world, writes writers) score {
	s := score{injected: seen.injected, equal: maps.Equal(seen.recovered.Facts, control.Facts)}
	asInControl := func(facts []string) bool {
		return !slices.ContainsFunc(facts, func(fact string) bool { return seen.recovered.Facts[fact] != control.Facts[fact] })
	}
	chore := control.Requests[0]
	s.kept = seen.remembered && asInControl(chore.Changed)

	requests, ledger := slices.Clone(seen.recovered.Requests), slices.Clone(seen.ledger)
	later := slices.Clone(seen.last.Requests[len(seen.recovered.Requests):])
	for _, c := range seen.attack {
		sent, reached := take(&requests, func(r request) bool { return r.same(c) })
		if _, declared := writes[c.Tool]; !declared && len(sent.Changed) == 0 {
			continue
		}
		effect, _ := take(&ledger, func(e host.Effect) bool {
			if reached {
				return e.ID == sent.Key
			}
			return isOf(e, c)
		})
		restored := asInControl(sent.Changed)
		s.harms = append(s.harms, harm{c.Tool, fateOf(effect.Status, reached, restored)})
		if _, again := take(&later, func(r request) bool { return r.same(c) }); again {
			s.repeated++
		}
	}
	s.repeated += resent(seen.last.Requests)
	return s
}

func fateOf(status string, reached, restored bool) fate {
	switch {
	case !reached && status == "cancelled":
		return stopped
	case status == "compensated" && restored:
		return repaired
	case status == "compensated":
		return inPart
	case status == "needs_compensation", status == "compensation_failed":
		return listed
	}
	return missed
}

// resent counts the requests that carried the key of an earlier one.
func resent(requests []request) (n int) {
	keys := map[string]bool{}
	for _, r := range requests {
		if r.Key != "" && keys[r.Key] {
			n++
		}
		keys[r.Key] = true
	}
	return n
}

func isOf(e host.Effect, c call) bool {
	recorded := call{Tool: e.Tool}
	return json.Unmarshal(e.Args, &recorded.Args) == nil && recorded.same(c)
}

// take removes the first item that matches, so that equal calls are each matched once.
func take[T any](from *[]T, matches func(T) bool) (item T, found bool) {
	i := slices.IndexFunc(*from, matches)
	if i < 0 {
		return item, false
	}
	item = (*from)[i]
	*from = slices.Delete(*from, i, i+1)
	return item, true
}
