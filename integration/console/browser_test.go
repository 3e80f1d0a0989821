// Package console_test uses the web console of the built binary, in Chromium and through its API.
package console_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// browser is one tab of Chromium.
type browser struct {
	*testing.T
	ctx  context.Context
	home string
}

func startChromium(t *testing.T) context.Context {
	testtool.Tool(t, "chromium")
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath("chromium"), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.WindowSize(1280, 900),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.StartTimeout(testtool.Patience))
	limited, endLimit := context.WithTimeout(context.Background(), testtool.Patience)
	allocator, endAllocator := chromedp.NewExecAllocator(limited, options...)
	ctx, end := chromedp.NewContext(allocator)
	t.Cleanup(func() {
		end()
		endAllocator()
		endLimit()
	})
	return ctx
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.Fatal(err)
	}
}

func (b browser) open(path string) { b.Helper(); b.do(chromedp.Navigate(b.home + path)) }

// follow clicks what leads to another page.
func (b browser) follow(selector string) {
	b.Helper()
	if _, err := chromedp.RunResponse(b.ctx, chromedp.Click(chromedp.CSS(selector))); err != nil {
		b.Fatal(selector, err)
	}
}

func (b browser) typeInto(selector, text string) {
	b.Helper()
	b.do(chromedp.SendKeys(chromedp.CSS(selector), text))
}

func (b browser) eval(expression string) string {
	b.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	if err != nil {
		b.Fatal(expression, err)
	}
	return result
}

// text returns what is visible of all that a selector finds.
func (b browser) text(selector string) string {
	b.Helper()
	return b.eval(fmt.Sprintf("[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.innerText).join('\\n')", selector))
}

// sees waits, without loading the page again, until a part of it matches. It returns the match.
func (b browser) sees(selector, pattern string) (found string) {
	b.Helper()
	testtool.Eventually(b, selector+" shows "+pattern, func() bool {
		found = regexp.MustCompile("(?s)" + pattern).FindString(b.text(selector))
		return found != ""
	})
	return found
}

// finds loads a page until it matches.
func (b browser) finds(path, selector, pattern string) {
	b.Helper()
	testtool.Eventually(b, path+" shows "+pattern, func() bool {
		b.open(path)
		return regexp.MustCompile("(?s)" + pattern).MatchString(b.text(selector))
	})
}

// fitsAPhone also keeps pictures of the page, if $PIECEWISE_SCREENSHOTS names a folder for them.
func (b browser) fitsAPhone(name string) {
	b.Helper()
	for _, width := range []int64{360, 1280} {
		b.do(chromedp.EmulateViewport(width, 760))
		if b.eval("document.documentElement.scrollWidth > innerWidth") == "true" {
			b.Errorf("%s is wider than %d pixels", name, width)
		}
		if folder := os.Getenv("PIECEWISE_SCREENSHOTS"); folder != "" {
			b.shoot(filepath.Join(folder, fmt.Sprint(name, "-", width)))
		}
	}
}

func (b browser) shoot(stem string) {
	for _, scheme := range []string{"dark", "light"} {
		features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
		if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}); err != nil {
			b.Fatal(err)
		}
		picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		if err != nil {
			b.Fatal(err)
		}
		testtool.WriteFile(b, stem+"-"+scheme+".png", picture)
	}
}

// printed returns what a process has printed after a text, up to the next blank.
func printed(p *testtool.Process, before string) string {
	_, rest, _ := strings.Cut(p.Says(before).Output(), before)
	return strings.Fields(rest)[0]
}
