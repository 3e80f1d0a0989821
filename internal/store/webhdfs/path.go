package webhdfs

import (
	"errors"
	"io/fs"
	"net/http"
	"net/url"
	"strings"
)

const pathPrefix = "/webhdfs/v1"

// escape leaves only what no server or proxy gives a meaning, and slashes.
func escape(text string) string {
	return strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(text))
}

// withPath returns a server's URL for a path. Some builds of Hadoop undo the escapes of a path
// twice, and would take a%2Fb for a/b, and a+b for "a b". Those get it escaped twice.
func (s *session) withPath(server url.URL, name string) (string, error) {
	if strings.ContainsAny(name, "%+") {
		isTwice, err := s.unescapesTwice(server)
		if err != nil {
			return "", err
		}
		if isTwice {
			name = escape(name)
		}
	}
	server.Path = pathPrefix + name
	server.RawPath = pathPrefix + escape(name)
	return server.String(), nil
}

// unescapesTwice asks a server for a file that is not there, and whose name ends in a
// percent sign. To a server that unescapes again, that is a bad request.
func (s *session) unescapesTwice(server url.URL) (bool, error) {
	if isTwice, isKnown := s.isTwiceByHost[server.Host]; isKnown {
		return isTwice, nil
	}
	query := server.Query()
	query.Set("op", "OPEN")
	server.RawQuery = encode(query)
	server.Path = pathPrefix + "/.piecewise-100%"
	response, err := s.send(http.MethodGet, server.String(), nil)
	if err == nil {
		_ = response.Body.Close()
	}
	isTwice := errors.Is(err, errBadRequest)
	if err != nil && !isTwice && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	s.isTwiceByHost[server.Host] = isTwice
	return isTwice, nil
}

func encode(query url.Values) string { return strings.ReplaceAll(query.Encode(), "+", "%20") }
