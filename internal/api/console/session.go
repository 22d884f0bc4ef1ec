package console

import (
	"crypto/rand"
	"crypto/sha256"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/unstitch-dev/unstitch/internal/api"
	"github.com/unstitch-dev/unstitch/internal/api/server"
	"github.com/unstitch-dev/unstitch/internal/fault"
)

const (
	linkLife    = 15 * time.Minute
	sessionLife = 12 * time.Hour
	maxLinks    = 100
	maxSessions = 1000
)

// tickets keeps values under random codes for a while. When it is full, the one that was
// used longest ago goes. It is keyed by digest, so a lookup's time tells nothing of a code.
type tickets[T any] struct {
	life time.Duration
	kept *lru.Cache[[sha256.Size]byte, ticket[T]]
}

type ticket[T any] struct {
	value   T
	expires time.Time
}

func newTickets[T any](most int, life time.Duration) *tickets[T] {
	// Only a size below one is an error.
	kept, _ := lru.New[[sha256.Size]byte, ticket[T]](most)
	return &tickets[T]{life: life, kept: kept}
}

func (t *tickets[T]) issue(value T) (code string) {
	code = rand.Text()
	t.kept.Add(sha256.Sum256([]byte(code)), ticket[T]{value, time.Now().Add(t.life)})
	return code
}

func (t *tickets[T]) find(code string) (value T, ok bool) {
	found, ok := t.kept.Get(sha256.Sum256([]byte(code)))
	if !ok || time.Now().After(found.expires) {
		return value, false
	}
	return found.value, true
}

// take is find for a code that then stops working. Of two callers at once, one gets it.
func (t *tickets[T]) take(code string) (value T, ok bool) {
	value, ok = t.find(code)
	return value, ok && t.kept.Remove(sha256.Sum256([]byte(code)))
}

// session is a browser that is signed in.
type session struct {
	token api.Token
	// notice is shown on the next page, once.
	notice atomic.Pointer[notice]
}

// notice says what came of an action.
type notice struct {
	// Tone is "good", "warn" or "bad".
	Tone    string
	Text    string
	Details []string
}

// Link returns an address that signs one browser in with a token's rights.
func (c *Console) Link(token api.Token) string {
	return URL(c.config.Origin) + "enter?code=" + c.links.issue(token)
}

// cookie is named after the port, since hosts on one machine share their cookies.
func (v *visit) cookie(value string) *http.Cookie {
	return &http.Cookie{
		Name: "unstitch" + (&url.URL{Host: v.r.Host}).Port(), Value: value, Path: Root,
		HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: v.config.Origin.Scheme == "https" && !isAddress(v.r.Host),
	}
}

func (v *visit) sessionCode() string {
	cookie, err := v.r.Cookie(v.cookie("").Name)
	if err != nil {
		return ""
	}
	return cookie.Value
}

func (v *visit) findSession() *session {
	s, _ := v.sessions.find(v.sessionCode())
	return s
}

// signedIn guards a page. A stranger is asked for a token, and then gets the page.
func signedIn(serve func(*visit) error) func(*visit) error {
	return func(v *visit) error {
		if v.session != nil && v.name != "" {
			if err := server.CheckScope(v.session.token, v.name); err != nil {
				return err
			}
		}
		if v.session != nil {
			return serve(v)
		}
		if v.r.Method == http.MethodGet {
			return v.askForToken(v.r.URL.RequestURI(), nil)
		}
		back := v.r.Form.Get("back")
		if c, err := v.choices(); err == nil {
			back = c.link(v.name)
		}
		return v.askForToken(back, fault.New(fault.Unauthorized, "you are signed out, so nothing was changed"))
	}
}

type signInPage struct {
	Back    string
	Problem *fault.Error
}

func (v *visit) askForToken(back string, problem *fault.Error) error {
	v.session = nil
	v.show(page{Template: "sign-in", Title: "Sign in", Status: http.StatusUnauthorized, Body: signInPage{back, problem}})
	return nil
}

func (v *visit) enter() error {
	// A preview of the link must not use it up.
	if v.r.Method == http.MethodHead {
		return nil
	}
	back := v.r.Form.Get("back")
	token, ok := v.links.take(v.r.Form.Get("code"))
	switch {
	case ok:
		return v.begin(token, back)
	case v.session != nil:
		return v.redirect(back)
	}
	return v.askForToken(back, fault.New(fault.Unauthorized, "this link has been used, or is too old").WithHint("Get another with: unstitch console"))
}

func (v *visit) signIn() error {
	back := v.r.Form.Get("back")
	token, ok := server.FindToken(v.config.Tokens, strings.TrimSpace(v.r.PostForm.Get("token")))
	if !ok {
		return v.askForToken(back, fault.New(fault.Unauthorized, "the token is wrong").WithHint("A local host's token is in host.json, in its data directory."))
	}
	return v.begin(token, back)
}

func (v *visit) begin(token api.Token, back string) error {
	if err := server.Permit(token, http.MethodGet, "/journal"); err != nil {
		return v.askForToken(back, v.explain(err))
	}
	v.sessions.take(v.sessionCode())
	http.SetCookie(v.w, v.cookie(v.sessions.issue(&session{token: token})))
	return v.redirect(back)
}

func (v *visit) signOut() error {
	v.sessions.take(v.sessionCode())
	gone := v.cookie("")
	gone.MaxAge = -1
	http.SetCookie(v.w, gone)
	return v.redirect(Root)
}
