package console

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/unstitch-dev/unstitch/internal/api"
	"github.com/unstitch-dev/unstitch/internal/api/server"
	"github.com/unstitch-dev/unstitch/internal/review"
	"github.com/unstitch-dev/unstitch/internal/service"
)

// refreshHeader marks a request that the script makes to update a page which is open.
const refreshHeader = "Unstitch-Refresh"

// page is what a template is given.
type page struct {
	// Template names a file in templates, which defines "body".
	Template string
	Title    string
	// Status is the HTTP status, and 200 if zero.
	Status int
	// Process is the one whose header and tabs the page has, if any.
	Process *service.Status
	Body    any

	visit *visit
	// Notice says what came of the last action.
	Notice *notice
}

// templates holds each page with the layout and the parts that pages share.
var templates = sync.OnceValue(func() map[string]*template.Template {
	shared := template.Must(template.New("").Funcs(functions).ParseFS(files, "templates/shared/*.html"))
	names, _ := fs.Glob(files, "templates/*.html")
	all := map[string]*template.Template{}
	for _, name := range names {
		all[strings.TrimSuffix(path.Base(name), ".html")] = template.Must(template.Must(shared.Clone()).ParseFS(files, name))
	}
	return all
})

// staticVersion changes with the static files, so that browsers may keep them.
var staticVersion = sync.OnceValue(func() string {
	digest := sha256.New()
	names, _ := fs.Glob(files, "static/*")
	for _, name := range names {
		content, _ := files.ReadFile(name)
		digest.Write(content)
	}
	return fmt.Sprintf("%x", digest.Sum(nil)[:6])
})

func (v *visit) show(p page) {
	p.visit = v
	// The script, an icon or a stream must not use up what the person has yet to see.
	isPage := v.r.Header.Get(refreshHeader) == "" && cmp.Or(v.r.Header.Get("Sec-Fetch-Dest"), "document") == "document"
	if v.session != nil && p.Notice == nil && isPage {
		p.Notice = v.session.notice.Swap(nil)
	}
	var html bytes.Buffer
	if err := templates()[p.Template].ExecuteTemplate(&html, "layout", p); err != nil {
		v.config.Logger.Error("cannot write a page of the console", "page", p.Template, "error", err)
		http.Error(v.w, "The page cannot be written. The host's log says why.", http.StatusInternalServerError)
		return
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(cmp.Or(p.Status, http.StatusOK))
	// This fails only if the browser has left.
	_, _ = v.w.Write([]byte(reveal(html.String())))
}

// showProcess is show for a page under a process's header.
func (v *visit) showProcess(p page) error {
	status, err := v.host.Status(v.ctx, v.name)
	if err != nil {
		return err
	}
	p.Process = &status
	v.show(p)
	return nil
}

// showRefused shows a page's form again with no body, and says what was wrong with it.
func (v *visit) showRefused(p page, err error) error {
	p.Notice, p.Status = v.refusal(err), server.StatusOf(v.explain(err).Code)
	return v.showProcess(p)
}

// SignedIn reports whether the page is for a session.
func (p page) SignedIn() bool { return p.visit.session != nil }

// Actor is the name under which the session's actions are recorded.
func (p page) Actor() string { return p.visit.actor() }

// Role is the session's, and empty for one with every right.
func (p page) Role() string { return string(p.visit.session.token.Role) }

// May reports whether the session may take an action.
func (p page) May(action string) bool { return p.visit.permit(action) == nil }

// Here is the page's own address.
func (p page) Here() string { return p.visit.r.URL.RequestURI() }

// With returns the page's address with one parameter changed, or dropped if it is empty.
func (p page) With(name string, value any) string {
	query := p.visit.r.URL.Query()
	query.Set(name, fmt.Sprint(value))
	if value == "" {
		query.Del(name)
	}
	return strings.TrimSuffix(p.visit.r.URL.EscapedPath()+"?"+query.Encode(), "?")
}

// Param returns a parameter of the request.
func (p page) Param(name string) string { return p.visit.r.Form.Get(name) }

// Static returns the address of a static file.
func (page) Static(name string) string { return Root + "static/" + name + "?v=" + staticVersion() }

// Nonce returns an id by which the host knows a form that is sent twice.
func (page) Nonce() string { return rand.Text() }

// WorkflowURL returns a workflow's page in Temporal's web UI, or "".
func (p page) WorkflowURL(id string) string {
	config := p.visit.config
	if config.TemporalUI == "" {
		return ""
	}
	return config.TemporalUI + "/namespaces/" + url.PathEscape(config.Namespace) + "/workflows/" + url.PathEscape(id)
}

// scoped is a value for a shared template, with the page and the process that it is on.
type scoped struct {
	page
	Name  string
	Value any
}

// On gives a shared template a value of a process.
func (p page) On(name string, value any) scoped { return scoped{p, name, value} }

// link returns the address of a process's page, with pairs of parameter and value.
func link(name, page string, pairs ...any) string {
	query := url.Values{}
	for i := 0; i+1 < len(pairs); i += 2 {
		query.Add(fmt.Sprint(pairs[i]), fmt.Sprint(pairs[i+1]))
	}
	address := strings.TrimSuffix(api.ConsolePath(name)+"/"+page, "/")
	return strings.TrimSuffix(address+"?"+query.Encode(), "?")
}

// InProject reports whether the page is about all the sessions of an attached project.
func (p page) InProject() bool { return p.visit.name == service.Project }

// IsProject reports whether the journal is an attached project's.
func (p page) IsProject() bool {
	_, err := p.visit.host.Status(p.visit.ctx, service.Project)
	return err == nil
}

// RunNoun is what the page's process calls a run.
func (p page) RunNoun() string {
	if p.InProject() {
		return "turn"
	}
	return "run"
}

// ThreadLink leads from a row of an operation across threads to the same page for that thread alone.
func (p page) ThreadLink(name string) string {
	if operation, ok := p.Body.(operationPage); ok {
		if !slices.ContainsFunc(operation.Review.Section(review.Unchanged).Rows, func(row review.Row) bool { return row.Process == name }) {
			return operationLink(name, operation.ID)
		}
	}
	c, err := p.visit.choices()
	if err != nil {
		return link(name, "")
	}
	c.AllThreads = false
	return c.link(name)
}
