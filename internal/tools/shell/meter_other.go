//go:build !linux

package shell

// meter measures nothing here. Only the size of each file is limited.
type meter struct{}

func newMeter(Command) *meter { return &meter{} }

func (*meter) follow(int) {}

func (*meter) exceeded() string { return "" }
