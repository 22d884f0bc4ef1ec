package model

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"unicode"
)

// resolve returns where and how the model is asked, with the secrets filled in.
func (r *remote) resolve() (endpoint, error) {
	to := endpoint{model: r.name, opts: r.opts}
	to.client = httpClient{transport: cmp.Or(r.env.Transport, http.DefaultTransport), extra: r.opts.Extra}
	written, err := r.env.Secrets.Expand(r.opts.BaseURL)
	if err != nil {
		return to, err
	}
	// The default address is no secret, so it is read without being redacted from then on.
	address, err := url.Parse(strings.TrimSpace(cmp.Or(written, os.Getenv(r.provider.urlVariable), r.provider.defaultURL)))
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Host == "" {
		return to, fmt.Errorf("model_options.base_url or %s is not an http or https URL", r.provider.urlVariable)
	}
	// The SDKs drop a query, such as Azure's api-version, when they add their path.
	to.client.query = address.RawQuery
	address.RawQuery = ""
	to.url = address.String()

	to.key, err = r.resolveKey(address)
	if err != nil {
		return to, err
	}
	to.client.headers, err = r.resolveHeaders()
	return to, err
}

// resolveKey returns the manifest's key, or else the provider's if it is meant for this server.
func (r *remote) resolveKey(address *url.URL) (string, error) {
	own := r.provider.owns(address)
	if r.opts.APIKey == "" && !own && !sameServer(address, os.Getenv(r.provider.urlVariable)) {
		return "", nil
	}
	key, err := r.env.Secrets.Expand(cmp.Or(r.opts.APIKey, "${"+r.provider.keyVariable+"}"))
	// A server of one's own often needs no key.
	if err != nil && (r.opts.APIKey != "" || own) {
		return "", fmt.Errorf("%w: set it in the environment of the host", err)
	}
	key = strings.TrimSpace(key)
	if strings.ContainsFunc(key, unicode.IsControl) {
		return "", errors.New("the API key has a line break or a control character in it: correct its variable")
	}
	return key, nil
}

// owns reports an address of the provider itself, or of one of its regions.
func (p provider) owns(address *url.URL) bool {
	own, _ := url.Parse(p.defaultURL) // It is a constant.
	return address.Scheme == own.Scheme && strings.HasSuffix("."+strings.ToLower(address.Hostname()), "."+own.Host)
}

func sameServer(address *url.URL, other string) bool {
	parsed, err := url.Parse(strings.TrimSpace(other))
	return err == nil && parsed.Scheme == address.Scheme && strings.EqualFold(parsed.Host, address.Host)
}

func (r *remote) resolveHeaders() (http.Header, error) {
	headers := http.Header{}
	for name, written := range r.opts.Headers {
		value, err := r.env.Secrets.Expand(written)
		if err != nil {
			return nil, fmt.Errorf("%w: set it in the environment of the host", err)
		}
		value = strings.TrimSpace(value)
		if strings.ContainsFunc(value, unicode.IsControl) {
			return nil, fmt.Errorf("model_options.headers.%s has a line break or a control character in it: correct its variable", name)
		}
		headers.Set(name, value)
	}
	return headers, nil
}
