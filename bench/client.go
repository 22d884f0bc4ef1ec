package main

import (
	"fmt"
	"path/filepath"

	"github.com/unstitch-dev/unstitch/bench/internal/report"
)

// pythonClient measures what the Python client adds to a LangGraph turn.
func (b *bench) pythonClient() error {
	s, err := b.newServer(false, scriptedModel)
	if err != nil {
		return err
	}
	if err := s.compareClient("on SQLite", filepath.Join(b.scratch, "with.db"), filepath.Join(b.scratch, "alone.db")); err != nil {
		return err
	}
	return s.compareClient("in memory", "", "")
}

// compareClient gives each side a file for its checkpoints, or none.
func (s *server) compareClient(checkpoints, withFile, aloneFile string) error {
	with, err := s.startPeer("client_peer.py", withFile, s.info.APIURL, s.info.Token)
	if err != nil {
		return err
	}
	alone, err := s.startPeer("client_peer.py", aloneFile)
	if err != nil {
		return err
	}
	turns := func(name string, p *peer) side {
		return side{name, 20, func() (float64, error) { return p.call("turn") }}
	}
	result := report.Result{
		Title:  fmt.Sprintf("A LangGraph turn with the Python client, against one without (checkpoints %s)", checkpoints),
		Target: report.Target{Bound: 2},
	}
	return s.compare(result, 9, turns("with the client", with), turns("by itself", alone))
}
