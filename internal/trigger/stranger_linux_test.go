package trigger

import (
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/testing/check"
)

func TestAnUnsignedWebhookIsItsOwners(t *testing.T) {
	const otherUser = 54321
	curl, err := exec.LookPath("/usr/bin/curl")
	if err != nil || os.Geteuid() != 0 {
		t.Skip("it takes curl, and root to become another user")
	}
	w, _ := recording(t)
	for _, c := range []struct {
		uid     uint32
		anyUser bool
		want    string
	}{
		{0, false, "202"},
		{otherUser, false, "403"},
		{otherUser, true, "202"},
	} {
		trigger := at("/in", 0)
		trigger.AnyUser = c.anyUser
		sender := exec.CommandContext(t.Context(), curl, "-s", "-o", os.DevNull, "-w", "%{http_code}", "-d", "hello", serveOne(t, w, trigger))
		sender.Dir = "/"
		sender.Env = []string{}
		sender.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: c.uid, Gid: c.uid}}
		check.Equal(t, string(check.Must(sender.Output())(t)), c.want)
	}
}
