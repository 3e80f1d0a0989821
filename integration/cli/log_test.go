package cli_test

import (
	"encoding/json"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func TestADaemonsLinesHaveATimeAndAttributes(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	testtool.WriteFile(t, filepath.Join(dir, "pay day.dat"), "abc")
	receiver := testtool.Start(t, dir, "receive", "--from", "queue", "--into", "out", "--host", "here")
	sender := testtool.Run(t, dir, 0, "send", "pay day.dat", "--to", "queue", "--source-host", "branch", "--wait")
	testtool.Run(t, dir, 1, "send", "pay day.dat", "--to", "queue", "--source-host", "branch", "--wait", "--target-host", "there")
	receiver.Says("refused").Stop()

	const clock, about = `^\d{4}-\d\d-\d\dT\S+ `, ` transfer=\w+ host=branch name="pay day.dat" queue=queue\n$`
	for output, want := range map[string]string{
		receiver.Stdout(): clock + `landed out/pay day.dat \(3 B\) event=wholeFileProcessed` + about,
		receiver.Stderr(): clock + `piecewise: error: refused .* event=transferRefused reasonCode=wrongHost` + about,
		sender.Stdout():   `^delivered .* 1 piece\)\n$`,
	} {
		if !regexp.MustCompile(want).MatchString(output) {
			t.Errorf("%q does not match %s", output, want)
		}
	}
}

func TestAllOutputIsJSONWhenThatIsAskedFor(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	testtool.WriteFile(t, filepath.Join(dir, "in", "a.csv"), "id\n1\n")
	testtool.WriteFile(t, filepath.Join(dir, "good.yaml"), "{log-format: json, senders: [{source: in, to: queue}], receivers: [{from: queue, into: out}]}")
	testtool.WriteFile(t, filepath.Join(dir, "bad.yaml"), "{log-format: json, senders: [{source: in, rate: fast}]}")
	for line, code := range map[string]int{
		"send in missing --to queue --log-format json":                                               1,
		"send in --to queue --dry-run --log-format=json":                                             0,
		"send --to queue --target-name n --from-command ls --from-command missing --log-format json": 1,
		"send in --too queue --log-format json":                                                      2,
		"send in --to queue --rate fast --log-format json":                                           2,
		"relay --from near --to far --once --log-format json":                                        0,
		"receive --from new --into inbox --once --log-format json":                                   0,
		"ingest in --into table --log-format json":                                                   0,
		"run --check good.yaml":                                                                      0,
		"run --check bad.yaml":                                                                       2,
		"run --once good.yaml":                                                                       0,
	} {
		output := testtool.Run(t, dir, code, strings.Fields(line)...).Output()
		for text := range strings.SplitSeq(strings.TrimSpace(output), "\n") {
			var record struct{ Time, Level, Msg string }
			if err := json.Unmarshal([]byte(text), &record); err != nil || record.Time == "" || record.Msg == "" {
				t.Errorf("%s printed %q", line, text)
			}
		}
	}
}

func TestCheckListsTheMistakesOfEveryEntry(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	testtool.WriteFile(t, filepath.Join(dir, "c.yaml"), `senders:
  - {source: in, to: queue, rate: fast, setle: 1s}
  - {source: in, to: in/queue}
receivers:
  - {from: queue, into: out, owner: no such user}
`)
	output := testtool.Run(t, dir, 2, "run", "--check", "c.yaml").Says(`c.yaml:2: rate "fast"`, "did you mean settle?", "sender-2: the queue in/queue is inside", "receiver-1: owner").Stderr()
	if strings.Count(output, "\n") != 4 {
		t.Errorf("it printed %s", output)
	}
}

func TestSendsFlagsAreGroupedBySubject(t *testing.T) {
	t.Parallel()
	help := testtool.Run(t, t.TempDir(), 0, "send", "--help").Stdout()
	if !regexp.MustCompile(`(?s)\nWhere to:\n +--to .*\nReceipts:\n +--wait .*\nRunning:\n.*--help`).MatchString(help) {
		t.Errorf("the help is %s", help)
	}
}
