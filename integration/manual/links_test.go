package manual_test

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

var (
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

// prose returns a page without its code blocks.
func prose(t *testing.T, page string) string {
	t.Helper()
	return codeBlock.ReplaceAllString(testtool.ReadFile(t, page), "")
}

// anchorsOf returns the names that GitHub gives to a page's headings.
func anchorsOf(t *testing.T, page string) []string {
	t.Helper()
	var anchors []string
	for _, match := range heading.FindAllStringSubmatch(prose(t, page), -1) {
		words := notInAnchor.ReplaceAllString(strings.ToLower(match[1]), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}

func TestLinksResolve(t *testing.T) {
	topPages, _ := filepath.Glob(filepath.Join(testtool.Checkout(), "*.md"))
	manualPages, _ := filepath.Glob(filepath.Join(testtool.Checkout(), "docs", "*.md"))
	if len(manualPages) == 0 {
		t.Fatal("found no page in docs")
	}
	isLinked := map[string]bool{}
	for _, page := range slices.Concat(topPages, manualPages) {
		for _, match := range link.FindAllStringSubmatch(prose(t, page), -1) {
			address := match[1]
			if strings.Contains(address, "://") {
				continue
			}
			file, anchor, hasAnchor := strings.Cut(address, "#")
			target := page
			if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
				isLinked[target] = true
			}
			if !testtool.Exists(target) {
				t.Errorf("%s links to %s, which does not exist", filepath.Base(page), address)
			} else if hasAnchor && !slices.Contains(anchorsOf(t, target), anchor) {
				t.Errorf("%s links to %s, which has no such heading", filepath.Base(page), address)
			}
		}
	}
	for _, page := range manualPages {
		if !isLinked[page] {
			t.Errorf("no page links to %s", filepath.Base(page))
		}
	}
}
