package console

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/piecewise-mft/piecewise/internal/console/view"
	"github.com/piecewise-mft/piecewise/internal/operator"
	"github.com/piecewise-mft/piecewise/internal/operator/control"
	"github.com/piecewise-mft/piecewise/internal/report/terminal"
)

// refusal says why an action was not carried out.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

// endOf returns the agents to act on. The history calls the user by the address that the request has come from.
func (c *console) endOf(r *http.Request, a view.Action) (control.End, error) {
	address, _, _ := net.SplitHostPort(r.RemoteAddr)
	end, err := c.reader.End(a.Site, "the console at "+address)
	if err != nil {
		return end, err
	}
	if err := operator.CheckUser(end.Folder); err != nil {
		return end, refusal{err}
	}
	return end, nil
}

func (c *console) act(r *http.Request, a view.Action) (result control.Result, err error) {
	if a.ID == "" && a.Action != view.Pause && a.Action != view.Resume {
		return result, badRequest{errors.New("give an action with its id, or pause or resume")}
	}
	if a.ID != "" && (a.Action == view.Pause || a.Action == view.Resume) { // it would be for all the agents there
		return result, badRequest{errors.New("id: pause and resume are for agents, and take only a sender's label")}
	}
	end, err := c.endOf(r, a)
	if err != nil {
		return result, err
	}
	ctx := context.WithoutCancel(r.Context()) // a closed tab leaves nothing half done
	switch a.Action {
	case view.Retry:
		result, err = end.Retry(ctx, a.ID)
	case view.Cancel:
		result, err = end.Cancel(ctx, a.ID, func(risk control.LastCopyError) string {
			if a.Confirm == terminal.Printable(risk.Name) { // as the page spells it
				return risk.Name
			}
			return a.Confirm
		})
	case view.Dismiss:
		result, err = end.Dismiss(ctx, a.ID)
	case view.Pause:
		result, err = end.Pause(ctx, a.Label)
	case view.Resume:
		result, err = end.Resume(a.Label)
	default:
		return result, badRequest{errors.New("action: use retry, cancel, dismiss, pause or resume")}
	}
	risk, isUnconfirmed := errors.AsType[control.LastCopyError](err)
	switch {
	case errors.Is(err, control.ErrStillAtWork):
		return control.Result{Warning: err.Error()}, nil
	case isUnconfirmed:
		return result, refusal{fmt.Errorf("%w: to drop them, confirm with %q", err, risk.Name)}
	case err != nil:
		return result, refusal{err}
	}
	return result, nil
}

func (c *console) actOnJSON(w http.ResponseWriter, r *http.Request) {
	var a view.Action
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields() // a mistyped label would pause all the senders
	if err := decoder.Decode(&a); err != nil {
		c.fail(w, r, badRequest{fmt.Errorf("the body is no action in JSON: %w", err)})
		return
	}
	result, err := c.act(r, a)
	if err != nil {
		c.fail(w, r, err)
		return
	}
	writeJSON(w, http.StatusOK, result)
}

func actionOf(r *http.Request) view.Action {
	return view.Action{Action: r.FormValue("action"), Site: r.FormValue("site"), ID: r.FormValue("id"), Label: r.FormValue("label"), Confirm: r.FormValue("confirm")}
}

// actOnForm leads back to the page that the form was on, which then shows the result.
func (c *console) actOnForm(w http.ResponseWriter, r *http.Request) {
	result, err := c.act(r, actionOf(r))
	if _, isUnconfirmed := errors.AsType[control.LastCopyError](err); isUnconfirmed {
		c.askToConfirm(w, r, http.StatusConflict, note{Error: "Nothing was cancelled: that is not the file's name."})
		return
	}
	told := note{Text: clip(result.Text, longestNote), Warning: clip(result.Warning, longestNote)}
	if err != nil {
		told = note{Error: clip(err.Error(), longestNote)}
	}
	text, _ := json.Marshal(told) // strings always can be
	c.setCookie(w, r, "note", base64.RawURLEncoding.EncodeToString(text), time.Minute)
	http.Redirect(w, r, localPath(r.FormValue("back")), http.StatusSeeOther)
}

// A text of this many characters fits a cookie.
const longestNote = 400

// note is what a page says above its content.
type note struct{ Text, Warning, Error string }

// takeNote returns the result of the last action, once.
func (c *console) takeNote(w http.ResponseWriter, r *http.Request) (n note) {
	cookie, err := r.Cookie(cookieName(r, "note"))
	if err != nil || r.Header.Get("X-Refresh") != "" {
		return n
	}
	c.setCookie(w, r, "note", "", -time.Second)
	if text, err := base64.RawURLEncoding.DecodeString(cookie.Value); err == nil {
		_ = json.Unmarshal(text, &n) // then there is nothing to say
	}
	return n
}

// question is asked before a transfer is given up.
type question struct {
	Action view.Action
	Back   string
	// Transfer is set for a cancel, and Problem for a dismissal.
	Transfer operator.Transfer
	Problem  view.Problem
}

func (c *console) confirm(w http.ResponseWriter, r *http.Request) {
	c.askToConfirm(w, r, http.StatusOK, note{})
}

func (c *console) askToConfirm(w http.ResponseWriter, r *http.Request, status int, n note) {
	q := question{Action: actionOf(r), Back: localPath(r.FormValue("back"))}
	end, err := c.endOf(r, q.Action)
	switch {
	case err != nil:
	case q.Action.Action == view.Cancel:
		if q.Transfer, err = end.Describe(r.Context(), q.Action.ID); err != nil {
			err = refusal{fmt.Errorf("it cannot be cancelled: %w", err)}
		}
	case q.Action.Action == view.Dismiss:
		q.Problem, err = c.reader.ProblemOf(r.Context(), q.Action)
	default:
		err = view.ErrNotFound
	}
	if err != nil {
		c.fail(w, r, err)
		return
	}
	c.renderWith(w, r, status, confirmPage, q, n)
}
