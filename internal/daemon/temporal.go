package daemon

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/go-hclog"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"

	"github.com/unstitch-dev/unstitch/host/embedded"
	"github.com/unstitch-dev/unstitch/internal/daemon/hostconfig"
	"github.com/unstitch-dev/unstitch/internal/fault"
)

// connect reaches the cluster, or embeds a server and reaches that.
func (d *Daemon) connect(ctx context.Context) error {
	c := d.config
	options := client.Options{HostPort: c.Temporal, Namespace: d.Info.Namespace, Logger: sdkLogger{c.Logger.Named("temporal")}}
	metrics, err := d.sdkMetrics()
	if err != nil {
		return err
	}
	options.MetricsHandler = metrics
	if c.Temporal != "" {
		if err := secure(&options); err != nil {
			return err
		}
	} else {
		embed := embedded.Options{Dir: c.DataDir, Port: c.TemporalPort, UIPort: c.UIPort, NoUI: c.Role != hostconfig.Full, Namespace: d.Info.Namespace, Logger: c.Logger}
		embed.Token = d.Info.Token
		// Workflows that outlived their journal would have nothing to work on.
		if c.Journal == "memory" {
			embed.Dir = ""
		}
		server, err := embedded.Start(ctx, embed)
		if err != nil {
			return err
		}
		d.closers = append(d.closers, server.Close)
		options.HostPort, d.Info.UIURL = server.Address(), server.UIURL()
	}
	d.Info.TemporalAddress = options.HostPort
	return d.patiently(ctx, func() (err error) {
		if d.Temporal, err = client.DialContext(ctx, options); err != nil {
			code := fault.Unavailable
			if _, denied := errors.AsType[*serviceerror.PermissionDenied](err); denied {
				code = fault.Unauthorized
			}
			return fault.New(code, "cannot reach Temporal at %s: %v", options.HostPort, err).
				WithHint("Check that it is running, and --temporal and the TEMPORAL_* variables.")
		}
		d.closers = append(d.closers, func() error {
			d.Temporal.Close()
			return nil
		})
		return nil
	})
}

// sdkLogger keeps the SDK's account of its workers out of the usual log.
type sdkLogger struct{ hclog.Logger }

func (l sdkLogger) Debug(message string, fields ...any) { l.Trace(message, fields...) }
func (l sdkLogger) Info(message string, fields ...any)  { l.Logger.Debug(message, fields...) }

// Warn leaves out a heartbeat that arrived after its activity had ended.
func (l sdkLogger) Warn(message string, fields ...any) {
	if strings.HasPrefix(message, "RecordActivityHeartbeat") && slices.ContainsFunc(fields, isLateHeartbeat) {
		l.Info(message, fields...)
		return
	}
	l.Logger.Warn(message, fields...)
}

func isLateHeartbeat(field any) bool {
	err, _ := field.(error)
	_, ended := errors.AsType[*serviceerror.NotFound](err)
	_, cut := errors.AsType[*serviceerror.Canceled](err)
	return ended || cut || errors.Is(err, context.Canceled)
}

// secure applies Temporal's standard variables for an API key and TLS. Any of them
// turns TLS on, unless TEMPORAL_TLS says otherwise.
func secure(options *client.Options) error {
	key := os.Getenv("TEMPORAL_API_KEY")
	if key != "" {
		options.Credentials = client.NewAPIKeyStaticCredentials(key)
	}
	cert, errCert := pem("TEMPORAL_TLS_CLIENT_CERT")
	certKey, errKey := pem("TEMPORAL_TLS_CLIENT_KEY")
	authority, errAuthority := pem("TEMPORAL_TLS_SERVER_CA_CERT")
	unverified, errUnverified := boolean("TEMPORAL_TLS_DISABLE_HOST_VERIFICATION", false)
	name := os.Getenv("TEMPORAL_TLS_SERVER_NAME")
	on, errOn := boolean("TEMPORAL_TLS", key+name != "" || len(cert)+len(certKey)+len(authority) > 0 || unverified)
	if err := errors.Join(errCert, errKey, errAuthority, errUnverified, errOn); err != nil || !on {
		options.ConnectionOptions.TLSDisabled = true
		return err
	}

	config := &tls.Config{ServerName: name, InsecureSkipVerify: unverified, MinVersion: tls.VersionTLS12}
	if len(cert)+len(certKey) > 0 {
		pair, err := tls.X509KeyPair(cert, certKey)
		if err != nil {
			return fault.New(fault.InvalidField, "cannot use the client certificate for Temporal: %v", err).
				WithHint("Set both TEMPORAL_TLS_CLIENT_CERT_PATH and TEMPORAL_TLS_CLIENT_KEY_PATH, to PEM files.")
		}
		config.Certificates = []tls.Certificate{pair}
	}
	if len(authority) > 0 {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(authority) {
			return fault.New(fault.InvalidField, "the CA for Temporal holds no certificate").
				WithHint("Set TEMPORAL_TLS_SERVER_CA_CERT_PATH to a PEM file.")
		}
	}
	options.ConnectionOptions.TLS = config
	return nil
}

// pem returns the content of the variable NAME_DATA, or of the file at NAME_PATH.
func pem(name string) ([]byte, error) {
	data, path := os.Getenv(name+"_DATA"), os.Getenv(name+"_PATH")
	if path == "" {
		return []byte(data), nil
	}
	if data != "" {
		return nil, fault.New(fault.InvalidField, "both %s_PATH and %s_DATA are set", name, name).WithHint("Set one of them.")
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, fault.New(fault.InvalidField, "cannot use %s_PATH: %v", name, err)
	}
	return content, nil
}

func boolean(name string, fallback bool) (bool, error) {
	text := os.Getenv(name)
	if text == "" {
		return fallback, nil
	}
	value, err := strconv.ParseBool(text)
	if err != nil {
		return false, fault.New(fault.InvalidField, "%s is %q", name, text).WithHint("Set it to true or false.")
	}
	return value, nil
}
