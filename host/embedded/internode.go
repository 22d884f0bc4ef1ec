package embedded

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"time"

	"go.temporal.io/server/common/rpc/encryption"
)

// internodeTLS closes the ports on which the server's services call each other. Both ends
// must show one certificate, whose key never leaves this process's memory.
type internodeTLS struct{ config *tls.Config }

func newInternodeTLS() (internodeTLS, error) {
	const name = "temporal.internal"
	public, private, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return internodeTLS{}, err
	}
	// It is valid whatever the clock is set to.
	template := &x509.Certificate{
		DNSNames:  []string{name},
		NotBefore: time.Unix(0, 0),
		NotAfter:  time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC),
	}
	encoded, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return internodeTLS{}, err
	}
	certificate, err := x509.ParseCertificate(encoded)
	if err != nil {
		return internodeTLS{}, err
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(certificate)
	return internodeTLS{config: &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{encoded}, PrivateKey: private}},
		ServerName:   name,
		RootCAs:      trusted,
		ClientCAs:    trusted,
		ClientAuth:   tls.RequireAndVerifyClientCert,
		MinVersion:   tls.VersionTLS13,
	}}, nil
}

func (i internodeTLS) GetInternodeServerConfig() (*tls.Config, error) { return i.config, nil }
func (i internodeTLS) GetInternodeClientConfig() (*tls.Config, error) { return i.config, nil }

// The port for clients has no TLS. The gate guards it.

func (internodeTLS) GetFrontendServerConfig() (*tls.Config, error)            { return nil, nil }
func (internodeTLS) GetFrontendClientConfig() (*tls.Config, error)            { return nil, nil }
func (internodeTLS) GetRemoteClusterClientConfig(string) (*tls.Config, error) { return nil, nil }

func (internodeTLS) GetExpiringCerts(time.Duration) (expiring, expired encryption.CertExpirationMap, err error) {
	return nil, nil, nil
}
