package testbroker

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/rabbitmq/amqp091-go"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// Node is one RabbitMQ server.
type Node struct {
	Name    string
	Address string // host and port for AMQP

	broker     *Broker
	tlsAddress string
	distPort   int
	process    *process
}

func newNode(b *Broker, index int) *Node {
	return &Node{
		Name: fmt.Sprintf("node%d@localhost", index+1), Address: loopback(sparePort()),
		broker: b, tlsAddress: loopback(sparePort()), distPort: sparePort(),
	}
}

func (n *Node) config() string {
	b := n.broker
	lines := []string{
		"listeners.tcp.1 = " + n.Address,
		"distribution.listener.interface = 127.0.0.1",
		"default_user = " + User,
		"default_pass = " + b.Password,
		"log.console = true",
		"log.console.use_colors = off",
		"log.console.level = warning",
		"log.file = false",
	}
	if len(b.Nodes) > 1 {
		lines = append(lines, "cluster_formation.peer_discovery_backend = classic_config")
		for i, peer := range b.Nodes {
			lines = append(lines, fmt.Sprintf("cluster_formation.classic_config.nodes.%d = %s", i+1, peer.Name))
		}
	}
	if b.options.TLS {
		lines = append(lines,
			"listeners.ssl.1 = "+n.tlsAddress,
			"ssl_options.cacertfile = "+b.path("authority.pem"),
			"ssl_options.certfile = "+b.path("server.pem"),
			"ssl_options.keyfile = "+b.path("server.key"),
			"ssl_options.verify = verify_peer",
			"ssl_options.fail_if_no_peer_cert = true",
			"ssl_cert_login_from = common_name",
			"auth_mechanisms.1 = PLAIN",
			"auth_mechanisms.2 = EXTERNAL",
		)
	}
	return strings.Join(append(lines, b.options.Config, ""), "\n")
}

// Start starts a node that was killed, with the data that it had.
func (n *Node) Start(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*testtool.Patience)
	defer cancel()
	environment := append(n.broker.environment(),
		"RABBITMQ_NODENAME="+n.Name,
		"RABBITMQ_CONFIG_FILE="+n.broker.path(n.Name+".conf"),
		fmt.Sprint("RABBITMQ_DIST_PORT=", n.distPort),
	)
	if n.process, err = startScript(runUntilInputCloses, environment, n.logPath(), n.program("rabbitmq-server")); err != nil {
		return err
	}
	if err := n.process.await(ctx, n.ping); err != nil {
		return fmt.Errorf("starting %s: %w\n%s", n.Name, err, n.Log())
	}
	return nil
}

func (n *Node) ping() error {
	connection, err := amqp091.Dial(n.broker.URLAt(n.Address))
	if err != nil {
		return err
	}
	return connection.Close()
}

// Kill ends the node as kill -9 does.
func (n *Node) Kill() { n.process.end() }

// Control runs one of RabbitMQ's commands, such as rabbitmqctl, against the node.
func (n *Node) Control(ctx context.Context, program string, args ...string) (string, error) {
	command := exec.CommandContext(ctx, n.program(program), append([]string{"--node", n.Name, "--quiet"}, args...)...)
	command.Env = n.broker.environment()
	output, err := command.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s %v: %w\n%s", program, args, err, output)
	}
	return string(output), nil
}

// Log returns the node's warnings and errors so far.
func (n *Node) Log() string {
	log, err := os.ReadFile(n.logPath())
	if err != nil {
		return err.Error()
	}
	return string(log)
}

func (n *Node) logPath() string { return n.broker.path(n.Name + ".out") }

func (n *Node) program(name string) string {
	return filepath.Join(n.broker.prefix, "lib", "rabbitmq", "sbin", name)
}
