// Package remote holds what the drivers of remote stores share: their URLs,
// connections that notice a stall, reads that resume, and the form of errors.
package remote

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/text/redact"
)

// The schemes of store URLs.
const (
	S3    = "s3"
	GCS   = "gs"
	Azure = "azblob"
	SFTP  = "sftp"
	FTP   = "ftp"
	FTPS  = "ftps"

	HDFS     = "hdfs"
	WebHDFS  = "webhdfs"
	SWebHDFS = "swebhdfs"
)

// IsScheme reports whether a scheme is that of a store.
func IsScheme(scheme string) bool { return optionsByScheme[scheme] != nil }

// Address is a store's URL without its path.
type Address struct {
	Scheme string
	Host   string // a bucket, or a server with an optional port; for HDFS several, with commas between them
	User   string
	Options
	password string
}

// Parse splits a URL into its store and its key, which is a clean path from
// "/". Errors never repeat the URL, since a password could be anywhere in a bad one.
func Parse(text string) (Address, string, error) {
	parts, _ := redact.SplitURL(text)
	address := Address{Scheme: parts.Scheme}
	if _, known := optionsByScheme[address.Scheme]; !known {
		return Address{}, "", unknownScheme(address.Scheme)
	}
	key, err := address.parse(parts)
	if err != nil {
		return Address{}, "", fmt.Errorf("bad %s:// URL: %w", address.Scheme, err)
	}
	return address, key, nil
}

func unknownScheme(scheme string) error {
	advice := "use a path, or s3://, gs://, azblob://, sftp://, ftp://, ftps://, hdfs://, webhdfs:// or swebhdfs://"
	switch scheme {
	case "maprfs":
		advice = "mount the file system and give its path, or reach its HttpFS server with swebhdfs://HOST:14000/PATH"
	case "abfs", "abfss", "wasb", "wasbs", "az":
		advice = "write azblob://CONTAINER/PATH?account=ACCOUNT"
	case "s3a", "s3n":
		advice = "write s3://BUCKET/PATH"
	}
	return fmt.Errorf("%s:// is not a store: %s", scheme, advice)
}

func (a *Address) parse(parts redact.URL) (key string, err error) {
	mayHavePassword := strings.Contains(parts.Userinfo+parts.Host, ":")
	if mayHavePassword && parts.HasLateAt() {
		return "", errors.New("an @ follows the host: write / and ? in a password as %2F and %3F, and @ in a path as %40")
	}
	if a.isBucket() {
		err = a.parseBucket(parts)
	} else {
		err = a.parseServer(parts)
	}
	if err != nil {
		return "", err
	}
	key, err = url.PathUnescape(parts.Path)
	if err != nil {
		return "", errors.New("a % in the path must be written %25")
	}
	a.Options, err = parseOptions(a.Scheme, parts.Query)
	return path.Clean("/" + key), err
}

var bucketName = regexp.MustCompile(`^[A-Za-z0-9$][A-Za-z0-9._-]*$`)

func (a *Address) parseBucket(parts redact.URL) error {
	switch {
	case parts.HasLogin:
		return errors.New("it cannot hold credentials: set them in the environment, as for the service's own tools")
	case !bucketName.MatchString(parts.Host):
		return errors.New("a bucket's name must follow ://, and a server goes in ?endpoint=https://HOST:PORT")
	}
	a.Host = parts.Host
	return nil
}

func (a *Address) parseServer(parts redact.URL) error {
	var isEscapedWell bool
	a.User, a.password, isEscapedWell = parts.Login()
	if !isEscapedWell {
		return errors.New("a % in the user or password must be written %25")
	}
	if strings.ContainsFunc(a.User+a.password, unicode.IsControl) {
		return errors.New("the user or password holds a control character")
	}
	if a.Scheme == HDFS && a.password != "" {
		return errors.New("it cannot hold a password: for Kerberos, give ?keytab=FILE")
	}
	hosts := a.splitHosts(parts.Host)
	for index, host := range hosts {
		server, err := url.Parse("//" + host)
		if err != nil || server.Hostname() == "" || server.Fragment != "" || !validPort(server.Port()) {
			return fmt.Errorf("write it as %s://USER@HOST:PORT/PATH, where user and port are optional", a.Scheme)
		}
		hosts[index] = strings.ToLower(strings.TrimSuffix(server.Host, ":"))
	}
	a.Host = strings.Join(hosts, ",")
	return nil
}

// splitHosts cuts up a list of name nodes. Any other store has one host.
func (a Address) splitHosts(hosts string) []string {
	if a.isHadoop() {
		return strings.Split(hosts, ",")
	}
	return []string{hosts}
}

func validPort(port string) bool {
	number, err := strconv.ParseUint(port, 10, 16)
	return port == "" || (err == nil && number > 0)
}

