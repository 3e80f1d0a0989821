package mail

import (
	"context"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/report/notify"
	"github.com/piecewise-mft/piecewise/internal/testing/testnotify"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

var notice = notify.Mail{ID: "1", To: "ops@example.com", Subject: "lønn.csv\r\nBcc: other@example.com", Body: "første\n.\nlast\n"}

func clientOf(server *testnotify.MailServer) Server {
	return Server{Address: server.Address, CAFile: server.CAFile, User: testnotify.User, PasswordFile: server.PasswordFile, From: "Piecewise <mft@example.com>"}
}

func TestMailArrivesAsText(t *testing.T) {
	for _, security := range []string{"starttls", "implicit", "none"} {
		server := testnotify.StartMail(t, security)
		client := clientOf(server)
		client.TLS = security
		if security == "none" {
			client.User = ""
		}
		if err := client.Send(t.Context(), notice); err != nil {
			t.Fatalf("%s: %v", security, err)
		}
		got := server.Mails()[0]
		if got.Subject != notice.Subject || got.Body != notice.Body || got.Header.Get("Bcc") != "" || !slices.Equal(got.Recipients, []string{notice.To}) {
			t.Errorf("%s: got %+v", security, got)
		}
	}
}

func TestNothingIsSentUnlessAllIsRight(t *testing.T) {
	wrong := filepath.Join(t.TempDir(), "wrong")
	testtool.WriteFile(t, wrong, "hunter2")
	for want, c := range map[string]struct {
		security string
		change   func(*Server, *notify.Mail)
	}{
		"does not support STARTTLS": {"none", func(*Server, *notify.Mail) {}},
		"certificate":               {"starttls", func(s *Server, _ *notify.Mail) { s.CAFile = "" }},
		"535":                       {"starttls", func(s *Server, _ *notify.Mail) { s.PasswordFile = wrong }},
		"no such mailbox":           {"starttls", func(_ *Server, m *notify.Mail) { m.To = testnotify.Unknown }},
	} {
		server := testnotify.StartMail(t, c.security)
		client := clientOf(server)
		mail := notice
		c.change(&client, &mail)
		said := fmt.Sprint(client.Send(t.Context(), mail))
		if !strings.Contains(said, want) || strings.Contains(said, "hunter2") || len(server.Mails()) > 0 {
			t.Errorf("got %q and %d mails, want %q", said, len(server.Mails()), want)
		}
	}
}

func TestASilentServerDoesNotHoldUpAStop(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	ctx, cancel := context.WithCancel(t.Context())
	result := make(chan error)
	go func() { result <- Server{Address: listener.Addr().String(), From: "a@example.com"}.Send(ctx, notice) }()
	connection, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer connection.Close()
	cancel()
	if err := <-result; err == nil || strings.Contains(err.Error(), "timeout") {
		t.Errorf("got %v", err)
	}
}

func TestCheckNamesBadFiles(t *testing.T) {
	empty := filepath.Join(t.TempDir(), "empty")
	testtool.WriteFile(t, empty, "")
	said := fmt.Sprint(Server{PasswordFile: empty, CAFile: empty}.Check())
	if !strings.Contains(said, "password-file") || !strings.Contains(said, "ca-file") {
		t.Errorf("got %q", said)
	}
}
