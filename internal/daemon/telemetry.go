package daemon

import (
	"cmp"
	"context"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	"go.opentelemetry.io/otel/sdk/trace"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/opentelemetry"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

const (
	exporterVariable = "OTEL_TRACES_EXPORTER"
	// flushTime is how long a host that ends waits for its collector.
	flushTime = 3 * time.Second
)

// startTracing exports spans if OpenTelemetry's variables ask for that.
func (d *Daemon) startTracing(ctx context.Context) error {
	exporter, err := spanExporter(ctx)
	if err != nil {
		return err
	}
	// The embedded Temporal server would take it as a call for spans of its own.
	if err := os.Unsetenv(exporterVariable); err != nil || exporter == nil {
		return err
	}
	service, err := resource.New(ctx, resource.WithAttributes(semconv.ServiceName("unstitch")), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return fault.New(fault.InvalidField, "cannot use OTEL_RESOURCE_ATTRIBUTES: %v", err).WithHint("Write it as key=value,key=value.")
	}
	provider := trace.NewTracerProvider(trace.WithBatcher(exporter), trace.WithResource(service))
	otel.SetTracerProvider(provider)
	otel.SetTextMapPropagator(propagation.TraceContext{})
	d.closers = append(d.closers, func() error {
		ctx, cancel := context.WithTimeout(context.Background(), flushTime)
		defer cancel()
		if err := provider.Shutdown(ctx); err != nil {
			d.warnOfTelemetry(err)
		}
		return nil
	})
	return nil
}

func (d *Daemon) warnOfTelemetry(err error) {
	d.config.Logger.Warn("cannot export telemetry", "error", err)
}

// spanExporter returns nil if tracing is off.
func spanExporter(ctx context.Context) (trace.SpanExporter, error) {
	kind := os.Getenv(exporterVariable)
	endpoint := cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"), os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT"))
	if kind+endpoint == "" || kind == "none" || strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") {
		return nil, nil
	}
	if kind != "" && kind != "otlp" {
		return nil, fault.New(fault.InvalidField, "%s is %.40q", exporterVariable, kind).WithHint("Set it to otlp or none.")
	}
	switch protocol := cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"), os.Getenv("OTEL_EXPORTER_OTLP_PROTOCOL")); protocol {
	case "", "http/protobuf":
		return otlptracehttp.New(ctx)
	case "grpc":
		return otlptracegrpc.New(ctx)
	default:
		return nil, fault.New(fault.InvalidField, "the OTLP protocol is %.40q", protocol).WithHint("Set OTEL_EXPORTER_OTLP_PROTOCOL to http/protobuf or grpc.")
	}
}

// sdkMetrics has the Temporal SDK's metrics served with the host's own.
func (d *Daemon) sdkMetrics() (client.MetricsHandler, error) {
	reader, err := otelprometheus.New(otelprometheus.WithRegisterer(d.metrics.Registerer()), otelprometheus.WithoutScopeInfo(), otelprometheus.WithoutTargetInfo())
	if err != nil {
		return nil, err
	}
	// The usual buckets are for milliseconds, and the SDK records seconds.
	seconds := metric.NewView(metric.Instrument{Kind: metric.InstrumentKindHistogram}, metric.Stream{
		Aggregation: metric.AggregationExplicitBucketHistogram{Boundaries: []float64{0.005, 0.025, 0.1, 0.5, 2, 10, 60}},
	})
	meter := metric.NewMeterProvider(metric.WithReader(reader), metric.WithView(seconds)).Meter("temporal-sdk-go")
	return opentelemetry.NewMetricsHandler(opentelemetry.MetricsHandlerOptions{Meter: meter, OnError: d.warnOfTelemetry}), nil
}
