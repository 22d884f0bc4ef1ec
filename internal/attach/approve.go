package attach

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/printable"
)

// askLifetime is how long a stopped command can be approved, and how long an approval lasts.
const askLifetime = time.Hour

// Ask is a command that the guard has stopped, in a program that cannot ask its user.
type Ask struct {
	Program string `json:"program"`
	// Data is that of the project.
	Data    string `json:"data"`
	Dir     string `json:"dir"`
	Command string `json:"command"`
	Reason  string `json:"reason"`
	// At is when it was last stopped, or approved.
	At time.Time `json:"at"`
}

// ID is the same whenever one program asks for one command in one directory.
func (a Ask) ID() string {
	return shortHash(strings.Join([]string{a.Program, a.Data, a.Dir, a.Command}, "\x00"))[:askDigits]
}

const askDigits = 12

var askID = regexp.MustCompile(`^[0-9a-f]{12}$`)

// IsAskID reports whether some text has the form of an ask's id.
func IsAskID(text string) bool { return askID.MatchString(text) }

func (s state) askFile(id string) string { return filepath.Join(string(s), asksDir, id) }

func (s state) approvalFile(id string) string { return s.askFile(id) + ".approved" }

// save notes an ask, and removes those that have lapsed.
func (a Ask) save() error {
	s, err := userState()
	if err != nil {
		return err
	}
	for _, file := range s.entries(asksDir) {
		if info, err := os.Stat(file); err == nil && time.Since(info.ModTime()) > askLifetime {
			_ = os.Remove(file) // Another hook may have.
		}
	}
	id := a.ID()
	a.Command = printable.Clip(a.Command, maxMessage)
	a.At = time.Now().UTC()
	return writeJSON(s.askFile(id), a)
}

// takeApproval reports whether a person has approved the command, and uses that up.
func (a Ask) takeApproval() bool {
	s, err := userState()
	var approved Ask
	if err != nil || !readJSON(s.approvalFile(a.ID()), &approved) {
		return false
	}
	// Of two hooks, only one can remove it.
	return os.Remove(s.approvalFile(a.ID())) == nil && time.Since(approved.At) < askLifetime
}

// Approve lets a command that the guard has stopped run once. It refuses where the caller may be the
// agent itself.
func Approve(ctx context.Context, id string) (Ask, error) {
	var a Ask
	s, err := userState()
	if err != nil {
		return a, err
	}
	if !IsAskID(id) || !readJSON(s.askFile(id), &a) || time.Since(a.At) > askLifetime {
		return a, fault.New(fault.NotFound, "no command that the guard stopped in the last hour has the id %.40q", id).
			WithHint("Have the agent try it again, and take the id from its answer.")
	}
	if err := a.checkApprover(ctx); err != nil {
		return a, err
	}
	a.At = time.Now().UTC()
	if err := writeJSON(s.approvalFile(id), a); err != nil {
		return a, err
	}
	return a, os.Remove(s.askFile(id))
}

func (a Ask) checkApprover(ctx context.Context) error {
	for _, program := range programs {
		if os.Getenv(program.shellVariable) != "" {
			return fault.New(fault.WriteDenied, "this is a shell of %s, and an agent cannot approve its own command", program.Title()).
				WithHint("Run this in a terminal of your own.")
		}
	}
	place, err := readPlace(a.Data)
	if place == nil {
		return err
	}
	project, err := place.Open(ctx)
	if err != nil {
		return err
	}
	running, err := project.turns.CommandSince(ctx, a.At)
	if running {
		err = fault.New(fault.WriteDenied, "an agent's command is running in %s, and could be the one that asks this", place.Root).
			WithHint("Wait for it to end, or stop the agent. Then approve again.")
	}
	return errors.Join(err, project.Close())
}
