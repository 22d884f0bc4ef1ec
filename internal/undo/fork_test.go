package undo_test

import (
	"fmt"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/rig"
)

func TestAForkStartsFromACopyOfTheView(t *testing.T) {
	t.Parallel()
	r := rig.Served(t, rig.Options{Journal: "sqlite"})
	a := r.Deploy("p", "workspace: ./work\nplugins: [{wasm: 'builtin:files', files: write}, {wasm: 'builtin:http', http: [$OUTSIDE/]}]")
	post := fmt.Sprintf(`call http_request {"method":"POST","url":"%s/x"}`, r.Outside().URL)
	a.Say("set k to 1")
	a.Put("f", "then")
	a.Say(post)
	a.Say("set k to walrus")
	a.Put("f", "now")
	fork := check.Must(a.Fork(service.ForkOptions{Name: "fork", Target: "run:4"}))(t)
	check.Fails(t, fault.ProcessExists)(a.Fork(service.ForkOptions{Name: "fork"}))
	r.Restart()

	check.Contains(t, fork.Say(post).Response, "is a fork")
	check.Lacks(t, r.Sent(), "walrus")
	check.Contains(t, r.Sent(), "set k to 1")
	check.Equal(t, fork.State(), `{"k":1}`)
	check.Empty(t, fork.Effects())
	check.Equal(t, len(r.Outside().Saw("/x")), 1)
	check.Equal(t, r.File("data/forks/fork/f"), "then")
	fork.Put("f", "forked")
	check.Equal(t, r.File("data/forks/fork/f"), "forked")
	check.Equal(t, r.File("work/f"), "now")
}

func TestAForkDoesNotRepeatItsOriginalsEffect(t *testing.T) {
	t.Parallel()
	r := rig.Served(t)
	original := r.Deploy("shop", rig.Shop{Charge: `once_per: "{{args.order}}"`}.Manifest())
	original.Call("charge", `{"order":"A"}`)
	fork := check.Must(original.Fork(service.ForkOptions{Name: "fork", Target: "run:1", Effects: true}))(t)
	check.Contains(t, fork.Call("charge", `{"order":"A"}`), "once_per")
	check.Contains(t, r.Prompt().System(), "charge to 127.0.0.1")
}
