// Package embedded runs a Temporal server and its web UI inside this process, on
// SQLite. It is the only package that links them, so a program with a cluster of
// its own does not pay for it.
//
// Temporal supports SQLite for development only. The server listens on loopback,
// and answers only the programs of the user who runs it, root's, and whoever has its token.
package embedded

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/user"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/server/temporal"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

const (
	startTimeout = 2 * time.Minute
	retryEvery   = 20 * time.Millisecond
)

// Options configures a Server. The zero value runs in memory, on free ports.
type Options struct {
	// Dir holds temporal.db, and is made if need be. Empty means in memory.
	Dir string
	// Port is the gRPC port and UIPort that of the web UI. Zero picks a free one.
	Port, UIPort int
	NoUI         bool
	// Namespace is created if need be. The default is "default".
	Namespace string
	// Token admits a client of another user, or one whose user the system does not tell. It is
	// the API key of a gRPC client, and the password of a browser. Empty admits none.
	Token string
	// Logger gets the server's errors as warnings, and the rest at trace level.
	// Nil discards them.
	Logger hclog.Logger
}

// Server is a running Temporal server.
type Server struct {
	address, uiURL, namespace string
	ports                     ports
	log                       *serverLog

	// closers undo the steps of Start, and run in reverse.
	closers   []func() error
	closeOnce sync.Once
	closeErr  error
}

// Start returns once the server takes requests for its namespace. The context
// bounds only the start; Close ends the server.
func Start(ctx context.Context, opts Options) (*Server, error) {
	s := &Server{namespace: cmp.Or(opts.Namespace, "default"), log: newServerLog(opts.Logger)}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if err := s.start(ctx, opts); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Server) start(ctx context.Context, opts Options) error {
	// The server asks too, and its own error buries the cause under pages of wiring.
	if _, err := user.Current(); err != nil {
		return fault.New(fault.Unavailable, "the Temporal server does not start for a user that has no name: %v", err).
			WithHint("In a container, run as a user that /etc/passwd lists.")
	}
	store, err := openStore(ctx, opts.Dir, s.namespace)
	if err != nil {
		return err
	}
	s.closers = append(s.closers, store.close)

	var ui *webUI
	if !opts.NoUI {
		if ui, err = listenUI(opts.UIPort); err != nil {
			return err
		}
		s.closers = append(s.closers, ui.close)
	}

	ports, err := reservePorts(opts.Port)
	if err != nil {
		return err
	}
	s.address = loopback(ports.frontend)
	s.ports = ports
	gate, err := newGate(opts.Token)
	if err != nil {
		return err
	}
	internode, err := newInternodeTLS()
	if err != nil {
		return err
	}
	server, err := temporal.NewServer(serverOptions(store.config, ports, gate, internode, s.log)...)
	if err != nil {
		return store.blame(ctx, fault.New(fault.Unavailable, "cannot set up the Temporal server: %v", err))
	}
	if err := server.Start(); err != nil {
		return store.blame(ctx, fault.New(fault.Unavailable, "cannot start the Temporal server: %v", err))
	}
	s.closers = append(s.closers, server.Stop)
	if err := s.awaitNamespace(ctx); err != nil {
		return store.blame(ctx, err)
	}

	if ui != nil {
		if err := ui.serve(s.address, s.namespace, gate, s.log.out); err != nil {
			return err
		}
		s.uiURL = ui.url()
	}
	s.log.running.Store(true)
	return nil
}

func (s *Server) awaitNamespace(ctx context.Context) error {
	conn, err := grpc.NewClient(s.address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	if err != nil {
		return fmt.Errorf("connect to the Temporal server: %w", err)
	}
	defer func() { _ = conn.Close() }()
	service := workflowservice.NewWorkflowServiceClient(conn)
	return await(ctx, "the Temporal server", func() error {
		_, err := service.DescribeNamespace(ctx, &workflowservice.DescribeNamespaceRequest{Namespace: s.namespace}, grpc.WaitForReady(true))
		return err
	})
}

func await(ctx context.Context, what string, ready func() error) error {
	for {
		err := ready()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fault.New(fault.Unavailable, "%s did not come up: %v", what, err)
		case <-time.After(retryEvery):
		}
	}
}

// Address is the host and port for Temporal clients.
func (s *Server) Address() string { return s.address }

// UIURL is the web UI's address, with no path, or empty with NoUI.
func (s *Server) UIURL() string { return s.uiURL }

// Namespace is the namespace that Start made sure of.
func (s *Server) Namespace() string { return s.namespace }

// Close stops the server and frees its ports and directory. It takes about a
// second, the least that the server gives its open polls. Later calls do nothing.
func (s *Server) Close() error {
	s.closeOnce.Do(func() {
		s.log.running.Store(false)
		for _, closer := range slices.Backward(s.closers) {
			s.closeErr = errors.Join(s.closeErr, closer())
		}
	})
	return s.closeErr
}
