package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/report/history"
)

const (
	// repeatsLeftOut is the kind of the post that counts the rest of a burst.
	repeatsLeftOut report.Kind = "repeatsLeftOut"
	burstLength                = 5 * time.Minute
	postTimeout                = 15 * time.Second
	// The position is saved after this many posts, which is the most that a crash repeats.
	postsPerSave = 100
)

// burst counts the like failures of burstLength. Its JSON form is stored.
type burst struct {
	Kind       report.Kind `json:"event"`
	ReasonCode fault.Code  `json:"reasonCode,omitempty"`
	Start      time.Time   `json:"start"`
	Posted     int         `json:"posted"`
	LeftOut    int         `json:"leftOut"`
	// LastID is that of the last event that was left out.
	LastID string `json:"lastId,omitempty"`
}

func (b *burst) covers(t time.Time) bool { return t.Sub(b.Start).Abs() < burstLength }

// webhook posts events one at a time, in order.
type webhook struct {
	*outbox
	address, secretFile string
	client              *http.Client
	posts               int
}

func newWebhook(options Options, agent Agent) *webhook {
	// A redirect would hand a signed event to a server that nobody has chosen.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &webhook{
		outbox: newOutbox(agent, "webhook", options.WebhookEvents, options.Repeats), address: options.Webhook, secretFile: options.SecretFile,
		client: &http.Client{Timeout: postTimeout, CheckRedirect: stay},
	}
}

// step implements follow.Step.
func (w *webhook) step(ctx context.Context, isLast bool) (err error) {
	if err := w.open(ctx); err != nil {
		return err
	}
	if w.secretFile == "" {
		path, err := makeSecret(w.agent.Folder)
		if err != nil {
			return err
		}
		w.secretFile = path
	}
	err = w.state.Position.Read(ctx, w.history, func(entry history.Entry) error { return w.take(ctx, entry) })
	if err == nil {
		err = w.endBursts(ctx, isLast)
	}
	return errors.Join(err, w.file.Save(w.state))
}

func (w *webhook) take(ctx context.Context, entry history.Entry) error {
	if !w.wants(entry) {
		return nil
	}
	if w.posts >= postsPerSave {
		if err := w.file.Save(w.state); err != nil {
			return err
		}
		w.posts = 0
	}
	if !slices.Contains(failures, entry.Kind) {
		return w.post(ctx, entry)
	}
	b, err := w.burstOf(ctx, entry)
	if err != nil {
		return err
	}
	if b.Posted >= w.repeats {
		b.LeftOut++
		b.LastID = entry.ID
		return nil
	}
	if err := w.post(ctx, entry); err != nil {
		return err
	}
	b.Posted++
	return nil
}

// burstOf goes by the events' own times, so that those that have waited for the server make no burst.
func (w *webhook) burstOf(ctx context.Context, entry history.Entry) (*burst, error) {
	if b := w.state.Bursts[likeness(entry)]; b != nil {
		if b.covers(entry.Time) {
			return b, nil
		}
		if err := w.postCount(ctx, b); err != nil {
			return nil, err
		}
	}
	if w.state.Bursts == nil {
		w.state.Bursts = map[string]*burst{}
	}
	b := &burst{Kind: entry.Kind, ReasonCode: entry.ReasonCode, Start: entry.Time}
	w.state.Bursts[likeness(entry)] = b
	return b, nil
}

func (w *webhook) endBursts(ctx context.Context, isLast bool) error {
	for _, key := range slices.Sorted(maps.Keys(w.state.Bursts)) {
		b := w.state.Bursts[key]
		isOver := !b.covers(w.clock())
		if isOver || isLast {
			if err := w.postCount(ctx, b); err != nil {
				return err
			}
		}
		if isOver {
			delete(w.state.Bursts, key)
		}
	}
	return nil
}

// postCount says how many events of a burst were left out, if any were.
func (w *webhook) postCount(ctx context.Context, b *burst) error {
	if b.LeftOut == 0 {
		return nil
	}
	event := report.Event{
		Kind: repeatsLeftOut, ID: b.LastID + "-" + string(repeatsLeftOut), Time: w.clock().UTC(), ReasonCode: b.ReasonCode,
		Reason:  fmt.Sprintf("%d more of %s: see piecewise history", b.LeftOut, b.Kind),
		Details: map[string]report.Detail{"event": report.Detail(b.Kind), "count": report.Detail(strconv.Itoa(b.LeftOut))},
	}
	if err := w.post(ctx, history.Entry{Event: event, Role: w.agent.Role, Label: w.agent.Label}); err != nil {
		return err
	}
	b.LeftOut = 0
	return nil
}

func (w *webhook) post(ctx context.Context, entry history.Entry) error {
	request, err := w.signedRequest(ctx, entry)
	if err != nil {
		return withoutURL(err)
	}
	response, err := w.client.Do(request)
	if err != nil {
		return withoutURL(err)
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 64<<10) // so that the connection can be used again
	// The server's own words may repeat the URL, so only its number is shown.
	switch code := response.StatusCode; code / 100 {
	case 2:
		w.posts++
		return nil
	case 3:
		return fmt.Errorf("it answers %d, and redirects are not followed: give the final URL", code)
	default:
		return fmt.Errorf("it answers %d %s", code, http.StatusText(code))
	}
}

func (w *webhook) signedRequest(ctx context.Context, entry history.Entry) (*http.Request, error) {
	entry.AgentHost = w.host
	body, err := json.Marshal(entry)
	if err != nil {
		return nil, err
	}
	signer, err := readSecret(w.secretFile) // each time, so that it can be replaced
	if err != nil {
		return nil, err
	}
	now := time.Now()
	id := url.QueryEscape(entry.ID) // so that it is always fit for a header
	signature, err := signer.Sign(id, now, body)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "Piecewise")
	request.Header.Set(standardwebhooks.HeaderWebhookID, id)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	return request, nil
}

// withoutURL drops the URL from an error, since its path or its query may be a token.
func withoutURL(err error) error {
	if failure, is := errors.AsType[*url.Error](err); is {
		return failure.Err
	}
	return err
}

func hostOf(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return "a broken URL"
	}
	return parsed.Host
}
