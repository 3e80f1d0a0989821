package notify

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/report/health"
	"github.com/piecewise-mft/piecewise/internal/report/history"
	"github.com/piecewise-mft/piecewise/internal/testing/testnotify"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// rig is an agent's history, with a webhook and a mailer that listen.
type rig struct {
	*testing.T
	agent    Agent
	options  Options
	history  history.Agent
	problems health.Set
	hook     *testnotify.Webhook
	mails    chan Mail
}

func newRig(t *testing.T) *rig {
	r := &rig{T: t, hook: testnotify.StartWebhook(t), mails: make(chan Mail, 100)}
	r.agent = Agent{Folder: t.TempDir(), Role: history.Sender, Label: "payroll", Log: r.problems.Watch(slog.New(slog.DiscardHandler))}
	r.history = history.Of(r.agent.Folder, r.agent.Role, r.agent.Label)
	t.Cleanup(func() { _ = r.history.Close() })
	r.options = Options{Webhook: r.hook.URL, SecretFile: r.hook.SecretFile, Recipients: []string{"ops@example.com"}}
	r.options.Mailer = func(_ context.Context, m Mail) error {
		if m.To == testnotify.Unknown {
			return errors.New("no such mailbox")
		}
		r.mails <- m
		return nil
	}
	return r
}

func (r *rig) add(events ...report.Event) {
	r.Helper()
	if err := r.history.Write(r.Context(), events...); err != nil {
		r.Fatal(err)
	}
}

// run is one life of the agent, in which it makes these events.
func (r *rig) run(events ...report.Event) error {
	stop := Start(r.Context(), r.options, r.agent)
	r.add(events...)
	return stop()
}

func (r *rig) mustRun(events ...report.Event) {
	r.Helper()
	if err := r.run(events...); err != nil {
		r.Fatal(err)
	}
}

func (r *rig) wantPosts(want ...string) {
	r.Helper()
	var got []string
	for _, post := range r.hook.Posts() {
		got = append(got, post.ID)
	}
	if !slices.Equal(got, want) {
		r.Errorf("posted %q, want %q", got, want)
	}
}

func refusal(id string) report.Event {
	return report.Event{Kind: report.FileRefused, ID: id, TargetName: id + ".csv", ReasonCode: fault.NameTaken, Reason: "its name is taken"}
}

func storm(count int) []report.Event {
	events := make([]report.Event, count)
	for i := range events {
		events[i] = refusal(fmt.Sprint("storm", i))
	}
	return events
}

func TestOnlyChosenEventsOfTheAgentAreSentAndNotThePast(t *testing.T) {
	r := newRig(t)
	past := refusal("past")
	past.Time = time.Now().Add(-time.Minute)
	r.add(past)
	partly := report.Event{Kind: report.FileLanded, ID: "partly", Reason: "2 bad rows"}
	r.mustRun(refusal("a"), report.Event{Kind: report.FileSent, ID: "sent"}, partly)
	others := []history.Entry{{Event: refusal("another's"), Role: history.Sender, Label: "stock"}, {Event: refusal("gathered"), AgentHost: "elsewhere"}}
	if err := r.history.Add(t.Context(), others...); err != nil {
		t.Fatal(err)
	}
	r.options.WebhookEvents = Choice{"fileSent"}
	r.mustRun(refusal("b"), report.Event{Kind: report.FileSent, ID: "chosen"})
	r.wantPosts("a", "partly", "chosen")
}

func TestAWebhookThatIsAwayLosesNothingAndHoldsUpNoMail(t *testing.T) {
	r := newRig(t)
	r.options.Recipients = append(r.options.Recipients, testnotify.Unknown)
	r.hook.Status.Store(http.StatusServiceUnavailable)
	err := r.run(refusal("a"), refusal("b"))
	said := fmt.Sprint(err)
	if r.problems.Count(health.Waiting) != 0 || !strings.Contains(said, "no such mailbox") || !strings.Contains(said, "503") || strings.Contains(said, testnotify.Token) || len(r.mails) != 1 {
		t.Errorf("got %d mails and %s", len(r.mails), said)
	}

	r.options.Recipients = r.options.Recipients[:1]
	stop := Start(t.Context(), r.options, r.agent)
	testtool.Eventually(t, "the problem opens", func() bool { return r.problems.Count(health.Waiting) == 1 })
	r.hook.Status.Store(0)
	testtool.Eventually(t, "the problem ends", func() bool { return r.problems.Count(health.Waiting) == 0 })
	if err := stop(); err != nil || len(r.mails) != 1 {
		t.Errorf("got %d mails, %v", len(r.mails), err)
	}
	r.wantPosts("a", "b")
}

func TestWhatACrashLeftIsSentByTheNextRun(t *testing.T) {
	r := newRig(t)
	r.mustRun()
	r.add(refusal("unsent"))
	r.mustRun()
	r.mustRun()
	r.wantPosts("unsent")
	if len(r.mails) != 1 {
		t.Errorf("got %d mails", len(r.mails))
	}
}

func TestTheTimeWithoutNotifyIsNotSent(t *testing.T) {
	r := newRig(t)
	r.mustRun()
	if err := Start(t.Context(), Options{}, r.agent)(); err != nil {
		t.Fatal(err)
	}
	r.add(refusal("between"))
	r.mustRun(refusal("after"))
	r.wantPosts("after")
}

