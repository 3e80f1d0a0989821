package amqp

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strconv"

	"github.com/cespare/xxhash/v2"
)

const (
	quorum     = "quorum"
	everyShard = -1
)

// layout names the queues and the way to them.
type layout struct {
	queue, exchange, routingKey string
	queueType                   string
	singleActive                bool
	shards, shard               int
}

// route is one queue on the broker, and the key that leads to it.
type route struct{ queue, key string }

func (l layout) checkLayout() error {
	switch {
	case l.queue == "":
		return errors.New("it names no queue: add ?queue=NAME")
	case l.routingKey != "" && l.exchange == "":
		return errors.New("routing_key needs exchange")
	case l.shard != everyShard && l.shards == 0:
		return errors.New("shard needs shards, the number of queues")
	case l.shard >= l.shards:
		return fmt.Errorf("shard is %d, but %d shards are numbered 0 to %d", l.shard, l.shards, l.shards-1)
	}
	return nil
}

func (l layout) query() string {
	query := "queue=" + url.QueryEscape(l.queue)
	if l.exchange != "" {
		query += "&exchange=" + url.QueryEscape(l.exchange)
	}
	if l.routingKey != "" {
		query += "&routing_key=" + url.QueryEscape(l.routingKey)
	}
	if l.shards > 0 {
		query += "&shards=" + strconv.Itoa(l.shards)
	}
	if l.shard != everyShard {
		query += "&shard=" + strconv.Itoa(l.shard)
	}
	return query
}

// routes lists every shard. A publisher uses them all.
func (l layout) routes() []route {
	whole := route{l.queue, cmp.Or(l.routingKey, l.queue)}
	if l.shards == 0 {
		return []route{whole}
	}
	routes := make([]route, l.shards)
	for shard := range routes {
		suffix := "." + strconv.Itoa(shard)
		routes[shard] = route{whole.queue + suffix, whole.key + suffix}
	}
	return routes
}

// ownRoutes lists the shards that a consumer takes.
func (l layout) ownRoutes() []route {
	if l.shard == everyShard {
		return l.routes()
	}
	return l.routes()[l.shard : l.shard+1]
}

// routeOf is part of the format: every sender must pick the same shard.
func routeOf(routes []route, transferID string) route {
	return routes[xxhash.Sum64String(transferID)%uint64(len(routes))]
}
