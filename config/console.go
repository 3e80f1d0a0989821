package config

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"strconv"
	"strings"
)

// Console holds the settings of the web console.
type Console struct {
	// Address is empty if no console is served.
	Address string
	// Cert and Key are the files for TLS.
	Cert, Key string
	// Proxy is the origin at which a proxy offers the console, such as https://transfers.example.com.
	Proxy string
}

// Settings implements Group.
func (c *Console) Settings() []Setting {
	return about(running,
		single("console", &c.Address, consoleAddress, "", "serve the web console on this `ADDRESS`, such as 127.0.0.1:8464"),
		single("console-cert", &c.Cert, verbatim, "", "serve the console over TLS, with the certificate in this `FILE`").asPath(),
		single("console-key", &c.Key, verbatim, "", "the `FILE` with that certificate's private key").asPath(),
		single("console-proxy", &c.Proxy, proxyOrigin, "", "the https:// `URL` at which a proxy offers the console"),
	)
}

// Validate implements Group. The keys are checked together once flags and a config file have been joined.
func (*Console) Validate() error { return nil }

// Under returns the settings, with those that flags have given in their place.
func (c Console) Under(flags Console) Console {
	return Console{
		Address: cmp.Or(flags.Address, c.Address), Proxy: cmp.Or(flags.Proxy, c.Proxy),
		Cert: cmp.Or(flags.Cert, c.Cert), Key: cmp.Or(flags.Key, c.Key),
	}
}

func consoleAddress(value string) (string, error) {
	value = strings.TrimSpace(value)
	_, port, _ := net.SplitHostPort(value)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return "", errors.New("use a host and a port, such as 127.0.0.1:8464")
	}
	return value, nil
}

// proxyOrigin spells a URL as a browser spells its origin.
func proxyOrigin(value string) (string, error) {
	origin := strings.ToLower(strings.TrimSuffix(strings.TrimSpace(value), "/"))
	parsed, err := url.Parse(origin)
	if err != nil || parsed.Hostname() == "" || origin != "https://"+parsed.Host {
		return "", errors.New("use https:// and a host, without a path, such as https://transfers.example.com")
	}
	return strings.TrimSuffix(origin, ":443"), nil
}
