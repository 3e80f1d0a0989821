package console_test

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

const markup = `<script>document.title='run'<img src=x onerror="document.title='run'">.txt`

// TestTheDemonstrationInChromium is one visit, since starting the browser is most of its cost.
func TestTheDemonstrationInChromium(t *testing.T) {
	t.Parallel()
	ctx := startChromium(t)
	demo := testtool.Start(t, t.TempDir(), "demo")
	home, token, _ := strings.Cut(printed(demo, "Console:"), "/login?token=")
	readOnlyLink := strings.TrimPrefix(printed(demo, "Read-only:"), home)
	outbox := printed(demo, "you put in")
	contract := filepath.Join(outbox, "..", "inbox", "oslo", "contract.pdf")
	testtool.WriteFile(t, filepath.Join(outbox, markup), "text")
	testtool.WriteFile(t, filepath.Join(outbox, "minutes.txt"), "agreed")
	const refused = `li[data-key^="set-aside"]`
	step := func(name string, visit func(b browser)) {
		if !t.Run(name, func(t *testing.T) { visit(browser{t, ctx, home}) }) {
			t.FailNow()
		}
	}

	step("the read-only token changes nothing", func(b browser) {
		b.open(readOnlyLink)
		b.finds("/attention", refused, "contract.pdf")
		if buttons := b.text("main .button"); buttons != "" {
			b.Errorf("it is offered %s", buttons)
		}
		statuses := b.eval(`(() => {
			const send = (method, path, body) => { const r = new XMLHttpRequest(); r.open(method, path, false); r.send(body); return r }
			const all = JSON.parse(send("GET", "/api/attention").responseText)
			const actions = [...all.problems, ...all.agents].flatMap(p => p.actions)
			return [...new Set(actions.flatMap(a => [send("POST", "/api/actions", JSON.stringify(a)).status, send("POST", "/actions", new URLSearchParams(a)).status]))]
		})()`)
		if statuses != "403" {
			b.Errorf("its actions got %s", statuses)
		}
		b.finds("/history?outcome=noted", "main", "No entry matches")
		b.follow(".login button")
	})
	step("log in", func(b browser) {
		b.open("/transfers")
		b.typeInto("[name=token]", "not-the-token")
		b.follow("main button")
		b.sees("main", "token is wrong")
		b.fitsAPhone("login")
		b.typeInto("[name=token]", token)
		b.follow("main button")
		b.sees("h1", "Transfers under way")
	})
	step("watch a transfer progress", func(b browser) {
		first := b.sees(".transfer", `backup-\d+\.tar.*?\d+%`)
		testtool.Eventually(b, "the page moves on by itself", func() bool { return b.sees(".transfer", `backup-\d+\.tar.*?\d+%`) != first })
		b.sees(".rate", `iB/s`)
		b.sees(".left", `\d+ (s|min)`)
		b.sees(".transfer", `survey\.dat.*?Missing\s+7-8,23`)
		if gaps := b.eval("document.querySelectorAll('.map .missing').length"); gaps != "2" {
			b.Errorf("the maps have %s gaps", gaps)
		}
		b.fitsAPhone("transfers")
	})
	step("see a late file", func(b browser) {
		b.open("/")
		b.sees("#expected li", `rates\.csv[^\n]*\s+By[^\n]*\s+Late`)
		b.sees("h1", "problems need attention")
		b.fitsAPhone("overview")
	})
	step("find a file in the history", func(b browser) {
		b.open("/history")
		b.fitsAPhone("history")
		b.typeInto("[name=name]", "MINUTE")
		b.follow(".search button")
		b.finds(b.eval("location.pathname + location.search"), "tbody", `Deleted\s+minutes\.txt`)
		if strings.Contains(b.text("tbody"), "orders") {
			b.Error("the search has picked other files")
		}
		b.follow("tbody a")
		b.sees("#checksum", fmt.Sprintf("%x", sha256.Sum256([]byte("agreed"))))
		b.sees(".facts", `Partner\s+oslo.*Receipt\s+Signed`)
		b.fitsAPhone("story")
	})
	step("a name with markup stays text", func(b browser) {
		b.finds("/history?name=script", "tbody", "Landed")
		for _, page := range []string{"the list", "the story"} {
			if !strings.Contains(b.text(".name"), markup) || b.eval("document.querySelector('main script, main img')") != "null" || b.eval("document.title") == "run" {
				b.Errorf("%s has %s", page, b.eval("document.querySelector('main').innerHTML"))
			}
			b.follow("main a[href^='/story'], .crumb a")
		}
	})
	step("retry a refused file", func(b browser) {
		testtool.Eventually(b, "the name is free", func() bool { return !testtool.Exists(contract) })
		b.open("/attention")
		b.fitsAPhone("attention")
		b.follow(refused + " button[value=retry]")
		b.sees(".notes", "tried again")
		testtool.Eventually(b, "it lands", func() bool { return testtool.Exists(contract) })
		testtool.Same(b, filepath.Join(outbox, "..", "archive", "contract.pdf"), contract)
		b.finds("/history?outcome=noted", "tbody", "action: retry.*user: the console at 127.0.0.1")
	})
	step("cancel a transfer", func(b browser) {
		b.open("/transfers")
		b.follow(".transfer a.button")
		b.fitsAPhone("confirm")
		b.follow("button[value=cancel]")
		b.sees(".notes", "cancelled")
	})
	step("see a table's rows", func(b browser) {
		b.finds("/tables", "tbody", `Partly loaded\s+sales-0001`)
		b.fitsAPhone("tables")
		b.follow("tbody tr:last-child a")
		b.sees("#bad-rows tbody", `^\s*4\s+amount\s+\S.*00l2S50`)
		b.sees("#sample thead", "start 23, width 7")
		b.sees("#sample td.bad", "^00l2S50$")
		b.fitsAPhone("load")
	})
	step("see that the agent has gone", func(b browser) {
		b.open("/")
		if code := demo.Stop(); code != 0 || testtool.Exists(outbox) {
			b.Errorf("it has exited with %d, or left its folder: %s", code, demo.Output())
		}
		b.sees("#gone", "The agent has gone")
		b.fitsAPhone("gone")
	})
}
