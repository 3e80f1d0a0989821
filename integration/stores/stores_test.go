//go:build !slim

package stores_test

import (
	"os"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testserver"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// Every store gets the cases in which drivers differ, and one of each family gets all.
var (
	basic = map[string]func(site){"RoundTrip": roundTrip, "Facts": facts, "Archive": archive, "Unsupported": unsupported, "Queue": queueWithReceipts}
	whole = map[string]func(site){
		"Select": selectFiles, "Control": controlFiles, "ChangedOnly": changedOnly, "Watch": watch, "Records": records,
		"Replaced": replacedInMidRead, "SourceOutage": sourceOutage, "Resend": resend, "Ingest": ingest,
		"IfExists": ifExists, "Update": update, "BadName": badName, "TargetOutage": targetOutage, "Config": config,
	}
)

func runCases(t *testing.T, server *testserver.Server, groups ...map[string]func(site)) {
	for _, cases := range groups {
		for name, test := range cases {
			t.Run(name, func(t *testing.T) { test(newSite(t, server)) })
		}
	}
}

func TestS3(t *testing.T) {
	t.Parallel()
	runCases(t, testserver.S3(t), basic, whole, asQueueInS3, map[string]func(site){"ManyFiles": manyFiles, "Metadata": metadata, "OntoItself": ontoItself, "Mistakes": mistakes, "Root": bucketRoot},
		map[string]func(site){"RefusedConditions": refusedConditions, "WriteOnly": writeOnlyBucket})
}

func TestGCS(t *testing.T) {
	t.Parallel()
	runCases(t, testserver.GCS(t), basic)
}

func TestAzure(t *testing.T) {
	t.Parallel()
	runCases(t, testserver.Azure(t), basic, map[string]func(site){"FalseChecksum": falseChecksum, "Mistakes": mistakes})
}

func TestSFTP(t *testing.T) {
	t.Parallel()
	runCases(t, testserver.SFTP(t), basic, whole, asQueueOnSFTP, map[string]func(site){"Permissions": permissions, "Lookalike": lookalike, "OntoItself": ontoItself, "InTheWay": inTheWay})
}

func TestFTP(t *testing.T) {
	t.Parallel()
	runCases(t, testserver.FTP(t), basic, map[string]func(site){"Ingest": ingest, "Config": config, "TargetOutage": targetOutage, "Lookalike": lookalike})
}

func TestFTPS(t *testing.T) {
	t.Parallel()
	runCases(t, testserver.FTPS(t, "explicit"), basic)
}

func roundTrip(s site) {
	s.write(files{"tree/empty": "", "tree/a b#1%.txt": "text", "tree/deep/er/large": random(1, 3<<20)})
	s.must(os.Mkdir(s.local("tree/void"), 0o777))
	s.run(0, "send", "tree", "--to", "up")
	s.run(0, "receive", "--from", "up", "--into", s.url(""), "--once", "--state", "staging")
	s.run(0, "send", s.url("tree"), "--to", "down", "--count", "1MiB")
	s.run(0, "receive", "--from", "down", "--into", "out", "--once")
	testtool.Same(s, s.local("tree"), s.local("out/tree"))
}

func config(s site) {
	s.put(files{"in/a": "A"})
	s.write(files{"job.yaml": "senders: [{source: ['" + s.url("in") + "'], to: queue, after: delete, trust-queue: true}]\n" +
		"receivers: [{from: queue, into: '" + s.url("out") + "', state: staging, events: events}]\n"})
	s.run(0, "run", "--check", "job.yaml")
	s.run(0, "run", "--once", "job.yaml")
	s.wantRemote("out", files{"in/a": "A"})
	s.wantRemote("in", files{})
}

func mistakes(s site) {
	s.write(files{"a": "A"})
	absent := strings.Replace(s.url("x"), "://files", "://absent", 1)
	for _, args := range [][]string{{"send", absent, "--to", "queue"}, {"receive", "--from", "queue", "--into", absent, "--once"}} {
		if said := s.run(1, args...).Stderr(); !strings.Contains(said, `no bucket or container "absent"`) || strings.Count(said, "\n") > 2 {
			s.Errorf("%s said:\n%s", args[0], said)
		}
		s.run(0, "send", "a", "--to", "queue")
	}
	s.run(1, "send", s.url("nothing"), "--to", "queue").Says("nothing")
	s.run(2, "send", s.url("x", "regoin=x"), "--to", "queue").Says("regoin")
	s.run(2, "send", "sftp://me:"+testserver.Secret+"/x@127.0.0.1/in", "--to", "queue").Says("%2F")
}
