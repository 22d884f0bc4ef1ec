package chat

import (
	"context"
	"errors"

	"charm.land/bubbles/v2/viewport"
	tea "charm.land/bubbletea/v2"
)

// job is work on the session. Jobs run one at a time and in order, off the event loop.
type job func(context.Context) tea.Msg

// finished carries a job's message, and news says that the process has some.
type (
	finished struct{ msg tea.Msg }
	news     struct{}
)

// screen is the full terminal interface.
type screen struct {
	ctx     context.Context
	session *session
	jobs    []job
	working bool
	// behind reports news that no job has yet been started for.
	behind bool
	// commands counts the person's actions that have not finished.
	commands int

	last       update
	transcript []line
	// rows is the transcript wrapped to the width. The text being written is not in it.
	rows          []string
	view          viewport.Model
	composer      composer
	recall        recall
	question      *question
	picker        *picker
	width, height int
	// escaped reports that the key before this one was an Esc with nothing to end.
	escaped bool
}

// Screen holds a conversation on the whole terminal, until the person leaves or the
// context ends.
func Screen(ctx context.Context, opts Options) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	m, err := newScreen(ctx, opts)
	if err != nil {
		return err
	}
	_, err = tea.NewProgram(m, tea.WithContext(ctx), tea.WithInput(opts.In), tea.WithOutput(opts.Out), tea.WithWindowSize(m.width, m.height)).Run()
	if ctx.Err() != nil || errors.Is(err, tea.ErrInterrupted) {
		return nil
	}
	return err
}

func newScreen(ctx context.Context, opts Options) (*screen, error) {
	s, u, err := open(ctx, opts.Client, opts.Name)
	if err != nil {
		return nil, err
	}
	m := &screen{ctx: ctx, session: s, view: viewport.New(), composer: newComposer()}
	for _, l := range u.history {
		if l.typed {
			m.recall.add(escaped(l.text))
		}
	}
	m.resize(80, 24)
	m.absorb(u)
	return m, nil
}

func (m *screen) Init() tea.Cmd { return m.awaitNews }

func (m *screen) awaitNews() tea.Msg {
	select {
	case <-m.session.watcher.news:
		return news{}
	case <-m.ctx.Done():
		return nil
	}
}

func (m *screen) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var cmd tea.Cmd
	switch msg := msg.(type) {
	case news:
		m.behind, cmd = true, m.awaitNews
	case finished:
		m.working = false
		cmd = m.receive(msg.msg)
	case tea.WindowSizeMsg:
		m.resize(msg.Width, msg.Height)
	case tea.KeyPressMsg:
		cmd = m.press(msg)
	default:
		if m.question == nil && m.picker == nil {
			cmd = m.composer.update(msg)
		}
	}
	m.layout()
	return m, tea.Batch(cmd, m.work())
}

// work starts the next job, unless one runs.
func (m *screen) work() tea.Cmd {
	if m.behind && !m.working && len(m.jobs) == 0 {
		m.behind = false
		m.jobs = append(m.jobs, func(ctx context.Context) tea.Msg { return m.session.do(ctx, nil) })
	}
	if m.picker != nil && !m.working && len(m.jobs) == 0 {
		if missing := m.picker.missing(m.session); missing != nil {
			m.jobs = append(m.jobs, missing)
		}
	}
	if m.working || len(m.jobs) == 0 {
		return nil
	}
	next := m.jobs[0]
	m.jobs, m.working = m.jobs[1:], true
	return func() tea.Msg { return finished{next(m.ctx)} }
}

// commanded is the update that follows a person's action.
type commanded struct{ update }

func (m *screen) run(act action) {
	m.commands++
	m.jobs = append(m.jobs, func(ctx context.Context) tea.Msg { return commanded{m.session.do(ctx, act)} })
	m.view.GotoBottom()
}

func (m *screen) receive(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case update:
		m.absorb(msg)
	case commanded:
		m.commands--
		m.absorb(msg.update)
		if msg.quit {
			return tea.Quit
		}
	case planned:
		msg.picker.plans[msg.spot] = msg
	}
	return nil
}

func (m *screen) absorb(u update) {
	written := m.last.writing != u.writing
	m.last = u
	lines := u.lines
	if u.history != nil {
		m.transcript, m.rows, lines = nil, nil, append(u.history, lines[u.since:]...)
	}
	if len(lines) > 0 || u.history != nil || written {
		m.add(lines)
	}
	if u.applied {
		m.composer.dropTakenBack()
	}
	if u.draft != "" {
		m.composer.offer(u.draft, u.takenBack)
	}
	if u.question != nil {
		m.question = u.question
	}
	if u.turns != nil {
		m.picker = &picker{turns: u.turns, plans: map[spot]planned{}}
	}
}

func (m *screen) press(key tea.KeyPressMsg) tea.Cmd {
	name, twice := key.String(), m.escaped
	m.escaped = false
	switch {
	case name == "pgup":
		m.view.PageUp()
	case name == "pgdown":
		m.view.PageDown()
	case m.picker != nil:
		if act, closed := m.picker.press(name, m.session); closed {
			m.picker = nil
			if act != nil {
				m.run(act)
			}
		}
	case m.question != nil:
		if name == "esc" || name == "ctrl+c" {
			name = "n"
		}
		if name == "n" || m.question.find(name) != nil {
			m.run(m.question.answer(name))
			m.question = nil
		}
	// A terminal reports two quick presses of Esc as one key.
	case name == "esc" || name == "alt+esc":
		m.escape(twice || name == "alt+esc")
	case name == "ctrl+c" && !m.composer.empty():
		m.composer.clear()
		m.recall.back = 0
	case name == "ctrl+c", name == "ctrl+d" && m.composer.empty():
		return tea.Quit
	case name == "enter":
		m.enter()
	case name == "tab":
		m.composer.complete()
	case name == "up" && m.composer.onFirstRow():
		m.recall.step(1, &m.composer)
	case name == "down" && m.composer.onLastRow():
		m.recall.step(-1, &m.composer)
	default:
		return m.composer.update(key)
	}
	return nil
}

func (m *screen) enter() {
	text, approval := m.composer.enter(), m.last.status.Approval
	if approval == nil {
		m.recall.add(text)
	}
	m.run(m.session.submit(text, approval))
}

func (m *screen) escape(twice bool) {
	switch {
	case inFlight(m.last.status) || m.commands > 0:
		m.run(m.session.interrupt)
	case twice:
		m.run(m.session.pick)
	default:
		m.escaped = true
	}
}
