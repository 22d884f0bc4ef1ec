// Package tracing makes the spans of runs, model calls, tool calls and operations, by
// OpenTelemetry's conventions for generative AI. It uses the global provider and
// propagator, which do nothing until a program sets them.
package tracing

import (
	"context"
	"os"
	"strings"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/unstitch-dev/unstitch/internal/printable"
)

const (
	parentKey = "traceparent"
	// maxContent bounds each text in a span.
	maxContent = 16 << 10
)

// Parent returns the traceparent of a context's span, or "".
func Parent(ctx context.Context) string {
	carrier := propagation.MapCarrier{}
	otel.GetTextMapPropagator().Inject(ctx, carrier)
	return carrier[parentKey]
}

// Under returns a context whose spans are children of a traceparent, if that is valid.
func Under(ctx context.Context, traceparent string) context.Context {
	return otel.GetTextMapPropagator().Extract(ctx, propagation.MapCarrier{parentKey: traceparent})
}

func start(ctx context.Context, name string, kind trace.SpanKind, attributes ...attribute.KeyValue) (context.Context, trace.Span) {
	return otel.Tracer("github.com/unstitch-dev/unstitch").Start(ctx, name, trace.WithSpanKind(kind), trace.WithAttributes(attributes...))
}

// wantsContent reports whether a span may hold what people, models and tools wrote.
func wantsContent(span trace.Span) bool {
	if !span.IsRecording() {
		return false
	}
	setting := strings.ToLower(os.Getenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"))
	return setting == "true" || setting == "span_only" || setting == "span_and_event"
}

func clip(text string) string { return strings.ToValidUTF8(printable.Clip(text, maxContent), "\uFFFD") }

// fail marks a span as failed. The cause can quote content, so it counts as that.
func fail(span trace.Span, kind, cause string) {
	span.SetAttributes(semconv.ErrorTypeKey.String(kind))
	if !wantsContent(span) {
		cause = ""
	}
	span.SetStatus(codes.Error, clip(cause))
}
