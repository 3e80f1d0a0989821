package remote

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

const defaultTimeout = time.Minute

// Options are what follows the ? of a URL. None of them is a secret.
type Options struct {
	// Timeout is how long a connection may go without moving a byte.
	Timeout time.Duration

	Endpoint  string
	Anonymous bool
	Region    string
	Profile   string
	PathStyle *bool // nil leaves the choice to the driver
	SSEType   string
	KMSKeyID  string
	Account   string

	KeyFile        string
	PassphraseFile string
	KnownHosts     string
	PasswordFile   string
	CAFile         string
	TLS            string // explicit, implicit, or empty for whichever suits the port

	Keytab            string
	KerberosConfig    string
	Service           string // the name nodes' Kerberos principal, or its first part
	DataNodeHostnames bool

	query string // the options again, in one spelling and order
}

var optionsByScheme = map[string][]string{
	S3:    {"endpoint", "region", "profile", "use_path_style", "anonymous", "ssetype", "kmskeyid", "timeout"},
	GCS:   {"endpoint", "anonymous", "timeout"},
	Azure: {"account", "endpoint", "anonymous", "timeout"},
	SFTP:  {"key_file", "passphrase_file", "known_hosts", "password_file", "timeout"},
	FTP:   {"password_file", "timeout"},
	FTPS:  {"password_file", "ca_file", "tls", "timeout"},

	HDFS:     {"keytab", "krb5_conf", "service", "datanode_hostnames", "timeout"},
	WebHDFS:  {"keytab", "krb5_conf", "service", "password_file", "timeout"},
	SWebHDFS: {"keytab", "krb5_conf", "service", "password_file", "ca_file", "timeout"},
}

// otherSpellings are what other tools call an option, as fold leaves them.
var otherSpellings = map[string]string{
	"pathstyle":        "use_path_style",
	"forcepathstyle":   "use_path_style",
	"s3forcepathstyle": "use_path_style",
	"endpointurl":      "endpoint",
	"storageaccount":   "account",
	"identityfile":     "key_file",
}

func fold(name string) string {
	return strings.NewReplacer("_", "", "-", "").Replace(strings.ToLower(strings.TrimSpace(name)))
}

func parseOptions(scheme, query string) (Options, error) {
	given, err := url.ParseQuery(strings.ReplaceAll(query, "+", "%2B")) // a plus in a file's name is no blank
	if err != nil {
		return Options{}, errors.New("options are written ?NAME=VALUE&NAME=VALUE, and a ? in the path as %3F")
	}
	options := Options{Timeout: defaultTimeout}
	known := optionsByScheme[scheme]
	tidy := url.Values{}
	for spelling, values := range given {
		index := slices.IndexFunc(known, func(name string) bool {
			return fold(name) == fold(spelling) || name == otherSpellings[fold(spelling)]
		})
		if index < 0 {
			return Options{}, fmt.Errorf("there is no option %q, only %s; a ? in the path is written %%3F", spelling, strings.Join(known, ", "))
		}
		name := known[index]
		if len(values) > 1 || tidy.Has(name) {
			return Options{}, fmt.Errorf("%s is given twice", name)
		}
		if err := options.set(name, values[0]); err != nil {
			return Options{}, fmt.Errorf("%s %w", name, err)
		}
		tidy.Set(name, values[0])
	}
	options.query = strings.NewReplacer("%2F", "/", "%3A", ":", "+", "%20").Replace(tidy.Encode())
	return options, nil
}

func (o *Options) set(name, value string) (err error) {
	if value == "" {
		return errors.New("needs a value")
	}
	switch name {
	case "timeout":
		o.Timeout, err = time.ParseDuration(value)
		if err != nil || o.Timeout <= 0 {
			return fmt.Errorf("must be a time such as 90s, not %q", value)
		}
	case "endpoint":
		o.Endpoint, err = parseEndpoint(value)
	case "anonymous":
		o.Anonymous, err = parseSwitch(value)
	case "use_path_style":
		o.PathStyle = new(bool)
		*o.PathStyle, err = parseSwitch(value)
	case "tls":
		o.TLS, err = parseChoice(value, "explicit", "implicit")
	case "ssetype":
		o.SSEType, err = parseChoice(value, "AES256", "aws:kms", "aws:kms:dsse")
	case "region":
		o.Region = value
	case "profile":
		o.Profile = value
	case "kmskeyid":
		o.KMSKeyID = value
	case "account":
		o.Account = value
	case "key_file":
		o.KeyFile, err = parseFile(value)
	case "passphrase_file":
		o.PassphraseFile, err = parseFile(value)
	case "known_hosts":
		o.KnownHosts, err = parseFile(value)
	case "password_file":
		o.PasswordFile, err = parseFile(value)
	case "ca_file":
		o.CAFile, err = parseFile(value)
	case "keytab":
		o.Keytab, err = parseFile(value)
	case "krb5_conf":
		o.KerberosConfig, err = parseFile(value)
	case "service":
		o.Service = value
	case "datanode_hostnames":
		o.DataNodeHostnames, err = parseSwitch(value)
	}
	return err
}

func parseEndpoint(value string) (string, error) {
	if !strings.Contains(value, "://") {
		value = "https://" + value
	}
	endpoint, err := url.Parse(value)
	if err != nil || !isPlainServer(endpoint) {
		return "", errors.New("must be http://HOST:PORT or https://HOST:PORT, without credentials")
	}
	return strings.TrimSuffix(endpoint.String(), "/"), nil
}

// isPlainServer reports whether a URL names a web server, and has no place for a secret.
func isPlainServer(endpoint *url.URL) bool {
	isWeb := endpoint.Scheme == "http" || endpoint.Scheme == "https"
	return isWeb && endpoint.Hostname() != "" && endpoint.User == nil && endpoint.RawQuery == ""
}

func parseSwitch(value string) (bool, error) {
	on, err := strconv.ParseBool(value)
	if err != nil {
		return false, fmt.Errorf("must be true or false, not %q", value)
	}
	return on, nil
}

func parseChoice(value string, choices ...string) (string, error) {
	for _, choice := range choices {
		if strings.EqualFold(choice, value) {
			return choice, nil
		}
	}
	return "", fmt.Errorf("must be %s, not %q", strings.Join(choices, " or "), value)
}

// parseFile expands ~/, which no shell does in the middle of a URL.
func parseFile(name string) (string, error) {
	rest, atHome := strings.CutPrefix(name, "~/")
	if !atHome {
		return name, nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("starts with ~/, but %w", err)
	}
	return filepath.Join(home, rest), nil
}
