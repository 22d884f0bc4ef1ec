package server

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/api"
	"github.com/unstitch-dev/unstitch/internal/testing/manual"
	"github.com/unstitch-dev/unstitch/internal/wire"
)

// takes names a route's query parameters, and the fields of its body.
func takes(rt route) string {
	if _, operates := rt.body.(wire.Request); operates {
		return "[Options](#taking-things-back)"
	}
	names := slices.Sorted(maps.Keys(rt.query))
	if body := reflect.TypeOf(rt.body); body != nil && body.Kind() == reflect.Struct {
		for _, f := range reflect.VisibleFields(body) {
			if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" && name != "-" && name != "actor" {
				names = append(names, name)
			}
		}
	}
	if len(names) == 0 {
		return ""
	}
	return "`" + strings.Join(names, "`, `") + "`"
}

func TestTheManualListsTheRoutes(t *testing.T) {
	head := []string{"Route", "Does", "Takes"}
	ofHost, ofProcess := [][]string{head}, [][]string{head}
	row := func(rt route, path string) []string {
		return []string{"`" + strings.TrimSpace(rt.method+" "+path) + "`", rt.summary, takes(rt)}
	}
	for _, rt := range routes {
		if path, ok := strings.CutPrefix(rt.path, process); ok {
			ofProcess = append(ofProcess, row(rt, path))
		} else if path, ok := strings.CutPrefix(rt.path, api.Prefix); ok {
			ofHost = append(ofHost, row(rt, path))
		}
	}
	manual.Table(t, "../../../docs/api.md", "routes of the host", ofHost)
	manual.Table(t, "../../../docs/api.md", "routes of a process", ofProcess)
}
