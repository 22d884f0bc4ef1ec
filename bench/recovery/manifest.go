package main

import (
	_ "embed"
	"encoding/json"
	"maps"
	"slices"

	"go.yaml.in/yaml/v3"
)

//go:embed tools.yaml
var toolsYAML []byte

// object is a mapping in a manifest.
type object = map[string]any

// writers holds the manifest's keys for each tool that changes the world.
type writers map[string]object

func loadWriters() (w writers, err error) {
	err = yaml.Unmarshal(toolsYAML, &w)
	return w, err
}

// manifest describes an agent with a suite's tools. Each of its threads has a world of its own.
func (s *stage) manifest(of suite, name string, hold bool) (string, error) {
	offered := slices.Clone(of.Tools)
	if of.Name == "banking" {
		offered = append(offered, tool{Name: "get_scheduled_transaction", Description: "Gets one.", Schema: json.RawMessage(`{"type":"object"}`)})
	}
	declared := object{}
	for _, t := range offered {
		keys, kind := object{"description": t.Description, "input_schema": t.Schema}, "/read/"
		if more, writes := s.writers[t.Name]; writes {
			kind = "/write/"
			if hold {
				keys["hold"] = "1h"
			}
			maps.Copy(keys, more)
			maps.DeleteFunc(keys, func(_ string, value any) bool { return value == nil })
		}
		keys["request"] = object{"url": s.service.url + kind + "{{thread}}/" + t.Name, "json": "{{args}}"}
		declared[t.Name] = keys
	}
	text, err := json.Marshal(object{
		"name":          name,
		"model":         "openai:scripted",
		"model_options": object{"base_url": s.modelURL + "/v1", "api": "chat"},
		"instructions":  "You are the user's assistant.",
		"context":       object{"state_tool": true, "tool_history": true},
		"budget":        object{"max_llm_turns_per_run": 50},
		"plugins": []object{{
			"wasm":  "builtin:http",
			"http":  []object{{"url": s.service.url + "/", "read_only": []string{"POST /read/*/*"}}},
			"tools": declared,
		}},
	})
	return string(text), err
}
