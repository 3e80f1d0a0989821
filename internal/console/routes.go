package console

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/console/view"
	"github.com/piecewise-mft/piecewise/internal/report/history"
	"github.com/piecewise-mft/piecewise/internal/report/history/export"
)

// A list can be paged this far.
const mostSkipped = 1_000_000

// badRequest says what is wrong with a request.
type badRequest struct{ error }

func (c *console) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /static/{file}", http.FileServerFS(files))
	mux.HandleFunc("GET /login", c.logIn)
	mux.HandleFunc("POST /login", c.logIn)
	mux.HandleFunc("POST /logout", c.logOut)

	show(c, mux, "/{$}", "/api/overview", overviewPage, c.overview)
	show(c, mux, "/transfers", "/api/transfers", transfersPage, c.transfers)
	show(c, mux, "/history", "/api/history", historyPage, c.history)
	show(c, mux, "/story", "/api/story", storyPage, c.story)
	show(c, mux, "/attention", "/api/attention", attentionPage, c.attention)
	show(c, mux, "/tables", "/api/tables", tablesPage, c.tables)
	show(c, mux, "/load", "/api/load", loadPage, c.load)
	mux.HandleFunc("GET /api/history.csv", c.needs(readOnly, c.export))
	mux.HandleFunc("GET /api/history.jsonl", c.needs(readOnly, c.export))
	mux.HandleFunc("GET /api/problem-count", c.needs(readOnly, func(w http.ResponseWriter, r *http.Request) {
		writeJSON(w, http.StatusOK, c.reader.CountProblems(r.Context()))
	}))

	mux.HandleFunc("GET /confirm", c.needs(operates, c.confirm))
	mux.HandleFunc("POST /actions", c.needs(operates, c.actOnForm))
	mux.HandleFunc("POST /api/actions", c.needs(operates, c.actOnJSON))
	mux.HandleFunc("/", c.needs(readOnly, func(w http.ResponseWriter, r *http.Request) { c.fail(w, r, view.ErrNotFound) }))
	return c.guard(mux)
}

// show serves what read returns both as a page and as JSON, so that the two cannot drift apart.
func show[T any](c *console, mux *http.ServeMux, pagePath, apiPath string, p *page, read func(*http.Request) (T, error)) {
	handler := c.needs(readOnly, func(w http.ResponseWriter, r *http.Request) {
		data, err := read(r)
		_, isMistyped := errors.AsType[view.QueryError](err)
		switch {
		case isMistyped && !isAPI(r) && p == historyPage: // its form stays, to be corrected
			c.renderWith(w, r, http.StatusBadRequest, p, data, note{Error: err.Error()})
		case err != nil:
			c.fail(w, r, err)
		case isAPI(r):
			writeJSON(w, http.StatusOK, data)
		default:
			c.render(w, r, http.StatusOK, p, data)
		}
	})
	mux.HandleFunc("GET "+pagePath, handler)
	mux.HandleFunc("GET "+apiPath, handler)
}

func isAPI(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, "/api/") }

func writeJSON(w http.ResponseWriter, status int, data any) {
	text, err := json.Marshal(data)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(append(text, '\n')) // its reader has gone
}

func statusOf(err error) int {
	_, isMistyped := errors.AsType[view.QueryError](err)
	_, isBad := errors.AsType[badRequest](err)
	_, isRefused := errors.AsType[refusal](err)
	switch {
	case errors.Is(err, errNoLogin):
		return http.StatusUnauthorized
	case errors.Is(err, errReadOnly):
		return http.StatusForbidden
	case errors.Is(err, view.ErrNotFound):
		return http.StatusNotFound
	case isMistyped || isBad:
		return http.StatusBadRequest
	case isRefused:
		return http.StatusConflict
	}
	return http.StatusInternalServerError
}

// failure is the body of an answer that is no success.
type failure struct {
	Title string `json:"-"`
	Error string `json:"error"`
}

func (c *console) fail(w http.ResponseWriter, r *http.Request, err error) {
	status := statusOf(err)
	body := failure{Title: http.StatusText(status), Error: err.Error()}
	if isAPI(r) {
		writeJSON(w, status, body)
	} else {
		c.render(w, r, status, errorPage, body)
	}
}

func skipOf(r *http.Request) (int, error) {
	text := r.FormValue("skip")
	skip, err := strconv.Atoi(text)
	if text != "" && (err != nil || skip < 0 || skip > mostSkipped) {
		return 0, badRequest{fmt.Errorf("skip: give a number from 0 to %d", mostSkipped)}
	}
	return skip, nil
}

func (c *console) overview(r *http.Request) (*view.Overview, error) {
	return c.reader.Overview(r.Context(), r.FormValue("span"))
}

func (c *console) transfers(r *http.Request) (*view.Transfers, error) {
	skip, err := skipOf(r)
	if err != nil {
		return nil, err
	}
	return c.reader.Transfers(r.Context(), skip), nil
}

func (c *console) history(r *http.Request) (view.History, error) {
	q, err := view.ParseQuery(r.URL.Query())
	if err != nil {
		return view.History{}, err
	}
	return c.reader.History(r.Context(), q, r.FormValue("before"))
}

func (c *console) story(r *http.Request) (*view.Story, error) {
	return c.reader.Story(r.Context(), r.FormValue("id"))
}

func (c *console) attention(r *http.Request) (*view.Attention, error) {
	skip, err := skipOf(r)
	if err != nil {
		return nil, err
	}
	return c.reader.Attention(r.Context(), skip), nil
}

func (c *console) tables(r *http.Request) (*view.Loads, error) {
	return c.reader.Loads(r.Context(), r.FormValue("before"))
}

func (c *console) load(r *http.Request) (*view.LoadDetail, error) {
	skip, err := skipOf(r)
	if err != nil {
		return nil, err
	}
	sequence, _ := strconv.ParseInt(r.FormValue("sequence"), 10, 64) // no entry has 0
	return c.reader.Load(r.Context(), r.FormValue("site"), sequence, skip)
}

// export sends all that a search finds, as history --csv or --json does.
func (c *console) export(w http.ResponseWriter, r *http.Request) {
	q, err := view.ParseQuery(r.URL.Query())
	if err != nil {
		c.fail(w, r, err)
		return
	}
	name := strings.TrimPrefix(r.URL.Path, "/api/")
	w.Header().Set("Content-Disposition", "attachment; filename="+name)
	if strings.HasSuffix(name, ".csv") {
		w.Header().Set("Content-Type", "text/csv; charset=utf-8")
		csv := export.NewCSV(w)
		err = errors.Join(c.reader.Export(r.Context(), q, csv.Write), csv.Flush())
	} else {
		w.Header().Set("Content-Type", "application/jsonl")
		lines := json.NewEncoder(w)
		err = c.reader.Export(r.Context(), q, func(e history.Entry) error { return lines.Encode(&e) })
	}
	if err != nil {
		panic(http.ErrAbortHandler) // it breaks the connection, so that a part does not pass for the whole
	}
}
