package console

import (
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

const (
	// maxForm holds a message of 1 MiB, in which each byte can take three.
	maxForm = 4 << 20
	// maxSignInForm is all that is read from a browser that is not signed in.
	maxSignInForm = 16 << 10
	formPatience  = 30 * time.Second
)

// readForm reads the query, and the body of a POST that one of our own pages made.
func (v *visit) readForm() error {
	if v.r.Method == http.MethodPost {
		limit := int64(maxForm)
		if v.session == nil {
			limit = maxSignInForm
		}
		v.r.Body = http.MaxBytesReader(v.w, v.r.Body, limit)
		// This fails only for a request that has no connection.
		control := http.NewResponseController(v.w)
		_ = control.SetReadDeadline(time.Now().Add(formPatience))
		if v.crossSite.Check(v.r) != nil {
			return fault.New(fault.Forbidden, "the request came from another site").WithHint("Nothing was changed. Use the console's own pages.")
		}
	}
	err := v.r.ParseForm()
	if over, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return fault.New(fault.TooLarge, "the form is over %d KiB", over.Limit>>10).WithHint("Send less text, and check that you are signed in.")
	}
	if err != nil {
		return fault.New(fault.InvalidField, "the request cannot be read: %.200v", err).WithHint("Check the page's address.")
	}
	// A deadline that stayed would end a request that waits for an operation.
	_ = http.NewResponseController(v.w).SetReadDeadline(time.Time{})
	return nil
}

// text returns a field as it was typed. Browsers send each line break as CRLF.
func (v *visit) text(name string) string {
	return strings.ReplaceAll(v.r.Form.Get(name), "\r\n", "\n")
}

func (v *visit) ticked(name string) bool { return v.r.Form.Get(name) != "" }

// redirect sends the browser to one of the console's pages, and to the first if path is none.
func (v *visit) redirect(path string) error {
	if !strings.HasPrefix(path, Root) || strings.Contains(path, `\`) {
		path = Root
	}
	// Not http.Redirect, which cleans the path, and so could take it out of the console.
	v.w.Header().Set("Location", path)
	v.w.WriteHeader(http.StatusSeeOther)
	return nil
}