func TestRedirectsAreNotFollowedAndNoErrorShowsTheURL(t *testing.T) {
	r := newRig(t)
	redirector := httptest.NewServer(http.RedirectHandler(r.hook.URL, http.StatusTemporaryRedirect))
	r.options.Webhook = strings.Replace(redirector.URL, "//", "//user:hunter2@", 1) + "/hunter2?token=hunter2"
	redirected := r.run(refusal("a"))
	redirector.Close()
	said := fmt.Sprint(redirected, r.run())
	if !strings.Contains(said, "redirects are not followed") || !strings.Contains(said, "refused") || strings.Contains(said, "hunter2") {
		t.Errorf("got %s", said)
	}
	r.wantPosts()
}

func TestWithoutASecretFileOneIsMade(t *testing.T) {
	r := newRig(t)
	var signed atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		secret := testtool.ReadFile(t, filepath.Join(r.agent.Folder, "webhook.secret"))
		key, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))
		if len(key) == 32 && testnotify.IsSigned(key, request.Header, body) {
			signed.Add(1)
		}
	}))
	defer server.Close()
	r.options = Options{Webhook: server.URL}
	r.mustRun(refusal("a"))
	r.mustRun(refusal("line\nbreak"))
	if signed.Load() != 2 {
		t.Errorf("%d posts were signed", signed.Load())
	}
}

func TestAShortSecretIsRefusedAndNotShown(t *testing.T) {
	path := filepath.Join(t.TempDir(), "secret")
	testtool.WriteFile(t, path, "hunter22")
	if said := fmt.Sprint(Options{SecretFile: path}.Check()); !strings.Contains(said, "24 bytes") || strings.Contains(said, "hunter2") {
		t.Errorf("got %q", said)
	}
}

func TestASecretInPlaceOfItsFileIsNotShown(t *testing.T) {
	if said := fmt.Sprint(Options{SecretFile: "whsec_hunter22"}.Check()); !strings.Contains(said, "secret-file") || strings.Contains(said, "hunter2") {
		t.Errorf("got %q", said)
	}
}

func TestAStormMakesFewPosts(t *testing.T) {
	r := newRig(t)
	r.options.Repeats = 2
	later := refusal("later")
	later.Time = time.Now().Add(2 * burstLength)
	r.mustRun(append(storm(1000), report.Event{Kind: report.FileLate, ID: "late"}, later)...)
	r.mustRun(storm(1003)...)
	r.wantPosts("storm0", "storm1", "late", "storm999-repeatsLeftOut", "later", "storm1000", "storm1001", "storm1002-repeatsLeftOut")
	if count := r.hook.Posts()[3].Details["count"]; count != "998" {
		t.Errorf("%s were left out", count)
	}
}

func TestAStormMakesFewMailsThatCountAll(t *testing.T) {
	r := newRig(t)
	m := newMailbox(r.options, r.agent, "ops@example.com")
	defer m.close()
	now := time.Now()
	m.clock = func() time.Time { return now }
	events := append(storm(10_000), report.Event{Kind: report.FileLate, TargetName: "export.csv", Reason: "export.csv is late"})
	step := func(pause time.Duration) {
		if err := m.step(t.Context(), false); err != nil {
			t.Fatal(err)
		}
		now = now.Add(pause)
	}
	for some := range slices.Chunk(events, 200) {
		r.add(some...)
		step(time.Second)
	}
	step(longestMailPause)
	step(0)
	close(r.mails)
	var mails []Mail
	total := 0
	for mail := range r.mails {
		var count int
		_, rest, _ := strings.Cut(mail.Body, "fileRefused (nameTaken): ")
		_, _ = fmt.Sscan(rest, &count)
		total += count
		mails = append(mails, mail)
	}
	last := mails[len(mails)-1]
	if len(mails) != 4 || total != 10_000 || !strings.HasPrefix(last.Subject, "Piecewise fileLate: export.csv, and ") || len(last.Body) > 4000 {
		t.Errorf("%d mails count %d refusals, and the last is %+v", len(mails), total, last)
	}
}

func TestTextFromOutsideStartsNoLine(t *testing.T) {
	var d digest
	name := "a\r\nBcc: x@example.com =?utf-8?q?=0A?= \u202e" + strings.Repeat("ø", 5000)
	d.add(history.Entry{Event: report.Event{Kind: report.TransferRefused, TargetName: name, Reason: name, TransferID: name}}, 1)
	subject := d.subject("receiver")
	body := d.body("receiver")
	if strings.ContainsAny(subject, "\r\n\u202e") || strings.Contains(subject, "=?") || len(subject) > 400 || strings.Count(body, "\n") != 4 {
		t.Errorf("got %q and %q", subject, body)
	}
}

// The name and the text stay as they are for good: a change of format adds a sample.
func TestAStoredPositionOfVersion1Opens(t *testing.T) {
	r := newRig(t)
	r.add(refusal("a"), refusal("b"), report.Event{Kind: report.FileLate, ID: "c"})
	testtool.WriteFile(t, filepath.Join(r.agent.Folder, "notify-09d85f78-webhook.json"), `{"version":1,"state":{"position":{"sequence":2,"id":"b"},
		"bursts":{"fileRefused (nameTaken)":{"event":"fileRefused","reasonCode":"nameTaken","start":"2026-06-01T06:00:00Z","posted":20,"leftOut":1,"lastId":"b"}}}}`)
	r.mustRun()
	r.wantPosts("c", "b-repeatsLeftOut")
}
