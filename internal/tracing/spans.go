package tracing

import (
	"context"
	"path/filepath"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/unstitch-dev/unstitch/internal/model"
	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/journal"
)

// maxName bounds a name that a model may have made up.
const maxName = 80

// ofProcess names a process. A thread's stored name has only a hash of its key, which an
// erasure could not take out of a trace.
func ofProcess(name string) []attribute.KeyValue {
	return []attribute.KeyValue{semconv.GenAIAgentName(record.AgentOf(name)), semconv.GenAIConversationID(name)}
}

func setUsage(span trace.Span, u record.Usage) {
	span.SetAttributes(semconv.GenAIUsageInputTokensKey.Int64(u.InputTokens), semconv.GenAIUsageOutputTokensKey.Int64(u.OutputTokens),
		semconv.GenAIUsageCacheReadInputTokensKey.Int64(u.CachedTokens))
}

// Run is the span of a run.
type Run struct{ span trace.Span }

// StartRun starts the span of a process's open run under that of its event, and returns
// its traceparent.
func StartRun(ctx context.Context, p *record.Process) (Run, string) {
	ctx, span := start(Under(ctx, p.Open.Traceparent), "invoke_agent "+record.AgentOf(p.Name), trace.SpanKindInternal,
		append(ofProcess(p.Name), semconv.GenAIOperationNameInvokeAgent, semconv.GenAIAgentVersion(strconv.FormatInt(max(p.Number, 1), 10)),
			attribute.Int64("unstitch.run", p.Open.Number))...)
	return Run{span}, Parent(ctx)
}

// Recorded reports whether anyone would see the span.
func (r Run) Recorded() bool { return r.span != nil && r.span.IsRecording() }

// End ends the span. A run with no status has not been seen to end.
func (r Run) End(run journal.Run) {
	defer r.span.End()
	if run.Status == "" {
		r.span.SetAttributes(attribute.String("unstitch.run.status", "unknown"))
		return
	}
	r.span.SetAttributes(attribute.String("unstitch.run.status", run.Status))
	setUsage(r.span, record.Usage(run.Tokens))
	if run.ErrorType != "" {
		fail(r.span, run.ErrorType, run.Error)
	}
	if wantsContent(r.span) {
		setMessages(r.span, []message{said("user", run.Input)}, model.Reply{Text: run.Response})
	}
}

// Chat is the span of one request to a model.
type Chat struct{ span trace.Span }

// StartChat starts the span of a request to a model, which is named as in a manifest.
func StartChat(ctx context.Context, process, spec string) (context.Context, Chat) {
	provider, name, _ := strings.Cut(spec, ":")
	if provider == "scripted" {
		name = filepath.Base(name)
	}
	ctx, span := start(ctx, "chat "+name, trace.SpanKindClient,
		append(ofProcess(process), semconv.GenAIOperationNameChat, semconv.GenAIProviderNameKey.String(provider), semconv.GenAIRequestModel(name))...)
	return ctx, Chat{span}
}

// End ends the span. Failure is empty if the model answered. Redact takes secrets out of
// a text, since the reply has not passed the journal's gate yet.
func (c Chat) End(req model.Request, reply model.Reply, failure string, redact func(string) string) {
	defer c.span.End()
	if failure != "" {
		fail(c.span, record.FailureModel, failure)
		return
	}
	setUsage(c.span, reply.Usage)
	if wantsContent(c.span) {
		c.span.SetAttributes(semconv.GenAISystemInstructionsKey.String(encode([]part{text(req.System())})))
		setMessages(c.span, promptOf(req), redacted(reply, redact))
	}
}

// Tool is the span of one attempt at a tool call.
type Tool struct{ span trace.Span }

// StartTool starts the span of a call.
func StartTool(ctx context.Context, process string, call record.ToolCall) (context.Context, Tool) {
	name := printable.Clip(call.Tool, maxName)
	ctx, span := start(ctx, "execute_tool "+name, trace.SpanKindInternal,
		append(ofProcess(process), semconv.GenAIOperationNameExecuteTool, semconv.GenAIToolName(name), semconv.GenAIToolCallID(printable.Clip(call.CallID, maxName)))...)
	if wantsContent(span) {
		span.SetAttributes(semconv.GenAIToolCallArgumentsKey.String(clip(string(call.Args))))
	}
	return ctx, Tool{span}
}

// Recorded reports whether anyone would see the span.
func (t Tool) Recorded() bool { return t.span.IsRecording() }

// End ends the span. The result is nil if the call has none yet.
func (t Tool) End(result *record.ToolResult) {
	defer t.span.End()
	t.span.SetAttributes(attribute.Bool("unstitch.call.ended", result != nil))
	switch {
	case result == nil:
	case result.IsError:
		fail(t.span, record.FailureTool, result.Content())
	case wantsContent(t.span):
		t.span.SetAttributes(semconv.GenAIToolCallResultKey.String(clip(result.Content())))
	}
}

// Operation is the span of one step of a rewind, a revert, an undo or a redo.
type Operation struct{ span trace.Span }

// StartOperation starts the span of an operation's step, such as "undo" or "compensate".
func StartOperation(ctx context.Context, process, step, id string) (context.Context, Operation) {
	ctx, span := start(ctx, step+" "+record.AgentOf(process), trace.SpanKindInternal, append(ofProcess(process), attribute.String("unstitch.operation.id", id))...)
	return ctx, Operation{span}
}

// End ends the span. The code is empty unless the step failed or was refused.
func (o Operation) End(code, cause string) {
	if code != "" {
		fail(o.span, code, cause)
	}
	o.span.End()
}
