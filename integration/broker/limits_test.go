package broker_test

import (
	"strings"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/piecewise-mft/piecewise/internal/testing/testbroker"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func (s site) expectNoPassword(p *testtool.Process) {
	s.Helper()
	if strings.Contains(p.Output(), "hunter2") {
		s.Fatalf("the password shows:\n%s", p.Output())
	}
}

func TestBrokerThatIsDown(t *testing.T) {
	s, url := parallelSite(t)
	s.source("file", 10)
	proxy := testbroker.NewProxy(t, url)
	proxy.Down()
	daemon, once := s.receive(proxy.URL), s.start("receive", "--from", proxy.URL, "--into", "other", "--once")
	s.send("file", proxy.URL, "--after", "delete").Expect(1).Says("cannot reach the broker", "connection refused")
	once.Expect(1).Says("cannot reach the broker")
	daemon.Says("waiting for the broker")
	proxy.Up()
	daemon.Says("done waiting for the broker")
	s.send("file", proxy.URL).Expect(0)
	s.landed("file")
}

func TestWrongPasswordIsNeverPrinted(t *testing.T) {
	s, url := parallelSite(t)
	s.source("file", 10)
	wrong := strings.Replace(url, "@", "hunter2@", 1)
	unescaped := strings.Replace(url, "@", "/hunter2@", 1)
	s.expectNoPassword(s.send("file", wrong).Expect(1).Says("login refused"))
	s.expectNoPassword(s.receive(wrong).Expect(1).Says("login refused"))
	s.expectNoPassword(s.start("inspect", wrong).Expect(1).Says("login refused"))
	s.expectNoPassword(s.send("file", unescaped).Expect(2).Says("%2F"))
	s.expectNoPassword(s.send("file", wrong+"&colour=red").Expect(2).Says("unknown parameter", "colour"))
}

func TestPieceAboveTheBrokersLimit(t *testing.T) {
	s, url := parallelSite(t)
	s.source("in/large", 17<<20)
	s.source("in/small", 10)
	s.send("in", url, "--count", "20MiB", "--after", "delete").Expect(1).Says("17825792", "16777216", "--count")
	s.receive(url, "--once").Expect(0)
	if !testtool.Exists(s.path("in/large")) || !testtool.Exists(s.path("out/in/small")) {
		t.Fatal("the large source must stay and the small one land")
	}
	s.send("in", url).Expect(0)
	s.receive(url, "--once").Expect(0)
	s.landed("in/large")
}

func TestMaxQueued(t *testing.T) {
	s, url := parallelSite(t)
	s.source("file", 8<<20)
	sender := s.send("file", url, "--count", "256KiB", "--max-queued", "1MiB").Says("--max-queued")
	s.awaitReady(url, 4)
	s.receive(url)
	sender.Expect(0).Says("done waiting for the receiver")
	s.landed("file")
}

func TestFullQueue(t *testing.T) {
	s, url := parallelSite(t)
	s.declare(url, amqp091.Table{"x-queue-type": "quorum", "x-max-length-bytes": 1 << 20, "x-overflow": "reject-publish"})
	s.source("file", 40<<20)
	sender := s.send("file", url).Says("it is full")
	s.receive(url)
	sender.Expect(0)
	s.landed("file")
}

// TestPrivateBroker holds the cases that change a broker, one after another.
func TestPrivateBroker(t *testing.T) {
	t.Parallel()
	broker := testbroker.New(t, testbroker.Options{TLS: true})
	for _, step := range []struct {
		name string
		run  func(site, *testbroker.Broker)
	}{{"TLS", checkTLS}, {"Alarm", checkAlarm}, {"NoWritePermission", checkNoWritePermission}, {"Outages", checkOutages}} {
		t.Run(step.name, func(t *testing.T) { step.run(newSite(t), broker) })
	}
}

func checkTLS(s site, broker *testbroker.Broker) {
	s.source("file", 3<<20)
	authority, certificate, key := broker.Certificates()
	url, trust, identify := testbroker.QueueAt(broker.TLSURL()), "&cacertfile="+authority, "&certfile="+certificate+"&keyfile="+key
	s.send("file", url+identify).Expect(1).Says("unknown authority", "cacertfile")
	s.send("file", url+trust).Expect(1).Says("certfile")
	s.send("file", url+trust+identify+"&server_name_indication=other").Expect(1).Says("not other")
	s.send("file", strings.Replace(url, "amqps:", "amqp:", 1)).Expect(1).Says("use amqps://")

	testtool.WriteFile(s, s.path("password"), broker.Password+"\n")
	url = strings.Replace(url, ":"+broker.Password, "", 1) + trust + identify
	s.receive(url + "&auth_mechanism=external")
	s.send("file", url+"&password_file=password", "--wait").Expect(0)
	s.landed("file")
}

func (s site) control(node *testbroker.Node, args ...string) string {
	s.Helper()
	output, err := node.Control(s.Context(), "rabbitmqctl", args...)
	s.must(err)
	return output
}

func checkAlarm(s site, broker *testbroker.Broker) {
	url := testbroker.QueueAt(broker.URL())
	s.source("before", 10)
	s.source("during", 8<<20)
	s.send("before", url).Expect(0)
	s.control(broker.Nodes[0], "set_disk_free_limit", "1000000GB")
	sender := s.send("during", url).Says("an alarm blocks publishers", "disk")
	s.receive(url)
	s.landed("before")
	s.control(broker.Nodes[0], "set_disk_free_limit", "50MB")
	sender.Expect(0).Says("done waiting for the broker")
	s.landed("during")
}

func checkNoWritePermission(s site, broker *testbroker.Broker) {
	s.source("file", 3<<20)
	s.control(broker.Nodes[0], "set_permissions", testbroker.User, ".*", "^$", ".*")
	defer s.control(broker.Nodes[0], "set_permissions", testbroker.User, ".*", ".*", ".*")
	s.send("file", testbroker.QueueAt(broker.URL()), "--after", "delete").Expect(1).Says("ACCESS_REFUSED")
	if !testtool.Exists(s.path("file")) {
		s.Fatal("the source is gone")
	}
}
