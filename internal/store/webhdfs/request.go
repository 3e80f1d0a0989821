package webhdfs

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/store/fileserver"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

// operation is a request to the name node.
type operation struct {
	method, name, path string
	parameters         url.Values
}

// body is the content of an upload.
type body struct {
	io.Reader
	size int64
}

// ask sends an operation to the active name node. The response is a success or a redirect.
func (s *session) ask(op operation) (response *http.Response, err error) {
	query := url.Values{"op": {op.name}}
	maps.Copy(query, op.parameters)
	if s.login.kerberos == nil {
		query.Set("user.name", s.login.user)
	}
	var lost error
	err = s.nameNodes.Try(s.ctx, func(server string) error {
		target, err := s.withPath(url.URL{Scheme: s.scheme, Host: server, RawQuery: encode(query)}, op.path)
		if err != nil {
			return err
		}
		response, err = s.send(op.method, target, nil)
		// A change whose answer was lost may have been made, so no other name node is asked for it.
		if op.method != http.MethodGet && errors.Is(err, errNoAnswer) {
			lost = err
			return nil
		}
		return err
	})
	return response, cmp.Or(lost, err)
}

// send makes one request, and follows no redirect.
func (s *session) send(method, target string, content *body) (*http.Response, error) {
	request, err := http.NewRequestWithContext(s.ctx, method, target, nil)
	if err != nil {
		return nil, errNotWebHDFS
	}
	if content != nil {
		request.Header.Set("Content-Type", "application/octet-stream")
	}
	if content != nil && content.size > 0 {
		request.Body = io.NopCloser(content)
		request.ContentLength = content.size
	}
	if s.needsLogin(request.URL) {
		if err := s.login.sign(request); err != nil {
			s.isStale = true
			return nil, err
		}
	}
	response, err := s.transport.RoundTrip(request)
	if err != nil {
		return nil, explainNetwork(err)
	}
	if response.StatusCode < http.StatusBadRequest {
		return response, nil
	}
	defer response.Body.Close()
	err = s.explainStatus(response)
	if errors.Is(err, fileserver.ErrLogin) {
		s.isStale = true
	}
	return nil, err
}

// needsLogin reports whether a URL is on a host that the user named, and lacks a token. No other gets the credentials.
func (s *session) needsLogin(target *url.URL) bool {
	isNamed := slices.ContainsFunc(s.Servers(), func(server string) bool {
		return strings.HasPrefix(server, net.JoinHostPort(strings.ToLower(target.Hostname()), ""))
	})
	return isNamed && !target.Query().Has("delegation")
}

// call is ask for an operation whose answer is JSON. An empty answer leaves result as it is.
func (s *session) call(op operation, result any) error {
	response, err := s.ask(op)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return unexpected(response)
	}
	err = json.NewDecoder(response.Body).Decode(result)
	if err == nil || errors.Is(err, io.EOF) {
		return nil
	}
	if cause := remote.ExplainNetwork(err); cause != nil {
		return cause
	}
	return errNotWebHDFS
}

// follow sends a request for a path to where the name node has redirected it: a data node,
// or for HttpFS the server itself.
func (s *session) follow(redirect *http.Response, name string, content *body) (*http.Response, error) {
	_ = redirect.Body.Close()
	if redirect.StatusCode != http.StatusTemporaryRedirect {
		return nil, unexpected(redirect)
	}
	server, err := redirect.Location()
	if err != nil {
		return nil, errNotWebHDFS
	}
	if s.scheme == "https" && server.Scheme != "https" {
		return nil, remote.Mark(errors.ErrUnsupported, "the name node points to %s without TLS, so the file was not carried", server.Host)
	}
	var response *http.Response
	target, err := s.withPath(*server, name)
	if err == nil {
		response, err = s.send(redirect.Request.Method, target, content)
	}
	if errors.Is(err, remote.ErrConnection) {
		return nil, remote.Mark(err, "a data node failed: %v", err)
	}
	return response, err
}
