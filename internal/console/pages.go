package console

import (
	"bytes"
	"embed"
	"html/template"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/piecewise-mft/piecewise/internal/console/view"
)

//go:embed templates static
var files embed.FS

// page is one kind of page.
type page struct {
	Title string
	// Section is the path of its entry in the menu.
	Section string
	// IsLive has the script bring it up to date.
	IsLive bool
	// template is parsed at its first use, so that other commands start no slower.
	template func() *template.Template
}

func newPage(name, title, section string, isLive bool) *page {
	return &page{Title: title, Section: section, IsLive: isLive, template: sync.OnceValue(func() *template.Template {
		return template.Must(template.New("layout.html").Funcs(functions).ParseFS(files, "templates/layout.html", "templates/parts.html", "templates/"+name+".html"))
	})}
}

var (
	overviewPage  = newPage("overview", "Overview", "/", true)
	transfersPage = newPage("transfers", "Transfers", "/transfers", true)
	historyPage   = newPage("history", "History", "/history", false)
	storyPage     = newPage("story", "Transfer", "/history", false)
	attentionPage = newPage("attention", "Needs attention", "/attention", true)
	confirmPage   = newPage("confirm", "Confirm", "/attention", false)
	tablesPage    = newPage("tables", "Tables", "/tables", true)
	loadPage      = newPage("load", "Load", "/tables", false)
	loginPage     = newPage("login", "Log in", "", false)
	errorPage     = newPage("error", "That did not work", "", false)
)

// frame is what a template gets.
type frame struct {
	Page *page
	// Data is of the type that the page's template expects.
	Data               any
	Note               note
	IsLoggedIn, CanAct bool
	Host               string
	ProblemCount       int
	Now                time.Time
	url                *url.URL
}

// Param returns a parameter of the page's address.
func (f frame) Param(key string) string { return f.url.Query().Get(key) }

// HasParams reports whether the address has any.
func (f frame) HasParams() bool { return f.url.RawQuery != "" }

// With returns the page's address with one parameter changed, or without it for "".
func (f frame) With(key, value string) string {
	query := f.url.Query()
	query.Set(key, value)
	for name := range query {
		if query.Get(name) == "" {
			query.Del(name)
		}
	}
	return (&url.URL{Path: f.url.Path, RawQuery: query.Encode()}).String()
}

// Export returns the address of the page's search in a format.
func (f frame) Export(extension string) string {
	f.url = &url.URL{Path: "/api/history." + extension, RawQuery: f.url.RawQuery}
	return f.With("before", "")
}

// pager has the links of a list. One that leads nowhere is empty.
type pager struct{ Label, PreviousText, Previous, NextText, Next string }

// PagerOf returns that of a list which is paged by skipping.
func (f frame) PagerOf(p view.Page) pager {
	links := f.PagerAt(p.Skip, int64(p.Skip+view.PageSize) < p.Count)
	links.Label = grouped(min(int64(p.Skip+1), p.Count)) + " to " + grouped(min(int64(p.Skip+view.PageSize), p.Count)) + " of " + grouped(p.Count)
	return links
}

// PagerAt is PagerOf for a list whose length is not known.
func (f frame) PagerAt(skip int, hasMore bool) pager {
	links := pager{PreviousText: "Previous", NextText: "Next"}
	if skip > 0 {
		links.Previous = f.With("skip", strconv.Itoa(max(skip-view.PageSize, 0)))
	}
	if hasMore {
		links.Next = f.With("skip", strconv.Itoa(skip+view.PageSize))
	}
	return links
}

// PagerBefore returns that of a list which is paged by a cursor.
func (f frame) PagerBefore(next string) pager {
	links := pager{PreviousText: "Newest", NextText: "Older"}
	if f.Param("before") != "" {
		links.Previous = f.With("before", "")
	}
	if next != "" {
		links.Next = f.With("before", next)
	}
	return links
}

// buttons are actions, with the page to come back to.
type buttons struct {
	Actions []view.Action
	Back    string
}

// Buttons returns none for a login that may not act.
func (f frame) Buttons(actions []view.Action) buttons {
	if !f.CanAct {
		return buttons{}
	}
	return buttons{actions, f.url.RequestURI()}
}

// problemCard is a problem with its buttons.
type problemCard struct {
	view.Problem
	Buttons buttons
}

// Card returns a problem as its template needs it.
func (f frame) Card(p view.Problem) problemCard { return problemCard{p, f.Buttons(p.Actions)} }

func (c *console) render(w http.ResponseWriter, r *http.Request, status int, p *page, data any) {
	c.renderWith(w, r, status, p, data, c.takeNote(w, r))
}

func (c *console) renderWith(w http.ResponseWriter, r *http.Request, status int, p *page, data any, n note) {
	f := frame{Page: p, Data: data, Note: n, Now: time.Now(), url: r.URL}
	if has := c.accessOf(r); has != noAccess && p != loginPage {
		f.IsLoggedIn = true
		f.CanAct = has == operates
		f.ProblemCount = c.reader.LastProblemCount()
		f.Host, _ = os.Hostname() // the page does without
	}
	var html bytes.Buffer
	if err := p.template().Execute(&html, f); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = html.WriteTo(w) // its reader has gone
}
