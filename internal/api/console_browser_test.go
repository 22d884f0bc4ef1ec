package api_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/unstitch-dev/unstitch/host"
)

var screenshots = flag.String("screenshots", "", "a directory in which to save pictures of the console's screens")

// browser is a tab of headless Chromium that is signed in as alice.
type browser struct {
	*world
	tab context.Context
}

func (w *world) browser() *browser {
	t := w.t
	t.Helper()
	if os.Getenv("UNSTITCH_TEST_ALL") != "1" {
		t.Skip("skipped because it needs Chromium; set UNSTITCH_TEST_ALL=1 to run it")
	}
	// The defaults turn off background networking, and the sandbox only for root.
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(must(exec.LookPath("chromium"))), chromedp.Env("HOME="+t.TempDir()), chromedp.DisableGPU,
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	allocator, stop := chromedp.NewExecAllocator(context.WithoutCancel(w.ctx), options...)
	t.Cleanup(stop)
	tab, closeTab := chromedp.NewContext(allocator)
	b := &browser{world: w, tab: tab}

	// A script's error, or anything that the content policy had to block, fails the test.
	messages, heard := chromedp.Console(tab), make(chan struct{})
	go func() {
		defer close(heard)
		for m, err := range messages {
			if err != nil {
				return
			}
			if m.IsException() || m.Source == "security" {
				t.Errorf("the browser reports: %s", m)
			}
		}
	}()
	t.Cleanup(func() {
		_ = chromedp.Cancel(tab)
		closeTab()
		<-heard
	})
	b.do(chromedp.EmulateViewport(1200, 800), chromedp.Navigate(must(w.ConsoleLink(w.ctx))))
	return b
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.tab, time.Minute)
	defer cancel()
	b.ok(chromedp.Do(ctx, steps...))
}

func (b *browser) open(path string) {
	b.t.Helper()
	b.do(chromedp.Navigate(b.url + path))
}

func (b *browser) click(selector string) {
	b.t.Helper()
	b.await(fmt.Sprintf("document.querySelector(%q)", selector))
	// A button that decides ignores clicks just after it has appeared or moved.
	time.Sleep(800 * time.Millisecond)
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

// await waits until the page is at rest and an expression holds, also across a navigation.
func (b *browser) await(expression string) {
	b.t.Helper()
	check := chromedp.Evaluate[bool](`document.readyState == "complete" && !document.body.ariaBusy && Boolean(` + expression + `)`)
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if ok, _ := chromedp.Run(b.tab, check); ok {
			return
		}
	}
	text, _ := chromedp.Run(b.tab, chromedp.Evaluate[string]("document.body.innerText"))
	b.t.Fatalf("gave up waiting for %s on:\n%s", expression, text)
}

func (b *browser) sees(selector, text string) {
	b.t.Helper()
	b.await(fmt.Sprintf("document.querySelector(%q)?.innerText.includes(%q)", selector, text))
}

// inspect checks that the page fits a phone, and saves pictures of it if asked to.
func (b *browser) inspect(name string) {
	b.t.Helper()
	for _, look := range []struct {
		name, scheme string
		width        int64
	}{{"-phone", "light", 380}, {"-dark", "dark", 1200}, {"", "light", 1200}} {
		b.do(chromedp.EmulateViewport(look.width, 800))
		b.await("document.documentElement.scrollWidth <= innerWidth")
		if *screenshots == "" {
			continue
		}
		must(chromedp.Run(b.tab, chromedp.Evaluate[bool]("!scrollTo(0, 0)")))
		scheme := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: look.scheme}}
		must(chromedp.Call(b.tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: scheme}))
		picture := must(chromedp.Run(b.tab, chromedp.FullScreenshot(100)))
		b.ok(os.WriteFile(filepath.Join(*screenshots, name+look.name+".png"), picture, 0o644))
	}
}

func TestBrowserReviewsAndAppliesAPlan(t *testing.T) {
	long(t)
	w := newDesk(t)
	b := w.browser()
	b.sees("main", "Nothing needs you")
	w.incident()

	b.open(support)
	b.do(chromedp.KeyEvent("/"))
	b.await(`document.activeElement.type == "search"`)
	b.do(chromedp.KeyEvent("ignore rules\r"))
	b.sees("mark", "ignore")
	b.inspect("search")
	b.do(chromedp.KeyEvent("j\r"))
	b.sees("#run-heading", "Run 2")
	b.inspect("run")

	b.click("#run-heading .primary")
	b.sees("#lasting", "Cannot be taken back")
	b.click("#compensate")
	b.sees("#changes", "issue_credit")
	b.click("#also-3")
	b.sees(".review-title", "Revert 2 runs")
	b.await(`document.activeElement.id == "also-3" && document.activeElement.checked && location.search.includes("also=run%3A3")`)
	b.inspect("plan")

	b.do(chromedp.SendKeys(chromedp.CSS("#note"), "A prompt injection in ticket 4410"))
	equal(t, w.discount(), "90")
	b.click("#apply")
	b.sees("#verdict.warn", "1 thing still stands")
	b.inspect("result")
	b.open(support)
	b.sees("#run-3", "undone")
	b.sees(".operation.rewind", "ticket 4410")
	equal(t, w.discount(), "10")
	equal(t, w.requests(), "/credits /emails /voids")
	holds(t, w.file("refunds.yaml"), "needs_receipt: true")

	w.troubles("support")
	for name, path := range map[string]string{
		"timeline": support, "state": support + "/state", "blame": support + "/blame?subject=discount_pct", "effects": support + "/effects",
		"agents": "/console/agents", "concerns": "/console/", "error": support + "/runs/99",
	} {
		b.open(path)
		b.inspect(name)
	}
	b.click(".who button")
	b.sees("h1", "Sign in")
	b.inspect("sign-in")
}

