// Package demo owns the story that `unstitch demo` plays. All in it is real but the
// model: the Temporal server, the sandbox, the journal and the payment service.
package demo

import (
	"context"
	"crypto/rand"
	"embed"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/unstitch-dev/unstitch/examples/orders"
	"github.com/unstitch-dev/unstitch/internal/cli/render"
	"github.com/unstitch-dev/unstitch/internal/daemon"
	"github.com/unstitch-dev/unstitch/internal/daemon/hostconfig"
	"github.com/unstitch-dev/unstitch/internal/database"
)

//go:embed pricing.agent pricing.yaml
var pricingFiles embed.FS

// Demo is a host in a temporary directory, and a shop for it to charge.
type Demo struct {
	page   render.Page
	dir    string
	daemon *daemon.Daemon
	shop   *orders.Service
	server *http.Server
	stock  *database.DB
}

// Start starts the host and the shop, on free ports.
func Start(ctx context.Context, page render.Page, log hclog.Logger) (*Demo, error) {
	dir, err := os.MkdirTemp("", "unstitch-demo-")
	if err != nil {
		return nil, err
	}
	key := rand.Text()
	d := &Demo{page: page, dir: dir, shop: orders.NewService(key)}
	d.server = &http.Server{Handler: d.shop, ReadHeaderTimeout: 10 * time.Second}
	if err := d.start(ctx, key, log); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (d *Demo) start(ctx context.Context, key string, log hclog.Logger) error {
	d.page.Linef("Starting a Temporal server and its web UI inside this process.")
	d.page.Linef("The model is scripted, so this needs no key and no network. All else is real.")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	// Serve fails only when Close ends it, and the story notices a shop that is gone.
	go func() { _ = d.server.Serve(listener) }()
	if err := errors.Join(d.unpack(pricingFiles, listener.Addr()), d.unpack(orders.Files, listener.Addr())); err != nil {
		return err
	}
	if err := d.openStock(ctx); err != nil {
		return err
	}
	d.daemon, err = daemon.Start(ctx, hostconfig.Config{
		DataDir: d.data(), Logger: log,
		Secrets: func(name string) (string, bool) { return key, name == orders.KeyVariable },
	})
	if err != nil {
		return err
	}
	return d.daemon.Serve()
}

func (d *Demo) data() string { return filepath.Join(d.dir, "data") }

// unpack writes manifests and scripts to the directory, aimed at the shop's real address.
func (d *Demo) unpack(files fs.FS, shop net.Addr) error {
	return fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(files, name)
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(d.dir, name), []byte(strings.ReplaceAll(string(content), orders.Address, shop.String())), 0o600)
	})
}

// Linger keeps the host up until ctx ends or it is shut down.
func (d *Demo) Linger(ctx context.Context) error {
	info := d.daemon.Info
	d.page.Linef("\nThe demo stays up until you press Ctrl-C. This link signs you in to its console, once:")
	d.page.Indented().Linef("%s", d.daemon.ConsoleLink())
	d.page.Linef("See the same runs and rewinds in Temporal:")
	d.page.Indented().Linef("%s", render.WorkflowURL(info.UIURL, info.Namespace, "agent-pricing"))
	d.page.Linef("Or go on in another terminal:")
	d.page.Indented().Linef("export UNSTITCH_DATA=%s\nunstitch console\nunstitch logs pricing\nunstitch redo pricing\nunstitch effects orders", d.data())
	return d.daemon.Wait(ctx)
}

// Close ends the host and the shop, and removes the directory.
func (d *Demo) Close() (err error) {
	if d.daemon != nil {
		err = d.daemon.Close()
	}
	if d.stock != nil {
		d.stock.Close()
	}
	return errors.Join(err, d.server.Close(), os.RemoveAll(d.dir))
}
