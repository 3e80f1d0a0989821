package broker_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/testing/testbroker"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/queue"
	"github.com/piecewise-mft/piecewise/queue/amqp"
	"github.com/piecewise-mft/piecewise/queue/queuetest"
)

// sendThrough sends one file, and disrupts at a seeded moment while part of it has arrived.
func (s site) sendThrough(round int, url string, disrupt func()) {
	s.Helper()
	name := fmt.Sprint("file", round)
	s.source(name, 12<<20)
	sender := s.send(name, url, "--count", "64KiB", "--rate", "4MB", "--wait")
	testtool.Eventually(s, "part of "+name+" has arrived", func() bool {
		time.Sleep(50 * time.Millisecond)
		return strings.Contains(s.start("status", "--into", "out", "--json").Expect(0).Stdout(), `"`+name+`"`)
	})
	time.Sleep(time.Duration(rand.New(rand.NewPCG(1, uint64(round))).IntN(500)) * time.Millisecond)
	if testtool.Exists(s.path("out/" + name)) {
		s.Logf("%s landed before the fault", name)
	}
	disrupt()
	sender.Expect(0)
	s.landed(name)
}

// startReceiver returns once the receiver is subscribed.
func (s site) startReceiver(url, directURL string) *testtool.Process {
	receiver, state := s.receive(url), s.watch(directURL)
	testtool.Eventually(s, "the receiver subscribes", func() bool { return state().Consumers == 1 })
	return receiver
}

func (s site) stopReceiver(receiver *testtool.Process, landings int) {
	s.Helper()
	if code := receiver.Stop(); code != 0 {
		s.Fatalf("the receiver exited %d:\n%s", code, receiver.Output())
	}
	s.expectLandings(landings)
	s.Logf("%d faults; the receiver reconnected %d times", landings, strings.Count(receiver.Output(), "lost the broker"))
}

func checkOutages(s site, broker *testbroker.Broker) {
	direct := testbroker.QueueAt(broker.URL())
	proxy := testbroker.NewProxy(s, direct)
	url := proxy.URL + "&heartbeat=2"
	receiver := s.startReceiver(url, direct)
	faults := []func(){
		func() {
			proxy.Down()
			time.Sleep(200 * time.Millisecond)
			proxy.Up()
		},
		func() {
			proxy.Stall()
			time.Sleep(5 * time.Second) // longer than two heartbeats
		},
		func() {
			broker.Nodes[0].Kill()
			s.must(broker.Nodes[0].Start(s.Context()))
		},
	}
	count := rounds(len(faults), 50)
	for round := range count {
		proxy.Delay(40 * time.Millisecond) // so that pieces and acknowledgements are on their way
		s.sendThrough(round, url, func() {
			faults[round%len(faults)]()
			proxy.Heal()
		})
	}
	s.stopReceiver(receiver, count)
}

func TestClusterLosesTheQueuesLeader(t *testing.T) {
	t.Parallel()
	s, cluster := newSite(t), testbroker.New(t, testbroker.Options{Nodes: 3})
	url := testbroker.QueueAt(cluster.URL())
	receiver := s.startReceiver(url, cluster.URLAt(cluster.Nodes[0].Address)+"?queue="+testbroker.QueueName(url))
	count := rounds(1, 5)
	for round := range count {
		leader := s.leader(cluster, testbroker.QueueName(url))
		s.sendThrough(round, url, func() { leader.Kill() })
		if round+1 < count {
			s.must(leader.Start(t.Context()))
		}
	}
	s.stopReceiver(receiver, count)
}

// leader waits until the queue is on every node.
func (s site) leader(cluster *testbroker.Broker, name string) (leader *testbroker.Node) {
	testtool.Eventually(s, "the queue has a leader and two followers", func() bool {
		status, err := cluster.Nodes[0].Control(s.Context(), "rabbitmq-queues", "quorum_status", name)
		for line := range strings.Lines(status) {
			if i := slices.IndexFunc(cluster.Nodes, func(n *testbroker.Node) bool { return strings.Contains(line, n.Name) }); i >= 0 && strings.Contains(line, "leader") {
				leader = cluster.Nodes[i]
			}
		}
		return err == nil && strings.Count(status, "leader") == 1 && strings.Count(status, "follower") == 2
	})
	return leader
}

func TestReceiverRestartsOnRabbitMQ4(t *testing.T) { checkRestarts(parallelSite(t)) }

func TestRabbitMQ3(t *testing.T) {
	t.Parallel()
	broker := testbroker.New(t, testbroker.Options{Version: testbroker.V3})
	t.Run("ReceiverRestarts", func(t *testing.T) {
		t.Parallel()
		checkRestarts(newSite(t), testbroker.QueueAt(broker.URL()))
	})
	for _, queueType := range []string{"quorum", "classic"} {
		t.Run(queueType, func(t *testing.T) {
			t.Parallel()
			queuetest.Run(t, func(t *testing.T) func(queue.Options) queue.Queue {
				url := testbroker.QueueAt(broker.URL()) + "&queue_type=" + queueType
				return func(options queue.Options) queue.Queue {
					q, err := amqp.New(url, options)
					if err != nil {
						t.Error(err)
					}
					return q
				}
			})
		})
	}
}

// checkRestarts passes RabbitMQ 4's default delivery limit of 20. The slow link
// keeps every piece prefetched and none acknowledged.
func checkRestarts(s site, url string) {
	const restarts, pieces = 30, 3
	s.source("file", pieces*256<<10)
	s.send("file", url, "--count", "256KiB").Expect(0)
	state := s.watch(url)
	for range restarts {
		proxy := testbroker.NewProxy(s, url)
		proxy.Limit(50_000)
		receiver := s.receive(proxy.URL)
		testtool.Eventually(s, "the pieces are prefetched", func() bool { now := state(); return now.Consumers == 1 && now.Messages == 0 })
		receiver.Kill()
		proxy.Down()
		testtool.Eventually(s, "the pieces are back", func() bool { now := state(); return now.Consumers == 0 && now.Messages == pieces })
	}
	s.receive(url, "--once").Expect(0)
	s.landed("file")
}
