package console_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/console/view"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// client calls the API with a token.
type client struct {
	*testing.T
	home, token string
}

// clientOf reads the address and the token's file from an agent's log, which must not have the token.
func clientOf(t *testing.T, dir string, agent *testtool.Process) client {
	file := strings.TrimSuffix(printed(agent, "with the token in"), ",")
	if !filepath.IsAbs(file) {
		file = filepath.Join(dir, file)
	}
	c := client{t, strings.TrimSuffix(printed(agent, "the console is at"), "/:"), strings.TrimSpace(testtool.ReadFile(t, file))}
	if strings.Contains(agent.Output(), c.token) {
		t.Errorf("the log has the token: %s", agent.Output())
	}
	return c
}

func (c client) call(method, path, body string) (status int, answer string) {
	request, _ := http.NewRequest(method, c.home+path, strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+c.token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

func (c client) awaits(path, part string) (answer string) {
	c.Helper()
	testtool.Eventually(c, path+" has "+part, func() bool {
		_, answer = c.call("GET", path, "")
		return strings.Contains(answer, part)
	})
	return answer
}

func (c client) acts(action view.Action, want int) {
	c.Helper()
	body, _ := json.Marshal(action)
	if status, answer := c.call("POST", "/api/actions", string(body)); status != want {
		c.Fatalf("%s got %d: %s", body, status, answer)
	}
}

func TestAReceiversConsoleAsksForTheNameOfALastCopyAndPauses(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	stream := testtool.Command(t, dir, "send", "-", "--to", "queue", "--target-name", "pay.dat", "--count", "2")
	stream.Stdin = strings.NewReader("abcdef")
	testtool.StartCommand(t, stream).Expect(0)
	pieces, _ := filepath.Glob(filepath.Join(dir, "queue", "*.piece"))
	if err := os.Remove(pieces[1]); err != nil {
		t.Fatal(err)
	}
	c := clientOf(t, dir, testtool.Start(t, dir, "receive", "--from", "queue", "--into", "in", "--console", "127.0.0.1:0"))
	var transfers view.Transfers
	if err := json.Unmarshal([]byte(c.awaits("/api/transfers", `"missing":"2"`)), &transfers); err != nil {
		t.Fatal(err)
	}
	cancel := transfers.Sites[0].Transfers[0].Actions[0]
	c.awaits("/confirm?action=cancel&site="+cancel.Site+"&id="+cancel.ID, "may be the last copy")
	for _, cancel.Confirm = range []string{"", "other.dat"} {
		c.acts(cancel, http.StatusConflict)
	}
	c.awaits("/api/transfers", "pay.dat")
	cancel.Confirm = "pay.dat"
	c.acts(cancel, http.StatusOK)
	c.awaits("/api/story?id="+cancel.ID, `"outcome":"cancelled"`)

	c.acts(view.Action{Action: view.Pause, Site: cancel.Site}, http.StatusOK)
	c.awaits("/api/overview", `"state":"paused"`)
	c.acts(view.Action{Action: view.Resume, Site: cancel.Site}, http.StatusOK)
	c.awaits("/api/overview", `"verdict":"well"`)
	c.awaits("/api/history.csv", "resume")
}

func TestTheConsoleFollowsAReloadAndShowsStoppedAgents(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	testtool.WriteFile(t, filepath.Join(dir, "out", "a.txt"), "a")
	const agents = "senders: [{label: %s, source: [out], to: queue, watch: true, settle: 10ms, state: state}]\n"
	configure := func(text string) { testtool.WriteFile(t, filepath.Join(dir, "c.yaml"), text) }
	configure(fmt.Sprintf(agents, "first"))
	agent := testtool.Start(t, dir, "run", "c.yaml").Says("a.txt")
	reload := func(text string) {
		configure(text)
		if err := agent.Cmd.Process.Signal(syscall.SIGHUP); err != nil {
			t.Fatal(err)
		}
	}
	reload("console: 127.0.0.1:0\n" + fmt.Sprintf(agents, "second"))
	c := clientOf(t, dir, agent)
	c.awaits("/api/overview", `"label":"second"`)
	reload("console: 0.0.0.0:0\n" + fmt.Sprintf(agents, "third"))
	agent.Says("was not reloaded", "needs TLS")
	c.awaits("/api/overview", `"label":"second"`)
	reload(fmt.Sprintf(agents, "second"))
	c.awaits("/api/overview", "refused")
	agent.Stop()

	alone := testtool.Start(t, dir, "console", "c.yaml", "--console", "127.0.0.1:0")
	c.home = strings.TrimSuffix(printed(alone, "Console:"), "/login?token="+c.token)
	c.awaits("/api/overview", `"verdict":"stopped"`)
	c.awaits("/api/history?name=a.txt", "fileSent")
	testtool.Run(t, dir, 0, "console", "c.yaml", "--link").Says("http://127.0.0.1:8464/login?token=" + c.token)
}

func TestAWatchersConsoleShowsNoPassword(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	testtool.WriteFile(t, filepath.Join(dir, "out", "a.txt"), "a")
	port, err := testtool.FreePort()
	if err != nil {
		t.Fatal(err)
	}
	send := []string{"send", "out", "--to", fmt.Sprintf("amqp://app:hunter2@127.0.0.1:%d/?queue=files", port), "--console", "127.0.0.1:0"}
	testtool.Run(t, dir, 2, send...).Says("ends by itself")
	c := clientOf(t, dir, testtool.Start(t, dir, append(send, "--watch", "--settle", "10ms")...))
	c.awaits("/api/overview", `"state":"waiting"`)
	for _, path := range []string{"/", "/transfers", "/history", "/attention", "/tables", "/api/overview", "/api/transfers", "/api/attention", "/api/history.jsonl"} {
		if status, answer := c.call("GET", path, ""); status != http.StatusOK || strings.Contains(answer, "hunter2") {
			t.Errorf("%s: %d %s", path, status, answer)
		}
	}
}
