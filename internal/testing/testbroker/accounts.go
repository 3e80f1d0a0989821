package testbroker

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"io"
	"net"
	"net/url"
	"regexp"
	"testing"
)

// Account is a user with limited rights. Each is a pattern of names, and empty for none.
type Account struct{ Name, Configure, Write, Read string }

func orNothing(pattern string) string { return cmp.Or(pattern, "^$") }

// Add creates an account, with the broker's password.
func (b *Broker) Add(t testing.TB, a Account) {
	t.Helper()
	for _, args := range [][]string{
		{"add_user", a.Name, b.Password},
		{"set_permissions", a.Name, orNothing(a.Configure), orNothing(a.Write), orNothing(a.Read)},
	} {
		if _, err := b.Nodes[0].Control(t.Context(), "rabbitmqctl", args...); err != nil {
			t.Fatal(err)
		}
	}
}

// PassiveRule is the permission that a release of RabbitMQ requires for a passive
// declaration, which only asks whether a queue or an exchange exists.
type PassiveRule string

// The rules, by the first release that has each.
const (
	NoRight        PassiveRule = "3.10"
	ConfigureRight PassiveRule = "4.2.6" // and 4.3.0
	AnyRight       PassiveRule = "4.2.7" // and from 4.3.1 on
)

func (a Account) mayAsk(rule PassiveRule, name string) bool {
	has := func(pattern string) bool { return regexp.MustCompile(orNothing(pattern)).MatchString(name) }
	if rule == AnyRight && (has(a.Read) || has(a.Write)) {
		return true
	}
	return rule == NoRight || has(a.Configure)
}

// URLOf returns the URL of an account, by way of a proxy that makes the broker follow a
// later release's rule. Where the rule forbids a passive declaration, the proxy makes it an
// ordinary one. The broker then refuses it, with the error that the later release gives.
func (b *Broker) URLOf(t testing.TB, a Account, rule PassiveRule) string {
	t.Helper()
	listener, err := net.Listen("tcp", loopback(0))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go forward(client, b.Nodes[0].Address, func(name string) bool { return a.mayAsk(rule, name) })
		}
	}()
	return (&url.URL{Scheme: "amqp", User: url.UserPassword(a.Name, b.Password), Host: listener.Addr().String(), Path: "/"}).String()
}

// forward serves one connection until either end hangs up.
func forward(client net.Conn, brokerAddress string, mayAsk func(name string) bool) {
	defer client.Close()
	broker, err := net.Dial("tcp", brokerAddress)
	if err != nil {
		return
	}
	defer broker.Close()
	go func() {
		_, _ = io.Copy(client, broker)
		_ = client.Close()
	}()
	const protocolHeaderSize, prefixSize, methodFrame = 8, 7, 1
	_, err = io.CopyN(broker, client, protocolHeaderSize)
	for err == nil {
		frame := make([]byte, prefixSize) // type, channel and size
		if _, err := io.ReadFull(client, frame); err != nil {
			return
		}
		frame = append(frame, make([]byte, binary.BigEndian.Uint32(frame[3:])+1)...)
		if _, err := io.ReadFull(client, frame[prefixSize:]); err != nil {
			return
		}
		if frame[0] == methodFrame {
			enforce(frame[prefixSize:], mayAsk)
		}
		_, err = broker.Write(frame)
	}
}

// enforce clears the passive flag of a declaration that is not allowed.
func enforce(method []byte, mayAsk func(name string) bool) {
	isExchange := bytes.HasPrefix(method, []byte{0, 40, 0, 10})
	isQueue := bytes.HasPrefix(method, []byte{0, 50, 0, 10})
	if !isExchange && !isQueue {
		return
	}
	name, rest := cutShortString(method[6:]) // after the class, the method and a reserved field
	if isExchange {
		_, rest = cutShortString(rest) // its type
	}
	const passive = 1
	if !mayAsk(name) {
		rest[0] &^= passive
	}
}

func cutShortString(data []byte) (text string, rest []byte) {
	end := 1 + int(data[0])
	return string(data[1:end]), data[end:]
}
