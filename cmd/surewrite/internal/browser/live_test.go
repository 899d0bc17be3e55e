package browser

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
)

func wideRow(id string) object {
	row := object{"id": id}
	for i := range 37 {
		row[fmt.Sprintf("field%02d", i)] = fmt.Sprintf("value %d of %s", i, id)
	}
	return row
}

func TestUpdateKeepsSelectionFocusScrollAndTyping(t *testing.T) {
	s := startServer(t, "--seed", seed(t, wideRow("m"), wideRow("z")))
	s.send("GET /api/v1/logs", nil)
	b := openTab(t, s.url)
	b.do(chromedp.SendKeys("#search", "half typ"))
	b.value(`$("#polls").open = true, $("#rows tr[data-key=m] a").focus(), $(".sideways").scrollLeft = 300,
		getSelection().selectAllChildren($("#rows tr[data-key=z] [data-key=field03] span"))`)

	// A row and a column arrive before the selected cell, and the focused row changes.
	s.send("POST /api/v1/models/tasks", object{"id": "a", "data": object{"added": "first"}})
	s.send("PATCH /api/v1/models/tasks/m", object{"data": object{"field00": "changed"}})
	b.see("#rows", "first", "changed")
	b.want(`$$("#rows tbody a").map((a) => a.innerText)`, "a,m,z")
	b.want(`getSelection()`, "value 3 of z")
	b.want(`document.activeElement.innerText`, "m")
	b.want(`$(".sideways").scrollLeft`, "300")
	b.want(`$("#search").value`, "half typ")
	b.want(`$("#polls").open`, "true")

	// What was patched is what a new load gives.
	s.send("DELETE /api/v1/models/tasks/a", nil)
	b.see("#log", "delete")
	b.see("#requests", "DELETE")
	patched := b.value(`$("#polls").open = false, $("main").innerHTML`)
	b.do(chromedp.Reload())
	b.want(`$("main").innerHTML`, patched)
}

func TestListInUseStandsStill(t *testing.T) {
	s := startServer(t)
	s.send("POST /api/v1/models/tasks", object{"id": "first", "data": object{}})
	b := openTab(t, s.url)
	b.see("#requests", "tasks/first")
	b.value(`$("#requests tbody a").focus({focusVisible: true}), getSelection().selectAllChildren($("#log tbody td:nth-child(2)"))`)
	for i := range 15 {
		s.send("POST /api/v1/models/tasks", object{"id": fmt.Sprint("later", i), "data": object{}})
	}
	b.see("#rows", "later14")
	b.see("header", "except the list in use")
	b.want(`getSelection()`, "create")
	b.want(`document.activeElement.innerText`, "tasks/first")

	b.value(`getSelection().empty(), document.activeElement.blur()`)
	b.see("#log", "later14")
	b.see("#requests", "later14")
}

func TestPauseKeepsWhatIsOnScreen(t *testing.T) {
	s := startServer(t, "--seed", seed(t, object{"id": "t1", "title": "before"}))
	b := openTab(t, s.url)
	b.do(chromedp.Click("#pause"))
	b.see("header", "Paused at", "Resume")
	s.send("PATCH /api/v1/models/tasks/t1", object{"data": object{"title": "after"}})

	// The script sets a timer for each round, so two more timers mean that a whole round has passed.
	b.value(`window.rounds = 0, window.setTimeout = ((set) => (...args) => (rounds++, set(...args)))(setTimeout)`)
	b.await(`rounds >= 2`, "true")
	b.seeNo("#rows", "after")
	b.do(chromedp.Click("#pause"))
	b.see("#rows", "after")
}

func TestEmptyServerSaysHowToConnectAndStoppedOneKeepsItsData(t *testing.T) {
	s := startServer(t)
	b := openTab(t, s.url)
	b.see("#start", s.url, "ABLO_API_URL", "ABLO_API_KEY", "ABLO_MANAGEMENT_KEY", "POSTWIND_URL", "POSTWIND_KEY")
	b.fitsScreens()

	first := exec.CommandContext(t.Context(), "bash", "-ec", b.value(`$("#start pre").innerText`))
	first.Dir, first.Env = t.TempDir(), []string{"PATH=" + os.Getenv("PATH")}
	var variables strings.Builder
	for name, value := range s.env {
		fmt.Fprintf(&variables, "%s=%s\n", name, value)
	}
	must(t, os.WriteFile(first.Dir+"/dev.env", []byte(variables.String()), 0o600))
	if output, err := first.CombinedOutput(); err != nil {
		t.Fatalf("the first command: %v\n%s", err, output)
	}
	b.see("#rows", "Try surewrite")
	b.seeNo("body", "Connect a program")
	b.seeNo("header", "does not answer")

	s.stop()
	b.see("header", "The server does not answer", "last data")
	b.want(`$("#rows tbody a").dispatchEvent(new MouseEvent("click", {bubbles: true, cancelable: true}))`, "false")
	b.see("#rows", "Try surewrite")

	startServer(t, "--addr", strings.TrimPrefix(s.url, "http://"), "--seed", seed(t, object{"id": "restarted"}))
	b.see("#rows", "restarted")
	b.seeNo("header", "does not answer")
}
