// Package deadlines_test runs the built binary with expect and notify, against servers on loopback.
package deadlines_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/report/deadline"
	"github.com/piecewise-mft/piecewise/internal/testing/testnotify"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// office is a folder with a queue, an inbox and a config, and the servers that get its notices.
type office struct {
	*testing.T
	dir  string
	hook *testnotify.Webhook
	mail *testnotify.MailServer
}

func newOffice(t *testing.T) *office {
	t.Parallel()
	return &office{T: t, dir: t.TempDir(), hook: testnotify.StartWebhook(t), mail: testnotify.StartMail(t, "starttls")}
}

func (o *office) write(name, text string) { testtool.WriteFile(o, filepath.Join(o.dir, name), text) }

// configure writes c.yaml with these agents, and notices to both servers.
func (o *office) configure(agents string) {
	o.write("c.yaml", fmt.Sprintf(`%s
notify:
  webhook: %s
  secret-file: %s
  mail: {server: '%s', ca-file: %s, user: %s, password-file: %s, from: mft@example.com, to: ops@example.com}
`, agents, o.hook.URL, o.hook.SecretFile, o.mail.Address, o.mail.CAFile, testnotify.User, o.mail.PasswordFile))
}

func expecting(rules ...string) string {
	return "receivers: [{from: queue, into: inbox, events: events.jsonl, expect: [" + strings.Join(rules, ", ") + "]}]"
}

func (o *office) run(wantCode int, args ...string) *testtool.Process {
	o.Helper()
	return testtool.Run(o, o.dir, wantCode, args...)
}

func (o *office) send(host string) {
	o.write(host+"/export.csv", "from "+host)
	o.run(0, "send", host+"/export.csv", "--to", "queue", "--source-host", host)
}

// awaitPosts waits for as many posts as are wanted, each as its kind and its host.
func (o *office) awaitPosts(want ...string) {
	o.Helper()
	testtool.Eventually(o, "the posts come", func() bool { return len(o.hook.Posts()) >= len(want) })
	var got []string
	for _, post := range o.hook.Posts() {
		got = append(got, strings.TrimSpace(string(post.Kind)+" "+post.SourceHost))
	}
	if !slices.Equal(got, want) {
		o.Fatalf("the posts are %q, want %q", got, want)
	}
}

// awaitPage waits until a page has each text.
func awaitPage(t *testing.T, url string, texts ...string) {
	t.Helper()
	testtool.Eventually(t, fmt.Sprint(url, " has ", texts), func() bool {
		response, err := http.Get(url)
		if err != nil {
			return false
		}
		defer response.Body.Close()
		page, _ := io.ReadAll(response.Body)
		return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(string(page), text) })
	})
}

func TestOneAlertForTheBranchThatSentNothing(t *testing.T) {
	o := newOffice(t)
	port, err := testtool.FreePort()
	if err != nil {
		t.Fatal(err)
	}
	address := fmt.Sprint("127.0.0.1:", port)
	o.send("branch1")
	o.run(0, "receive", "--from", "queue", "--into", "inbox", "--once")
	zone, err := time.LoadLocation("Asia/Kathmandu")
	if err != nil {
		t.Fatal(err)
	}
	when := fmt.Sprintf("by: '%s', zone: %s, warn: 1h", time.Now().In(zone).Add(12*time.Second).Format(time.TimeOnly), zone)
	o.configure(expecting("{name: '*.csv', host: branch1, "+when+"}", "{name: '*.csv', host: branch2, "+when+"}") + "\nmetrics: " + address)

	first := testtool.Start(t, o.dir, "run", "c.yaml")
	o.awaitPosts("fileDueSoon branch2", "fileLate branch2")
	awaitPage(t, "http://"+address+"/healthz", "*.csv from branch2 is late")
	awaitPage(t, "http://"+address+"/metrics", append(metricsOfAlerts(t), `piecewise_open_problems{kind="late",name="receiver-1",role="receiver"} 1`)...)
	if code := first.Stop(); code != 0 {
		t.Errorf("exit code %d", code)
	}

	o.run(0, "status", "c.yaml").Says("on-time       *.csv from branch1", "late          *.csv from branch2", "+0545", "Problems in all: 1")
	o.run(3, "run", "c.yaml", "--once")
	o.send("branch2")
	last := o.run(0, "run", "c.yaml", "--once")
	o.awaitPosts("fileDueSoon branch2", "fileLate branch2", "lateFileArrived branch2")
	events := testtool.ReadFile(t, filepath.Join(o.dir, "events.jsonl"))
	mails := fmt.Sprint(o.mail.Mails())
	for _, kind := range []report.Kind{report.FileDueSoon, report.FileLate, report.LateFileArrived} {
		if strings.Count(events, fmt.Sprintf(`"event":%q`, kind)) != 1 || strings.Count(mails, "\n"+string(kind)+": 1\n") != 1 {
			t.Errorf("%s is not once in\n%s\nand in\n%s", kind, events, mails)
		}
	}
	if output := first.Output() + last.Output(); strings.Count(output, "is late") != 1 || strings.Count(output, "has come at") != 1 {
		t.Errorf("the log is\n%s", output)
	}
}

