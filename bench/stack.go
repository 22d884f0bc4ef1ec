package main

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"go.temporal.io/sdk/client"
	_ "modernc.org/sqlite" // For databaseBytes.

	"github.com/unstitch-dev/unstitch/bench/internal/tools"
	"github.com/unstitch-dev/unstitch/host"
)

// temporal returns a client of the row's embedded server, which is on disk.
func (b *bench) temporal() (client.Client, error) {
	if b.client != nil {
		return b.client, nil
	}
	c, stop, err := tools.Temporal(b.ctx, b.scratch)
	if err != nil {
		return nil, err
	}
	b.onClose(stop)
	b.client = c
	return c, nil
}

// site is a host with a journal of its own, so that a small history does not share
// its indexes with a large one.
type site struct {
	*bench
	*host.Host
	home string
}

func (b *bench) newSite() (*site, error) {
	home, err := os.MkdirTemp(b.scratch, "site-")
	if err != nil {
		return nil, err
	}
	s := &site{bench: b, home: home}
	return s, errors.Join(os.WriteFile(filepath.Join(home, "model.yaml"), []byte(script()), 0o644), s.open(filepath.Base(home)))
}

func (s *site) data() string { return filepath.Join(s.home, "data") }

func (s *site) open(queue string) error {
	c, err := s.temporal()
	if err != nil {
		return err
	}
	s.Host, err = host.Open(s.ctx, host.Options{Client: c, DataDir: s.data(), TaskQueue: queue, WorkflowIDPrefix: queue + "-"})
	if err == nil {
		s.onClose(s.Close)
	}
	return err
}

// agent is a process, with the count of the turns that it has had.
type agent struct {
	*site
	name  string
	turns int
}

// deploy starts an agent with the state tool, and any more lines of manifest.
func (s *site) deploy(name, more string) (*agent, error) {
	path := filepath.Join(s.home, name+".agent")
	manifest := fmt.Sprintf("name: %s\nmodel: scripted:./model.yaml\ninstructions: Keep notes.\ncontext: {state_tool: true}\n%s", name, more)
	if err := os.WriteFile(path, []byte(manifest), 0o644); err != nil {
		return nil, err
	}
	_, err := s.Deploy(s.ctx, path, host.StartOptions{})
	return &agent{site: s, name: name}, err
}

// newAgent returns an agent that is alone on its host, with some turns of history.
func (b *bench) newAgent(turns int, more string) (*agent, error) {
	s, err := b.newSite()
	if err != nil {
		return nil, err
	}
	a, err := s.deploy("agent", more)
	if err != nil || turns == 0 {
		return a, err
	}
	return a, a.seed(turns)
}

// newCrowd returns agents on one host, which have each had a turn.
func (b *bench) newCrowd(n int) ([]*agent, error) {
	s, err := b.newSite()
	if err != nil {
		return nil, err
	}
	const workers = 10
	crowd := make([]*agent, n)
	return crowd, together(workers, func(worker int) (err error) {
		for i := worker; i < n && err == nil; i += workers {
			if crowd[i], err = s.deploy(fmt.Sprint("agent", i), ""); err == nil {
				_, err = crowd[i].turn()
			}
		}
		return err
	})
}

func (a *agent) ask(text, reply string) error {
	run, err := a.Ask(a.ctx, a.name, text)
	if err != nil {
		return err
	}
	return checkTurn(run, reply)
}

// turn takes the next turn, and returns the seconds from sending to the reply.
func (a *agent) turn() (float64, error) {
	a.turns++
	text, _, _ := message(a.turns)
	want := reply(a.turns)
	return timed(func() error { return a.ask(text, want) })
}

func together(n int, work func(i int) error) error {
	errs := make([]error, n)
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() { errs[i] = work(i) })
	}
	all.Wait()
	return errors.Join(errs...)
}

// databaseBytes returns the size of the pages in use in a SQLite database, whether or
// not they have left its write-ahead log.
func databaseBytes(path string) (size float64, err error) {
	db, err := sql.Open("sqlite", "file:"+path+"?mode=ro&_pragma=busy_timeout(10000)")
	if err != nil {
		return 0, err
	}
	defer db.Close()
	err = db.QueryRow(`SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size`).Scan(&size)
	return size, err
}

// temporalBytesOf returns what each of some samples adds to Temporal's database.
func (b *bench) temporalBytesOf(sample func() (float64, error)) (float64, error) {
	const samples = 100
	path := filepath.Join(b.scratch, "temporal.db")
	before, err := databaseBytes(path)
	for i := 0; i < samples && err == nil; i++ {
		_, err = sample()
	}
	if err != nil {
		return 0, err
	}
	after, err := databaseBytes(path)
	return (after - before) / samples, err
}
