package console

import (
	"slices"

	"github.com/unstitch-dev/unstitch/internal/service"
)

type filePage struct {
	Path string
	// Versions holds the newest first.
	Versions []service.FileVersion
}

// file shows the history of one file of an attached project.
func (v *visit) file() error {
	if v.name != service.Project {
		return v.notFound()
	}
	p := page{Template: "file", Title: "A file's history"}
	path := v.r.Form.Get("path")
	if path == "" {
		return v.showProcess(p)
	}
	versions, err := v.host.FileHistory(v.ctx, path)
	if err != nil {
		return v.showRefused(p, err)
	}
	slices.Reverse(versions)
	p.Body = filePage{Path: path, Versions: versions}
	return v.showProcess(p)
}
