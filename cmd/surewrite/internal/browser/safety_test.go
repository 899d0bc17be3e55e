package browser

import (
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
)

func TestTextStaysText(t *testing.T) {
	const markup = `"'></td></main><img src=x onerror="window.ran=1"><script>window.ran=1</script>{{.}}&amp;#?%`
	s := startServer(t)
	b := openTab(t, s.url)
	check := func() {
		t.Helper()
		b.want(`$$("img, body script, [onerror]").length + " " + window.ran`, "0 undefined")
	}
	s.send("POST /api/v1/commits", object{"operations": []object{
		{"action": "create", "model": markup, "id": markup, "data": object{markup: markup, "nested": []string{markup}}},
	}}, "Idempotency-Key", markup)
	s.send("POST /api/v1/claims", object{"target": object{"model": markup, "id": markup}, "description": markup})
	s.try("POST /api/"+url.PathEscape(markup), object{})
	s.send("POST /api/v1/projects/p/lists", object{"name": markup})

	// The text arrives once through the script's patch, and once in a new load.
	for range 2 {
		for _, section := range []string{"#postwind", "#rows", "#claims", "#requests", "#log"} {
			b.see(section, markup)
		}
		check()
		b.do(chromedp.Reload())
	}
	b.search(markup)
	b.want(`$("#search").value`, markup)
	check()
	b.follow("#rows tbody a")
	b.want(`$("#row h2").textContent`, markup+" / "+markup)
	b.see("#changes", markup)
	check()

	// The content policy would stop a script even if one got in.
	b.value(`document.body.append(Object.assign(document.createElement("script"), {text: "window.ran = 1"}))`)
	b.want(`window.ran`, "undefined")
}

func TestNoKeyIsOnThePage(t *testing.T) {
	s := startServer(t)
	b := openTab(t, s.url)
	empty := b.value(`document.documentElement.outerHTML`)

	const own = "sk_live_ofTheDeveloper"
	minted := s.send("POST /api/v1/capabilities", object{"participantKind": "agent", "operations": []string{"tasks.read"}, "ttlSeconds": 600}, as(own)...)["token"]
	issued := []any{
		s.env["ABLO_API_KEY"], s.env["ABLO_MANAGEMENT_KEY"], s.env["POSTWIND_KEY"], minted,
		s.send("POST /api/v1/webhook_endpoints", object{"url": "https://hooks.test/ablo", "enabledEvents": []string{"other"}})["secret"],
		s.send("POST /api/v1/projects/p/api-keys", object{"name": "deploy"}, as(s.env["POSTWIND_KEY"])...)["key"],
	}
	s.try("GET /api/v1/models/tasks?token="+own, nil, as(minted)...)
	for _, key := range issued { // a careless program puts them where they would show
		s.try("DELETE /api/v1/capabilities/"+url.PathEscape(key.(string)), nil, "Idempotency-Key", key.(string))
	}
	s.send("POST /api/v1/models/tasks", object{"id": "t1", "data": object{"keys": issued}})

	b.see("#rows", "[hidden]")
	b.see("#postwind", "deploy")
	overview := b.value(`document.documentElement.outerHTML`)
	b.follow("#rows tbody a")
	pages := empty + overview + b.value(`document.documentElement.outerHTML`)
	for _, key := range append(issued, own) {
		text := key.(string)
		for _, part := range []string{text[:min(len(text), 18)], text[len(text)-11:]} {
			if strings.Contains(pages, part) {
				t.Errorf("the page has %q of the key %q", part, text)
			}
		}
	}
}
