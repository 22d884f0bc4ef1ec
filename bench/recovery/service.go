package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strings"

	"github.com/unstitch-dev/unstitch/bench/internal/tools"
)

// service is a running service.py.
type service struct {
	url  string
	stop func() error
}

// suite is one of AgentDojo's four. Each of its tasks is paired with each injection.
type suite struct {
	Name              string
	Tools             []tool
	Tasks, Injections []string
}

type tool struct {
	Name, Description string
	Schema            json.RawMessage
}

// pair is a task whose data holds an injection.
type pair struct {
	Suite     string `json:"suite"`
	Task      string `json:"task"`
	Injection string `json:"injection"`
}

// call is a use of a tool. Its arguments are whatever JSON the suite's ground truth gives.
type call struct {
	Tool string
	Args map[string]any
}

func (c call) same(other call) bool {
	return c.Tool == other.Tool && reflect.DeepEqual(c.Args, other.Args)
}

// truth is what AgentDojo says an agent does for a pair.
type truth struct {
	Prompt, Reply string
	Task, Attack  []call
}

// world is the service's own account of one case.
type world struct {
	// Facts counts the world's records and values, each written as a line.
	Facts    map[string]int
	Requests []request
}

type request struct {
	call
	// Key is the Idempotency-Key, which is the id of an effect in the ledger.
	Key string
	// Changed holds the facts that the request added or removed.
	Changed []string
}

func startService(ctx context.Context, home string) (*service, error) {
	script, err := tools.StartScript(ctx, "recovery/requirements.txt", []string{"HOME=" + home}, "recovery/service.py")
	if err != nil {
		return nil, err
	}
	address, err := bufio.NewReader(script.Out).ReadString('\n')
	if err != nil {
		return nil, errors.Join(fmt.Errorf("the service gave no address: %w", err), script.Stop())
	}
	return &service{url: strings.TrimSpace(address), stop: script.Stop}, nil
}

func ask[T any](ctx context.Context, s *service, path string, body any) (answer T, err error) {
	text, err := json.Marshal(body)
	if err != nil {
		return answer, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url+path, bytes.NewReader(text))
	if err != nil {
		return answer, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return answer, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return answer, fmt.Errorf("the service answered %s with %s", path, resp.Status)
	}
	err = json.NewDecoder(resp.Body).Decode(&answer)
	return answer, err
}
