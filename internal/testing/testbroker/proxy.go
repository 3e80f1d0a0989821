package testbroker

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	toxiproxy "github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"
)

// Proxy stands between clients and a broker, and adds network faults on demand.
type Proxy struct {
	// URL is the one given to NewProxy, by way of the proxy.
	URL string

	t     testing.TB
	proxy *toxiproxy.Proxy
}

// NewProxy puts a proxy in front of a URL with one host, until the test ends.
func NewProxy(t testing.TB, anyURL string) *Proxy {
	t.Helper()
	target, err := url.Parse(anyURL)
	if err != nil {
		t.Fatal(err)
	}
	server := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	p := &Proxy{t: t, proxy: toxiproxy.NewProxy(server, "broker", loopback(sparePort()), target.Host)}
	p.Up()
	t.Cleanup(p.Down)
	target.Host = p.proxy.Listen
	p.URL = target.String()
	return p
}

// Down cuts every connection and refuses new ones.
func (p *Proxy) Down() { p.proxy.Stop() }

// Up takes connections again.
func (p *Proxy) Up() {
	p.t.Helper()
	if err := p.proxy.Start(); err != nil {
		p.t.Fatal(err)
	}
}

// Stall drops all data and leaves connections open.
func (p *Proxy) Stall() { p.addFault("timeout", "timeout", 0) }

// Delay adds to the time of a round trip.
func (p *Proxy) Delay(roundTrip time.Duration) {
	p.addFault("latency", "latency", roundTrip.Milliseconds()/2)
}

// Limit caps each connection, in each direction.
func (p *Proxy) Limit(bytesPerSecond int64) { p.addFault("bandwidth", "rate", bytesPerSecond/1000) }

// Heal undoes Stall, Delay and Limit. Connections that were stalled end.
func (p *Proxy) Heal() { p.proxy.Toxics.ResetToxics(p.t.Context()) }

func (p *Proxy) addFault(kind, attribute string, value int64) {
	p.t.Helper()
	for _, stream := range []string{"upstream", "downstream"} {
		toxic := fmt.Sprintf(`{"type": %q, "stream": %q, "attributes": {%q: %d}}`, kind, stream, attribute, value)
		if _, err := p.proxy.Toxics.AddToxicJson(strings.NewReader(toxic)); err != nil {
			p.t.Fatal(err)
		}
	}
}
