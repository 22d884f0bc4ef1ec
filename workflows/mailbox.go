package workflows

import (
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/workflow"
)

// mailbox holds the names of the signals that have not been read, in order. The SDK
// has a channel for each name, and so loses the order between a suspend and a resume
// that arrive together.
type mailbox struct {
	names []string
	// read counts the signals that have been read.
	read int
}

type mailboxKey struct{}

// next returns the oldest signal. Its body is raw, since the SDK drops a signal that
// it cannot decode.
func (m *mailbox) next(ctx workflow.Context) (name, body string) {
	name, m.names = m.names[0], m.names[1:]
	m.read++
	var raw converter.RawValue
	workflow.GetSignalChannel(ctx, name).ReceiveAsync(&raw)
	return name, string(raw.Payload().GetData())
}

func (m *mailbox) nextIs(name string) bool { return len(m.names) > 0 && m.names[0] == name }

type signalOrder struct {
	interceptor.WorkerInterceptorBase
}

func (*signalOrder) InterceptWorkflow(_ workflow.Context, next interceptor.WorkflowInboundInterceptor) interceptor.WorkflowInboundInterceptor {
	return &orderedWorkflow{WorkflowInboundInterceptorBase: interceptor.WorkflowInboundInterceptorBase{Next: next}}
}

type orderedWorkflow struct {
	interceptor.WorkflowInboundInterceptorBase
	mailbox mailbox
}

func (w *orderedWorkflow) ExecuteWorkflow(ctx workflow.Context, in *interceptor.ExecuteWorkflowInput) (any, error) {
	return w.Next.ExecuteWorkflow(workflow.WithValue(ctx, mailboxKey{}, &w.mailbox), in)
}

func (w *orderedWorkflow) HandleSignal(ctx workflow.Context, in *interceptor.HandleSignalInput) error {
	err := w.Next.HandleSignal(ctx, in)
	if err == nil {
		w.mailbox.names = append(w.mailbox.names, in.SignalName)
	}
	return err
}
