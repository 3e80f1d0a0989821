package amqp_test

import (
	"strconv"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testbroker"
	"github.com/piecewise-mft/piecewise/queue"
	"github.com/piecewise-mft/piecewise/queue/queuetest"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	queuetest.Run(t, func(t *testing.T) func(queue.Options) queue.Queue {
		url := testbroker.Queue(t)
		return func(options queue.Options) queue.Queue { return open(t, url, options) }
	})
}

func TestConformanceOfClassicShardsBehindAnExchange(t *testing.T) {
	t.Parallel()
	queuetest.Run(t, func(t *testing.T) func(queue.Options) queue.Queue {
		url := sharded(t, 2) + "&queue_type=classic&exchange=amq.direct"
		return func(options queue.Options) queue.Queue { return open(t, url, options) }
	})
}

func sharded(t *testing.T, shards int) string {
	url := testbroker.Queue(t)
	t.Cleanup(func() {
		for shard := range shards {
			testbroker.Delete(t, url, testbroker.QueueName(url)+"."+strconv.Itoa(shard))
		}
	})
	return url + "&shards=" + strconv.Itoa(shards)
}
