package browser

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

// patience bounds each wait. Only a failing test uses it up.
const patience = time.Minute

// chromium is the one browser, in which the tests open their tabs one after another.
var chromium context.Context

func TestMain(m *testing.M) {
	path, err := exec.LookPath("chromium")
	if err != nil {
		log.Fatalf("%v; on Debian, run: apt-get install chromium", err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.StartTimeout(patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // Chromium does not start as root with its sandbox
	)
	allocator, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	defer stopBrowser()
	var closeTab context.CancelFunc
	chromium, closeTab = chromedp.NewContext(allocator)
	defer closeTab()
	if err := chromedp.Do(chromium); err != nil {
		log.Panic(err)
	}
	m.Run()
}

type tab struct {
	t   *testing.T
	ctx context.Context
}

func openTab(t *testing.T, url string) tab {
	t.Helper()
	ctx, closeTab := chromedp.NewContext(chromium)
	t.Cleanup(closeTab)
	must(t, chromedp.Do(ctx))
	b := tab{t, ctx}
	b.do(chromedp.EmulateViewport(1280, 800), chromedp.Navigate(url))
	return b
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	must(b.t, chromedp.Do(ctx, steps...))
}

// helpers are in scope in every expression.
const helpers = `const $ = (s) => document.querySelector(s), $$ = (s) => [...document.querySelectorAll(s)];`

// evaluate gives the value of a JavaScript expression as text.
func (b tab) evaluate(expression string) (string, error) {
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	return chromedp.Run(ctx, chromedp.Evaluate[string]("{"+helpers+"String(("+expression+"))}"))
}

func (b tab) value(expression string) string {
	b.t.Helper()
	text, err := b.evaluate(expression)
	must(b.t, err)
	return text
}

func (b tab) want(expression, want string) {
	b.t.Helper()
	if got := b.value(expression); got != want {
		b.t.Errorf("%s is %q, want %q", expression, got, want)
	}
}

// await waits until an expression has all the parts in its value. An error, as during a navigation, means not yet.
func (b tab) await(expression string, parts ...string) {
	b.t.Helper()
	deadline := time.Now().Add(patience)
	for range time.Tick(25 * time.Millisecond) {
		text, err := b.evaluate(expression)
		var missing []string
		for _, part := range parts {
			if !strings.Contains(text, part) {
				missing = append(missing, part)
			}
		}
		if len(missing) == 0 {
			return
		}
		if time.Now().After(deadline) {
			b.t.Fatalf("%s lacks %q (%v):\n%s", expression, missing, err, text)
		}
	}
}

// see waits until an element shows all the parts.
func (b tab) see(selector string, parts ...string) {
	b.t.Helper()
	b.await(fmt.Sprintf("$(%q).innerText", selector), parts...)
}

func (b tab) seeNo(selector, part string) {
	b.t.Helper()
	if text := b.value(fmt.Sprintf("$(%q).innerText", selector)); strings.Contains(text, part) {
		b.t.Errorf("%s shows %q:\n%s", selector, part, text)
	}
}

// follow clicks a link or a button, and waits for the page that it leads to.
func (b tab) follow(selector string) {
	b.t.Helper()
	b.value(fmt.Sprintf("window.left = true, $(%q).click()", selector))
	b.await(`!window.left && document.readyState`, "complete")
}

func (b tab) search(text string) {
	b.t.Helper()
	b.value(fmt.Sprintf(`$("#search").value = %s`, encode(b.t, text)))
	b.follow("form button")
}

// fitsScreens checks that nothing pushes the page sideways, and that no cell of a list spills into the next.
func (b tab) fitsScreens() {
	b.t.Helper()
	for _, width := range []int64{390, 1280} {
		b.do(chromedp.EmulateViewport(width, 800))
		b.await(`innerWidth`, fmt.Sprint(width))
		b.want(`$$("html, .list td, .fields td").filter((e) => e.scrollWidth > e.clientWidth + 1).map((e) => e.outerHTML.slice(0, 200))`, "")
	}
}
