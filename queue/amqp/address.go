package amqp

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/piecewise-mft/piecewise/internal/text/redact"
)

const (
	maxShortString = 255
	replyInfix     = ".receipts."
	// maxNameLength leaves room for the name of a reply queue.
	maxNameLength = maxShortString - len(replyInfix) - 32
	maxShards     = 256
	// maxPrefetch is the most that a quorum queue grants.
	maxPrefetch = 2000
	escapeHint  = "in a user name or password write / as %2F, ? as %3F, # as %23 and % as %25, " +
		"or give the password in password_file or " + passwordVariable
)

// address is a parsed URL.
type address struct {
	credentials
	layout
	hosts          []string // each with its port
	vhost          string
	heartbeat      time.Duration
	connectTimeout time.Duration
	prefetch       int // 0 follows the size of the pieces
}

// IsURL reports whether text is meant as an AMQP URL, well formed or not.
func IsURL(text string) bool {
	parts, _ := redact.SplitURL(text)
	return parts.Scheme == "amqp" || parts.Scheme == "amqps"
}

// String gives the URL with only those parts that say which queue is meant.
func (a address) String() string {
	shown := url.URL{Scheme: "amqp", User: url.User(a.user)}
	if a.secure {
		shown.Scheme = "amqps"
	}
	path := "/"
	if a.vhost != "/" {
		path += url.QueryEscape(a.vhost)
	}
	return shown.String() + strings.Join(a.hosts, ",") + strings.ReplaceAll(path, "+", "%20") + "?" + a.query()
}

// parseAddress checks a URL. Its errors quote nothing that a mistyped password could be part of.
func parseAddress(text string) (address, error) {
	if !IsURL(text) {
		return address{}, errors.New("it must start with amqp:// or amqps://")
	}
	parts, _ := redact.SplitURL(text)
	if parts.HasLateAt() {
		return address{}, errors.New("an at sign follows a / or a ?: " + escapeHint + "; after the host write an at sign as %40")
	}
	if strings.Contains(text, "#") {
		return address{}, errors.New("it holds a #: " + escapeHint)
	}
	a := address{
		credentials:    credentials{secure: parts.Scheme == "amqps"},
		layout:         layout{queueType: quorum, singleActive: true, shard: everyShard},
		heartbeat:      10 * time.Second,
		connectTimeout: 10 * time.Second,
	}
	if err := a.setUser(parts); err != nil {
		return address{}, err
	}
	if err := a.setHosts(parts.Host); err != nil {
		return address{}, err
	}
	if err := a.setVhost(parts.Path); err != nil {
		return address{}, err
	}
	if err := a.setParameters(parts.Query); err != nil {
		return address{}, err
	}
	return a, a.checkLayout()
}

func (a *address) setUser(parts redact.URL) error {
	user, password, isEscapedWell := parts.Login()
	if !isEscapedWell {
		return errors.New("a % in the user name or password starts no escape: " + escapeHint)
	}
	a.user = cmp.Or(user, guest)
	a.password = password
	return nil
}

var hostPattern = regexp.MustCompile(`^(?:([\w.-]*)|\[([0-9A-Fa-f.]*:[0-9A-Fa-f:.]*)\])(?::(\d{1,5}))?$`)

func (a *address) setHosts(list string) error {
	defaultPort := "5672"
	if a.secure {
		defaultPort = "5671"
	}
	hosts := strings.Split(list, ",")
	for i, host := range hosts {
		parts := hostPattern.FindStringSubmatch(strings.TrimSpace(host))
		if parts == nil || (parts[0] == "" && len(hosts) > 1) {
			return fmt.Errorf("host %d is not NAME, NAME:PORT or [IPv6]:PORT; an at sign must follow a password", i+1)
		}
		port := cmp.Or(parts[3], defaultPort)
		if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
			return fmt.Errorf("the port of host %d is not from 1 to 65535", i+1)
		}
		a.hosts = append(a.hosts, net.JoinHostPort(cmp.Or(parts[1], parts[2], "localhost"), port))
	}
	return nil
}

func (a *address) setVhost(path string) error {
	vhost, err := url.PathUnescape(path)
	if err != nil || len(vhost) > maxShortString {
		return errors.New("the vhost must be at most 255 bytes, with % written as %25")
	}
	a.vhost = cmp.Or(vhost, "/")
	return nil
}

// parameters maps the name of each parameter to what checks and stores its value.
func (a *address) parameters() map[string]func(string) error {
	return map[string]func(string) error{
		"queue":                  name(&a.queue),
		"exchange":               name(&a.exchange),
		"routing_key":            name(&a.routingKey),
		"queue_type":             choice(&a.queueType, map[string]string{quorum: quorum, "classic": "classic"}),
		"single_active":          choice(&a.singleActive, map[string]bool{"true": true, "false": false}),
		"shards":                 number(&a.shards, 1, 1, maxShards),
		"shard":                  number(&a.shard, 1, 0, maxShards-1),
		"prefetch":               number(&a.prefetch, 1, 1, maxPrefetch),
		"heartbeat":              number(&a.heartbeat, time.Second, 1, 3600),
		"connection_timeout":     number(&a.connectTimeout, time.Millisecond, 100, 600_000),
		"password_file":          verbatim(&a.passwordFile),
		"auth_mechanism":         choice(&a.external, map[string]bool{"plain": false, "external": true}),
		"cacertfile":             verbatim(&a.caFile),
		"certfile":               verbatim(&a.certFile),
		"keyfile":                verbatim(&a.keyFile),
		"server_name_indication": verbatim(&a.serverName),
	}
}

func (a *address) setParameters(query string) error {
	given, err := url.ParseQuery(query)
	if err != nil {
		return errors.New("parameters must be NAME=VALUE joined by &, with % written as %25 and ; as %3B")
	}
	known := a.parameters()
	for _, key := range slices.Sorted(maps.Keys(given)) {
		set := known[key]
		values := given[key]
		switch {
		case set == nil:
			return fmt.Errorf("unknown parameter %.40q; the parameters are %s", key, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
		case len(values) > 1:
			return fmt.Errorf("%s is given twice", key)
		}
		if err := set(values[0]); err != nil {
			return fmt.Errorf("%s %w, not %.60q", key, err, values[0])
		}
	}
	return nil
}

func verbatim(target *string) func(string) error {
	return func(value string) error {
		*target = value
		return nil
	}
}

func name(target *string) func(string) error {
	return func(value string) error {
		if len(value) > maxNameLength || !utf8.ValidString(value) || strings.ContainsFunc(value, unicode.IsControl) {
			return fmt.Errorf("must be at most %d bytes of printable UTF-8", maxNameLength)
		}
		*target = value
		return nil
	}
}

func choice[T string | bool](target *T, meanings map[string]T) func(string) error {
	return func(value string) error {
		meaning, found := meanings[strings.ToLower(value)]
		if !found {
			return fmt.Errorf("must be %s", strings.Join(slices.Sorted(maps.Keys(meanings)), " or "))
		}
		*target = meaning
		return nil
	}
}

func number[T int | time.Duration](target *T, unit T, least, most int) func(string) error {
	return func(value string) error {
		count, err := strconv.Atoi(value)
		if err != nil || count < least || count > most {
			return fmt.Errorf("must be a whole number from %d to %d", least, most)
		}
		*target = T(count) * unit
		return nil
	}
}
