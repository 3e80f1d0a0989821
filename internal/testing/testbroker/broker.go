// Package testbroker runs private RabbitMQ brokers on loopback, and installs
// RabbitMQ first if need be. They end with the program that started them.
package testbroker

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// Version names a release by its recipe in scripts/tools.
type Version string

// The oldest and the newest release that the tests run against.
const (
	V3 Version = "rabbitmq3"
	V4 Version = "rabbitmq4"
)

// User is the broker's one user, and the name in the client certificate.
const User = "piecewise"

// Options describe a broker. The zero value is one node of V4.
type Options struct {
	Version Version
	Nodes   int
	// TLS adds a listener that demands a client certificate. See Broker.TLSURL.
	TLS bool
	// Config is more lines for rabbitmq.conf.
	Config string
}

// Broker is one node or a cluster.
type Broker struct {
	Nodes    []*Node
	Password string

	options       Options
	prefix, dir   string
	epmdPort      int
	epmd, cleaner *process
}

// New starts a broker that stops with the test.
func New(t testing.TB, options Options) *Broker {
	t.Helper()
	testtool.SkipIfShort(t, "RabbitMQ")
	b, err := Start(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Stop)
	return b
}

// Start starts a broker, and returns once every node takes connections.
func Start(ctx context.Context, options Options) (*Broker, error) {
	prefix, err := testtool.Prefix(string(cmp.Or(options.Version, V4)))
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "piecewise-broker-")
	if err != nil {
		return nil, err
	}
	b := &Broker{Password: rand.Text(), options: options, prefix: prefix, dir: dir, epmdPort: sparePort()}
	for i := range max(options.Nodes, 1) {
		b.Nodes = append(b.Nodes, newNode(b, i))
	}
	if err := b.start(ctx); err != nil {
		b.Stop()
		return nil, err
	}
	return b, nil
}

func (b *Broker) start(ctx context.Context) (err error) {
	if b.cleaner, err = startScript(removeWhenInputCloses, nil, os.DevNull, b.dir); err != nil {
		return err
	}
	if err := b.writeFiles(); err != nil {
		return err
	}
	if err := b.startEpmd(ctx); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, node := range b.Nodes {
		group.Go(func() error { return node.Start(ctx) })
	}
	return group.Wait()
}

func (b *Broker) writeFiles() error {
	files := map[string]string{".erlang.cookie": rand.Text(), "plugins": "[].\n"}
	if b.options.TLS {
		files["plugins"] = "[rabbitmq_auth_mechanism_ssl].\n"
	}
	for _, node := range b.Nodes {
		files[node.Name+".conf"] = node.config()
	}
	for name, content := range files {
		if err := os.WriteFile(b.path(name), []byte(content), 0o600); err != nil {
			return err
		}
	}
	if b.options.TLS {
		return writeCertificates(b.dir)
	}
	return nil
}

// startEpmd starts Erlang's name server. If RabbitMQ started it, it would outlive the test.
func (b *Broker) startEpmd(ctx context.Context) (err error) {
	b.epmd, err = startScript(runUntilInputCloses, b.environment(), b.path("epmd.log"), filepath.Join(b.prefix, "bin", "epmd"))
	if err != nil {
		return err
	}
	return b.epmd.await(ctx, func() error {
		conn, err := net.Dial("tcp", loopback(b.epmdPort))
		if err != nil {
			return fmt.Errorf("epmd: %w", err)
		}
		return conn.Close()
	})
}

func (b *Broker) environment() []string {
	const noBusyWaiting = "+sbwt none +sbwtdcpu none +sbwtdio none"
	return []string{
		"PATH=" + filepath.Join(b.prefix, "bin") + string(os.PathListSeparator) + os.Getenv("PATH"),
		"HOME=" + b.dir,
		"LANG=C.UTF-8",
		"ERL_EPMD_ADDRESS=127.0.0.1",
		fmt.Sprint("ERL_EPMD_PORT=", b.epmdPort),
		"ERL_FLAGS=" + noBusyWaiting + " -start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
		"ERL_CRASH_DUMP_SECONDS=0",
		"RABBITMQ_CONF_ENV_FILE=" + b.path("no-environment"),
		"RABBITMQ_ADVANCED_CONFIG_FILE=" + b.path("no-advanced.config"),
		"RABBITMQ_ENABLED_PLUGINS_FILE=" + b.path("plugins"),
		"RABBITMQ_MNESIA_BASE=" + b.path("data"),
		"RABBITMQ_LOG_BASE=" + b.dir,
		"RUNNING_UNDER_SYSTEMD=true", // makes the start script exec the server
	}
}

func (b *Broker) path(name string) string { return filepath.Join(b.dir, name) }

// Stop kills every node and removes its data.
func (b *Broker) Stop() {
	for _, node := range b.Nodes {
		node.Kill()
	}
	b.epmd.end()
	b.cleaner.end()
}

// URL returns the broker's URL, with the user, the password and every node, but no queue.
func (b *Broker) URL() string {
	var hosts []string
	for _, node := range b.Nodes {
		hosts = append(hosts, node.Address)
	}
	return b.URLAt(hosts...)
}

// URLAt is URL with other hosts, such as a proxy.
func (b *Broker) URLAt(hosts ...string) string {
	return fmt.Sprintf("amqp://%s:%s@%s/", User, b.Password, strings.Join(hosts, ","))
}

// TLSURL returns the URL of the first node's TLS listener, without TLS parameters.
func (b *Broker) TLSURL() string {
	return "amqps" + strings.TrimPrefix(b.URLAt(b.Nodes[0].tlsAddress), "amqp")
}

// Certificates returns the PEM files that a TLS client needs.
func (b *Broker) Certificates() (authority, certificate, key string) {
	return b.path("authority.pem"), b.path("client.pem"), b.path("client.key")
}