// isBucket reports whether the store is one of the cloud's object stores.
func (a Address) isBucket() bool { return a.Scheme == S3 || a.Scheme == GCS || a.Scheme == Azure }

// isHadoop reports whether the store is HDFS, by either protocol.
func (a Address) isHadoop() bool {
	return a.Scheme == HDFS || a.Scheme == WebHDFS || a.Scheme == SWebHDFS
}

// Servers returns each of the URL's hosts as HOST:PORT.
func (a Address) Servers() []string {
	servers := a.splitHosts(a.Host)
	for index, host := range servers {
		servers[index] = net.JoinHostPort(Address{Host: host}.HostPort(usualPorts[a.Scheme]))
	}
	return servers
}

// HostPort returns the server's name and port. A URL without a port has the usual one.
func (a Address) HostPort(usual string) (host, port string) {
	server := url.URL{Host: a.Host}
	if server.Port() == "" {
		return server.Hostname(), usual
	}
	return server.Hostname(), server.Port()
}

// Password returns the URL's password, or that in its password_file.
func (a Address) Password() (string, error) {
	if a.PasswordFile == "" {
		return a.password, nil
	}
	return ReadSecret(a.PasswordFile)
}

// URL names a key, without user, password or options.
func (a Address) URL(key string) string { return a.Scheme + "://" + a.Host + a.escape(key) }

// FullURL names a key with all that is needed to find it again, but for the password.
func (a Address) FullURL(key string) string {
	text := a.Scheme + "://"
	if a.User != "" {
		text += url.User(a.User).String() + "@"
	}
	text += a.Host + a.escape(key)
	if a.query != "" {
		text += "?" + a.query
	}
	return text
}

// String keeps the password out of anything that prints an Address.
func (a Address) String() string { return a.FullURL("/") }

// escape writes a key as the path of a URL. To leave it readable, it escapes only what
// Parse or a terminal would misread.
func (a Address) escape(key string) string {
	var text strings.Builder
	for rest := key; rest != ""; {
		character, size := utf8.DecodeRuneInString(rest)
		isUnprintable := character == utf8.RuneError || unicode.IsControl(character)
		isFinalSpace := unicode.IsSpace(character) && size == len(rest)
		switch {
		case character == '@' && strings.Contains(a.Host, ":"):
			text.WriteString("%40")
		case character == '%', character == '?', isUnprintable, isFinalSpace:
			text.WriteString(url.PathEscape(rest[:size]))
		default:
			text.WriteString(rest[:size])
		}
		rest = rest[size:]
	}
	return text.String()
}

// CheckKey refuses a key that is not a clean path from "/", but for a final slash.
func CheckKey(key string) error {
	clean := path.Clean("/" + key)
	if key != clean && key != strings.TrimSuffix(clean, "/")+"/" {
		return Mark(fs.ErrInvalid, `its name has a part that is empty, "." or ".."`)
	}
	return nil
}

// Features says what the kind of store can do.
func (a Address) Features() store.Features {
	if a.isBucket() {
		return store.Features{NoFolders: true, NoPartialFiles: true}
	}
	if a.isHadoop() {
		return store.Features{Modes: true, ModTimes: true, Leases: true}
	}
	return store.Features{Modes: a.Scheme == SFTP, ModTimes: true, Symlinks: true}
}

// SameStore reports whether equal keys at the two addresses name the same file.
func (a Address) SameStore(other Address) bool { return a.identity() == other.identity() }

// identity holds the parts of an address that decide which files it reaches.
type identity struct{ scheme, servers, user, endpoint, account string }

// Identity names a key in one way, however its URL was spelled. It is a URL too, without
// the password and the options that do not decide which files it reaches.
func (a Address) Identity(key string) string {
	id := a.identity()
	plain := Address{Scheme: id.scheme, Host: id.servers, User: id.user}
	if a.isBucket() {
		plain.Host = a.Host
	}
	var options []string
	if id.account != "" {
		options = append(options, "account="+id.account)
	}
	if id.endpoint != "" {
		options = append(options, "endpoint="+id.endpoint)
	}
	plain.query = strings.Join(options, "&")
	return plain.FullURL(key)
}

var usualPorts = map[string]string{SFTP: "22", FTP: "21", FTPS: "21", HDFS: "8020", WebHDFS: "9870", SWebHDFS: "9871"}

func (a Address) identity() identity {
	id := identity{scheme: a.Scheme, user: a.User, endpoint: a.Endpoint, account: a.Account}
	id.servers = strings.Join(slices.Sorted(slices.Values(a.Servers())), ",")
	if a.isHadoop() {
		id.user = "" // all users see one tree
	}
	if a.Scheme == FTPS {
		id.scheme = FTP // one server offers both
	}
	return id
}