func TestBrowserEnterOnAChoiceAppliesNothing(t *testing.T) {
	long(t)
	w := newDesk(t)
	b := w.browser()
	w.incident()
	b.open(support + "/plan?op=rewind&target=run:2")
	b.await(`!document.querySelector("#apply").disabled`)
	b.do(chromedp.SendKeys(chromedp.CSS("#note"), "half a reason"), chromedp.SendKeys(chromedp.CSS("#interrupt"), "\r"))
	b.await(`location.search.includes("plan_id") && document.querySelector("#note").value == "half a reason"`)
	equal(t, w.discount(), "90")

	b.click("#apply")
	b.sees("#verdict", "Applied")
	equal(t, w.discount(), "10")
}

func TestBrowserRevertsAcrossThreads(t *testing.T) {
	long(t)
	w := newDesk(t)
	b := w.browser()
	w.badDeployment()
	b.open("/console/agents")
	b.click("#agent-list a")
	b.sees("#thread-list", "c-2291")
	b.inspect("overview")
	b.click(`.tabs [href$="deployments"]`)
	b.sees("#deployment-2 .add", "Do whatever")
	b.inspect("deployments")
	b.click("#deployment-2 [data-row]")
	b.sees("#lasting", "Cannot be taken back")
	b.click("#compensate")
	b.sees("#changes", "issue_credit")
	b.inspect("across")

	// A plan that has gone stale comes back in place of the progress.
	must(w.host.Apply(w.ctx, "support/c-1077", host.Undo(1)))
	b.click("#apply")
	b.sees("#notice", "The plan has changed")
	b.await(`document.querySelector("#compensate").checked`)
	b.sees("#apply", "Revert in 2 threads")
	b.click("#apply")
	b.sees("#verdict", "1 thing still stands")
	b.inspect("progress")
	equal(t, w.requests(), "/credits /emails /voids")
}

func TestBrowserFollowsAProcess(t *testing.T) {
	long(t)
	w := newDesk(t)
	b := w.browser()
	b.open(support)
	b.do(chromedp.KeyEvent("mGive Ada 1200 EUR of credit.\r"))
	b.sees("#alerts", "ticket 4471")

	// A note that is half typed outlives an update of the page.
	b.do(chromedp.SendKeys(chromedp.CSS("#alerts textarea"), "checked the photos"))
	must(w.host.Send(w.ctx, "support", "When are you open?", ""))
	b.sees("#process", "1 queued")
	b.click("#alerts .primary")
	b.sees("#run-2", "We are open")
	b.open(support + "/runs/1")
	b.sees("main", "by alice: checked the photos")

	b.open("/console/")
	b.sees("main", "Nothing needs you")
	w.tell("support", "Send the spring newsletter.")
	b.click(`[formaction*="do/release"]`)
	b.sees("#notice", "send_newsletter of run 3: done")
	equal(t, w.requests(), "/credits /newsletters")
}

func TestBrowserShowsMarkupAsText(t *testing.T) {
	long(t)
	w := newDesk(t)
	b := w.browser()
	const markup = `<img src=/x onerror=alert(1)><script>alert(1)</script> ![a](/x.png) [b](javascript:alert(1))`
	w.tell("support", "Repeat: "+markup+" \u202e")
	must(w.host.Call(w.ctx, "support", "write_file", must(json.Marshal(map[string]string{"path": "<img src=x>.html", "content": markup}))))
	must(w.host.SetState(w.ctx, "support", map[string]json.RawMessage{markup: must(json.Marshal(markup))}, markup))
	for _, path := range []string{"", "/runs/1", "/runs/2", "/state", "/search?text=onerror", "/plan?op=rewind&target=run:1"} {
		b.open(support + path)
		b.sees("main", "<script>alert(1)</script>")
		b.await(`!document.querySelector("main :is(img, script, [onerror], a[href^=javascript])")`)
	}
	b.open(support + "/runs/1")
	b.sees(".prose", markup+" ‹U+202E›")
}
