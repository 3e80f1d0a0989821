package packages

import (
	"crypto/md5"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testbroker"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

const unattendedConfig = `
metrics: ADDRESS
senders:
  - label: mainframe
    source: [JOB/in]
    target-name: .
    watch: true
    settle: 100ms
    encoding: IBM-037
    record-length: 8
    control-pattern: '^(.*)\.dat$'
    control-name: '$1.ctl'
    routes:
      - {when: "${record:value('/fileInfo/size') < 2 * MB}", to: JOB/queue}
    to: BROKER
    after: archive
    archive: JOB/archive
    events: JOB/sender.jsonl
receivers:
  - &landing
    label: small
    from: JOB/queue
    into: JOB/small
    name: '${stem(fileInfo.filename)}.txt'
    permissions: -r--r--r--
    target-encoding: UTF-8
    target-newline: lf
    events: JOB/small.jsonl
  - <<: *landing
    label: large
    from: BROKER
    into: JOB/large
    events: JOB/large.jsonl
`

// "RENÉ 042" in IBM-037.
const ebcdicRecord = "\xd9\xc5\xd5\x71\x40\xf0\xf4\xf2"

func controlFile(data string, count int) string {
	return fmt.Sprintf("Count=%d\r\nFileSize=%d\r\nChecksum=%X\r\n", count, len(data), md5.Sum([]byte(data)))
}

// One config watches, validates, routes, converts, renames, archives and reports.
func (h host) testUnattended(t *testing.T) {
	port, err := testtool.FreePort()
	if err != nil {
		t.Fatal(err)
	}
	job, address := h.path("var/spool/piecewise/job"), fmt.Sprintf("127.0.0.1:%d", port)
	at := func(name string) string { return filepath.Join(job, name) }
	small, large := strings.Repeat(ebcdicRecord, 3), strings.Repeat(ebcdicRecord, 300_000)
	// One data file and one control file come long before their partners.
	testtool.WriteFile(t, at("in/large.dat"), large)
	testtool.WriteFile(t, at("in/small.ctl"), controlFile(small, 3))
	testtool.WriteFile(t, at("in/short.dat"), small)
	testtool.WriteFile(t, at("in/short.ctl"), controlFile(small, 9))
	testtool.WriteFile(t, h.path("etc/piecewise/piecewise.yaml"),
		strings.NewReplacer("JOB", job, "ADDRESS", address, "BROKER", testbroker.Queue(t)).Replace(unattendedConfig))
	service := h.startService(t).Says("count: expected 9, found 3")
	testtool.WriteFile(t, at("in/large.ctl"), controlFile(large, 300_000))
	testtool.WriteFile(t, at("in/small.dat"), small)

	for route, data := range map[string]string{"small": small, "large": large} {
		landed := at(route + "/" + route + ".txt")
		await(t, service, landed, at("archive/"+route+".dat"), at("archive/"+route+".ctl"), at(route+".jsonl"))
		if testtool.ReadFile(t, landed) != strings.ReplaceAll(data, ebcdicRecord, "RENÉ 042\n") || testtool.ReadFile(t, at("archive/"+route+".dat")) != data {
			t.Errorf("%s: the landed or the archived file is wrong", route)
		}
		if info, err := os.Stat(landed); err != nil || info.Mode() != 0o444 {
			t.Errorf("%s: got %v, %v", route, info, err)
		}
		event := onlyEvent(t, at(route+".jsonl"))
		if event.Event != "wholeFileProcessed" || event.TargetFileInfo.Path != landed ||
			event.SourceFileInfo.Filename != route+".dat" || event.Checksum != fmt.Sprintf("%x", sha256.Sum256([]byte(data))) {
			t.Errorf("%s: got the event %+v", route, event)
		}
	}
	for _, line := range []string{
		`piecewise_files_total{name="mainframe",role="sender"} 2`,
		`piecewise_bytes_total{name="mainframe",role="sender"} 2.400024e+06`,
		`piecewise_refusals_total{name="mainframe",role="sender"} 1`,
		`piecewise_files_total{name="small",role="receiver"} 1`,
		`piecewise_files_total{name="large",role="receiver"} 1`,
		`piecewise_oldest_incomplete_transfer_age_seconds{name="large",role="receiver"} 0`,
	} {
		testtool.Eventually(t, "the metrics show "+line, func() bool { return strings.Contains(get(t, address, "/metrics"), line+"\n") })
	}
	wantAll(t, get(t, address, "/healthz"), `\Asender mainframe: .*short\.dat.*expected 9, found 3.*\n\z`)
	service.Stop()
	wantAll(t, testtool.ReadFile(t, at("sender.jsonl")), `short\.dat.*expected 9, found 3|expected 9, found 3.*short\.dat`)
	if left, err := filepath.Glob(at("in/*")); err != nil || len(left) != 2 || !testtool.Exists(at("in/short.dat")) {
		t.Errorf("only the refused pair should be left, not %v (%v)", left, err)
	}
}

type event struct {
	Event, Checksum string
	SourceFileInfo  struct{ Filename string }
	TargetFileInfo  struct{ Path string }
}

func onlyEvent(t *testing.T, path string) (e event) {
	t.Helper()
	testtool.Eventually(t, "an event is written", func() bool { return strings.HasSuffix(testtool.ReadFile(t, path), "\n") })
	if err := json.Unmarshal([]byte(testtool.ReadFile(t, path)), &e); err != nil {
		t.Fatal(err)
	}
	return e
}

func get(t *testing.T, address, path string) string {
	t.Helper()
	response, err := http.Get("http://" + address + path)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	var body strings.Builder
	if _, err := io.Copy(&body, response.Body); err != nil {
		t.Fatal(err)
	}
	return body.String()
}
