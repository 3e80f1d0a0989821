package metrics

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/report/health"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func serve(ctx context.Context, t *testing.T, r *Registry) string {
	t.Helper()
	port, err := testtool.FreePort()
	if err != nil {
		t.Fatal(err)
	}
	address := fmt.Sprintf("127.0.0.1:%d", port)
	if err := r.Serve(ctx, address); err != nil {
		t.Fatal(err)
	}
	return address
}

func get(t *testing.T, address, path string, wantStatus int) string {
	t.Helper()
	response, err := http.Get("http://" + address + path)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != wantStatus {
		t.Fatalf("%s: got %s, %q, %v", path, response.Status, body, err)
	}
	return string(body)
}

func TestMetricsShowEachAgent(t *testing.T) {
	r := New()
	r.Agent("sender", "in\xff\"", new(health.Set))
	agent := r.Agent("receiver", "out", new(health.Set))
	agent.AddBytes(40)
	r.Agent("receiver", "out", new(health.Set)).AddBytes(2)
	agent.Count(report.Event{Kind: report.FileLanded})
	agent.Count(report.Event{Kind: report.FileDeleted})
	agent.Count(report.Event{Kind: report.TransferRefused, Level: slog.LevelError})
	agent.Count(report.Event{Kind: report.FileLate, Level: slog.LevelWarn})
	agent.SetIncomplete(3, time.Now().Add(-2000*time.Second))
	body := get(t, serve(t.Context(), t, r), "/metrics", http.StatusOK)
	for _, line := range []string{
		`bytes_total{name="out",role="receiver"} 42`,
		`files_total{name="out",role="receiver"} 1`,
		`refusals_total{name="out",role="receiver"} 1`,
		`deadline_events_total{event="fileLate",name="out",role="receiver"} 1`,
		`deadline_events_total{event="lateFileArrived",name="out",role="receiver"} 0`,
		`incomplete_transfers{name="out",role="receiver"} 3`,
		`oldest_incomplete_transfer_age_seconds{name="out",role="receiver"} 2\d\d\d(\.\d+)?`,
		`last_file_timestamp_seconds{name="out",role="receiver"} \d\.\d+e\+09`,
		`oldest_incomplete_transfer_age_seconds{name="in.\\"",role="sender"} 0`,
		`healthy{name="out",role="receiver"} 1`,
	} {
		if !regexp.MustCompile(`(?m)^piecewise_` + line + `$`).MatchString(body) {
			t.Errorf("no line %s", line)
		}
	}
}

func TestHealthNamesTheAgentWithAProblem(t *testing.T) {
	r := New()
	address := serve(t.Context(), t, r)
	r.Agent("receiver", "out", new(health.Set))
	var problems health.Set
	r.Agent("sender", "payroll", &problems)
	problems.Open(health.Problem{Kind: health.Waiting, Subject: "broker", Text: "the broker is down"})
	problems.Close(health.Waiting, "disk")
	if body := get(t, address, "/metrics", http.StatusOK); !strings.Contains(body, `open_problems{kind="waiting",name="payroll",role="sender"} 1`) {
		t.Errorf("got %s", body)
	}
	if body := get(t, address, "/healthz", http.StatusServiceUnavailable); body != "sender payroll: the broker is down\n" {
		t.Errorf("got %q", body)
	}
	problems.Close(health.Waiting, "broker")
	get(t, address, "/healthz", http.StatusOK)
}

func TestServingEndsWithTheContextAndBadAddressesFail(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	address := serve(ctx, t, New())
	for bad, want := range map[string]string{address: "in use", "9464": "HOST:PORT"} {
		if err := New().Serve(ctx, bad); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", bad, err)
		}
	}
	cancel()
	testtool.Eventually(t, "the port is free", func() bool {
		listener, err := net.Listen("tcp", address)
		return err == nil && listener.Close() == nil
	})
}
