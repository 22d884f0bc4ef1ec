package main

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"

	"github.com/unstitch-dev/unstitch/bench/internal/report"
)

// idleVariable tells the program that it is the child of the idle row.
const idleVariable = "UNSTITCH_BENCH_IDLE"

func (b *bench) idleAgents() int { return b.size(1000, 50) }

// idle measures a process of its own, which holds nothing from the other rows.
func (b *bench) idle() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	child := exec.CommandContext(b.ctx, self, "-dir", b.scratch, "-quick="+strconv.FormatBool(b.quick))
	child.Env, child.Stderr = append(os.Environ(), idleVariable+"=1"), os.Stderr
	out, err := child.Output()
	if err != nil {
		return err
	}
	var resident, peak float64
	if _, err := fmt.Sscan(string(out), &resident, &peak); err != nil {
		return err
	}
	b.results = append(b.results, report.Result{
		Title: fmt.Sprintf("The memory of %s idle agents that share a plugin, against 1 GB", count(b.idleAgents())),
		Unit:  report.Bytes, Target: report.Target{Bound: 1},
		Over:   figure("resident, with the Temporal server, once each has had a turn", resident),
		Under:  figure("the bound", 1e9),
		Others: []report.Series{figure("the peak on the way", peak)},
	})
	return nil
}

// idleChild prints its resident and peak memory, without forcing a collection first.
func (b *bench) idleChild() error {
	if _, err := b.newCrowd(b.idleAgents()); err != nil {
		return err
	}
	resident, peak, err := memory(os.Getpid())
	fmt.Println(resident, peak)
	return err
}
