package attach

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// TestMain keeps every test away from the settings and the state of whoever runs them.
func TestMain(m *testing.M) {
	home, err := os.MkdirTemp("", "home")
	if err == nil {
		err = setHome(home, os.Setenv)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer func() { _ = os.RemoveAll(home) }()
	m.Run()
}

func setHome(home string, set func(name, value string) error) error {
	values := map[string]string{"HOME": home, "USERPROFILE": home, "XDG_CONFIG_HOME": "", "XDG_STATE_HOME": filepath.Join(home, "state")}
	for _, program := range programs {
		values[program.settings.Variable] = ""
		values[program.projectVariable] = ""
		values[program.shellVariable] = ""
	}
	delete(values, "")
	for name, value := range values {
		if err := set(name, value); err != nil {
			return err
		}
	}
	return nil
}
