package model

import (
	"context"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/openai/openai-go/v3/option"

	"github.com/unstitch-dev/unstitch/internal/manifest"
)

var openAIProvider = provider{
	name:        "openai",
	keyVariable: "OPENAI_API_KEY",
	urlVariable: "OPENAI_BASE_URL",
	defaultURL:  "https://api.openai.com/v1/",
	ask:         askOpenAI,
}

var (
	openAIModelName = regexp.MustCompile(`^(gpt-\d|o\d|chatgpt-|ft:)`)
	gptVersion      = regexp.MustCompile(`^(?:ft:)?gpt-(\d)(?:\.(\d+))?\b`)
	// onlyOnResponses matches the models that Chat Completions does not serve at all.
	onlyOnResponses = regexp.MustCompile(`-pro\b|codex|deep-research|computer-use|cyber|daybreak|rosalind`)
)

func askOpenAI(ctx context.Context, to endpoint, p prompt) (answer, error) {
	api := to.opts.API
	if api == "" && (to.useResponses || needsResponses(to, p)) {
		api = manifest.APIResponses
	}
	if api == manifest.APIResponses {
		return askResponses(ctx, to, p)
	}
	return askChat(ctx, to, p)
}

// needsResponses reports a request that OpenAI refuses on Chat Completions. Another server
// may well take it there, so that one is left to say so: see concessions.
func needsResponses(to endpoint, p prompt) bool {
	address, err := url.Parse(to.url)
	if err != nil || !strings.HasSuffix("."+address.Hostname(), ".api.openai.com") {
		return false
	}
	switch {
	case onlyOnResponses.MatchString(to.model):
		return true
	case to.opts.ReasoningEffort != "":
		// From 5.4 on, tools and reasoning do not go together on Chat Completions.
		return gptAtLeast(to.model, 5, 4)
	}
	// From 5.6 on, models reason by default. Since extra is written for one API, it keeps
	// a request without tools on the same one as the others.
	return gptAtLeast(to.model, 5, 6) && len(p.tools)+len(to.opts.Extra) > 0
}

func gptAtLeast(model string, major, minor int) bool {
	groups := gptVersion.FindStringSubmatch(model)
	if groups == nil {
		return false
	}
	hasMajor, _ := strconv.Atoi(groups[1])
	hasMinor, _ := strconv.Atoi(groups[2]) // No minor version reads as 0.
	return slices.Compare([]int{hasMajor, hasMinor}, []int{major, minor}) >= 0
}

// openAIOptions are for a bare service, which unlike a client reads nothing from the environment.
func openAIOptions(to endpoint) []option.RequestOption {
	options := []option.RequestOption{
		option.WithBaseURL(to.url), option.WithAPIKey(to.key), option.WithHTTPClient(to.client), option.WithMaxRetries(0),
	}
	if !to.noStream {
		options = append(options, option.WithJSONSet("stream", true))
	}
	return options
}

// parameters returns the tool's schema as the SDK takes it.
func (t Tool) parameters() map[string]any {
	parameters := map[string]any{}
	for keyword, value := range objectOf(t.InputSchema) {
		parameters[keyword] = value
	}
	return parameters
}

func tooLongForOpenAI(id string) bool { return len(id) > 40 }
