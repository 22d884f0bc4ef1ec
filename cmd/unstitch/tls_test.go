package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// guard KEY puts a proxy at $GUARDED in front of $TEMPORAL. It asks for an API key and
// a client certificate. cert.pem and key.pem serve both sides, under the name cluster.test.
func guard(ts *testscript.TestScript, args []string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	ts.Check(err)
	template := &x509.Certificate{DNSNames: []string{"cluster.test"}, NotAfter: time.Now().Add(time.Hour)}
	certDER, errCert := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	keyDER, errKey := x509.MarshalPKCS8PrivateKey(key)
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})
	pair, errPair := tls.X509KeyPair(certPEM, keyPEM)
	ts.Check(errors.Join(errCert, errKey, errPair,
		os.WriteFile(ts.MkAbs("cert.pem"), certPEM, 0o600), os.WriteFile(ts.MkAbs("key.pem"), keyPEM, 0o600)))

	plaintext := &http.Transport{Protocols: &http.Protocols{}}
	plaintext.Protocols.SetUnencryptedHTTP2(true)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: ts.Getenv("TEMPORAL")})
	proxy.Transport, proxy.ErrorLog = plaintext, log.New(io.Discard, "", 0)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+args[0] {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	server.EnableHTTP2, server.Config.ErrorLog = true, proxy.ErrorLog
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	ts.Defer(func() {
		server.CloseClientConnections()
		server.Close()
	})
	ts.Setenv("GUARDED", server.Listener.Addr().String())
}