// metricsOfAlerts returns the names that the alert rules rely on.
func metricsOfAlerts(t *testing.T) []string {
	return regexp.MustCompile(`piecewise_\w+`).FindAllString(testtool.ReadFile(t, alertRules), -1)
}

func TestANoticeOutlastsAServerThatIsAwayAndAKill(t *testing.T) {
	o := newOffice(t)
	o.configure(expecting("{name: export.csv, every: 1s}"))
	o.hook.Status.Store(http.StatusBadGateway)
	daemon := testtool.Start(t, o.dir, "run", "c.yaml").Says("export.csv is late", "waiting for the webhook", "502")
	testtool.Eventually(t, "the mail comes", func() bool { return len(o.mail.Mails()) == 1 })
	daemon.Kill()
	// A receiver without the config leaves the miss and the notice alone.
	o.run(0, "receive", "--from", "queue", "--into", "inbox", "--once")
	output := daemon.Output() + o.run(3, "run", "c.yaml", "--once").Output()
	if strings.Contains(output, testnotify.Token) || strings.Contains(output, testnotify.Password) {
		t.Errorf("a secret is in\n%s", output)
	}
	o.hook.Status.Store(0)
	o.run(3, "run", "c.yaml", "--once")
	o.awaitPosts("fileLate")
}

func TestAStoppedReceiversMissIsShownAndDismissed(t *testing.T) {
	o := newOffice(t)
	o.write("c.yaml", expecting("{name: export.csv, by: '"+time.Now().UTC().Add(12*time.Second).Format(time.TimeOnly)+"', zone: UTC}"))
	o.run(0, "run", "c.yaml", "--once")
	var status struct{ Expected []deadline.Status }
	testtool.Eventually(t, "the file is late", func() bool {
		time.Sleep(time.Second)
		if err := json.Unmarshal([]byte(o.run(0, "status", "--into", "inbox", "--json").Stdout()), &status); err != nil {
			t.Fatal(err)
		}
		return status.Expected[0].State == deadline.Late
	})
	o.run(0, "dismiss", status.Expected[0].ID, "--into", "inbox")
	o.run(1, "dismiss", status.Expected[0].ID, "--into", "inbox")
	o.run(0, "run", "c.yaml", "--once")
	o.run(0, "history", "--into", "inbox", "--json").Says(`"fileLate"`, `"dismiss"`)
	o.run(0, "status", "--into", "inbox").Says("Problems: 0")
}

func TestAReloadAddsAndDropsRules(t *testing.T) {
	o := newOffice(t)
	o.configure(expecting())
	daemon := testtool.Start(t, o.dir, "run", "c.yaml")
	reload := func(agents string) {
		o.configure(agents)
		if err := daemon.Cmd.Process.Signal(syscall.SIGHUP); err != nil {
			t.Fatal(err)
		}
	}
	o.send("branch1")
	daemon.Says("landed")
	reload(expecting("{name: export.csv, host: branch4, partner: north, every: 1s}"))
	daemon.Says("1 unchanged", "north, which is no partner")
	o.awaitPosts("fileLate branch4")
	reload(expecting())
	testtool.Eventually(t, "the rule is forgotten", func() bool { return !testtool.Exists(filepath.Join(o.dir, "inbox", ".piecewise", "deadlines.json")) })
}

func TestASendersRefusalIsSentBeforeItsRunEnds(t *testing.T) {
	o := newOffice(t)
	o.write("out/pay.dat", "abc")
	o.write("out/pay.ctl", "filesize=4")
	o.configure(`senders: [{source: out, to: queue, state: state, source-host: branch1, control-pattern: '^(.*)\.dat$', control-name: '$1.ctl'}]`)
	o.run(1, "run", "c.yaml", "--once")
	if mails := o.mail.Mails(); len(mails) != 1 || !strings.Contains(mails[0].Subject, "fileRefused") || !strings.Contains(mails[0].Body, "pay.dat") {
		t.Errorf("the mails are %v", mails)
	}
	o.awaitPosts("fileRefused branch1")
}

func TestMistakesStopTheStart(t *testing.T) {
	o := newOffice(t)
	o.hook.SecretFile = "no.secret"
	o.mail.PasswordFile = "no.password"
	o.configure(expecting("{name: a, every: 1h}"))
	o.run(2, "run", "c.yaml").Says("notify: secret-file", "notify: password-file")
}

func TestNoPublicPackageLinksMailCode(t *testing.T) {
	list := exec.Command("go", "list", "-deps", ".", "./config")
	list.Dir = testtool.Checkout()
	if imports := testtool.StartCommand(t, list).Expect(0).Stdout(); strings.Contains(imports, "go-mail") || strings.Contains(imports, "smtp") {
		t.Errorf("they import\n%s", imports)
	}
}
